/* vLLM's flags for images, audio and video. */
#include "config/vllm/rows.h"

// clang-format off
const struct vllm_group vllm_media_groups[] = {
    {NOTED("only the language model is ever loaded"), FLAGS(
        {.name = "language-model-only"},
    )},
    {NOTED("only text is served"), FLAGS(
        {.name = "limit-mm-per-prompt", VALUE},
        {.name = "allowed-media-domains", VALUES},
        {.name = "media-io-kwargs", VALUE},
        {.name = "mm-processor-kwargs", VALUE},
        {.name = "mm-processor-cache-gb", VALUE},
        {.name = "mm-processor-cache-type", VALUE},
        {.name = "mm-processor-device", VALUE},
        {.name = "mm-hasher-algorithm", VALUE},
        {.name = "mm-shm-cache-max-object-size-mb", VALUE},
        {.name = "mm-shm-cache-buffer-name", VALUE},
        {.name = "mm-encoder-tp-mode", VALUE},
        {.name = "mm-encoder-attn-backend", VALUE},
        {.name = "mm-encoder-attn-dtype", VALUE},
        {.name = "mm-encoder-fp8-scale-path", VALUE},
        {.name = "mm-encoder-fp8-scale-save-margin", VALUE},
        {.name = "mm-encoder-fp8-scale-save-every-wrap"},
        {.name = "interleave-mm-strings"},
        {.name = "skip-mm-profiling"},
        {.name = "video-pruning-rate", VALUE},
        {.name = "video-pruning-method", VALUE},
        {.name = "mm-tensor-ipc", VALUE},
        {.name = "mm-ipc-gpu-memory-gb", VALUE},
        {.name = "mm-device-do-normalize"},
        {.name = "disable-chunked-mm-input"},
        {.name = "encoder-cache-size", VALUE},
        {.name = "enable-shm-tensor-arena"},
    )},
    {REFUSED("only text is served; leave it out"), FLAGS(
        {.name = "allowed-local-media-path", VALUE},
        {.name = "enable-mm-embeds"},
        {.name = "mm-encoder-only"},
        {.name = "mm-encoder-fp8-scale-save-path", VALUE},
        {.name = "mm-tensor-refs-config", VALUE},
        {.name = "trust-request-mm-kwargs"},
        {.name = "ec-events-config", VALUE},
        {.name = "ec-transfer-config", VALUE},
        {.name = "ec-manager-config", VALUE},
    )},
    {0},
};
// clang-format on
