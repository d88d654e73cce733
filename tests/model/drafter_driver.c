/* Adds a drafter to a model, reports what that changes, and runs any `steps`.
 *
 *   {model, dummy, method, folder, max_drafts, new_weights, ranks, float32, cuda_module, steps}
 *
 * Without a `method`, it takes the offer of the folder, or else of the model. */
#include <stdio.h>

#include "runtime/model/drafter_choice.h"
#include "runtime/model/model.h"
#include "tests/model/scripted_steps.h"
#include "tests/support/driver_main.h"

static const char *const method_names[] = {"none", "mtp", "draft_model", "dflash"};

static const char *text_of(const json_t *request, const char *key)
{
    return json_string_value(json_object_get(request, key));
}

static bool choose_drafter(const struct model_description *model, const json_t *request,
                           struct drafter_offer *offer, struct drafter_choice *choice,
                           struct error *err)
{
    const char *folder = text_of(request, "folder");
    *offer = drafter_offer_of_model(model);
    if (folder && !drafter_offer_of_folder(folder, offer, err))
        return false;
    *choice = (struct drafter_choice){
        .method = offer->method,
        .max_drafts = (uint32_t)json_integer_value(json_object_get(request, "max_drafts")),
    };
    for (uint32_t i = 0; i < COUNT_OF(method_names); i++) {
        if (json_string_is(json_object_get(request, "method"), method_names[i]))
            choice->method = i;
    }
    (void)snprintf(choice->folder, sizeof choice->folder, "%s", folder ? folder : "");
    return true;
}

static json_t *describe(const struct model_description *model, const struct drafter_offer *offer,
                        struct arithmetic_settings arithmetic, struct error *err)
{
    struct speculation costs;
    struct model_footprint footprint;
    if (!model_check_ranks(model, arithmetic.rank_count, err) ||
        !drafter_estimate_costs(model, &arithmetic, &costs, err) ||
        !model_measure(model, &(struct share){.arithmetic = arithmetic}, &footprint, err))
        return NULL;
    json_t *report =
        json_pack("{s[si],s[ff]}", "offer", method_names[offer->method], offer->most_drafts,
                  "costs", costs.drafter_cost, costs.drafter_cost_per_draft);
    const struct {
        const char *key;
        uint64_t value;
    } numbers[] = {
        {"stamp", digest_beginning(&model->stamp) >> 1},
        {"outline", digest_beginning(&model->outline) >> 1},
        {"most_ranks", model->most_ranks},
        {"groups", model->page_groups.count},
        {"weight_bytes", footprint.weight_bytes},
        {"page_bytes", footprint.page_bytes},
        {"state_pages", footprint.state_pages},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        json_object_set_new(report, numbers[i].key, json_integer((json_int_t)numbers[i].value));
    return report;
}

json_t *driver_answer(const json_t *request, struct error *err)
{
    bool is_dummy = json_is_true(json_object_get(request, "dummy"));
    SCOPED(model_description) *first =
        model_description_open(text_of(request, "model"), is_dummy, err);
    struct drafter_offer offer;
    struct drafter_choice choice;
    if (!first || !choose_drafter(first, request, &offer, &choice, err))
        return NULL;
    const char *new_weights = text_of(request, "new_weights");
    SCOPED(model_description) *next =
        new_weights ? model_description_with_weights(first, new_weights, err) : NULL;
    struct model_description *model = new_weights ? next : first;
    if (next)
        drafter_suit_weights(&choice, next);
    if (!model || !drafter_add(model, &choice, err))
        return NULL;

    const char *cuda_module = text_of(request, "cuda_module");
    struct arithmetic_settings arithmetic = {
        .on_cuda = cuda_module != NULL,
        .dtype = json_is_true(json_object_get(request, "float32")) ? DTYPE_FLOAT32 : DTYPE_BFLOAT16,
        .rank_count = (uint32_t)json_integer_value(json_object_get(request, "ranks")),
        .max_context = SCRIPT_CONTEXT,
    };
    SCOPED_JSON *report = describe(model, &offer, arithmetic, err);
    const json_t *steps = json_object_get(request, "steps");
    if (!report || !steps)
        return MOVE(report);
    json_t *results = run_scripted_steps(model, arithmetic, cuda_module, steps, err);
    return json_object_update_new(report, results) == 0 ? MOVE(report) : NULL;
}
