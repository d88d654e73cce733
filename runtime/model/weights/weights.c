#include "runtime/model/weights/weights.h"

#include <stdio.h>

#include "base/arithmetic.h"
#include "runtime/model/weights/naming.h"
#include "runtime/model/weights/tensor_check.h"

enum {
    OUTER_MODULES = 4, /* Embedding, positions, final norm, output. */
};

struct planner {
    const struct architecture *architecture;
    struct shard shard;
    char prefix[64]; /* Of the modules being planned. */
};

/* A dimension's whole size, and this rank's part of it. */
struct extent {
    uint32_t whole;
    struct range held;
};

static struct extent all_of(uint32_t size)
{
    return (struct extent){size, {0, size}};
}

static struct extent heads_of(uint32_t heads, struct range held, uint32_t head_size)
{
    return (struct extent){heads * head_size, {held.first * head_size, held.count * head_size}};
}

/* Stacks `count` parts. With a name for each they are stored apart; with one name, stacked too. */
static struct module plan_module(const struct planner *planner, enum module_kind kind,
                                 const char *const *names, const struct extent *parts,
                                 uint32_t count, struct extent columns)
{
    struct module module = {.kind = kind, .piece_count = count};
    module.spec.columns = columns.held.count;
    bool fused = count > 1 && !names[1];
    uint32_t all_rows = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct piece *piece = &module.pieces[i];
        *piece = (struct piece){
            .stored_rows = parts[i].whole,
            .stored_columns = columns.whole,
            .rows = {(fused ? all_rows : 0) + parts[i].held.first, parts[i].held.count},
            .columns = columns.held,
        };
        (void)snprintf(piece->name, sizeof piece->name, "%s%s", planner->prefix,
                       names[fused ? 0 : i]);
        module.spec.rows += parts[i].held.count;
        all_rows += parts[i].whole;
    }
    for (uint32_t i = 0; fused && i < count; i++)
        module.pieces[i].stored_rows = all_rows;
    return module;
}

static struct module plan_norm(const struct planner *planner, const char *name, uint32_t length)
{
    if (!name)
        return (struct module){.kind = MODULE_ABSENT};
    struct extent rows = all_of(length);
    struct module module = plan_module(planner, MODULE_NORM, &name, &rows, 1, all_of(1));
    module.has_bias = planner->architecture->family->layer_norm;
    return module;
}

static struct module plan_table(const struct planner *planner, const char *name, struct extent rows)
{
    if (!name)
        return (struct module){.kind = MODULE_ABSENT};
    struct extent columns = all_of(planner->architecture->hidden);
    return plan_module(planner, MODULE_TABLE, &name, &rows, 1, columns);
}

static struct module plan_product(const struct planner *planner, const char *const *names,
                                  const struct extent *parts, uint32_t count, struct extent columns,
                                  bool has_bias)
{
    struct module module = plan_module(planner, MODULE_PRODUCT, names, parts, count, columns);
    module.has_bias = has_bias;
    module.transposed = planner->architecture->family->transposed;
    return module;
}

static void plan_attention(const struct planner *planner, struct module *modules)
{
    const struct architecture *model = planner->architecture;
    const struct module_names *names = model->family->modules;
    struct extent hidden = all_of(model->hidden);
    struct extent queries =
        heads_of(model->sizes.query_heads, planner->shard.query_heads, model->head_size);
    struct extent keys = heads_of(model->sizes.kv_heads, planner->shard.kv_heads, model->head_size);
    struct extent qkv[] = {queries, keys, keys};

    modules[ROLE_ATTENTION_NORM] = plan_norm(planner, names->attention_norm, model->hidden);
    modules[ROLE_QKV] = plan_product(planner, names->qkv, qkv, 3, hidden, model->qkv_bias);
    if (model->family->qk_norm) {
        modules[ROLE_QUERY_NORM] = plan_norm(planner, names->query_norm, model->head_size);
        modules[ROLE_KEY_NORM] = plan_norm(planner, names->key_norm, model->head_size);
    }
    modules[ROLE_ATTENTION_OUT] = plan_product(planner, &names->attention_out, &hidden, 1, queries,
                                               model->attention_out_bias);
    modules[ROLE_ATTENTION_POST_NORM] =
        plan_norm(planner, names->attention_post_norm, model->hidden);
}

static void plan_mlp(const struct planner *planner, struct module *modules)
{
    const struct architecture *model = planner->architecture;
    const struct module_names *names = model->family->modules;
    struct extent hidden = all_of(model->hidden);
    struct extent inner = {model->sizes.inner, planner->shard.inner};
    struct extent gate_and_up[] = {inner, inner};
    bool gated = !model->family->plain_mlp;

    modules[ROLE_MLP_NORM] = plan_norm(planner, names->mlp_norm, model->hidden);
    modules[ROLE_MLP_IN] =
        plan_product(planner, names->mlp_in, gate_and_up, gated ? 2 : 1, hidden, model->mlp_bias);
    modules[ROLE_MLP_IN].spec.gated = gated;
    modules[ROLE_MLP_OUT] =
        plan_product(planner, &names->mlp_out, &hidden, 1, inner, model->mlp_bias);
    modules[ROLE_MLP_POST_NORM] = plan_norm(planner, names->mlp_post_norm, model->hidden);
}

