/* The two jobs of `bulkhead bench`, and what they share. */
#pragma once

#include "clients/bench/target.h"

bool sweep_run(const struct target *target, struct error *err);
bool verify_run(const struct target *target, struct error *err);

/* --concurrency, or its default. */
struct count_list bench_concurrencies(const struct bench_config *config);
/* Prints and empties `text`: on standard output, unless the JSON goes there. */
void bench_print(const struct bench_config *config, struct buffer *text);
/* `document` is NULL if memory ran out. */
bool bench_write_json(const char *path, const json_t *document, size_t flags, struct error *err);
