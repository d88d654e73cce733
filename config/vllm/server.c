/* vLLM's flags for the network, routes, logs and plugins. */
#include "config/vllm/rows.h"

// clang-format off
const struct vllm_group vllm_server_groups[] = {
    {NOTED("one process serves the API"), FLAGS(
        {.name = "api-server-count", .short_name = "asc", VALUE,
         .exception = {"0", "the API is always served; leave it out"}},
        {.name = "renderer-num-workers", VALUE},
    )},
    {NOTED("X-Request-Id is always echoed"), FLAGS(
        {.name = "enable-request-id-headers"},
    )},
    {NOTED("/tokenizer_info is always served"), FLAGS(
        {.name = "enable-tokenizer-info-endpoint"},
    )},
    {NOTED("there is no such page"), FLAGS(
        {.name = "disable-fastapi-docs"},
    )},
    {NOTED("there are no plugins"), FLAGS(
        {.name = "endpoint-plugin-stop-timeout", VALUE},
    )},
    {NOTED("use --log-level, --log-format and --disable-log-requests"), FLAGS(
        {.name = "logging-config", VALUE},
        {.name = "uvicorn-log-level", VALUE},
        {.name = "disable-uvicorn-access-log"},
        {.name = "disable-access-log-for-endpoints", VALUE},
        {.name = "disable-log-stats"},
        {.name = "enable-log-requests"},
        {.name = "log-error-stack"},
        {.name = "enable-logging-iteration-details"},
        {.name = "cudagraph-metrics"},
    )},
    {NOTED("prompts and replies are never logged"), FLAGS(
        {.name = "max-log-len", VALUE},
        {.name = "enable-log-deltas"},
    )},
    {REFUSED("replies are never logged; record them in a proxy"), FLAGS(
        {.name = "enable-log-outputs"},
    )},
    {REFUSED("the metrics are fixed; see /metrics for those that exist"), FLAGS(
        {.name = "show-hidden-metrics-for-version", VALUE},
        {.name = "kv-cache-metrics"},
        {.name = "kv-cache-metrics-sample", VALUE},
        {.name = "custom-histogram-buckets", VALUE},
        {.name = "enable-mfu-metrics"},
        {.name = "enable-server-load-tracking"},
    )},
    {REFUSED("there is no tracing or profiler; leave it out"), FLAGS(
        {.name = "otlp-traces-endpoint", VALUE},
        {.name = "collect-detailed-traces", VALUES},
        {.name = "enable-layerwise-nvtx-tracing"},
        {.name = "profiler-config", VALUE},
        {.name = "ray-workers-use-nsight"},
    )},
    {REFUSED("no Python runs in the server; leave it out"), FLAGS(
        {.name = "middleware", VALUE},
        {.name = "logits-processors", VALUES},
        {.name = "io-processor-plugin", VALUE},
        {.name = "tool-parser-plugin", VALUE},
        {.name = "reasoning-parser-plugin", VALUE},
        {.name = "scheduler-cls", VALUE},
        {.name = "worker-cls", VALUE_BUT("auto")},
        {.name = "worker-extension-cls", VALUE},
    )},
    {REFUSED("VLLM_* variables are not checked; leave it out"), FLAGS(
        {.name = "fail-on-environ-validation"},
    )},
    {REFUSED("the server speaks HTTP over TCP alone; use --host and --port"), FLAGS(
        {.name = "uds", VALUE},
        {.name = "grpc"},
        {.name = "grpc-port", VALUE},
    )},
    {REFUSED("there are no such routes; leave it out"), FLAGS(
        {.name = "tokens-only"},
        {.name = "enable-scale-out"},
        {.name = "enable-offline-docs"},
    )},
    {REFUSED("let the proxy strip the prefix"), FLAGS(
        {.name = "root-path", VALUE},
    )},
    {REFUSED("client certificates are not checked; let a proxy end TLS"), FLAGS(
        {.name = "ssl-ca-certs", VALUE},
        {.name = "ssl-cert-reqs", VALUE_BUT("0")},
    )},
    {REFUSED("the ciphers cannot be chosen; let a proxy end TLS"), FLAGS(
        {.name = "ssl-ciphers", VALUE},
    )},
    {REFUSED("restart the server for a new certificate"), FLAGS(
        {.name = "enable-ssl-refresh"},
    )},
    {REFUSED("--allowed-origins is the one rule for browsers; set others in a proxy"), FLAGS(
        {.name = "allow-credentials"},
        {.name = "allowed-methods", VALUE_BUT("[\"*\"]")},
        {.name = "allowed-headers", VALUE_BUT("[\"*\"]")},
    )},
    {REFUSED("the limit on headers is fixed; set another in a proxy"), FLAGS(
        {.name = "h11-max-incomplete-event-size", VALUE},
        {.name = "h11-max-header-count", VALUE},
    )},
    {REFUSED("tokenizing is limited in bytes; use --max-body-bytes"), FLAGS(
        {.name = "max-tokenize-tokens", VALUE_BUT("0", "-1")},
    )},
    {REFUSED("a silent stream gets a comment every 15 s; leave it out"), FLAGS(
        {.name = "sse-keep-alive-interval", VALUE_BUT("15")},
    )},
    {0},
};
// clang-format on
