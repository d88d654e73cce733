/* The routes that answer without the engine. Each appends one JSON object to `out`. */
#pragma once

#include "server/api/model/served_model.h"

struct lookup {
    const struct served_model *model;
    const char *rest_of_path; /* What follows a route's prefix. */
    const struct buffer *body;
};

typedef bool lookup_function(const struct lookup *lookup, struct buffer *out,
                             struct api_error *failure);

lookup_function lookup_models;
lookup_function lookup_model;
lookup_function lookup_tokenizer_info;
lookup_function lookup_tokenize;
lookup_function lookup_detokenize;
