# Commands and options. An option is a flag and a variable, and for `serve` a key of the file too.
# `aliases` and `variables` are its further names, and `with` gives the options that it needs.

command lines:
  --help: {prints: serve}
  -h: {prints: serve}
  help: {prints: serve}
  --version: {prints: "bulkhead "}
  version: {prints: "bulkhead "}
  serve --help: {prints: --port}
  pull -h: {prints: --revision}
  chat --help: {prints: --url}
  bench --help: {prints: --verify}
  serve m --port 70000 --check-config: {status: 2, prints: --port}

# Arguments and variables of `serve`, and what --check-config then shows. port.yaml has port 1.
spellings:
  m:  # The defaults that programs lean on.
    model: m
    revision: main
    host: 127.0.0.1
    port: 8000
    metrics-port: none
    metrics-prefix: bulkhead_
    log-format: text
    enable-prefix-caching: null
  m --port 5 -tp 2 -q fp8: {port: 5, tensor-parallel-size: 2, quantization: fp8}
  m --MAX_NUM_SEQS 5 --dtype FLOAT16: {max-num-seqs: 5, dtype: float16}
  m --enable-prefix-caching --disable-log-requests:
    {enable-prefix-caching: true, disable-log-requests: true}
  m --no-enable-prefix-caching: {enable-prefix-caching: false}
  BULKHEAD_POISON_MEMORY=1 m --no-poison-memory: {poison-memory: false}
  m --device-ids 2 1 --device-ids 0: {device-ids: [2, 1, 0]}
  BULKHEAD_DEVICE_IDS=1 m --device-ids []: {device-ids: []}
  m --compilation-config.level 3: {model: m}
  --config port.yaml: {model: filed, port: 1}
  BULKHEAD_CONFIG=port.yaml: {model: filed, port: 1}
  BULKHEAD_PORT=2 --config port.yaml: {port: 2}
  BULKHEAD_PORT=2 --config port.yaml --port 3: {port: 3}
  BULKHEAD_PORT= m: {port: 8000}
  BULKHEAD_PORT=tcp://127.0.0.1:80 m: {port: 8000}

