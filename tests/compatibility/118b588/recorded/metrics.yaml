# Written by record.py with this release's binary.
bulkhead_ready: [gauge, model_name=acme/tiny]
bulkhead_num_requests_running: [gauge, model_name=acme/tiny]
bulkhead_num_requests_waiting: [gauge, model_name=acme/tiny]
bulkhead_kv_cache_usage_perc: [gauge, model_name=acme/tiny]
bulkhead_prefix_cache_usage_ratio: [gauge, model_name=acme/tiny]
bulkhead_prompt_tokens_total: [counter, model_name=acme/tiny]
bulkhead_generation_tokens_total: [counter, model_name=acme/tiny]
bulkhead_prefix_cache_queries_total: [counter, model_name=acme/tiny]
bulkhead_prefix_cache_hits_total: [counter, model_name=acme/tiny]
bulkhead_num_preemptions_total: [counter, model_name=acme/tiny]
bulkhead_worker_restarts_total: [counter, model_name=acme/tiny]
bulkhead_request_success_total: [counter, model_name=acme/tiny, finished_reason=stop, finished_reason=length,
  finished_reason=abort]
bulkhead_time_to_first_token_seconds: [histogram]
bulkhead_inter_token_latency_seconds: [histogram]
bulkhead_e2e_request_latency_seconds: [histogram]
bulkhead_request_queue_time_seconds: [histogram]
bulkhead_request_prefill_time_seconds: [histogram]
bulkhead_request_decode_time_seconds: [histogram]
bulkhead_request_prompt_tokens: [histogram]
bulkhead_request_generation_tokens: [histogram]
bulkhead_http_responses_total: [counter, model_name=acme/tiny, status=200, status=500, status=503]
bulkhead_api_key_tokens_total: [counter, model_name=acme/tiny, key=web, kind=prompt, kind=generation]
bulkhead_device_memory_bytes: [gauge, model_name=acme/tiny, rank=0, use=weights, use=kv_cache, use=scratch,
  use=capacity]
bulkhead_iteration_tokens_total_bucket: [model_name=acme/tiny, le=1, le=2, le=4, le=8, le=16, le=32,
  le=64, le=128, le=256, le=512, le=1024, le=2048, le=4096, le=8192, le=16384, le=+Inf]
bulkhead_iteration_tokens_total_sum: [model_name=acme/tiny]
bulkhead_iteration_tokens_total_count: [model_name=acme/tiny]
bulkhead_time_to_first_token_seconds_bucket: [model_name=acme/tiny, le=0.001, le=0.002, le=0.004,
  le=0.006, le=0.008, le=0.01, le=0.015, le=0.02, le=0.03, le=0.05, le=0.075, le=0.1, le=0.15, le=0.25,
  le=0.5, le=0.75, le=1, le=1.5, le=2.5, le=5, le=7.5, le=10, le=15, le=20, le=30, le=60, le=120,
  le=300, le=600, le=1800, le=+Inf]
bulkhead_time_to_first_token_seconds_sum: [model_name=acme/tiny]
bulkhead_time_to_first_token_seconds_count: [model_name=acme/tiny]
bulkhead_inter_token_latency_seconds_bucket: [model_name=acme/tiny, le=0.001, le=0.002, le=0.004,
  le=0.006, le=0.008, le=0.01, le=0.015, le=0.02, le=0.03, le=0.05, le=0.075, le=0.1, le=0.15, le=0.25,
  le=0.5, le=0.75, le=1, le=1.5, le=2.5, le=5, le=7.5, le=10, le=15, le=20, le=30, le=60, le=120,
  le=300, le=600, le=1800, le=+Inf]
bulkhead_inter_token_latency_seconds_sum: [model_name=acme/tiny]
bulkhead_inter_token_latency_seconds_count: [model_name=acme/tiny]
bulkhead_e2e_request_latency_seconds_bucket: [model_name=acme/tiny, le=0.001, le=0.002, le=0.004,
  le=0.006, le=0.008, le=0.01, le=0.015, le=0.02, le=0.03, le=0.05, le=0.075, le=0.1, le=0.15, le=0.25,
  le=0.5, le=0.75, le=1, le=1.5, le=2.5, le=5, le=7.5, le=10, le=15, le=20, le=30, le=60, le=120,
  le=300, le=600, le=1800, le=+Inf]
bulkhead_e2e_request_latency_seconds_sum: [model_name=acme/tiny]
bulkhead_e2e_request_latency_seconds_count: [model_name=acme/tiny]
bulkhead_request_queue_time_seconds_bucket: [model_name=acme/tiny, le=0.001, le=0.002, le=0.004, le=0.006,
  le=0.008, le=0.01, le=0.015, le=0.02, le=0.03, le=0.05, le=0.075, le=0.1, le=0.15, le=0.25, le=0.5,
  le=0.75, le=1, le=1.5, le=2.5, le=5, le=7.5, le=10, le=15, le=20, le=30, le=60, le=120, le=300,
  le=600, le=1800, le=+Inf]
bulkhead_request_queue_time_seconds_sum: [model_name=acme/tiny]
bulkhead_request_queue_time_seconds_count: [model_name=acme/tiny]
bulkhead_request_prefill_time_seconds_bucket: [model_name=acme/tiny, le=0.001, le=0.002, le=0.004,
  le=0.006, le=0.008, le=0.01, le=0.015, le=0.02, le=0.03, le=0.05, le=0.075, le=0.1, le=0.15, le=0.25,
  le=0.5, le=0.75, le=1, le=1.5, le=2.5, le=5, le=7.5, le=10, le=15, le=20, le=30, le=60, le=120,
  le=300, le=600, le=1800, le=+Inf]
bulkhead_request_prefill_time_seconds_sum: [model_name=acme/tiny]
bulkhead_request_prefill_time_seconds_count: [model_name=acme/tiny]
bulkhead_request_decode_time_seconds_bucket: [model_name=acme/tiny, le=0.001, le=0.002, le=0.004,
  le=0.006, le=0.008, le=0.01, le=0.015, le=0.02, le=0.03, le=0.05, le=0.075, le=0.1, le=0.15, le=0.25,
  le=0.5, le=0.75, le=1, le=1.5, le=2.5, le=5, le=7.5, le=10, le=15, le=20, le=30, le=60, le=120,
  le=300, le=600, le=1800, le=+Inf]
bulkhead_request_decode_time_seconds_sum: [model_name=acme/tiny]
bulkhead_request_decode_time_seconds_count: [model_name=acme/tiny]
bulkhead_request_prompt_tokens_bucket: [model_name=acme/tiny, le=1, le=2, le=5, le=10, le=20, le=50,
  le=100, le=200, le=500, le=1000, le=2000, le=5000, le=10000, le=20000, le=50000, le=100000, le=200000,
  le=500000, le=+Inf]
bulkhead_request_prompt_tokens_sum: [model_name=acme/tiny]
bulkhead_request_prompt_tokens_count: [model_name=acme/tiny]
bulkhead_request_generation_tokens_bucket: [model_name=acme/tiny, le=1, le=2, le=5, le=10, le=20,
  le=50, le=100, le=200, le=500, le=1000, le=2000, le=5000, le=10000, le=20000, le=50000, le=100000,
  le=200000, le=500000, le=+Inf]
bulkhead_request_generation_tokens_sum: [model_name=acme/tiny]
bulkhead_request_generation_tokens_count: [model_name=acme/tiny]
