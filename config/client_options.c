/* The options of `bulkhead chat` and `bulkhead bench`. After a change, run
 * `ninja -C build update-docs`. */
#include <string.h>

#include "base/utf8.h"
#include "config/client_config.h"
#include "config/option.h"

#define CHAT(member) OPTION_FIELD(struct chat_config, member)
#define BENCH(member) OPTION_FIELD(struct bench_config, member)
#define ANY_INTEGER .minimum = (double)INT64_MIN

enum {
    USUAL_TOKENS = 128, /* The default of --prompt-tokens and --output-tokens. */
};

static const struct choice routes[] = {
    {"completions", BENCH_ROUTE_COMPLETIONS},
    {"chat", BENCH_ROUTE_CHAT},
    {0},
};

static const struct choice prompt_formats[] = {
    {"auto", PROMPT_FORMAT_AUTO},
    {"ids", PROMPT_FORMAT_IDS},
    {"text", PROMPT_FORMAT_TEXT},
    {0},
};

// clang-format off
#define ENDPOINT_OPTIONS(FIELD)                                                                    \
    {.section = "Server",                                                                          \
     .name = "url", FIELD(endpoint.url), .placeholder = "URL", .initial = "http://127.0.0.1:8000", \
     .help = "Any server of the OpenAI API, with or without /v1."},                                \
    {.name = "api-key", FIELD(endpoint.api_key), .placeholder = "KEY", .secret = true,             \
     .usual_variable = "OPENAI_API_KEY",                                                           \
     .help = "The key to send."},                                                                  \
    {.name = "model", FIELD(endpoint.model), .placeholder = "NAME",                                \
     .help = "The model to ask for, instead of the first that the server lists."}

static const struct option_spec chat_options[] = {
    ENDPOINT_OPTIONS(CHAT),

    {.section = "Replies",
     .name = "system", CHAT(system), .placeholder = "TEXT",
     .help = "A system message."},
    {.name = "temperature", CHAT(temperature), .maximum = 100, OPTION_AUTO, .word_value = -1,
     .help = "0 is greedy. auto leaves it to the server."},
    {.name = "seed", CHAT(seed), ANY_INTEGER, OPTION_AUTO, .word_value = -1,
     .help = "The seed of every reply. auto draws one each time."},
    {.name = "max-tokens", CHAT(max_tokens), .minimum = 1, OPTION_AUTO,
     .help = "Longest reply. auto is the rest of the context."},
    {0},
};

static const struct option_spec bench_options[] = {
    ENDPOINT_OPTIONS(BENCH),
    {.name = "route", OPTION_CHOICE_FIELD(struct bench_config, route, routes),
     .initial = "completions",
     .help = "The route to call. chat takes text prompts alone."},
    {.name = "timeout", BENCH(timeout), .placeholder = "SECONDS", .minimum = 0.001, .maximum = 1e6,
     .initial = "600",
     .help = "How long one request may take."},

    {.section = "Load",
     .name = "concurrency", .short_name = "c", BENCH(concurrency), .minimum = 1, .maximum = 65536,
     .help = "Streams open at once: 8 unless given. Several values make a sweep. With "
             "--request-rate, one value is a ceiling."},
    {.name = "request-rate", BENCH(request_rate), .minimum = 0.001, .maximum = 1e6,
     .help = "Poisson arrivals a second, instead of a fixed number of streams. Several values make "
             "a sweep."},
    {.name = "requests", .short_name = "n", BENCH(requests), .minimum = 1, .maximum = 1e7,
     OPTION_AUTO,
     .help = "Requests at each point. auto is 4 for each stream, 10 seconds of arrivals, or 32 "
             "different ones for --verify."},
    {.name = "warm-up", BENCH(warm_up), .maximum = 65536, .initial = "1",
     .help = "Short requests to send first, all at once and unmeasured."},

    {.section = "Requests",
     .name = "prompt-tokens", BENCH(prompt_tokens), .minimum = 1, .maximum = 1 << 24,
     .initial = "128",
     .help = "Length of each prompt; with --verify, of the longest."},
    {.name = "output-tokens", BENCH(output_tokens), .minimum = 1, .maximum = 1 << 24,
     .initial = "128",
     .help = "Length of each reply; with --verify, of the longest."},
    {.name = "prompt-format", OPTION_CHOICE_FIELD(struct bench_config, prompt_format, prompt_formats),
     .initial = "auto",
     .help = "Token ids give exact lengths; text has a common word for each token. auto is ids if "
             "the server takes them."},
    {.name = "vocabulary", BENCH(vocabulary), .minimum = 1, OPTION_AUTO,
     .help = "Token ids stay below this. auto finds a bound that the server accepts."},
    {.name = "seed", BENCH(seed), ANY_INTEGER, .initial = "0",
     .help = "Fixes the prompts, the arrivals and the requests' own seeds."},
    {.name = "temperature", BENCH(temperature), .maximum = 100, .initial = "0",
     .help = "0 is greedy. --verify mixes its own."},
    {.name = "top-p", BENCH(top_p), .maximum = 1, .initial = "1",
     .help = "Nucleus sampling. --verify mixes its own."},
    {.name = "cache-salt", BENCH(cache_salt), .placeholder = "TEXT",
     .help = "The cache_salt of every request."},
    {.name = "extra-body", BENCH(extra_body), .placeholder = "JSON",
     .help = "Fields to put in every request. null takes one out."},
    {.name = "lora-modules", BENCH(lora_modules), .placeholder = "NAME",
     .help = "Adapters of the server, which the requests ask for in turn."},

    {.section = "Results",
     .name = "json", BENCH(json_file), .placeholder = "FILE",
     .help = "Write the results as JSON; - is standard output."},
    {.name = "svg", BENCH(svg_file), .placeholder = "FILE",
     .help = "Draw throughput against latency."},

    {.section = "Comparing servers",
     .name = "table", BENCH(table),
     .help = "Measure the rows that Bulkhead publishes, and print a Markdown table."},
    {.name = "rows", BENCH(rows), .placeholder = "NAME",
     .help = "Only these rows, such as decode-1, prompt-2048 or arrivals."},
    {.name = "beside", BENCH(beside_files), .placeholder = "FILE",
     .help = "Add a column for each earlier table, as --json wrote it."},

    {.section = "Checking that replies are exact",
     .name = "verify", BENCH(verify),
     .help = "Send a mix of requests one at a time, then again under load, and fail if any reply "
             "differs."},
    {.name = "repeats", BENCH(repeats), .minimum = 1, .maximum = 1e7, OPTION_AUTO,
     .help = "Requests under load, shared among the values of --concurrency. auto is 4 for each "
             "different one."},
    {.name = "save", BENCH(save_file), .placeholder = "FILE",
     .help = "Write the requests and their solo replies; with --table, those of the row exact."},
    {.name = "compare", BENCH(compare_file), .placeholder = "FILE",
     .help = "Take the requests and their solo replies from a saved file."},
    {0},
};
// clang-format on

