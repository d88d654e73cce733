/* The options of `bulkhead serve`, `pull` and `check-cards`. After a change, run
 * `ninja -C build update-docs`. */
#include <string.h>

#include "base/json.h"
#include "config/hosts.h"
#include "config/lora.h"
#include "config/option.h"
#include "config/overrides.h"
#include "config/pooling.h"
#include "config/speculative.h"
#include "config/value.h"

#define FIELD(member) OPTION_FIELD(struct config, member)
#define CHOICE(member, words) OPTION_CHOICE_FIELD(struct config, member, words)
#define SECONDS .placeholder = "SECONDS", .minimum = 0.001, .maximum = 1e6
#define BYTES .placeholder = "BYTES", .minimum = 1

#define MODEL_OPTION                                                                               \
    .section = "Model", .name = "model", FIELD(model), .placeholder = "MODEL",                     \
    .help = "A folder, or a name on the Hugging Face hub."
#define REVISION_OPTION                                                                            \
    .name = "revision", FIELD(revision), .placeholder = "NAME", .initial = "main",                 \
    .help = "The branch, tag or commit on the hub."

static const struct choice dtypes[] = {
    {"auto", CONFIG_DTYPE_AUTO},       {"bfloat16", CONFIG_DTYPE_BFLOAT16},
    {"bf16", CONFIG_DTYPE_BFLOAT16},   {"float16", CONFIG_DTYPE_FLOAT16},
    {"half", CONFIG_DTYPE_FLOAT16},    {"fp16", CONFIG_DTYPE_FLOAT16},
    {"float32", CONFIG_DTYPE_FLOAT32}, {"float", CONFIG_DTYPE_FLOAT32},
    {"fp32", CONFIG_DTYPE_FLOAT32},    {0},
};

static const struct choice compute_types[] = {
    {"fp32", CONFIG_COMPUTE_FP32},
    {"fp16", CONFIG_COMPUTE_FP16},
    {0},
};

static const struct choice quantizations[] = {
    {"auto", CONFIG_QUANTIZATION_AUTO},
    {"none", CONFIG_QUANTIZATION_AUTO},
    {"compressed-tensors", CONFIG_QUANTIZATION_AUTO},
    {"fp8", CONFIG_QUANTIZATION_FP8},
    {"stored", CONFIG_QUANTIZATION_STORED},
    {"auto-round", CONFIG_QUANTIZATION_STORED},
    {"auto_awq", CONFIG_QUANTIZATION_STORED},
    {"auto_gptq", CONFIG_QUANTIZATION_STORED},
    {"awq", CONFIG_QUANTIZATION_STORED},
    {"awq_marlin", CONFIG_QUANTIZATION_STORED},
    {"cpu_awq", CONFIG_QUANTIZATION_STORED},
    {"fbgemm_fp8", CONFIG_QUANTIZATION_STORED},
    {"gpt_oss_mxfp4", CONFIG_QUANTIZATION_STORED},
    {"gptq", CONFIG_QUANTIZATION_STORED},
    {"gptq_marlin", CONFIG_QUANTIZATION_STORED},
    {"inc", CONFIG_QUANTIZATION_STORED},
    {"modelopt", CONFIG_QUANTIZATION_STORED},
    {"modelopt_fp4", CONFIG_QUANTIZATION_STORED},
    {"modelopt_mixed", CONFIG_QUANTIZATION_STORED},
    {"moe_wna16", CONFIG_QUANTIZATION_STORED},
    {"mxfp4", CONFIG_QUANTIZATION_STORED},
    {0},
};

static const struct choice page_types[] = {
    {"auto", CONFIG_PAGES_AUTO},
    {"fp8", CONFIG_PAGES_FP8},
    {"fp8_e4m3", CONFIG_PAGES_FP8},
    {"fp8_per_token_head", CONFIG_PAGES_FP8},
    {"bfloat16", CONFIG_PAGES_BFLOAT16},
    {"float16", CONFIG_PAGES_FLOAT16},
    {0},
};

