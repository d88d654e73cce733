/* Where the results of `bulkhead bench` go. */
#pragma once

#include "base/json.h"
#include "config/client_config.h"

/* Prints and empties `text`: on standard output, unless the JSON goes there. */
void bench_print(const struct bench_config *config, struct buffer *text);
/* `document` is NULL if memory ran out. */
bool bench_write_json(const char *path, const json_t *document, size_t flags, struct error *err);
/* The same, for people to read too. */
bool bench_write_figures(const char *path, const json_t *document, struct error *err);
