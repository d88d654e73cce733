# What the files in stored/ mean.

configurations:
  stored/example.yaml: {model: HuggingFaceTB/SmolLM2-135M-Instruct, host: 127.0.0.1, port: 8000}
  stored/from-vllm.yaml:
    model: acme/tiny
    tensor-parallel-size: 2
    max-model-len: auto
    revision: main
    quantization: auto
    api-key: []
    enable-prefix-caching: false
  stored/every-key.yaml:
    model: acme/tiny
    revision: v2
    served-model-name: [assistant, aide-mémoire]
    max-model-len: 32768
    dtype: float16
    compute-type: fp16
    quantization: fp8
    load-format: dummy
    chat-template: "{% for message in messages %}\n{{ message.content }}\n{% endfor %}\n"
    tool-call-parser: llama3_json
    device: cuda
    tensor-parallel-size: 2
    device-ids: [1, 0]
    gpu-memory-utilization: 0.85
    cpu-offload-gb: 1.5
    threads: 4
    step-timeout: 90
    max-num-seqs: 64
    max-num-batched-tokens: 8192
    kv-cache-tokens: 1000000
    enable-prefix-caching: false
    host: "::"
    port: 8443
    metrics-port: 9400
    api-key: [(hidden), (hidden)]
    api-key-file: keys
    allowed-origins: ["https://a.example.org", "https://b.example.org"]
    ssl-certfile: server.pem
    ssl-keyfile: server.pem
    max-body-bytes: 8388608
    max-json-depth: 64
    max-json-values: 100000
    max-choices: 16
    max-stop-strings: 8
    max-connections: 1000
    max-queued-requests: 500
    max-queued-bytes: 2000000000
    receive-timeout: 2.5
    send-timeout: 20
    keep-alive-timeout: 5
    shutdown-timeout: 0
    log-format: json
    log-level: warning
    disable-log-requests: true
    metrics-prefix: "vllm:"
    poison-memory: true
    portable-kernels: true
    ranks-share-card: true
    benchmark-one-rank: true

# The name and the key on each line of stored/keys.
keys:
  web: sk-3f9c0d7e51
  batch: sk-a81b44c2e0
  ada@example.org: sk-5b0c11d9aa
  key-1: sk-77d2e9b1f4
  ci.nightly_2-a: "sk-c4#e2:f0=9d"
  quoted: sk-0e1f2a3b4c
  key-2: c2stMTIzNDU2Nzg5MA==
  key-3: short=
