/* vLLM's flags for compilation, graphs and the choice of kernels. */
#include "config/vllm/rows.h"

// clang-format off
const struct vllm_group vllm_kernels_groups[] = {
    {NOTED("the kernels and graphs are built in"), FLAGS(
        {.name = "compilation-config", .short_name = "cc", VALUE},
        {.name = "optimization-level", .short_name = "O", VALUE},
        {.name = "performance-mode", VALUE},
        {.name = "cudagraph-capture-sizes", VALUES},
        {.name = "max-cudagraph-capture-size", VALUE},
        {.name = "max-seq-len-to-capture", VALUE},
        {.name = "kernel-config", VALUE},
        {.name = "ir-op-priority", VALUE},
        {.name = "enable-flashinfer-autotune"},
        {.name = "monokernel"},
        {.name = "attention-backend", VALUE},
        {.name = "attention-config", .short_name = "ac", VALUE,
         .exception = {"use_non_causal", "attention is always causal; leave use_non_causal out"}},
        {.name = "moe-backend", VALUE},
        {.name = "linear-backend", VALUE},
        {.name = "sparse-indexer-topk-backend", VALUE},
        {.name = "mamba-backend", VALUE},
        {.name = "mamba-ssu-algorithm", VALUE},
        {.name = "mamba-prefill-backend", VALUE},
        {.name = "mamba-cache-philox-rounds", VALUE},
        {.name = "use-replayssm"},
        {.name = "replayssm-buffer-len", VALUE},
        {.name = "gdn-prefill-backend", VALUE},
        {.name = "kda-prefill-backend", VALUE},
        {.name = "kda-decode-backend", VALUE},
        {.name = "kv-sharing-fast-prefill"},
        {.name = "enable-flash-late-interaction"},
        {.name = "jit-monitor-mode", VALUE},
        {.name = "jit-monitor-verbose"},
    )},
    {NOTED("graphs change no reply"), FLAGS(
        {.name = "enforce-eager"},
    )},
    {REFUSED("there are no platform plugins to read it; leave it out"), FLAGS(
        {.name = "additional-config", VALUE},
    )},
    {0},
};
// clang-format on
