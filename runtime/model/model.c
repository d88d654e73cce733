#include "runtime/model/model.h"

#include "base/arithmetic.h"
#include "runtime/model/forward.h"
#include "runtime/model/weights/loader.h"
#include "runtime/model/weights/weights.h"

struct model {
    const struct model_description *description;
    struct backend *backend;
    struct weights *weights;
    struct forward_pass pass;
};

bool model_shape(const struct model_description *description, uint32_t rank, uint32_t rank_count,
                 struct backend_shape *shape, struct error *err)
{
    const struct shard_sizes *sizes = &description->sizes;
    if (!shard_check(sizes, rank_count, err))
        return false;

    struct shard shard = shard_plan(sizes, rank, rank_count);
    uint32_t heads_per_kv = sizes->query_heads / sizes->kv_heads;
    *shape = (struct backend_shape){
        .hidden = description->architecture->hidden,
        .inner = shard.inner.count,
        .head_size = description->architecture->head_size,
        .query_heads = shard.query_heads.count,
        .kv_heads = shard.kv_heads.count,
        .heads_per_kv = heads_per_kv,
        .head_offset = shard.query_heads.first % heads_per_kv,
        .page_layers = description->page_layers,
    };
    for (uint32_t other = 0; other < rank_count; other++)
        shape->vocabulary_starts[other] = shard_plan(sizes, other, rank_count).vocabulary.first;
    shape->vocabulary_starts[rank_count] = sizes->vocabulary;
    return true;
}

bool model_measure(const struct model_description *description, const struct share *share,
                   struct model_footprint *footprint, struct error *err)
{
    SCOPED_MEMORY struct weights *weights = weights_plan(description, share, err);
    if (!weights)
        return false;

    uint64_t kv_heads =
        shard_plan(&description->sizes, share->rank, share->arithmetic.rank_count).kv_heads.count;
    uint64_t token_values = 2 * kv_heads * description->architecture->head_size;
    *footprint = (struct model_footprint){
        .page_bytes = token_values * PAGE_TOKENS * description->page_layers *
                      element_bytes(element_of(share->arithmetic.dtype)),
    };
    for (uint32_t i = 0; i < weights->module_count; i++) {
        const struct module *module = &weights->modules[i];
        footprint->weight_bytes += module_vector_bytes(module);
        if (module->spec.in_host_memory)
            footprint->host_weight_bytes += module_matrix_bytes(module);
        else
            footprint->weight_bytes += module_matrix_bytes(module);
    }
    return true;
}

static bool declare_vector(struct backend *backend, size_t length, struct vector **vector,
                           struct error *err)
{
    *vector = backend->calls->declare_vector(backend, length, err);
    return *vector != NULL;
}

static bool declare_module(struct module *module, struct backend *backend, struct error *err)
{
    if (module->kind == MODULE_ABSENT)
        return true;
    if (module->has_bias && !declare_vector(backend, module->spec.rows, &module->bias, err))
        return false;
    if (module->kind == MODULE_NORM)
        return declare_vector(backend, module->spec.rows, &module->gain, err);
    module->matrix = backend->calls->declare_matrix(backend, &module->spec, err);
    return module->matrix != NULL;
}

static bool declare_weights(struct weights *weights, struct backend *backend, struct error *err)
{
    uint32_t context = backend->config.arithmetic.max_context;
    if (weights->positions->kind != MODULE_ABSENT && context > weights->positions->spec.rows)
        return error_set(err, ERROR_INVALID,
                         "--max-model-len %u is more than the %u positions that the model has",
                         context, weights->positions->spec.rows);

    for (uint32_t i = 0; i < weights->module_count; i++) {
        if (!declare_module(&weights->modules[i], backend, err))
            return false;
    }
    for (int kind = 0; kind < LAYER_KINDS; kind++) {
        size_t length = (size_t)context * weights->architecture->rotations[kind].size;
        if (length > 0 && !declare_vector(backend, length, &weights->rotations[kind], err))
            return false;
    }
    return true;
}

struct model *model_declare(const struct model_description *description, uint64_t offload_bytes,
                            struct backend *backend, struct error *err)
{
    struct share share = {backend->config.arithmetic, backend->config.rank, offload_bytes};
    SCOPED_MEMORY struct weights *weights = weights_plan(description, &share, err);
    if (!weights || !declare_weights(weights, backend, err))
        return NULL;

    struct model *model = malloc(sizeof *model);
    if (!model) {
        error_out_of_memory(err);
        return NULL;
    }
    *model = (struct model){description, backend, .pass = {forward_run, weights}};
    model->weights = MOVE(weights);
    return model;
}

void model_free(struct model *model)
{
    if (!model)
        return;
    free(model->weights);
    free(model);
}

bool model_load(struct model *model, const struct load_progress *progress, struct error *err)
{
    const struct checkpoint *checkpoint = model->description->checkpoint;
    if (!load_vectors(model->weights, model->backend, err))
        return false;
    if (!checkpoint)
        return randomize_matrices(model->weights, model->backend, progress, err);
    return load_matrices(model->weights, model->backend, progress, err) &&
           checkpoint_check_unchanged(checkpoint, err);
}

const struct forward_pass *model_forward_pass(const struct model *model)
{
    return &model->pass;
}
