# Request fields. In the stored model, token 67 is "a", 1 is BOS and 2 is EOS.

# Each value of each field is sent with `body`. A `read` field must also refuse nonsense, which shows
# that it is not being ignored. A dot leads into an object.
accepted:
  completions:
    route: POST /v1/completions
    body: {prompt: Hi, max_tokens: 2}
    read:
      <<: &both
        model: [acme/tiny, null]
        temperature: [0, 0.7, 1000000, null]
        top_p: [0, 0.5, 1]
        top_k: [-1, 0, 40, 2147483647]
        min_p: [0, 0.5, 1]
        repetition_penalty: [0.000001, 1.1, 1000000]
        presence_penalty: [-2, 2]
        frequency_penalty: [-2, 2]
        logit_bias: [{}, {"67": -100, "68": 100}]
        seed: [-9223372036854775808, -1, 9223372036854775807]
        n: [1, 3, 2.0]
        min_tokens: [0, 2]
        stop: [a, "", [], [a, b, c, d, e]]
        include_stop_str_in_output: &truths [true, false]
        stop_token_ids: [[], [67, 68]]
        ignore_eos: *truths
        skip_special_tokens: *truths
        add_special_tokens: *truths
        response_format:
          - {type: text}
          - {type: json_object}
          - {type: json_schema, json_schema: {name: n, strict: true, schema: {type: integer}}}
        structured_outputs.json: [{type: integer}, '{"type": "integer"}']
        structured_outputs.json_object: *truths
        structured_outputs.regex: [a+]
        structured_outputs.choice: [[a, b]]
        cache_salt: [s]
        prompt_cache_key: [s]
        return_token_ids: *truths
        return_tokens_as_token_ids: *truths
        stream: *truths
        stream_options.include_usage: *truths
        stream_options.continuous_usage_stats: *truths
      prompt: [Hi, [67, 68], [Hi, Ho], [[67], [68]], [Hi, [67]]]
      max_tokens: [1, 2147483647, null]
      echo: *truths
      logprobs: [0, 20, false]
    tolerated: &tolerated
      user: [ada]
      metadata: [{team: a}]
      store: *truths
      service_tier: [auto]
      prediction: [{type: content, content: a}]
      logprob_token_ids: [[67]]
      repetition_detection: [{max_pattern_size: 2000, min_count: 2}]
      thinking_token_budget: [9223372036854775807]
      vllm_xargs: [{size: 3}]
      watermarking: *truths
      no_such_field: [1]
      best_of: [1]
      modalities: [[text]]
      suffix: [""]
      functions: [[]]
      function_call: [none]
      audio: [null]
      web_search_options: [null]
      use_beam_search: [false]
      prompt_logprobs: [0]
      prompt_embeds: [null]
      truncate_prompt_tokens: [0]
      allowed_token_ids: [[]]
      bad_words: [[]]
      logits_processors: [[]]
      priority: [0]
      chat_template: [""]
      documents: [[]]
      structural_tag: [""]
      guided_choice: [[]]
      guided_grammar: [""]
      guided_json: [""]
      guided_regex: [""]
      structured_outputs.grammar: [null]

  chat:
    route: POST /v1/chat/completions
    body:
      messages: &hi [{role: user, content: Hi}]
      tools: &tools [{type: function, function: {name: ping, parameters: {const: {}}}}]
      max_tokens: 2
      logprobs: true
    read:
      <<:
        - *both
        - &prompt-fields
          messages:
            - [{role: system, content: a}, {role: developer, content: b}, {role: user, content: c}]
            - [{role: user, name: ada, content: [{type: text, text: a}, {type: text, text: b}]}]
            - [{role: assistant, content: [{type: refusal, refusal: a}]}]
            - &call-and-result
              - role: assistant
                content: null
                tool_calls: [{id: c, type: function, function: {name: ping, arguments: "{}"}}]
              - {role: tool, tool_call_id: c, content: pong}
          chat_template_kwargs: [{enable_thinking: false}]
          reasoning_effort: [low]
          add_generation_prompt: *truths
          continue_final_message: *truths
          add_special_tokens: *truths
      max_tokens: [1, 2147483647]
      max_completion_tokens: [1, 2147483647]
      logprobs: *truths
      top_logprobs: [0, 20]
      tools:
        - []
        - [{type: function, function: {name: f, description: d, strict: true, parameters: {}}}]
      tool_choice: [auto, none, required, {type: function, function: {name: ping}}]
      parallel_tool_calls: *truths
    tolerated: {<<: *tolerated, echo: [false]}

  tokenize a prompt:
    route: POST /tokenize
    body: {prompt: Hi}
    read: {model: [acme/tiny], prompt: [Hi, ""], add_special_tokens: *truths}
  tokenize a chat: {route: POST /tokenize, body: {messages: *hi}, read: *prompt-fields}
  detokenize:
    route: POST /detokenize
    body: {tokens: [67]}
    read: {model: [acme/tiny], tokens: [[], [1, 67]]}