static const struct choice load_formats[] = {
    {"auto", CONFIG_LOAD_AUTO},
    /* vLLM's ways of reading the same files. */
    {"safetensors", CONFIG_LOAD_AUTO},
    {"hf", CONFIG_LOAD_AUTO},
    {"fastsafetensors", CONFIG_LOAD_AUTO},
    {"instanttensor", CONFIG_LOAD_AUTO},
    {"runai_streamer", CONFIG_LOAD_AUTO},
    {"dummy", CONFIG_LOAD_DUMMY},
    {0},
};

static const struct choice sampling_defaults[] = {
    {"auto", CONFIG_SAMPLING_OF_MODEL},
    {"vllm", CONFIG_SAMPLING_NEUTRAL},
    {0},
};

static const struct choice logprobs_modes[] = {
    {"raw_logprobs", CONFIG_LOGPROBS_RAW},
    {"raw", CONFIG_LOGPROBS_RAW},
    {"processed_logprobs", CONFIG_LOGPROBS_PROCESSED},
    {"processed", CONFIG_LOGPROBS_PROCESSED},
    {0},
};

static const struct choice experts_formats[] = {
    {"npy", CONFIG_EXPERTS_NPY},
    {"prime-rl", CONFIG_EXPERTS_PRIME_RL},
    {0},
};

static const struct choice runners[] = {
    {"auto", CONFIG_RUNNER_AUTO},
    {"generate", CONFIG_RUNNER_GENERATE},
    {"pooling", CONFIG_RUNNER_POOLING},
    {0},
};

static const struct choice conversions[] = {
    {"auto", CONFIG_CONVERT_AUTO},
    {"none", CONFIG_CONVERT_AUTO},
    {"embed", CONFIG_CONVERT_EMBED},
    {"classify", CONFIG_CONVERT_CLASSIFY},
    {0},
};

static const struct choice tool_parsers[] = {
    {"auto", CONFIG_TOOL_PARSER_AUTO},
    {"hermes", CONFIG_TOOL_PARSER_HERMES},
    {"llama3_json", CONFIG_TOOL_PARSER_LLAMA3_JSON},
    {"llama4_json", CONFIG_TOOL_PARSER_LLAMA3_JSON},
    {"mistral", CONFIG_TOOL_PARSER_MISTRAL},
    {"qwen3_xml", CONFIG_TOOL_PARSER_QWEN_XML},
    {"qwen3_coder", CONFIG_TOOL_PARSER_QWEN_XML},
    {"mimo", CONFIG_TOOL_PARSER_QWEN_XML},
    {"glm45", CONFIG_TOOL_PARSER_GLM45},
    {"glm47", CONFIG_TOOL_PARSER_GLM47},
    {"gemma4", CONFIG_TOOL_PARSER_GEMMA4},
    {"openai", CONFIG_TOOL_PARSER_HARMONY},
    {0},
};

static const struct choice devices[] = {
    {"auto", CONFIG_DEVICE_AUTO},
    {"cuda", CONFIG_DEVICE_CUDA},
    {"gpu", CONFIG_DEVICE_CUDA},
    {"cpu", CONFIG_DEVICE_CPU},
    {0},
};

static const struct choice log_formats[] = {
    {"text", CONFIG_LOG_TEXT},
    {"json", CONFIG_LOG_JSON},
    {0},
};

static const struct choice log_levels[] = {
    {"debug", LOG_LEVEL_DEBUG},     {"info", LOG_LEVEL_INFO},
    {"warning", LOG_LEVEL_WARNING}, {"warn", LOG_LEVEL_WARNING},
    {"error", LOG_LEVEL_ERROR},     {"critical", LOG_LEVEL_ERROR},
    {"notset", LOG_LEVEL_DEBUG},    {0},
};

