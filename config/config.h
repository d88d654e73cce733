/* The settings of `bulkhead serve`. Each field is one row of config/serve_options.c, which has its
 * default, its range and its help. A config is read-only once made, so any thread may use it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/log.h"

/* A count that depends on the device or the model. The user writes `auto`. */
enum {
    CONFIG_AUTO = 0,
};

enum {
    MAX_REPLICAS = 64,
};

struct text_list {
    const char **items;
    size_t count;
};

struct count_list {
    uint32_t *items;
    size_t count;
};

struct real_list {
    double *items;
    size_t count;
};

/* A pair of flags, --x and --no-x, where giving neither is a third choice. */
enum toggle {
    TOGGLE_UNSET,
    TOGGLE_ON,
    TOGGLE_OFF,
};

enum config_dtype {
    CONFIG_DTYPE_AUTO,
    CONFIG_DTYPE_BFLOAT16,
    CONFIG_DTYPE_FLOAT16,
    CONFIG_DTYPE_FLOAT32,
};

enum config_compute_type {
    CONFIG_COMPUTE_FP32,
    CONFIG_COMPUTE_FP16,
};

enum config_page_type {
    CONFIG_PAGES_AUTO,
    CONFIG_PAGES_FP8,
    /* These two only state what the dtype must be. */
    CONFIG_PAGES_BFLOAT16,
    CONFIG_PAGES_FLOAT16,
};

enum config_quantization {
    CONFIG_QUANTIZATION_AUTO, /* As the checkpoint has it. */
    CONFIG_QUANTIZATION_FP8,
    CONFIG_QUANTIZATION_STORED, /* The same as auto, but the checkpoint must be quantized. */
};

enum config_load_format {
    CONFIG_LOAD_AUTO,
    CONFIG_LOAD_DUMMY,
};

enum config_sampling_defaults {
    CONFIG_SAMPLING_OF_MODEL,
    CONFIG_SAMPLING_NEUTRAL,
};

enum config_logprobs_mode {
    CONFIG_LOGPROBS_RAW,
    CONFIG_LOGPROBS_PROCESSED,
};

enum config_experts_format {
    CONFIG_EXPERTS_NPY,
    CONFIG_EXPERTS_PRIME_RL,
};

enum config_runner {
    CONFIG_RUNNER_AUTO,
    CONFIG_RUNNER_GENERATE,
    CONFIG_RUNNER_POOLING,
};

enum config_convert {
    CONFIG_CONVERT_AUTO,
    CONFIG_CONVERT_EMBED,
    CONFIG_CONVERT_CLASSIFY,
};

enum config_device {
    CONFIG_DEVICE_AUTO,
    CONFIG_DEVICE_CUDA,
    CONFIG_DEVICE_CPU,
};

enum config_tool_parser {
    CONFIG_TOOL_PARSER_AUTO,
    CONFIG_TOOL_PARSER_HERMES,
    CONFIG_TOOL_PARSER_LLAMA3_JSON,
    CONFIG_TOOL_PARSER_MISTRAL,
    CONFIG_TOOL_PARSER_QWEN_XML,
    CONFIG_TOOL_PARSER_GLM45,
    CONFIG_TOOL_PARSER_GLM47,
    CONFIG_TOOL_PARSER_GEMMA4,
    CONFIG_TOOL_PARSER_HARMONY,
};

enum config_log_format {
    CONFIG_LOG_TEXT,
    CONFIG_LOG_JSON,
};

/* Text that the user did not give is NULL unless a comment says otherwise. Times are in seconds. */
struct config {
    /* The model. */
    const char *model;                  /* A folder or a hub name. Never NULL after parsing. */
    const char *revision;               /* Never NULL. */
    struct text_list served_model_name; /* Empty for `model`. Replies carry the first. */
    enum config_dtype dtype;
    enum config_compute_type compute_type;
    enum config_quantization quantization;
    enum config_page_type kv_cache_dtype;
    enum config_load_format load_format;
    enum config_sampling_defaults generation_config;
    const char *override_generation_config; /* These two are JSON objects. */
    const char *hf_overrides;
    enum config_logprobs_mode logprobs_mode;
    uint32_t max_model_len;                   /* Or CONFIG_AUTO. */
    const char *chat_template;                /* A file, or the template itself. */
    const char *default_chat_template_kwargs; /* A JSON object. */
    enum config_tool_parser tool_call_parser;
    const char *reasoning_parser; /* Any of vLLM's names. */
    bool stream_tool_arguments;
    bool enable_return_routed_experts;
    enum config_experts_format routed_experts_format;