# What a request `gives`, when it has been sent so many `times`.
effects:
  max_tokens is 16 by default:
    route: &completions POST /v1/completions
    body: &as {prompt: Hi, logit_bias: {"67": 100}}
    gives: {"body.choices[].text": aaaaaaaaaaaaaaaa, body.usage.total_tokens: 19}
  seed and n:
    route: *completions
    body: {<<: *as, prompt: [Hi, Ho], seed: 7, n: 2}
    gives: {body.seed: 7, "body.choices[].index": 3, body.model: acme/tiny}
  stop:
    route: *completions
    body: {<<: *as, stop: aa}
    gives: {"body.choices[].text": "", "body.choices[].finish_reason": stop}
  include_stop_str_in_output:
    route: *completions
    body: {<<: *as, stop: aa, include_stop_str_in_output: true}
    gives: {"body.choices[].text": aa}
  stop_token_ids:
    route: *completions
    body: {<<: *as, stop_token_ids: [67]}
    gives: {body.usage.completion_tokens: 1}
  min_tokens:
    route: *completions
    body: {prompt: Hi, logit_bias: {"2": 100, "67": 50}, min_tokens: 2}
    gives: {"body.choices[].text": aa}
  ignore_eos and skip_special_tokens:
    route: *completions
    body: {prompt: Hi, logit_bias: {"2": 100}, max_tokens: 2, ignore_eos: true, skip_special_tokens: false}
    gives: {"body.choices[].text": <|im_end|><|im_end|>}
  echo and token ids:
    route: *completions
    body:
      {<<: *as, prompt: a, max_tokens: 1, echo: true, logprobs: 0, add_special_tokens: false,
       return_token_ids: true, return_tokens_as_token_ids: true}
    gives:
      body.choices[].text: aa
      body.choices[].prompt_token_ids: [67]
      body.choices[].token_ids: [67]
      body.choices[].logprobs.tokens: ["token_id:67", "token_id:67"]
      body.choices[].logprobs.text_offset: [0, 1]
      body.choices[].logprobs.token_logprobs[]: null
  response_format:
    route: *completions
    body:
      prompt: Hi
      response_format: {type: json_schema, json_schema: {schema: {const: 7}}}
      logit_bias: {"25": 50, "2": 100}  # "7" and EOS come before white space.
    gives: {"body.choices[].text": "7"}
  cache_salt:
    route: *completions
    body:
      prompt: More than one page of tokens, which is sixty-four of them, and then a few.
      cache_salt: effect
    times: 2
    gives: {body.usage.prompt_tokens_details.cached_tokens: 64}
  continuous_usage_stats:
    route: *completions
    body:
      <<: *as
      stream: true
      stream_options: {include_usage: true, continuous_usage_stats: true}
    gives: {"events[].usage.completion_tokens": 1}
  max_completion_tokens beats max_tokens:
    route: &chat POST /v1/chat/completions
    body: {messages: *hi, logit_bias: {"67": 100}, max_tokens: 1, max_completion_tokens: 2}
    gives: {"body.choices[].message.content": aa}
  a named tool:
    route: *chat
    body:
      messages: *hi
      tools: *tools
      tool_choice: {type: function, function: {name: ping}}
      logit_bias: {"81": 100}  # An "o", where <think> has none.
      seed: 1
    gives: {"body.choices[].message.tool_calls[].function.name": ping}
  a message's fields reach the template:
    route: POST /tokenize
    body: {messages: *call-and-result, reasoning_effort: low, add_generation_prompt: false}
    gives: {body.count: 83}
  tools reach the template:
    route: POST /tokenize
    body: {messages: *hi, tools: *tools, add_generation_prompt: false}
    gives: {body.count: 90}
  earlier reasoning reaches the template:
    route: POST /tokenize
    body:
      messages: [{role: assistant, reasoning: abc}, {role: assistant, reasoning_content: abcd}]
      add_generation_prompt: false
    gives: {body.count: 31}
  detokenize:
    route: POST /detokenize
    body: {tokens: [1, 67]}
    gives: {body.prompt: <|im_start|>a}
  X-Request-Id:
    route: GET /live
    headers: {X-Request-Id: mine}
    gives: {headers.x-request-id: [mine]}