// clang-format off
static const struct option_spec serve_options[] = {
    {MODEL_OPTION},
    {REVISION_OPTION},
    {.name = "served-model-name", FIELD(served_model_name), .placeholder = "NAME",
     .help = "Names for the model in the API, instead of MODEL. Replies carry the first."},
    {.name = "max-model-len", FIELD(max_model_len), .minimum = 1, OPTION_AUTO,
     .help = "Most tokens of a prompt and its reply. auto is the model's own limit, or as much as "
             "fits in memory."},
    {.name = "dtype", CHOICE(dtype, dtypes), .initial = "auto",
     .help = "Precision of weights and activations. float32 is for the CPU."},
    {.name = "compute-type", CHOICE(compute_type, compute_types), .initial = "fp32",
     .help = "Precision of the sums in products. fp16 needs --dtype float16."},
    {.name = "quantization", .short_name = "q", CHOICE(quantization, quantizations),
     .initial = "auto", .otherwise = "a checkpoint in FP8 or 4 bits needs no flag",
     .help = "fp8 converts the weights while loading. auto takes the checkpoint as it is. "
             "stored, or vLLM's name for a format, also insists that it is quantized."},
    {.name = "kv-cache-dtype", CHOICE(kv_cache_dtype, page_types), .initial = "auto",
     .otherwise = "the only quantized pages are E4M3, with a scale for each token and head",
     .help = "Precision of the KV pages. fp8 holds nearly twice the tokens. auto is --dtype, and "
             "any other choice must equal that."},
    {.name = "load-format", CHOICE(load_format, load_formats), .initial = "auto",
     .otherwise = "only transformers' safetensors files are read, so leave it out",
     .help = "dummy makes seeded random weights from config.json alone, for benchmarks."},
    {.name = "generation-config", CHOICE(generation_config, sampling_defaults), .initial = "auto",
     .otherwise = "for other defaults, use --override-generation-config",
     .help = "auto takes the defaults for sampling from the model's generation_config.json. vllm "
             "takes only the ids that end a reply."},
    {.name = "override-generation-config", FIELD(override_generation_config),
     .placeholder = "JSON", .is_json_object = true,
     .help = "Other defaults for temperature, top_p, top_k, min_p and repetition_penalty."},
    {.name = "logprobs-mode", CHOICE(logprobs_mode, logprobs_modes), .initial = "raw_logprobs",
     .otherwise = "replies hold log-probabilities, never logits",
     .help = "raw_logprobs are the model's own. processed_logprobs are those that a token was "
             "drawn with: after penalties, constraints, temperature, top_k, top_p and min_p."},
    {.name = "enable-return-routed-experts", FIELD(enable_return_routed_experts),
     .help = "Give each choice the experts that every layer chose for its tokens."},
    {.name = "routed-experts-format", CHOICE(routed_experts_format, experts_formats),
     .initial = "npy",
     .help = "npy is vLLM's NumPy file in base64. prime-rl is the object that it reads."},
    {.name = "runner", CHOICE(runner, runners), .initial = "auto",
     .otherwise = "a drafter goes in --speculative-config",
     .help = "generate serves text, and pooling serves embeddings and reranking. auto goes by the "
             "model's files."},
    {.name = "convert", CHOICE(convert, conversions), .initial = "auto",
     .help = "embed serves the model's vectors, and classify the scores of its head."},
    {.name = "pooler-config", FIELD(pooler_config), .placeholder = "JSON", .is_json_object = true,
     .help = "pooling_type, use_activation and dimensions, instead of the model's own."},
    {.name = "hf-overrides", FIELD(hf_overrides), .placeholder = "JSON", .is_json_object = true,
     .help = "Keys of config.json that lengthen the context, such as rope_parameters, or that "
             "concern embedding and reranking. No others can be overridden."},
    {.name = "chat-template", FIELD(chat_template), .placeholder = "FILE",
     .help = "A Jinja file, or a template itself, to use instead of the model's."},
    {.name = "default-chat-template-kwargs", FIELD(default_chat_template_kwargs),
     .placeholder = "JSON", .is_json_object = true,
     .help = "Variables for the chat template, unless a request sets them."},
    {.name = "tool-call-parser", CHOICE(tool_call_parser, tool_parsers), .initial = "auto",
     .placeholder = "NAME",
     .otherwise = "calls in other formats are not parsed; leave it out",
     .help = "The format of the model's tool calls: hermes, llama3_json, mistral, qwen3_xml, "
             "glm45, glm47, gemma4 or openai. auto detects it from the template."},
    {.name = "reasoning-parser", FIELD(reasoning_parser), .placeholder = "NAME",
     .help = "How reasoning is marked, where the template does not show it: mistral, gemma4 or "
             "openai_gptoss. Any other name means <think>."},
    {.name = "stream-tool-arguments", FIELD(stream_tool_arguments),
     .help = "In chat completions too, send a call's arguments as they are written."},

    {.section = "Devices",
     .name = "device", CHOICE(device, devices), .initial = "auto",
     .help = "auto takes the GPU if there is one."},
    {.name = "tensor-parallel-size", .short_name = "tp", FIELD(tensor_parallel_size),
     .minimum = 1, .maximum = 128, OPTION_AUTO,
     .help = "Ranks that share the model, a process each. auto is the fewest GPUs that hold it."},
    {.name = "pipeline-parallel-size", .short_name = "pp", FIELD(pipeline_parallel_size),
     .minimum = 1, .maximum = 32, .initial = "1",
     .help = "Stages that share the layers, each with its own ranks. They change no reply."},
    {.name = "rank-invariant", FIELD(rank_invariant),
     .help = "Give the replies of one rank, bit for bit, at any number of ranks. More bytes pass "
             "between them."},
    {.name = "data-parallel-size", .short_name = "dp", FIELD(data_parallel_size),
     .minimum = 1, .maximum = MAX_REPLICAS, .initial = "1",
     .help = "Replicas of the model behind the one port, each on cards of its own. When one fails, "
             "its streams go on in another."},
    {.name = "device-ids", FIELD(device_ids),
     .help = "The cards to use, counted among the visible ones from 0."},
    {.name = "gpu-memory-utilization", FIELD(gpu_memory_utilization), .placeholder = "SHARE",
     .minimum = 0.001, .maximum = 1, .initial = "0.9",
     .help = "How much of each card's memory the server may take."},
    {.name = "cpu-offload-gb", FIELD(cpu_offload_gb), .maximum = 1e6, .initial = "0",
     .help = "GiB of each rank's weights to keep in host memory and stream to the card."},
    {.name = "threads", FIELD(threads), .minimum = 1, .maximum = 1024, OPTION_AUTO,
     .help = "CPU threads of all ranks together. auto is the cores that the process may use."},
    {.name = "step-timeout", FIELD(step_timeout), SECONDS, OPTION_AUTO,
     .help = "How long one step may take before the workers count as hung and are restarted."},

    {.section = "Several hosts",
     .name = "nnodes", .short_name = "n", FIELD(nnodes), .minimum = 1, .maximum = 128,
     .initial = "1",
     .help = "Hosts that share the workers equally."},
    {.name = "node-rank", .short_name = "r", FIELD(node_rank), .maximum = 127, .initial = "0",
     .help = "This host's number. Host 0 serves the API, and the others run workers for it."},
    {.name = "master-addr", FIELD(master_addr), .placeholder = "ADDRESS", .initial = "127.0.0.1",
     .help = "Where host 0 listens for the others."},
    {.name = "master-port", FIELD(master_port), .maximum = 65535, .initial = "29501",
     .help = "Its port for them. On host 0, 0 lets the system choose."},
    {.name = "headless", FIELD(headless),
     .help = "Run workers and no API. A --node-rank above 0 implies it."},
    {.name = "cluster-secret-file", FIELD(cluster_secret_file), .placeholder = "FILE",
     .help = "The secret that all hosts share. Without a file, BULKHEAD_CLUSTER_SECRET holds it."},
    {.name = "distributed-timeout-seconds", FIELD(distributed_timeout_seconds), SECONDS,
     OPTION_AUTO,
     .help = "How long hosts wait for each other, and GPUs for their first exchange. auto is 600 "
             "and 60."},
    {.name = "heartbeat-timeout", FIELD(heartbeat_timeout), .placeholder = "SECONDS",
     .minimum = 0.1, .maximum = 3600, .initial = "10",
     .help = "How long the link between two hosts may be silent before it counts as broken."},

    {.section = "Batching",
     .name = "max-num-seqs", FIELD(max_num_seqs), .minimum = 1, .maximum = 65536, OPTION_AUTO,
     .help = "Most sequences that run at once. auto depends on the device."},
    {.name = "max-num-batched-tokens", FIELD(max_num_batched_tokens),
     .minimum = 1, .maximum = 1 << 20, OPTION_AUTO,
     .help = "Most tokens computed in one step. auto depends on the device."},
    {.name = "kv-cache-tokens", FIELD(kv_cache_tokens), .minimum = 1, OPTION_AUTO,
     .help = "Size of the KV pool. auto is what memory allows."},
    {.name = "enable-prefix-caching", .kind = OPTION_TOGGLE,
     .offset = offsetof(struct config, enable_prefix_caching),
     .help = "Let all requests of one key reuse each other's prefixes, or let none. With neither "
             "flag, only requests with the same cache_salt do."},

    {.section = "Speculation",
     .name = "speculative-config", .short_name = "sc", FIELD(speculative_config),
     .placeholder = "JSON", OPTION_AUTO, .is_json_object = true,
     .help = "How to draft tokens, which changes the speed and never a reply. auto is the model's "
             "own MTP head and n-grams, and off is neither. The object is vLLM's, with method, "
             "model, revision, num_speculative_tokens, prompt_lookup_max and prompt_lookup_min."},
    {.name = "spec-method", FIELD(spec_method), .placeholder = "NAME",
     .help = "That object's method: ngram, mtp, draft_model or dflash."},
    {.name = "spec-model", FIELD(spec_model), .placeholder = "MODEL",
     .help = "Its model: the drafter's folder, or its name on the hub."},
    {.name = "spec-tokens", FIELD(spec_tokens), .minimum = 1, .maximum = 1024, OPTION_AUTO,
     .help = "Its num_speculative_tokens: the drafts of a sequence in each step. auto follows "
             "acceptance and load."},

    {.section = "Adapters",
     .name = "enable-lora", FIELD(enable_lora),
     .help = "Serve LoRA adapters beside the model. A request chooses one by its model field."},
    {.name = "lora-modules", FIELD(lora_modules), .placeholder = "NAME=PATH",
     .has_object_items = true,
     .help = "Adapters to load at the start, each from a folder or the hub. vLLM's JSON object, "
             "with name and path, may stand for one."},
    {.name = "max-loras", FIELD(max_loras), .minimum = 1, .maximum = 256, .initial = "1",
     .help = "Most adapters in one step. Requests for further ones wait their turn."},
    {.name = "max-lora-rank", FIELD(max_lora_rank), .minimum = 1, .maximum = 512, .initial = "16",
     .help = "Largest rank of an adapter."},
    {.name = "max-cpu-loras", FIELD(max_cpu_loras), .minimum = 1, OPTION_AUTO,
     .help = "Most adapters that a worker keeps in host memory; it reads others from their files. "
             "auto is --max-loras."},

    {.section = "Network",
     .name = "host", FIELD(host), .placeholder = "ADDRESS", .initial = "127.0.0.1",
     .help = "The IPv4 or IPv6 address to listen on."},
    {.name = "port", FIELD(port), .maximum = 65535, .initial = "8000",
     .help = "The port to listen on. 0 lets the system choose."},
    {.name = "metrics-port", FIELD(metrics_port), .maximum = 65535,
     .word = "none", .word_value = -1, .initial = "none",
     .help = "A second port, for health and metrics alone, that needs no key."},
    {.name = "api-key", FIELD(api_key), .placeholder = "KEY", .secret = true,
     .usual_variable = "VLLM_API_KEY",
     .help = "Keys, one of which each request must bring."},
    {.name = "api-key-file", FIELD(api_key_file), .placeholder = "FILE",
     .help = "A file of named keys, read again on SIGHUP."},
    {.name = "enable-admin-routes", FIELD(enable_admin_routes),
     .help = "Serve the routes that pause, abort, sleep, and load new weights and adapters."},
    {.name = "admin-key-names", FIELD(admin_key_names), .placeholder = "NAME",
     .help = "The names of the keys that may call the admin routes."},
    {.name = "allowed-origins", FIELD(allowed_origins), .placeholder = "ORIGIN",
     .help = "Other sites whose pages may call the server, or * for all."},
    {.name = "ssl-certfile", FIELD(ssl_certfile), .placeholder = "FILE",
     .help = "A certificate chain in PEM, to serve HTTPS."},
    {.name = "ssl-keyfile", FIELD(ssl_keyfile), .placeholder = "FILE",
     .help = "The certificate's private key in PEM."},

    {.section = "Limits",
     .name = "max-body-bytes", FIELD(max_body_bytes), BYTES, .initial = "32M",
     .help = "Largest request body."},
    {.name = "max-json-depth", FIELD(max_json_depth), .minimum = 8, .maximum = 1024,
     .initial = "128",
     .help = "Deepest nesting in a request."},
    {.name = "max-json-values", FIELD(max_json_values), .minimum = 1, .initial = "2m",
     .help = "Most JSON values in a request."},
    {.name = "max-choices", FIELD(max_choices), .minimum = 1, .maximum = 65536, .initial = "1024",
     .help = "Most choices in a request: its prompts times n."},
    {.name = "max-stop-strings", FIELD(max_stop_strings), .maximum = 4096, .initial = "64",
     .help = "Most stop strings in a request."},
    {.name = "max-connections", FIELD(max_connections), .minimum = 1, .maximum = 1 << 20,
     .initial = "8192",
     .help = "Most open connections."},
    {.name = "max-queued-requests", FIELD(max_queued_requests), .minimum = 1, .initial = "8192",
     .help = "Most requests that wait to run."},
    {.name = "max-queued-bytes", FIELD(max_queued_bytes), BYTES, .initial = "1G",
     .help = "Most memory that waiting requests hold, and again unsent replies."},
    {.name = "receive-timeout", FIELD(receive_timeout), SECONDS, .initial = "60",
     .help = "How long a client may take to send a request."},
    {.name = "send-timeout", FIELD(send_timeout), SECONDS, .initial = "60",
     .help = "How long a client may leave its reply unread."},
    {.name = "keep-alive-timeout", FIELD(keep_alive_timeout), SECONDS, .initial = "75",
     .help = "How long an idle connection stays open."},
    {.name = "shutdown-timeout", FIELD(shutdown_timeout), .placeholder = "SECONDS", .maximum = 1e6,
     .initial = "30",
     .help = "How long open requests may go on after SIGTERM."},

    {.section = "Logs and metrics",
     .name = "log-format", CHOICE(log_format, log_formats), .initial = "text",
     .help = "The form of each line on standard error."},
    {.name = "log-level", CHOICE(log_level, log_levels), .initial = "info",
     .help = "The least severe lines to write."},
    {.name = "disable-log-requests", FIELD(disable_log_requests),
     .help = "Leave out the line for each request."},
    {.name = "metrics-prefix", FIELD(metrics_prefix), .placeholder = "TEXT", .initial = "bulkhead_",
     .help = "How the names of metrics begin. With \"vllm:\", the main ones have vLLM's names."},

    {.section = "Configuration",
     .name = "config", FIELD(config_file), .placeholder = "FILE", .not_in_file = true,
     .help = "A YAML file of options, keyed by their names."},
    {.name = "check-config", FIELD(check_config), .not_in_file = true,
     .help = "Check the settings, print them with secrets hidden, and exit."},

    {.section = "For tests and benchmarks",
     .name = "poison-memory", FIELD(poison_memory),
     .help = "Fill scratch memory and free pages with NaN, so that a stray read shows."},
    {.name = "overlap-drafts", FIELD(overlap_drafts),
     .help = "On the CPU too, plan a step before the drafts of the last one are decided."},
    {.name = "log-routing", FIELD(log_routing),
     .help = "On a GPU, log how many experts each step of decoding touches."},
    {.name = "portable-kernels", FIELD(portable_kernels),
     .help = "Use only the instructions and shared memory that every supported device has."},
    {.name = "ranks-share-card", FIELD(ranks_share_card),
     .help = "Put all ranks on one GPU. They take turns, so it is very slow."},
    {.name = "replicas-share-card", FIELD(replicas_share_card),
     .help = "Put all replicas on the first one's GPUs, and divide the memory among them."},
    {.name = "benchmark-one-rank", FIELD(benchmark_one_rank),
     .help = "Run only the first rank's share, without collectives. Replies are meaningless."},
    {0},
};

