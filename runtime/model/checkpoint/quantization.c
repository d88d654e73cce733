#include "runtime/model/checkpoint/quantization.h"

#include <string.h>
#include <strings.h>

#include "runtime/model/checkpoint/setting_reader.h"

#define ADVICE "; use an FP8 checkpoint, or the original model with --quantization fp8"

static enum quantization read_blocks(struct setting_reader *reader, const char *key)
{
    const json_t *sizes = json_member(reader->object, key);
    if (json_array_size(sizes) != 2 ||
        json_integer_value(json_array_get(sizes, 0)) != STORED_BLOCK_SIZE ||
        json_integer_value(json_array_get(sizes, 1)) != STORED_BLOCK_SIZE)
        setting_refuse(reader, ERROR_UNSUPPORTED,
                       "a %s other than [128, 128] is not supported" ADVICE, key);
    return FP8_BLOCKS;
}

static enum quantization read_compressed_weights(struct setting_reader *weights)
{
    const char *type = setting_text(weights, "type", "int");
    uint32_t bits = setting_count(weights, "num_bits", 8, 64);
    const char *strategy = setting_text(weights, "strategy", "tensor");
    if (strcmp(type, "float") != 0 || bits != 8)
        setting_refuse(weights, ERROR_UNSUPPORTED, "%u-bit %.20s weights are not supported" ADVICE,
                       bits, type);
    if (!setting_flag(weights, "symmetric", true))
        setting_refuse(weights, ERROR_UNSUPPORTED, "asymmetric weights are not supported" ADVICE);
    if (strcmp(strategy, "block") == 0)
        return read_blocks(weights, "block_structure");
    if (strcmp(strategy, "tensor") != 0 && strcmp(strategy, "channel") != 0)
        setting_refuse(weights, ERROR_UNSUPPORTED, "the strategy %.20s is not supported" ADVICE,
                       strategy);
    return FP8_CHANNELS;
}

static enum quantization read_compressed_tensors(struct setting_reader *reader)
{
    if (json_object_size(json_member(reader->object, "transform_config")) > 0)
        setting_refuse(reader, ERROR_UNSUPPORTED, "transform_config is not supported" ADVICE);

    enum quantization quantization = FP8_CHANNELS;
    const char *name;
    json_t *group;
    json_object_foreach (json_member(reader->object, "config_groups"), name, group) {
        struct setting_reader weights = *reader;
        weights.object = json_member(group, "weights");
        if (weights.object && read_compressed_weights(&weights) == FP8_BLOCKS)
            quantization = FP8_BLOCKS;
        reader->failed = weights.failed;
    }
    return quantization;
}

static enum quantization read_fp8(struct setting_reader *reader)
{
    const char *scales = setting_text(reader, "scale_fmt", "float");
    if (strcmp(scales, "float") != 0)
        setting_refuse(reader, ERROR_UNSUPPORTED, "scale_fmt %.20s is not supported" ADVICE,
                       scales);
    bool has_blocks = json_member(reader->object, "weight_block_size");
    return has_blocks ? read_blocks(reader, "weight_block_size") : FP8_CHANNELS;
}

static enum quantization read_modelopt(struct setting_reader *reader)
{
    const char *algorithm = setting_text(reader, "quant_algo", "(none)");
    if (strcasecmp(algorithm, "FP8") != 0 &&
        strcasecmp(algorithm, "FP8_PER_CHANNEL_PER_TOKEN") != 0)
        setting_refuse(reader, ERROR_UNSUPPORTED, "quant_algo %.40s is not supported" ADVICE,
                       algorithm);
    return FP8_CHANNELS;
}

static enum quantization read_method(struct setting_reader *reader)
{
    const char *method = setting_text(reader, "quant_method", "(none)");
    if (strcmp(method, "compressed-tensors") == 0)
        return read_compressed_tensors(reader);
    if (strcmp(method, "fp8") == 0)
        return read_fp8(reader);
    if (strcmp(method, "modelopt") == 0)
        return read_modelopt(reader);
    if (strcmp(method, "fbgemm_fp8") != 0)
        setting_refuse(reader, ERROR_UNSUPPORTED, "quant_method %.40s is not supported" ADVICE,
                       method);
    return FP8_CHANNELS;
}

bool quantization_read(const json_t *config, enum quantization *quantization, struct error *err)
{
    struct setting_reader reader = {.object = json_member(config, "quantization_config"),
                                    .err = err};
    if (!reader.object)
        reader.object = json_member(config, "compression_config");
    *quantization = reader.object ? read_method(&reader) : UNQUANTIZED;
    return !reader.failed || error_prefix(err, "quantization_config");
}
