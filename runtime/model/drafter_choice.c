#include "runtime/model/drafter_choice.h"

#include <string.h>

#include "base/log.h"
#include "runtime/model/describe/settings_files.h"
#include "runtime/model/drafter.h"

enum {
    /* On a card, starting a product and the small kernels around it takes as long as reading so
     * many bytes. */
    LAUNCH_BYTES = 8 << 20,
};

static const struct drafter_kind *const kinds[] = {
    [DRAFTER_MTP] = &mtp_drafter,
    [DRAFTER_MODEL] = &model_drafter,
    [DRAFTER_DFLASH] = &dflash_drafter,
};

static bool refuse_kind(const char *name, struct error *err)
{
    return error_set(err, ERROR_UNSUPPORTED,
                     "a drafter of the kind %.80s is not supported; DFlashDraftModel is, and so is "
                     "a smaller model of a supported family",
                     name);
}

static bool read_offer(const json_t *config, struct drafter_offer *offer, struct error *err)
{
    struct setting_reader reader = {.object = config, .err = err};
    const json_t *architecture = json_array_get(json_member(config, "architectures"), 0);
    if (json_member(config, "speculators_model_type"))
        return error_set(err, ERROR_UNSUPPORTED,
                         "%.40s in the format of the speculators library is not supported",
                         setting_text(&reader, "speculators_model_type", "a drafter"));
    if (json_string_is(architecture, "DFlashDraftModel")) {
        const json_t *own_settings = json_member(config, "dflash_config");
        if (json_member(own_settings, "block_size"))
            reader.object = own_settings;
        uint32_t block = setting_count(&reader, "block_size", SETTING_REQUIRED, UINT32_MAX);
        if (block < 2)
            setting_refuse(&reader, ERROR_INVALID, "block_size must be at least 2");
        *offer = (struct drafter_offer){DRAFTER_DFLASH, MIN(block - 1, MAX_DRAFTS)};
        return !reader.failed;
    }
    if (!family_find(config, err))
        return json_is_string(architecture) && refuse_kind(json_string_value(architecture), err);
    /* EAGLE-3's first checkpoints call themselves Llama. */
    if (json_member(config, "draft_vocab_size"))
        return refuse_kind("EAGLE-3", err);
    *offer = (struct drafter_offer){DRAFTER_MODEL, MAX_DRAFTS};
    return true;
}

bool drafter_offer_of_folder(const char *folder, struct drafter_offer *offer, struct error *err)
{
    SCOPED_BUFFER unused = {0};
    SCOPED_JSON *config = settings_read_config(folder, &unused, err);
    return config &&
           (read_offer(config, offer, err) || error_prefix(err, "%s/config.json", folder));
}

static bool open_folder(struct drafter_description *drafter, const struct drafter_choice *choice,
                        bool has_weights, struct buffer *stamp, struct error *err)
{
    drafter->config = settings_read_config(choice->folder, stamp, err);
    struct drafter_offer offer;
    if (!drafter->config)
        return false;
    if (!read_offer(drafter->config, &offer, err))
        return error_prefix(err, "%s/config.json", choice->folder);
    if (offer.method != choice->method)
        return error_set(err, ERROR_INVALID, "%s holds %s, not %s", choice->folder,
                         kinds[offer.method]->name, drafter->kind->name);
    if (!has_weights)
        return true;
    drafter->own_checkpoint = checkpoint_open(choice->folder, err);
    drafter->checkpoint = drafter->own_checkpoint;
    if (drafter->checkpoint)
        checkpoint_append_stamp(drafter->checkpoint, stamp);
    return drafter->checkpoint != NULL;
}

/* Planning the whole drafter finds every tensor that any rank will need. */
static bool check_tensors(const struct drafter_description *drafter,
                          const struct model_description *model, struct error *err)
{
    const struct share whole = {.arithmetic = {.dtype = DTYPE_FLOAT32, .rank_count = 1}};
    SCOPED(decoder) *target = decoder_plan(model->architecture, model->checkpoint, &whole, err);
    SCOPED(drafter) *planned = target ? drafter_plan(drafter, target, &whole, err) : NULL;
    return planned != NULL;
}

static bool check_vocabulary(const struct drafter_description *drafter,
                             const struct model_description *model, struct error *err)
{
    return drafter->architecture.vocabulary == model->vocabulary ||
           error_set(err, ERROR_INVALID, "its vocab_size is %u, but the model's is %u",
                     drafter->architecture.vocabulary, model->vocabulary);
}

static bool describe(struct drafter_description *drafter, const struct model_description *model,
                     const struct drafter_choice *choice, struct buffer *stamp, struct error *err)
{
    const char *folder = choice->folder;
    drafter->kind = kinds[choice->method];
    if (choice->method == DRAFTER_MTP) {
        folder = model->weights_folder ? model->weights_folder : model->folder;
        drafter->checkpoint = choice->is_untrained ? NULL : model->checkpoint;
    } else if (!open_folder(drafter, choice, model->checkpoint != NULL, stamp, err)) {
        return false;
    }
    if (!drafter->kind->describe(drafter, model, err) || !check_vocabulary(drafter, model, err))
        return error_prefix(err, "%s: %s", folder, drafter->kind->name);
    return check_tensors(drafter, model, err) || error_prefix(err, "%s", folder);
}