static const struct option_spec check_cards_options[] = {
    {.section = "Devices",
     .name = "device", CHOICE(device, devices), .initial = "auto",
     .help = "auto takes the GPUs if there are any."},
    {.name = "tensor-parallel-size", .short_name = "tp", FIELD(tensor_parallel_size),
     .minimum = 1, .maximum = 128, OPTION_AUTO,
     .help = "Ranks to check together. auto is one for each card, or 2 on the CPU."},
    {.name = "device-ids", FIELD(device_ids),
     .help = "The cards to check, counted among the visible ones from 0."},
    {.name = "ranks-share-card", FIELD(ranks_share_card),
     .help = "Put all ranks on one GPU, which checks NCCL and no link."},
    {.name = "prompt-tokens", FIELD(max_num_batched_tokens), .minimum = 16, .maximum = 8192,
     OPTION_AUTO,
     .help = "Rows of the long step that is compared and timed. auto is 2048, or 128 on the CPU."},
    {.name = "timeout", FIELD(step_timeout), SECONDS, .initial = "120",
     .help = "How long a start or a step may take before it counts as hung."},
    {0},
};
// clang-format on

static const struct option_spec pull_options[] = {{MODEL_OPTION}, {REVISION_OPTION}, {0}};

static bool is_metric_name(const char *name)
{
    static const char allowed[] = "0123456789"
                                  "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_:";
    return strspn(name, allowed) == strlen(name) && strspn(name, "0123456789") == 0;
}

