/* The settings of `bulkhead chat` and `bulkhead bench`. Their rows are in
 * config/client_options.c. Text that the user did not give is NULL. */
#pragma once

#include "config/config.h"

struct endpoint_config {
    const char *url; /* Never NULL. */
    const char *api_key;
    const char *model;
};

struct chat_config {
    struct endpoint_config endpoint;
    const char *system;
    double temperature;  /* Negative leaves it to the server. */
    int64_t seed;        /* -1 leaves it to the server. */
    uint32_t max_tokens; /* Or CONFIG_AUTO. */
};

enum bench_route {
    BENCH_ROUTE_COMPLETIONS,
    BENCH_ROUTE_CHAT,
};

enum prompt_format {
    PROMPT_FORMAT_AUTO,
    PROMPT_FORMAT_IDS,
    PROMPT_FORMAT_TEXT,
};

struct bench_config {
    struct endpoint_config endpoint;
    enum bench_route route;
    double timeout;

    /* The load. */
    struct count_list concurrency;
    struct real_list request_rate;
    uint32_t requests; /* Or CONFIG_AUTO. */
    uint32_t warm_up;

    /* Each request. */
    uint32_t prompt_tokens;
    uint32_t output_tokens;
    enum prompt_format prompt_format;
    uint32_t vocabulary; /* Or CONFIG_AUTO. */
    int64_t seed;
    double temperature;
    double top_p;
    const char *cache_salt;
    const char *extra_body;
    struct text_list lora_modules;

    /* Results. */
    const char *json_file;
    const char *svg_file;

    /* Comparing servers. */
    bool table;
    struct text_list rows;
    struct text_list beside_files;

    /* Checking replies. */
    bool verify;
    uint32_t repeats; /* Or CONFIG_AUTO. */
    const char *save_file;
    const char *compare_file;
};