# Each value, and what --check-config shows for it. Numbers are at the ends of their ranges.
serve:
  model: {values: {acme/tiny: acme/tiny}}
  revision: {values: {v2: v2}}
  served-model-name: {values: {a: [a], "a,b": [a, b], '["a,b", "c"]': ["a,b", c]}}
  max-model-len:
    values: {1: 1, 2147483647: 2147483647, "8_192": 8192, 25.6k: 25600, 32K: 32768, auto: auto, -1: auto}
  dtype:
    values:
      {auto: auto, bfloat16: bfloat16, bf16: bfloat16, float16: float16, half: float16,
       fp16: float16, float32: float32, float: float32, fp32: float32}
  compute-type: {with: {dtype: float16}, values: {fp32: fp32, fp16: fp16}}
  quantization: {aliases: [-q], values: {auto: auto, none: auto, compressed-tensors: auto, fp8: fp8}}
  load-format: {values: {auto: auto, safetensors: auto, dummy: dummy}}
  chat-template: {values: {file: file, "{{ messages }}": "{{ messages }}"}}
  tool-call-parser: {values: {auto: auto, hermes: hermes, llama3_json: llama3_json, mistral: mistral}}
  device: {values: {auto: auto, cuda: cuda, gpu: cuda, cpu: cpu}}
  tensor-parallel-size: {aliases: [-tp], values: {1: 1, 128: 128, auto: auto}}
  device-ids: {values: {0: [0], "1,0": [1, 0], "[2, 3]": [2, 3]}}
  gpu-memory-utilization: {values: {0.001: 0.001, 1: 1}}
  cpu-offload-gb: {values: {0: 0, 0.5: 0.5, 1000000: 1000000}}
  threads: {values: {1: 1, 1024: 1024, auto: auto}}
  step-timeout: {values: {0.001: 0.001, 1000000: 1000000, auto: auto}}
  max-num-seqs: {values: {1: 1, 65536: 65536, auto: auto}}
  max-num-batched-tokens: {values: {1: 1, 1M: 1048576, auto: auto}}
  kv-cache-tokens: {values: {1: 1, 1g: 1000000000, auto: auto}}
  enable-prefix-caching:
    values:
      {"true": true, "yes": true, "on": true, "y": true, "1": true,
       "false": false, "no": false, "off": false, "n": false, "0": false}
  host: {values: {0.0.0.0: 0.0.0.0, "::1": "::1"}}
  port: {values: {0: 0, 65535: 65535}}
  metrics-port: {values: {0: 0, 65535: 65535, none: none}}
  api-key:
    variables: [VLLM_API_KEY]
    values: {"a,b": [(hidden)], '["a", "b"]': [(hidden), (hidden)]}
  api-key-file: {values: {file: file}}
  allowed-origins: {values: {"*": ["*"], "https://a.example.org": ["https://a.example.org"]}}
  ssl-certfile: {with: {ssl-keyfile: file}, values: {file: file}}
  ssl-keyfile: {with: {ssl-certfile: file}, values: {file: file}}
  max-body-bytes:
    values:
      {1: 1, 1m: 1000000, 1G: 1073741824, 1kB: 1000, 1MB: 1000000, 1GB: 1000000000, 1KiB: 1024,
       1MiB: 1048576, 8 GiB: 8589934592}
  max-json-depth: {values: {8: 8, 1024: 1024}}
  max-json-values: {values: &count {1: 1, 2147483647: 2147483647}}
  max-choices: {values: {1: 1, 65536: 65536}}
  max-stop-strings: {values: {0: 0, 4096: 4096}}
  max-connections: {values: {1: 1, 1048576: 1048576}}
  max-queued-requests: {values: *count}
  max-queued-bytes: {values: {1: 1, 8G: 8589934592}}
  receive-timeout: {values: &seconds {0.001: 0.001, 1000000: 1000000}}
  send-timeout: {values: *seconds}
  keep-alive-timeout: {values: *seconds}
  shutdown-timeout: {values: {0: 0, 1000000: 1000000}}
  log-format: {values: {text: text, json: json}}
  log-level: {values: {debug: debug, info: info, warning: warning, warn: warning, error: error}}
  disable-log-requests: {values: &switch {"true": true, "false": false}}
  metrics-prefix: {values: {"vllm:": "vllm:"}}
  poison-memory: {values: *switch}
  portable-kernels: {values: *switch}
  ranks-share-card: {values: *switch}
  benchmark-one-rank: {values: *switch}

# Each value, and the revision whose folder is printed.
pull:
  model: {values: {acme/tiny: main}}
  revision: {values: {v2: v2}}

# Each value, and what the client then sends or writes.
chat:
  url: {values: {$URL: {output: a}, $URL/v1: {output: a}}}
  api-key: &api-key {variables: [OPENAI_API_KEY], values: {k: {authorization: Bearer k}}}
  model: &model {values: {m: {"requests[].model": m}}}
  system: {values: {Be brief.: {"requests[].messages[]": {role: system, content: Be brief.}}}}
  temperature: {values: {0.5: {"requests[].temperature": 0.5}, auto: {output: a}}}
  seed: {values: {-7: {"requests[].seed": -7}, auto: {output: a}}}
  max-tokens: {values: {5: {"requests[].max_tokens": 5}, auto: {output: a}}}

