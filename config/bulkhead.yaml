# Settings for `bulkhead serve --config FILE`. Each key is a flag's name; `bulkhead serve --help`
# lists them all. Flags beat BULKHEAD_* variables, which beat this file.
# After an edit, run: bulkhead serve --config FILE --check-config

# A name on the Hugging Face hub, or a folder.
model: HuggingFaceTB/SmolLM2-135M-Instruct
# revision: main
# served-model-name: [assistant]

# Only this machine can connect. Before you listen on 0.0.0.0 or "::", give keys.
host: 127.0.0.1
port: 8000

# A line for each key, as "name: key". SIGHUP reads it again.
# api-key-file: /etc/bulkhead/keys
# ssl-certfile: /etc/bulkhead/certificate.pem
# ssl-keyfile: /etc/bulkhead/private-key.pem
# allowed-origins: ["https://app.example.org"]

# Health and metrics alone, without a key, for probes and scrapers.
# metrics-port: 9400

# By default: the fewest GPUs that hold the model, or else the CPU.
# device-ids: [0, 1]
# tensor-parallel-size: 2
# gpu-memory-utilization: 0.9
# quantization: fp8

# 8K is 8,192 and 8k is 8,000.
# max-model-len: 8K
# max-num-seqs: 256

# With one user, or a key for each, let requests reuse each other's prefixes without a cache_salt.
# enable-prefix-caching: true

# Drafts change the speed and never a reply. auto needs no tuning; off turns them off.
# speculative-config: {method: draft_model, model: org/smaller-model}

# log-format: json
# shutdown-timeout: 30
