#include "runtime/model/weights/naming.h"

#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/scoped.h"

enum {
    COMPARED_BYTES = 256 << 10, /* At a time. */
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
    struct naming naming = layouts[0];
    for (size_t i = 0; checkpoint && i < COUNT_OF(layouts); i++) {
        if (checkpoint_find(checkpoint, layouts[i].decoder, final_norm)) {
            naming = layouts[i];
            break;
        }
    }
    (void)snprintf(naming.embedding, sizeof naming.embedding, "%s%s", naming.decoder,
                   names->embedding);
    return naming;
}

static bool compare(const struct tensor *a, const struct tensor *b, bool *equal, struct error *err)
{
    SCOPED_MEMORY char *of_a = malloc(COMPARED_BYTES);
    SCOPED_MEMORY char *of_b = malloc(COMPARED_BYTES);
    if (!of_a || !of_b)
        return error_out_of_memory(err);
    *equal = a->bytes == b->bytes && a->element == b->element;
    for (uint64_t done = 0; *equal && done < a->bytes; done += COMPARED_BYTES) {
        struct byte_runs part = {done, MIN(a->bytes - done, COMPARED_BYTES), .count = 1};
        if (!tensor_read(a, part, of_a, err) || !tensor_read(b, part, of_b, err))
            return false;
        *equal = memcmp(of_a, of_b, part.length) == 0;
    }
    return true;
}

bool naming_settle_tie(struct architecture *model, const struct checkpoint *checkpoint,
                       struct error *err)
{
    struct naming naming = find_layout(model->family->modules, checkpoint);
    const struct tensor *embedding = checkpoint_find(checkpoint, naming.embedding, ".weight");
    const struct tensor *output = checkpoint_find(checkpoint, naming.output, ".weight");
    return !model->tied || !embedding || !output || compare(embedding, output, &model->tied, err);
}

struct naming naming_find(const struct architecture *model, const struct checkpoint *checkpoint)
{
    struct naming naming = find_layout(model->family->modules, checkpoint);
    if (!model->tied)
        return naming;
    /* As in transformers, either name may hold the one matrix. */
    if (checkpoint && !checkpoint_find(checkpoint, naming.embedding, ".weight") &&
        checkpoint_find(checkpoint, naming.output, ".weight"))
        (void)snprintf(naming.embedding, sizeof naming.embedding, "%s", naming.output);
    naming.output = NULL;
    return naming;
}