bench:
  url: {values: {$URL: {"report.points[].completed": 2}, $URL/v1: {"report.points[].completed": 2}}}
  api-key: *api-key
  model: *model
  route:
    values: {completions: {report.prompt_format: ids}, chat: {"requests[].messages[].role": user}}
  timeout:
    with: {extra-body: '{"delay": 0.2}', warm-up: 0}
    values: {0.05: {status: 1}, 600: {"report.points[].failed": 0}}
  concurrency: {aliases: [-c], values: {"1,2": {"report.points[].concurrency": 2}}}
  request-rate: {values: {"500,1000": {"report.points[].request_rate": 1000}}}
  requests:
    aliases: [-n]
    values: {3: {"report.points[].completed": 3}, auto: {"report.points[].completed": 32}}
  warm-up: {with: {vocabulary: 9}, values: {0: {request_count: 2}, 3: {request_count: 5}}}
  prompt-tokens: {with: {vocabulary: 1}, values: {3: {"requests[].prompt": [0, 0, 0]}}}
  output-tokens: {values: {3: {"requests[].max_tokens": 3}}}
  prompt-format:
    values:
      auto: {report.prompt_format: ids}
      ids: {report.prompt_format: ids}
      text: {report.prompt_format: text}
  vocabulary: {values: {1: {"requests[].prompt": [0, 0, 0, 0]}, auto: {report.prompt_format: ids}}}
  seed: {values: {-7: {report.seed: -7}}}
  temperature: {values: {0.5: {"requests[].temperature": 0.5}}}
  top-p: {values: {0.5: {"requests[].top_p": 0.5}}}
  cache-salt: {values: {s: {"requests[].cache_salt": s}}}
  extra-body: {values: {'{"top_k": 3}': {"requests[].top_k": 3}}}
  json: {values: {other.json: {other.format: bulkhead-bench}}}
  svg: {values: {plot.svg: {plot: written}}}
  verify: {values: {"true": {report.format: bulkhead-verify}}}
  repeats: {with: {verify: true}, values: {3: {report.repeats: 3}, auto: {report.repeats: 8}}}
  save: {with: {verify: true}, values: {solo.json: {solo.format: bulkhead-verify-record}}}
  compare:
    with: {verify: true}
    values: {$RELEASE/stored/completions.json: {status: 1, report.requests: 6}}

# vLLM's flags that `serve` accepts, each with a value that vLLM takes.
vllm:
  async-scheduling: {}
  attention-backend: {value: FLASH_ATTN}
  block-size: {value: 16}
  chat-template-content-format: {value: string}
  compilation-config: {aliases: [-cc], value: '{"level":3}'}
  cudagraph-capture-sizes: {value: 1 2 4, filed: [1, 2, 4]}
  disable-custom-all-reduce: {}
  disable-fastapi-docs: {}
  disable-log-stats: {}
  disable-uvicorn-access-log: {}
  distributed-executor-backend: {value: mp}
  enable-auto-tool-choice: {}
  enable-chunked-prefill: {}
  enable-log-requests: {}
  enable-prompt-tokens-details: {}
  enable-reasoning: {}
  enable-request-id-headers: {}
  enable-tokenizer-info-endpoint: {}
  enforce-eager: {}
  guided-decoding-backend: {value: xgrammar}
  language-model-only: {}
  limit-mm-per-prompt: {value: '{"image":0}'}
  max-log-len: {value: 100}
  max-logprobs: {value: 20}
  max-seq-len-to-capture: {value: 8192}
  num-scheduler-steps: {value: 8}
  prefix-caching-hash-algo: {value: sha256}
  reasoning-parser: {value: qwen3}
  seed: {value: 0}
  structured-outputs-config: {value: '{"backend":"auto"}'}
  swap-space: {value: 4}
  trust-remote-code: {}
  uvicorn-log-level: {value: warning}
  data-parallel-size: {aliases: [-dp], value: 1}
  no-enable-expert-parallel: {}
  no-enable-lora: {}
  no-enable-sleep-mode: {}
  generation-config: {value: auto}
  kv-cache-dtype: {value: auto}
  nnodes: {value: 1}
  pipeline-parallel-size: {aliases: [-pp], value: 1}
  runner: {value: generate}
  scheduling-policy: {value: fcfs}
  ssl-cert-reqs: {value: 0}
  task: {value: generate}
  tokenizer-mode: {value: auto}