static void validate_device_ids(const struct count_list *ids, struct problems *problems)
{
    for (size_t i = 0; i < ids->count; i++) {
        for (size_t j = 0; j < i; j++) {
            if (ids->items[i] == ids->items[j])
                problems_write(problems, "--device-ids names card %u twice", ids->items[i]);
        }
    }
}

static void validate_template_variables(const char *text, struct problems *problems)
{
    struct error err;
    SCOPED_JSON *variables = json_parse(text, strlen(text), &err);
    if (!variables)
        problems_write(problems, "--default-chat-template-kwargs: %s", err.message);
    else if (!json_is_object(variables))
        problems_write(problems, "--default-chat-template-kwargs must be an object, not %s",
                       json_type_name(variables));
}

static void validate_serve(const void *values, struct problems *problems)
{
    const struct config *config = values;
    if (!config->ssl_certfile != !config->ssl_keyfile)
        problems_write(problems, "--ssl-certfile and --ssl-keyfile go together");
    if (config->compute_type == CONFIG_COMPUTE_FP16 && config->dtype != CONFIG_DTYPE_FLOAT16)
        problems_write(problems, "--compute-type fp16 needs --dtype float16");
    if (config->port != 0 && config->metrics_port == config->port)
        problems_write(problems, "--metrics-port must differ from --port");
    if (!is_metric_name(config->metrics_prefix))
        problems_write(problems,
                       "--metrics-prefix takes letters, _, : and, after the first, digits");
    if (config->default_chat_template_kwargs)
        validate_template_variables(config->default_chat_template_kwargs, problems);
    validate_device_ids(&config->device_ids, problems);
    hosts_validate(config, problems);
    overrides_validate(config, problems);
    pooling_config_validate(config, problems);
    speculative_config_validate(config, problems);
    lora_validate(config, problems);
}

