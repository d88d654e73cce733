# A file kept from vLLM.
model: acme/tiny
tensor_parallel_size: 2
max_model_len: -1
revision:
quantization: null
api_key: ~
no-enable-prefix-caching: true
trust_remote_code: true
enable_lora: false
pipeline_parallel_size: 1
compilation_config:
  cudagraph_capture_sizes: [1, 2, 4]
