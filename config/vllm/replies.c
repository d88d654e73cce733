/* vLLM's flags for prompts, sampling and what a reply holds. */
#include "config/vllm/rows.h"

// clang-format off
const struct vllm_group vllm_replies_groups[] = {
    {NOTED("each request has a seed of its own"), FLAGS(
        {.name = "seed", VALUE},
    )},
    {NOTED("the limit is always 128"), FLAGS(
        {.name = "max-logprobs", VALUE},
    )},
    {NOTED("each token is sent as it comes"), FLAGS(
        {.name = "stream-interval", VALUE},
    )},
    {NOTED("text parts are always joined"), FLAGS(
        {.name = "chat-template-content-format", VALUE},
    )},
    {NOTED("tool calls are always parsed"), FLAGS(
        {.name = "enable-auto-tool-choice"},
    )},
    {NOTED("reasoning is always parsed"), FLAGS(
        {.name = "enable-reasoning"},
    )},
    {NOTED("structured output is built in, and has no settings"), FLAGS(
        {.name = "structured-outputs-config", VALUE},
        {.name = "guided-decoding-backend", VALUE},
    )},
    {NOTED("usage always has them"), FLAGS(
        {.name = "enable-prompt-tokens-details"},
    )},
    {NOTED("Cohere's API is not served"), FLAGS(
        {.name = "cohere-is-reasoning-model"},
        {.name = "cohere-format", VALUE},
    )},
    {REFUSED("send logit_bias with each request"), FLAGS(
        {.name = "masked-token-ids", VALUES},
    )},
    {REFUSED("the sampler has no such mode; leave it out"), FLAGS(
        {.name = "use-fp64-gumbel"},
        {.name = "enable-trace-replay"},
        {.name = "watermark-config", VALUE},
    )},
    {REFUSED("replies have no such field; leave it out"), FLAGS(
        {.name = "return-sampling-mask"},
        {.name = "aux-output-config", VALUE},
        {.name = "enable-per-request-metrics"},
    )},
    {REFUSED("a prompt is text, token ids or messages; send ids as a completion's prompt"), FLAGS(
        {.name = "enable-prompt-embeds"},
        {.name = "enable-prompt-token-ids"},
    )},
    {REFUSED("a request cannot bring a template; use --chat-template"), FLAGS(
        {.name = "trust-request-chat-template"},
    )},
    {REFUSED("the markers are built in; use --reasoning-parser"), FLAGS(
        {.name = "reasoning-config", VALUE},
    )},
    {REFUSED("the template gets the effort as it was sent; map it in --chat-template"), FLAGS(
        {.name = "reasoning-effort-map", VALUE},
        {.name = "anthropic-disabled-thinking-effort", VALUE_BUT("auto")},
    )},
    {REFUSED("the role is always assistant; leave it out"), FLAGS(
        {.name = "response-role", VALUE_BUT("assistant")},
    )},
    {REFUSED("send return_tokens_as_token_ids with each request"), FLAGS(
        {.name = "return-tokens-as-token-ids"},
    )},
    {REFUSED("send stream_options.include_usage with each request"), FLAGS(
        {.name = "enable-force-include-usage"},
    )},
    {REFUSED("send no tools with such a request"), FLAGS(
        {.name = "exclude-tools-when-tool-choice-none"},
    )},
    {REFUSED("mark the tools strict in each request"), FLAGS(
        {.name = "tool-strict-level", VALUE_BUT("auto")},
    )},
    {REFUSED("the server runs no tools; let the client run them"), FLAGS(
        {.name = "tool-server", VALUE},
    )},
    {REFUSED("the fingerprint always names what decides a reply; leave it out"), FLAGS(
        {.name = "fingerprint-mode", VALUE_BUT("full", "hash")},
        {.name = "fingerprint-value", VALUE},
    )},
    {0},
};
// clang-format on