static void validate_table(const struct bench_config *config, struct problems *problems)
{
    if (config->concurrency.count > 0 || config->request_rate.count > 0 || config->requests ||
        config->repeats || config->prompt_tokens != USUAL_TOKENS ||
        config->output_tokens != USUAL_TOKENS)
        problems_write(problems, "--table sets its own loads and lengths: choose with --rows");
    if (config->verify || config->compare_file || config->svg_file)
        problems_write(problems, "--table takes none of --verify, --compare and --svg");
    if (config->lora_modules.count > 0)
        problems_write(problems, "--table measures one adapter at a time: name it in --model");
}

static void validate_bench(const void *values, struct problems *problems)
{
    const struct bench_config *config = values;
    if (config->table)
        validate_table(config, problems);
    else if (!config->verify && (config->save_file || config->compare_file || config->repeats))
        problems_write(problems, "--repeats, --save and --compare need --verify");
    if (!config->table && (config->rows.count > 0 || config->beside_files.count > 0))
        problems_write(problems, "--rows and --beside need --table");
    if (config->verify && (config->request_rate.count > 0 || config->svg_file))
        problems_write(problems, "--verify takes neither --request-rate nor --svg");
    if (config->verify && config->lora_modules.count > 0)
        problems_write(problems, "--verify checks one adapter at a time: name it in --model");
    for (size_t i = 0; i < config->lora_modules.count; i++) {
        const char *name = config->lora_modules.items[i];
        if (!utf8_is_valid(name, strlen(name)))
            problems_write(problems, "--lora-modules is not UTF-8");
    }
    if (config->request_rate.count > 0 && config->concurrency.count > 1)
        problems_write(problems, "sweep either --request-rate or --concurrency");
    if (config->route == BENCH_ROUTE_CHAT && config->prompt_format == PROMPT_FORMAT_IDS)
        problems_write(problems, "--route chat takes no token ids");
    if (config->cache_salt && !utf8_is_valid(config->cache_salt, strlen(config->cache_salt)))
        problems_write(problems, "--cache-salt is not UTF-8");
}

const struct command chat_command = {
    .name = "chat",
    .summary = "Talk to a server in the terminal",
    .description = "Streams a conversation. Ctrl-C stops a reply and Ctrl-D leaves. In a pipe, it "
                   "sends all of standard input as one message and prints only the answer.",
    .variable_prefix = "BULKHEAD_CHAT_",
    .options = chat_options,
    .values_size = sizeof(struct chat_config),
};

const struct command bench_command = {
    .name = "bench",
    .summary = "Measure a server's speed, or check that its replies are exact",
    .description = "Sends seeded requests to any server of the OpenAI API, and reports throughput "
                   "and latency. It exits with status 1 if a request fails, or if --verify finds "
                   "a reply that differs.",
    .variable_prefix = "BULKHEAD_BENCH_",
    .options = bench_options,
    .values_size = sizeof(struct bench_config),
    .validate = validate_bench,
};