/* Appends to `stamp` what would show a change in the drafter's own files. */
static struct drafter_description *open_drafter(const struct model_description *model,
                                                const struct drafter_choice *choice,
                                                struct buffer *stamp, struct error *err)
{
    SCOPED(drafter_description) *drafter = calloc(1, sizeof *drafter);
    if (!drafter) {
        error_out_of_memory(err);
        return NULL;
    }
    return describe(drafter, model, choice, stamp, err) ? MOVE(drafter) : NULL;
}

struct drafter_offer drafter_offer_of_model(const struct model_description *description)
{
    struct error ignored;
    SCOPED_BUFFER unused = {0};
    SCOPED(drafter_description) *head = open_drafter(
        description, &(struct drafter_choice){.method = DRAFTER_MTP}, &unused, &ignored);
    return head ? (struct drafter_offer){DRAFTER_MTP, MAX_DRAFTS}
                : (struct drafter_offer){.method = DRAFTER_NONE};
}

/* Seats the layers of both in one set of groups. After a failure neither has changed. */
static bool share_pages(struct architecture *model, struct architecture *drafter, struct error *err)
{
    uint32_t first = model->layer_count;
    if (first + drafter->layer_count > MAX_LAYERS)
        return error_set(err, ERROR_UNSUPPORTED,
                         "the model and its drafter have more than %d layers together", MAX_LAYERS);
    struct layer_spec layers[MAX_LAYERS];
    memcpy(layers, model->layers, first * sizeof *layers);
    for (uint32_t i = 0; i < drafter->layer_count; i++) {
        layers[first + i] = drafter->layers[i];
        layers[first + i].cache_owner += first;
    }
    struct page_plan plan = {0};
    if (!page_plan_make_joint(layers, first + drafter->layer_count, &plan, err))
        return false;
    model->pages = plan;
    drafter->pages.groups = plan.groups;
    memcpy(drafter->pages.seats, plan.seats + first, drafter->layer_count * sizeof *plan.seats);
    return true;
}

static bool add_model(struct model_description *description, const struct drafter_choice *choice,
                      struct error *err)
{
    SCOPED_BUFFER message = {0};
    buffer_append(&message, &description->stamp, sizeof description->stamp);
    SCOPED(drafter_description) *drafter = open_drafter(description, choice, &message, err);
    struct digest stamp;
    if (!drafter || !digest_of_buffer(&message, &stamp, err) ||
        !share_pages(description->architecture, &drafter->architecture, err))
        return false;
    description->stamp = stamp;
    description->page_groups = description->architecture->pages.groups;
    description->most_ranks =
        MIN(description->most_ranks, architecture_fewest_heads(&drafter->architecture));
    description->drafter = MOVE(drafter);
    return true;
}

bool drafter_add(struct model_description *description, const struct drafter_choice *choice,
                 struct error *err)
{
    assert(!description->drafter && choice->method <= DRAFTER_DFLASH);
    if (choice->method != DRAFTER_NONE && !add_model(description, choice, err))
        return false;
    description->architecture->pages.max_drafts = choice->max_drafts;
    return true;
}

void drafter_suit_weights(struct drafter_choice *choice, const struct model_description *next)
{
    choice->is_untrained =
        choice->method == DRAFTER_MTP && drafter_offer_of_model(next).method != DRAFTER_MTP;
    if (choice->is_untrained)
        log_warning("these weights have no usable MTP head, so its drafts will be of no use");
}

/* Of one row's pass, without the output matrix. */
static double layer_bytes(const struct weights *weights, bool on_cuda)
{
    double bytes = 0;
    for (uint32_t i = 0; i < weights->module_count; i++) {
        const struct module *module = &weights->modules[i];
        if (module->kind != MODULE_PRODUCT)
            continue;
        struct routing routing = weights->architecture->layers[module->layer].experts.routing;
        uint32_t copies = matrix_copies(&module->spec);
        uint32_t read = copies > 1 ? row_pairs(routing) : 1;
        bytes += (double)module_matrix_bytes(module) * read / copies + (on_cuda ? LAUNCH_BYTES : 0);
    }
    return bytes;
}

static double pass_bytes(const struct decoder *decoder, bool on_cuda)
{
    return layer_bytes(&decoder->weights, on_cuda) + (double)module_matrix_bytes(decoder->output);
}

bool drafter_estimate_costs(const struct model_description *description,
                            const struct arithmetic_settings *arithmetic,
                            struct speculation *speculation, struct error *err)
{
    speculation->has_drafter = description->drafter != NULL;
    speculation->drafter_cost = 0;
    speculation->drafter_cost_per_draft = 0;
    if (!description->drafter)
        return true;
    struct share share = {.arithmetic = *arithmetic};
    SCOPED(decoder) *target =
        decoder_plan(description->architecture, description->checkpoint, &share, err);
    SCOPED(drafter) *drafter =
        target ? drafter_plan(description->drafter, target, &share, err) : NULL;
    if (!drafter)
        return false;

    /* Keeping its cache up to date is left out: a step pays for that with or without drafts. */
    bool on_cuda = arithmetic->on_cuda;
    double step = pass_bytes(target, on_cuda);
    double pass = pass_bytes(drafter->decoder, on_cuda);
    if (description->drafter->kind->drafts_at_once)
        speculation->drafter_cost = (float)(pass / step);
    else
        speculation->drafter_cost_per_draft =
            (float)((pass + layer_bytes(&drafter->inlet_weights, on_cuda)) / step);
    return true;
}