static void plan_modules(struct weights *weights, struct shard shard, const struct naming *naming)
{
    const struct architecture *model = weights->architecture;
    const struct module_names *names = model->family->modules;
    struct extent vocabulary = {model->sizes.vocabulary, shard.vocabulary};
    struct planner unprefixed = {model, shard, ""};
    struct planner decoder = unprefixed;
    (void)snprintf(decoder.prefix, sizeof decoder.prefix, "%s", naming->decoder);

    struct module *next = weights->modules;
    weights->embedding = next++;
    *weights->embedding = plan_table(&unprefixed, naming->embedding, vocabulary);
    weights->positions = next++;
    *weights->positions = plan_table(&decoder, names->positions, all_of(model->max_context));
    for (uint32_t i = 0; i < model->layer_count; i++, next += LAYER_ROLES) {
        struct planner layer = unprefixed;
        (void)snprintf(layer.prefix, sizeof layer.prefix, "%s%s.%u.", naming->decoder,
                       names->layers, i);
        weights->layers[i].modules = next;
        plan_attention(&layer, next);
        plan_mlp(&layer, next);
    }
    weights->final_norm = next++;
    *weights->final_norm = plan_norm(&decoder, names->final_norm, model->hidden);
    weights->output = naming->output ? next : weights->embedding;
    *next = plan_table(&unprefixed, naming->output, vocabulary);
}

static void place_caches(struct weights *weights, const struct model_description *description)
{
    const struct architecture *model = weights->architecture;
    uint32_t full_layers = 0;
    uint32_t sliding_layers = 0;
    for (uint32_t i = 0; i < model->layer_count; i++) {
        struct layer *layer = &weights->layers[i];
        layer->kind = model->layer_kinds[i];
        uint32_t window = model->windows[layer->kind];
        layer->cache = page_groups_place(&description->page_groups, description->page_layers,
                                         window, window ? sliding_layers++ : full_layers++);
    }
}

/* An FP8 checkpoint may leave some matrices unquantized, and they stay so under any settings. */
static struct weight_format choose_format(const struct module *module,
                                          const struct model_description *source,
                                          const struct arithmetic_settings *settings)
{
    bool fp8 = source->architecture->fp8_checkpoint ? !source->checkpoint : settings->fp8_weights;
    for (uint32_t i = 0; i < module->piece_count; i++)
        fp8 |= module->pieces[i].scale != NULL;
    return fp8 && module->kind == MODULE_PRODUCT ? row_scaled_fp8()
                                                 : unscaled_format(element_of(settings->dtype));
}

/* Spread evenly, so that the link has a resident layer's time to fetch the next offloaded one. */
static void offload_layers(struct weights *weights, uint64_t offload_bytes)
{
    uint64_t layer_count = weights->architecture->layer_count;
    uint64_t all_bytes = 0;
    for (uint32_t i = 0; i < weights->module_count; i++) {
        if (weights->modules[i].kind == MODULE_PRODUCT)
            all_bytes += module_matrix_bytes(&weights->modules[i]);
    }
    if (all_bytes == 0)
        return;

    uint64_t count = DIVIDE_UP(MIN(offload_bytes, all_bytes) * layer_count, all_bytes);
    for (uint64_t i = 0; i < layer_count; i++) {
        bool offloaded = (i + 1) * count / layer_count > i * count / layer_count;
        for (int role = 0; role < LAYER_ROLES; role++) {
            struct module *module = &weights->layers[i].modules[role];
            module->spec.in_host_memory = offloaded && module->kind == MODULE_PRODUCT;
        }
    }
}

struct weights *weights_plan(const struct model_description *description, const struct share *share,
                             struct error *err)
{
    const struct architecture *model = description->architecture;
    uint32_t rank_count = share->arithmetic.rank_count;
    struct naming naming;
    if (!shard_check(&model->sizes, rank_count, err) ||
        !naming_find(model, description->checkpoint, &naming, err))
        return NULL;
    uint32_t module_count = OUTER_MODULES + model->layer_count * LAYER_ROLES;
    SCOPED_MEMORY struct weights *weights =
        calloc(1, sizeof *weights + module_count * sizeof(struct module));
    if (!weights) {
        error_out_of_memory(err);
        return NULL;
    }
    weights->architecture = model;
    weights->module_count = module_count;
    plan_modules(weights, shard_plan(&model->sizes, share->rank, rank_count), &naming);
    place_caches(weights, description);

    for (uint32_t i = 0; i < module_count; i++) {
        struct module *module = &weights->modules[i];
        if (description->checkpoint && !module_find_tensors(module, description->checkpoint, err))
            return NULL;
        module->spec.format = choose_format(module, description, &share->arithmetic);
    }
    offload_layers(weights, share->offload_bytes);
    return MOVE(weights);
}

uint64_t module_matrix_bytes(const struct module *module)
{
    if (module->kind == MODULE_NORM)
        return 0;
    const struct matrix_spec *spec = &module->spec;
    return weight_format_bytes(spec->format, spec->rows, spec->columns);
}

uint64_t module_vector_bytes(const struct module *module)
{
    uint64_t vectors = (module->kind == MODULE_NORM) + module->has_bias;
    return vectors * module->spec.rows * sizeof(float);
}

uint64_t weights_matrix_bytes(const struct weights *weights)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < weights->module_count; i++)
        bytes += module_matrix_bytes(&weights->modules[i]);
    return bytes;
}
