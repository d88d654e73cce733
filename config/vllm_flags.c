#include "config/vllm_flags.h"

#include <stdio.h>
#include <string.h>

#include "config/spelling.h"
#include "config/value.h"

#define HARMLESS(why) .harmless = true, .reason = (why)
#define REFUSED(why) .reason = (why)
#define VALUE .takes_value = true
#define VALUES .takes_value = true, .takes_many = true
#define VALUE_BUT(fine) .takes_value = true, .neutral = (fine)

static const char own_kernels[] = "the kernels and graphs are built in";
static const char own_log[] = "use --log-level and --disable-log-requests";
static const char own_workers[] = "each rank is always a process of its own";
static const char text_only[] = "only text is served";
static const char no_adapters[] = "there are no LoRA adapters; merge the adapter into the model";
static const char edit_config[] = "edit the model's config.json instead";
static const char own_defaults[] = "defaults come from the model's generation_config.json";
static const char own_grammar[] = "structured output is built in";

const struct vllm_flag vllm_flags[] = {
    {.name = "async-scheduling", HARMLESS("two steps are always in flight")},
    {.name = "attention-backend", VALUE, HARMLESS(own_kernels)},
    {.name = "block-size", VALUE, HARMLESS("the page size is fixed")},
    {.name = "chat-template-content-format", VALUE, HARMLESS("text parts are always joined")},
    {.name = "compilation-config", .short_name = "cc", VALUE, HARMLESS(own_kernels)},
    {.name = "cudagraph-capture-sizes", VALUES, HARMLESS(own_kernels)},
    {.name = "disable-custom-all-reduce", HARMLESS("ranks are always summed in order")},
    {.name = "disable-fastapi-docs", HARMLESS("there is no such page")},
    {.name = "disable-log-stats", HARMLESS(own_log)},
    {.name = "disable-uvicorn-access-log", HARMLESS(own_log)},
    {.name = "distributed-executor-backend", VALUE, HARMLESS(own_workers)},
    {.name = "enable-auto-tool-choice", HARMLESS("tool calls are always parsed")},
    {.name = "enable-chunked-prefill", HARMLESS("prefill is always chunked")},
    {.name = "enable-log-requests", HARMLESS(own_log)},
    {.name = "enable-prompt-tokens-details", HARMLESS("usage always has them")},
    {.name = "enable-reasoning", HARMLESS("reasoning is always parsed")},
    {.name = "enable-request-id-headers", HARMLESS("X-Request-Id is always echoed")},
    {.name = "enable-tokenizer-info-endpoint", HARMLESS("/tokenizer_info is always served")},
    {.name = "enforce-eager", HARMLESS("graphs change no reply")},
    {.name = "guided-decoding-backend", VALUE, HARMLESS(own_grammar)},
    {.name = "language-model-only", HARMLESS(text_only)},
    {.name = "limit-mm-per-prompt", VALUE, HARMLESS(text_only)},
    {.name = "max-log-len", VALUE, HARMLESS("prompts are never logged")},
    {.name = "max-logprobs", VALUE, HARMLESS("the limit is 20")},
    {.name = "max-seq-len-to-capture", VALUE, HARMLESS(own_kernels)},
    {.name = "num-scheduler-steps", VALUE, HARMLESS("two steps are always in flight")},
    {.name = "prefix-caching-hash-algo", VALUE, HARMLESS("a hit never rests on a weak hash")},
    {.name = "seed", VALUE, HARMLESS("each request has a seed of its own")},
    {.name = "structured-outputs-config", VALUE, HARMLESS(own_grammar)},
    {.name = "swap-space", VALUE, HARMLESS("a pre-empted request is recomputed")},
    {.name = "trust-remote-code", HARMLESS("a model's code is never run")},
    {.name = "uvicorn-log-level", VALUE, HARMLESS(own_log)},

    {.name = "data-parallel-size",
     .short_name = "dp",
     VALUE_BUT("1"),
     REFUSED("start a server for each replica")},
    {.name = "download-dir", VALUE, REFUSED("set HF_HUB_CACHE instead")},
    {.name = "enable-expert-parallel", REFUSED("mixtures of experts are not served")},
    {.name = "enable-lora", REFUSED(no_adapters)},
    {.name = "enable-sleep-mode", REFUSED("a server holds its device until it stops")},
    {.name = "generation-config", VALUE_BUT("auto"), REFUSED(own_defaults)},
    {.name = "hf-overrides", VALUE, REFUSED(edit_config)},
    {.name = "hf-token", VALUE, REFUSED("set HF_TOKEN instead")},
    {.name = "kv-cache-dtype", VALUE_BUT("auto"), REFUSED("pages have the model's precision")},
    {.name = "kv-cache-memory-bytes", VALUE, REFUSED("use --kv-cache-tokens")},
    {.name = "kv-transfer-config", VALUE, REFUSED("pages never leave the server")},
    {.name = "logits-processors", VALUES, REFUSED("no Python runs in the server")},
    {.name = "lora-modules", VALUES, REFUSED(no_adapters)},
    {.name = "max-lora-rank", VALUE, REFUSED(no_adapters)},
    {.name = "max-loras", VALUE, REFUSED(no_adapters)},
    {.name = "middleware", VALUE, REFUSED("no Python runs in the server")},
    {.name = "nnodes", VALUE_BUT("1"), REFUSED("all ranks are on one host")},
    {.name = "num-gpu-blocks-override", VALUE, REFUSED("use --kv-cache-tokens")},
    {.name = "otlp-traces-endpoint", VALUE, REFUSED("there is no tracing")},
    {.name = "override-generation-config", VALUE, REFUSED(own_defaults)},
    {.name = "pipeline-parallel-size",
     .short_name = "pp",
     VALUE_BUT("1"),
     REFUSED("use --tensor-parallel-size")},
    {.name = "root-path", VALUE, REFUSED("let the proxy strip the prefix")},
    {.name = "rope-scaling", VALUE, REFUSED(edit_config)},
    {.name = "rope-theta", VALUE, REFUSED(edit_config)},
    {.name = "runner", VALUE_BUT("generate"), REFUSED("there are no pooling models")},
    {.name = "scheduling-policy", VALUE_BUT("fcfs"), REFUSED("requests have no priorities")},
    {.name = "speculative-config", VALUE, REFUSED("there is no speculative decoding")},
    {.name = "ssl-ca-certs", VALUE, REFUSED("client certificates are not checked")},
    {.name = "ssl-cert-reqs", VALUE_BUT("0"), REFUSED("client certificates are not checked")},
    {.name = "task", VALUE_BUT("generate"), REFUSED("there are no pooling models")},
    {.name = "tokenizer", VALUE, REFUSED("put its tokenizer.json in the model's folder")},
    {.name = "tokenizer-mode", VALUE_BUT("auto"), REFUSED("only tokenizer.json is read")},
    {.name = "tool-parser-plugin", VALUE, REFUSED("no Python runs in the server")},
    {.name = "uds", VALUE, REFUSED("the server listens on TCP alone")},
    {0},
};

const struct vllm_flag *vllm_flag_find(const char *name)
{
    char stem[64];
    (void)snprintf(stem, sizeof stem, "%.*s", (int)strcspn(name, "."), name);
    for (const struct vllm_flag *flag = vllm_flags; flag->name; flag++) {
        if (spelling_equal(stem, flag->name) ||
            (flag->short_name && spelling_equal(stem, flag->short_name)))
            return flag;
    }
    return NULL;
}

bool vllm_flag_accepts(const struct vllm_flag *flag, const char *value, struct error *err)
{
    bool wanted = true;
    if (!flag->takes_value && !value_parse_truth(value, &wanted, err))
        return false;
    if (flag->harmless || !wanted || (flag->neutral && spelling_equal(value, flag->neutral)))
        return true;
    return error_set(err, ERROR_UNSUPPORTED, "this option of vLLM's is not supported: %s",
                     flag->reason);
}