const struct command serve_command = {
    .name = "serve",
    .summary = "Serve a model over the OpenAI API",
    .description = "Loads a model, downloading it first if need be, and answers requests until "
                   "SIGTERM. Flags beat BULKHEAD_* variables, which beat the --config file.",
    .variable_prefix = "BULKHEAD_",
    .options = serve_options,
    .first_is_operand = true,
    .knows_vllm_flags = true,
    .values_size = sizeof(struct config),
    .validate = validate_serve,
};

const struct command pull_command = {
    .name = "pull",
    .summary = "Download a model",
    .description = "Downloads a model into the standard Hugging Face cache, so that a server can "
                   "start without a network.",
    .variable_prefix = "BULKHEAD_",
    .options = pull_options,
    .first_is_operand = true,
    .values_size = sizeof(struct config),
};

const struct command check_cards_command = {
    .name = "check-cards",
    .summary = "Check that this machine's GPUs compute right together",
    .description = "Lists the cards and their links, compares a small random model on all of them "
                   "with one, bit for bit, and times a sum between them. It exits with status 1 "
                   "if the check fails.",
    .variable_prefix = "BULKHEAD_",
    .options = check_cards_options,
    .values_size = sizeof(struct config),
};

struct config config_defaults(void)
{
    struct config config;
    values_set_defaults(&serve_command, &config);
    return config;
}
