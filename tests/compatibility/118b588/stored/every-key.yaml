# Every key, in the forms that people write.
---
model: acme/tiny
revision: "v2"
served-model-name:
  - assistant
  - 'aide-mémoire'
max_model_len: 32K
dtype: half
compute-type: FP16
quantization: fp8
load-format: dummy
chat-template: |
  {% for message in messages %}
  {{ message.content }}
  {% endfor %}
tool-call-parser: llama3-json

device: cuda
tensor-parallel-size: 2
device-ids: [1, 0]
gpu-memory-utilization: .85  # A comment.
cpu-offload-gb: 1.5
threads: 4
step-timeout: 90
max-num-seqs: 64
--max-num-batched-tokens: 8_192
kv-cache-tokens: 1m
enable-prefix-caching: no

host: "::"
port: 8443
metrics-port: 9400
api-key: [sk-first, sk-second]
api-key-file: keys
allowed-origins: https://a.example.org,https://b.example.org
ssl-certfile: server.pem
ssl-keyfile: server.pem

max-body-bytes: 8 MiB
max-json-depth: 64
max-json-values: 100k
max-choices: 16
max-stop-strings: 8
max-connections: 1000
max-queued-requests: 500
max-queued-bytes: 2GB
receive-timeout: 2.5
send-timeout: 20
keep-alive-timeout: 5
shutdown-timeout: 0

log-format: json
log-level: warn
disable-log-requests: True
metrics-prefix: "vllm:"
poison-memory: on
portable-kernels: yes
ranks-share-card: 1
benchmark-one-rank: true
