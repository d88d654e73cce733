/* vLLM's flags for which model is loaded, and how. */
#include "config/vllm/rows.h"

// clang-format off
const struct vllm_group vllm_model_groups[] = {
    {NOTED("a model's code is never run"), FLAGS(
        {.name = "trust-remote-code"},
        {.name = "code-revision", VALUE},
    )},
    {NOTED("only the files that are needed are fetched"), FLAGS(
        {.name = "ignore-patterns", VALUES},
    )},
    {NOTED("there is one way to read weights"), FLAGS(
        {.name = "safetensors-load-strategy", VALUE},
        {.name = "safetensors-prefetch-num-threads", VALUE},
        {.name = "safetensors-prefetch-block-size", VALUE},
        {.name = "model-loader-extra-config", VALUE},
        {.name = "use-tqdm-on-load"},
        {.name = "release-weight-page-cache"},
        {.name = "pt-load-map-location", VALUE},
        {.name = "shuffle-safetensors-files"},
        {.name = "max-parallel-loading-workers", VALUE},
    )},
    {NOTED("no format counts as deprecated"), FLAGS(
        {.name = "allow-deprecated-quantization"},
    )},
    {REFUSED("set HF_HUB_CACHE instead"), FLAGS(
        {.name = "download-dir", VALUE},
    )},
    {REFUSED("set HF_TOKEN instead"), FLAGS(
        {.name = "hf-token", VALUE},
    )},
    {REFUSED("only the model's config.json is read; edit that instead"), FLAGS(
        {.name = "hf-config-path", VALUE},
        {.name = "disable-sliding-window"},
    )},
    {REFUSED("give rope_parameters in --hf-overrides"), FLAGS(
        {.name = "rope-scaling", VALUE},
        {.name = "rope-theta", VALUE},
    )},
    {REFUSED("only config.json and tokenizer.json are read; leave it out if the model has them"),
     FLAGS(
        {.name = "config-format", VALUE_BUT("auto", "hf")},
        {.name = "tokenizer-mode", VALUE_BUT("auto", "hf")},
    )},
    {REFUSED("only tokenizer.json is read; put the one that you want in the model's folder"),
     FLAGS(
        {.name = "tokenizer", VALUE},
        {.name = "tokenizer-revision", VALUE},
    )},
    {REFUSED("the tokenizer is always loaded; a prompt may be token ids without this"), FLAGS(
        {.name = "skip-tokenizer-init"},
    )},
    {REFUSED("layers cannot be quantized one by one; use --quantization fp8 or an FP8 checkpoint"),
     FLAGS(
        {.name = "quantization-config", VALUE},
    )},
    {REFUSED("only the built-in model families run; leave it out"), FLAGS(
        {.name = "model-impl", VALUE_BUT("auto", "vllm")},
        {.name = "model-class-overrides", VALUE},
        {.name = "diffusion-config", .short_name = "dc", VALUE},
        {.name = "engram-config", VALUE},
    )},
    {REFUSED("use --runner pooling or --convert instead"), FLAGS(
        {.name = "task", VALUE_BUT("auto", "generate")},
    )},
    {NOTED("adapters have one way to be divided, summed and batched"), FLAGS(
        {.name = "fully-sharded-loras"},
        {.name = "lora-split-k-reduction", VALUE},
        {.name = "specialize-active-lora"},
    )},
    {REFUSED("adapters have the model's own --dtype"), FLAGS(
        {.name = "lora-dtype", VALUE_BUT("auto")},
    )},
    {REFUSED("an adapter is applied whole or refused; leave it out"), FLAGS(
        {.name = "lora-target-modules", VALUES},
    )},
    {REFUSED("only attention, delta nets and dense MLPs can have adapters"), FLAGS(
        {.name = "max-expert-lora-rank", VALUE},
        {.name = "enable-tower-connector-lora"},
        {.name = "enable-lora-embedding-modules"},
        {.name = "default-mm-loras", VALUE},
        {.name = "enable-mixed-moe-lora-format"},
        {.name = "enable-moe-shared-loras"},
        {.name = "max-lora-cls-labels", VALUE},
    )},
    {REFUSED("weights come from files; see --enable-admin-routes"), FLAGS(
        {.name = "model-share-config", VALUE},
        {.name = "weight-transfer-config", VALUE},
    )},
    {0},
};
// clang-format on
