# What recorded/ holds the answers to. In the stored model, token 67 is "a" and token 2 ends a reply.
# A bias or a grammar fixes each reply, so that no answer depends on a bit of the arithmetic.

requests:
  completion:
    route: POST /v1/completions
    body: &completion {prompt: Hi, max_tokens: 3, logit_bias: {"67": 100}}
  completion with everything:
    route: POST /v1/completions
    body: &full-completion
      {prompt: Hi, echo: true, logprobs: 2, return_token_ids: true, structured_outputs: {choice: [ok]}}
  streamed completion:
    route: POST /v1/completions
    body: {<<: *completion, stream: true}
  streamed completion with everything:
    route: POST /v1/completions
    body: {<<: *full-completion, stream: true, stream_options: {include_usage: true}}

  chat:
    route: POST /v1/chat/completions
    body: &chat {messages: &hi [{role: user, content: Hi}], max_tokens: 3, logit_bias: {"67": 100}}
  chat with everything:
    route: POST /v1/chat/completions
    body: &full-chat
      messages: *hi
      logprobs: true
      top_logprobs: 2
      return_token_ids: true
      logit_bias: &no-reasoning {"81": 100}  # An "o", where <think> has none.
      structured_outputs: {choice: [ok]}
  reasoning:
    route: POST /v1/chat/completions
    body: &reasoning {<<: *chat, chat_template_kwargs: {enable_thinking: true}}
  tool call:
    route: POST /v1/chat/completions
    body: &tool-call
      messages: *hi
      tools: [{type: function, function: {name: ping, parameters: {const: {}}}}]
      tool_choice: required
      parallel_tool_calls: false
      logit_bias: *no-reasoning
      seed: 1
  streamed chat:
    route: POST /v1/chat/completions
    body: {<<: *chat, stream: true}
  streamed chat with everything:
    route: POST /v1/chat/completions
    body: {<<: *full-chat, stream: true, stream_options: {include_usage: true}}
  streamed reasoning:
    route: POST /v1/chat/completions
    body: {<<: *reasoning, stream: true}
  streamed tool call:
    route: POST /v1/chat/completions
    body: {<<: *tool-call, stream: true}

  models: {route: GET /v1/models}
  model: {route: GET /v1/models/acme/tiny}
  tokenize: {route: POST /tokenize, body: {prompt: Hi}}
  detokenize: {route: POST /detokenize, body: {tokens: [67]}}
  tokenizer info: {route: GET /tokenizer_info}
  version: {route: GET /version}
  metrics: {route: GET /metrics}
  health without a key: {route: GET /health, headers: {}}
  health by HEAD: {route: HEAD /health, headers: {}}
  live without a key: {route: GET /live, headers: {}}
  page without a key: {route: GET /, headers: {}}
  call from a listed origin: {route: GET /live, headers: {Origin: "https://app.example.org"}}
  preflight:
    route: OPTIONS /v1/completions
    headers: {Origin: "https://app.example.org", Access-Control-Request-Headers: authorization}

  wrong value: {route: POST /v1/completions, body: {prompt: Hi, top_p: 1.5}}
  unsupported value: {route: POST /v1/completions, body: {prompt: Hi, modalities: [smell]}}
  prompt too long:
    route: POST /v1/completions
    body:
      prompt: >
        Far more than the context holds. Far more than the context holds. Far more than it holds.
        Far more than the context holds. Far more than the context holds. Far more than it holds.
        Far more than the context holds. Far more than the context holds. Far more than it holds.
        Far more than the context holds. Far more than the context holds. Far more than it holds.
        Far more than the context holds. Far more than the context holds. Far more than it holds.
        Far more than the context holds. Far more than the context holds. Far more than it holds.
  no key: {route: GET /v1/models, headers: {}}
  unlisted origin: {route: GET /live, headers: {Origin: "https://other.example.org"}}
  no such route: {route: GET /v1/no-such-route}
  no such model: {route: POST /v1/completions, body: {prompt: Hi, model: no-such-model}}
  wrong method: {route: PUT /tokenize}
  body too large: {route: POST /v1/completions, body: {prompt: Hi}, padding: 65536}
  too many connections: {route: GET /version, while: full}
  error in a stream:
    route: POST /v1/completions
    body: {prompt: Hi, max_tokens: 65000, ignore_eos: true, stream: true}
    while: stopping

# Flags of `bulkhead bench --json`.
bench:
  sweep: -c 1 -n 4 --prompt-tokens 4 --output-tokens 400
  verify: --verify -n 2 --prompt-tokens 4 --output-tokens 4
