#include "runtime/model/describe/context_overrides.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/digest.h"
#include "runtime/model/describe/family.h"

/* The model's own scaling goes. Its base and the share of a head that rotates stay, unless the
 * text gives them. */
static bool replace_scaling(json_t *settings, const char *text, struct error *err)
{
    json_t *own = json_member(settings, "rope_parameters");
    if (json_member(own, "full_attention") || json_member(own, "sliding_attention"))
        return error_set(err, ERROR_UNSUPPORTED,
                         "this model has a rotation for each kind of layer; edit its config.json");
    static const char *const kept[] = {"rope_theta", "partial_rotary_factor"};
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        json_t *value = json_member(own, kept[i]);
        if (value && json_object_set(settings, kept[i], value) != 0)
            return error_out_of_memory(err);
    }
    (void)json_object_del(settings, "rope_parameters");
    json_t *scaling = json_parse(text, strlen(text), err);
    return scaling && (json_object_set_new(settings, "rope_scaling", scaling) == 0 ||
                       error_out_of_memory(err));
}

bool context_overrides_apply(const struct context_overrides *overrides, json_t *config,
                             struct buffer *message, struct error *err)
{
    if (!overrides->max_positions && !overrides->rotation[0])
        return true;
    const struct family *family = family_find(config, err);
    if (!family)
        return false;
    if (family->modules->positions)
        return error_set(err, ERROR_UNSUPPORTED,
                         "the %s family has learned positions, so its context cannot change",
                         family->name);
    digest_append_field(message, &overrides->max_positions, sizeof overrides->max_positions);
    digest_append_field(message, overrides->rotation, strlen(overrides->rotation));

    json_t *nested = json_member(config, "text_config");
    json_t *settings = json_is_object(nested) ? nested : config;
    if (overrides->max_positions &&
        json_object_set_new(settings, family->settings->context,
                            json_integer(overrides->max_positions)) != 0)
        return error_out_of_memory(err);
    return !overrides->rotation[0] || replace_scaling(settings, overrides->rotation, err);
}