    /* Embedding and reranking. */
    enum config_runner runner;
    enum config_convert convert;
    const char *pooler_config; /* A JSON object. */

    /* Devices. */
    enum config_device device;
    struct count_list device_ids; /* Among the visible cards. Empty for all of them. */
    uint32_t pipeline_parallel_size;
    uint32_t tensor_parallel_size; /* Or CONFIG_AUTO. */
    uint32_t threads;              /* For all CPU ranks together, or CONFIG_AUTO. */
    uint32_t data_parallel_size;
    bool rank_invariant;
    double gpu_memory_utilization;
    double cpu_offload_gb; /* In units of 2^30 bytes, for each rank. */
    double step_timeout;   /* Or CONFIG_AUTO. */

    /* Several hosts. config/hosts.h reads the secret. */
    uint32_t nnodes;
    uint32_t node_rank;      /* Above 0, this process is an agent. */
    const char *master_addr; /* Never NULL. */
    uint32_t master_port;    /* 0 lets the system choose. */
    bool headless;
    const char *cluster_secret_file;
    double distributed_timeout_seconds; /* Or CONFIG_AUTO. */
    double heartbeat_timeout;

    /* The batcher. */
    uint32_t max_num_seqs;           /* Or CONFIG_AUTO. */
    uint32_t max_num_batched_tokens; /* Or CONFIG_AUTO. */
    uint32_t kv_cache_tokens;        /* Or CONFIG_AUTO. */
    enum toggle enable_prefix_caching;

    /* Speculation, which config/speculative.h reads. */
    const char *speculative_config; /* A word or a JSON object. Never NULL. */
    const char *spec_method;
    const char *spec_model;
    uint32_t spec_tokens; /* Or CONFIG_AUTO. */

    /* Adapters, which config/lora.h reads. */
    bool enable_lora;
    struct text_list lora_modules;
    uint32_t max_loras;
    uint32_t max_lora_rank;
    uint32_t max_cpu_loras; /* Or CONFIG_AUTO. */

    /* Network and access. */
    const char *host;     /* Never NULL. */
    uint32_t port;        /* 0 lets the system choose. */
    int64_t metrics_port; /* Negative for none; 0 lets the system choose. */
    struct text_list api_key;
    const char *api_key_file;
    bool enable_admin_routes;
    struct text_list admin_key_names;
    struct text_list allowed_origins; /* May hold "*". */
    const char *ssl_certfile;         /* Both or neither. */
    const char *ssl_keyfile;

    /* Limits. */
    uint64_t max_body_bytes;
    uint32_t max_json_depth;
    uint32_t max_json_values;
    uint32_t max_choices; /* Prompts times `n`. */
    uint32_t max_stop_strings;
    uint32_t max_connections;
    uint32_t max_queued_requests;
    uint64_t max_queued_bytes;
    double receive_timeout; /* For a whole request to arrive. */
    double send_timeout;    /* For a client to take any of the bytes that wait for it. */
    double keep_alive_timeout;
    double shutdown_timeout;

    /* Logs and metrics. */
    enum config_log_format log_format;
    enum log_level log_level;
    bool disable_log_requests;
    const char *metrics_prefix; /* Never NULL. */

    const char *config_file;
    bool check_config;

    /* For tests. */
    bool poison_memory;
    bool overlap_drafts;
    bool log_routing;
    bool portable_kernels;
    bool ranks_share_card;
    bool replicas_share_card;
    bool benchmark_one_rank; /* Only rank 0 runs, and its collectives move nothing. */
};

static inline uint32_t config_replica_count(const struct config *config)
{
    return config->data_parallel_size > 1 ? config->data_parallel_size : 1;
}

static inline uint32_t config_host_count(const struct config *config)
{
    return config->nnodes > 1 ? config->nnodes : 1;
}

/* Every default, and no model. It owns no memory, so callers may point its fields anywhere. */
struct config config_defaults(void);
