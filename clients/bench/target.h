/* The server under test, and requests in the form that it takes. */
#pragma once

#include "clients/api/client.h"

struct target {
    const struct bench_config *config;
    struct client *client;
    const char *route;
    uint32_t vocabulary; /* 0 when prompts are text. */
    json_t *extra_body;
};

/* Connects, finds out which prompts the server takes, and warms it up. */
bool target_open(struct target *target, const struct bench_config *config, struct error *err);
void target_release(struct target *target);
/* Sends the short requests of --warm-up, and waits for them. */
bool target_warm_up(const struct target *target, struct error *err);

/* A request with a seeded prompt; of one seed, a shorter prompt begins a longer one. This and the
 * next give NULL when memory runs out. */
json_t *target_request(const struct target *target, uint64_t seed, uint32_t prompt_tokens,
                       uint32_t output_tokens);
/* A copy with the model's name, a stream or not, a salt unless that is NULL, and --extra-body. */
json_t *target_request_body(const struct target *target, json_t *request, bool streamed,
                            const char *salt);

/* Sets the members of `fields`, and consumes it. False if either is NULL or memory runs out. */
bool request_add(json_t *request, json_t *fields);
/* A seed of its own for each purpose and index. */
uint64_t target_seed(const struct target *target, uint64_t purpose, uint64_t index);

/* --concurrency, or its default. */
struct count_list bench_concurrencies(const struct bench_config *config);
