#include "runtime/ranks/placement/precision.h"

static void choose_arithmetic(const struct config *config,
                              const struct model_description *description,
                              struct placement *placement)
{
    static const enum dtype named[] = {
        [CONFIG_DTYPE_BFLOAT16] = DTYPE_BFLOAT16,
        [CONFIG_DTYPE_FLOAT16] = DTYPE_FLOAT16,
        [CONFIG_DTYPE_FLOAT32] = DTYPE_FLOAT32,
    };
    struct dtype_choice choice = {.dtype = named[config->dtype]};
    if (config->dtype == CONFIG_DTYPE_AUTO)
        choice = model_description_choose_dtype(description, placement->arithmetic.on_cuda);
    placement->dtype_reason = choice.reason;
    struct arithmetic_settings *arithmetic = &placement->arithmetic;
    arithmetic->dtype = choice.dtype;
    arithmetic->fp8_weights =
        config->quantization == CONFIG_QUANTIZATION_FP8 || description->stored_in_fp8;
    arithmetic->fp8_pages = config->kv_cache_dtype == CONFIG_PAGES_FP8;
    arithmetic->half_sums = config->compute_type == CONFIG_COMPUTE_FP16;
    arithmetic->rank_invariant = config->rank_invariant;
    arithmetic->dummy_weights = config->load_format == CONFIG_LOAD_DUMMY;
    arithmetic->without_peers = config->benchmark_one_rank;
    placement->offload_bytes = (uint64_t)(config->cpu_offload_gb * (1 << 30));
}

static bool check_page_type(enum config_page_type pages, enum dtype dtype, struct error *err)
{
    if (pages == CONFIG_PAGES_BFLOAT16 && dtype != DTYPE_BFLOAT16)
        return error_set(err, ERROR_INVALID, "--kv-cache-dtype bfloat16 needs --dtype bfloat16");
    if (pages == CONFIG_PAGES_FLOAT16 && dtype != DTYPE_FLOAT16)
        return error_set(err, ERROR_INVALID, "--kv-cache-dtype float16 needs --dtype float16");
    return true;
}

static bool check_quantization(const struct config *config,
                               const struct model_description *description, struct error *err)
{
    bool is_quantized = description->stored_in_fp8 || description->stored_in_4_bits;
    if (config->quantization == CONFIG_QUANTIZATION_STORED && !is_quantized)
        return error_set(err, ERROR_INVALID,
                         "--quantization names a checkpoint's format, but this model is not "
                         "quantized; only fp8 converts weights while loading");
    if (config->quantization == CONFIG_QUANTIZATION_FP8 && description->stored_in_4_bits &&
        !description->stored_in_fp8)
        return error_set(err, ERROR_INVALID,
                         "--quantization fp8 does not convert this model's 4-bit weights; leave it "
                         "out");
    return true;
}

static bool check_precision(const struct placement *placement, struct error *err)
{
    const struct arithmetic_settings *arithmetic = &placement->arithmetic;
    if (arithmetic->half_sums && arithmetic->dtype != DTYPE_FLOAT16)
        return error_set(err, ERROR_INVALID, "--compute-type fp16 needs --dtype float16");
    if (placement->arithmetic.on_cuda)
        return arithmetic->dtype != DTYPE_FLOAT32 ||
               error_set(err, ERROR_UNSUPPORTED, "--dtype float32 needs --device cpu");

    return placement->offload_bytes == 0 ||
           error_set(err, ERROR_UNSUPPORTED,
                     "--cpu-offload-gb needs a GPU, and the model is on the CPU");
}

bool precision_choose(const struct config *config, const struct model_description *description,
                      struct placement *placement, struct error *err)
{
    choose_arithmetic(config, description, placement);
    return check_quantization(config, description, err) && check_precision(placement, err) &&
           check_page_type(config->kv_cache_dtype, placement->arithmetic.dtype, err);
}
