#include "runtime/model/weights/naming.h"

#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"

enum {
    SAMPLE_BYTES = 4096,
    SAMPLE_GAPS = 16,
};

static struct naming find_layout(const struct module_names *names,
                                 const struct checkpoint *checkpoint)
{
    static const struct naming layouts[] = {
        {.decoder = "model.", .output = "lm_head"},
        {.decoder = "language_model.model.", .output = "language_model.lm_head"},
        {.decoder = "model.language_model.", .output = "lm_head"},
        {.decoder = "transformer.", .output = "lm_head"},
        {.decoder = "", .output = "lm_head"},
    };
    char final_norm[64];
    (void)snprintf(final_norm, sizeof final_norm, "%s.weight", names->final_norm);
    for (size_t i = 0; checkpoint && i < COUNT_OF(layouts); i++) {
        if (checkpoint_find(checkpoint, layouts[i].decoder, final_norm))
            return layouts[i];
    }
    return layouts[0];
}

/* Samples from the first byte to the last, which belongs to the tokens that a fine-tune adds. */
static bool look_alike(const struct tensor *a, const struct tensor *b, bool *alike,
                       struct error *err)
{
    *alike = a->bytes == b->bytes && a->element == b->element;
    size_t length = MIN(a->bytes, SAMPLE_BYTES);
    for (uint64_t i = 0; *alike && i <= SAMPLE_GAPS; i++) {
        struct byte_runs sample = {(a->bytes - length) * i / SAMPLE_GAPS, length, .count = 1};
        char of_a[SAMPLE_BYTES];
        char of_b[SAMPLE_BYTES];
        if (!tensor_read(a, sample, of_a, err) || !tensor_read(b, sample, of_b, err))
            return false;
        *alike = memcmp(of_a, of_b, length) == 0;
    }
    return true;
}

/* As in transformers, either name may hold the one matrix, and two that differ stay apart. */
static bool tie(const struct checkpoint *checkpoint, struct naming *naming, struct error *err)
{
    const struct tensor *embedding = checkpoint_find(checkpoint, naming->embedding, ".weight");
    const struct tensor *output = checkpoint_find(checkpoint, naming->output, ".weight");
    bool tied = true;
    if (output && embedding && !look_alike(embedding, output, &tied, err))
        return false;
    if (output && !embedding)
        (void)snprintf(naming->embedding, sizeof naming->embedding, "%s", naming->output);
    if (tied)
        naming->output = NULL;
    return true;
}

bool naming_find(const struct architecture *model, const struct checkpoint *checkpoint,
                 struct naming *naming, struct error *err)
{
    const struct module_names *names = model->family->modules;
    *naming = find_layout(names, checkpoint);
    (void)snprintf(naming->embedding, sizeof naming->embedding, "%s%s", naming->decoder,
                   names->embedding);
    if (model->tied && checkpoint)
        return tie(checkpoint, naming, err);
    if (model->tied)
        naming->output = NULL;
    return true;
}
