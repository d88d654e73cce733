#include "runtime/model/checkpoint/quantization.h"

#include <string.h>

#include "runtime/model/checkpoint/setting_reader.h"

#define ADVICE                                                                                     \
    "; use an FP8 checkpoint with scales per tensor or per channel, or the original "              \
    "model with --quantization fp8"

static void check_compressed_weights(struct setting_reader *weights)
{
    const char *type = setting_text(weights, "type", "int");
    uint32_t bits = setting_count(weights, "num_bits", 8, 64);
    const char *strategy = setting_text(weights, "strategy", "tensor");
    if (strcmp(type, "float") != 0 || bits != 8)
        setting_refuse(weights, ERROR_UNSUPPORTED, "%u-bit %.20s weights are not supported" ADVICE,
                       bits, type);
    if (strcmp(strategy, "tensor") != 0 && strcmp(strategy, "channel") != 0)
        setting_refuse(weights, ERROR_UNSUPPORTED, "the strategy %.20s is not supported" ADVICE,
                       strategy);
    if (!setting_flag(weights, "symmetric", true))
        setting_refuse(weights, ERROR_UNSUPPORTED, "asymmetric weights are not supported" ADVICE);
}

static bool check_compressed_tensors(const json_t *quantization, struct error *err)
{
    if (json_object_size(json_member(quantization, "transform_config")) > 0)
        return error_set(err, ERROR_UNSUPPORTED, "transform_config is not supported" ADVICE);

    const char *name;
    json_t *group;
    json_object_foreach (json_member(quantization, "config_groups"), name, group) {
        struct setting_reader weights = {.object = json_member(group, "weights"), .err = err};
        if (weights.object)
            check_compressed_weights(&weights);
        if (weights.failed)
            return false;
    }
    return true;
}

static bool check_method(const json_t *quantization, struct error *err)
{
    const json_t *method = json_member(quantization, "quant_method");
    if (json_string_is(method, "compressed-tensors"))
        return check_compressed_tensors(quantization, err);
    if (!json_string_is(method, "fp8"))
        return error_set(err, ERROR_UNSUPPORTED, "quant_method %.40s is not supported" ADVICE,
                         json_is_string(method) ? json_string_value(method) : "(none)");
    if (json_member(quantization, "weight_block_size"))
        return error_set(err, ERROR_UNSUPPORTED, "weight_block_size is not supported" ADVICE);
    return true;
}

bool quantization_read(const json_t *config, bool *fp8, struct error *err)
{
    const json_t *quantization = json_member(config, "quantization_config");
    if (!quantization)
        quantization = json_member(config, "compression_config");
    *fp8 = quantization != NULL;
    return !quantization || check_method(quantization, err) ||
           error_prefix(err, "quantization_config");
}
