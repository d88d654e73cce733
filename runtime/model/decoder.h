/* One rank's decoder: a model's layers as blocks, between the embedding and the output matrix. */
#pragma once

#include "base/scoped.h"
#include "runtime/model/blocks/block.h"
#include "runtime/model/weights/weights.h"

struct decoder {
    struct weights weights; /* Owns every module, the blocks' too. */
    const struct module *embedding;
    const struct module *positions;
    const struct module *final_norm;
    const struct module *output; /* The embedding, if they are tied. */
    struct residual_stream stream;
    uint32_t block_count;
    struct block blocks[];
};

/* Needs no device. `checkpoint` is NULL with dummy weights; it and the architecture must outlive
 * the result. Fails if the model cannot be cut into so many ranks, or a tensor does not suit it. */
struct decoder *decoder_plan(const struct architecture *model, const struct checkpoint *checkpoint,
                             const struct share *share, struct error *err);
void decoder_free(struct decoder *decoder); /* Accepts NULL. */
DEFINE_SCOPED(decoder)

/* Declares its weights, rotation tables and activations. */
bool decoder_declare(struct decoder *decoder, struct backend *backend, struct error *err);
