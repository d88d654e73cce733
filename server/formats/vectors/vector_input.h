/* From the texts of a request for vectors or scores to the tokens of its prompts. */
#pragma once

#include "server/api/request/generation_request.h"

/* What applies to all of a request's texts. It borrows from the body and from the model. */
struct vector_reader {
    struct generation_request *request;
    const struct served_model *model;
    const struct fields *fields;
    const json_t *prompt; /* A string that comes first, or NULL. */
    json_t *variables;    /* For the template. The reader's own. */
    bool add_special_tokens;
    uint32_t most_tokens;
    bool may_cut; /* Or else a text with more is refused. */
    bool cuts_start;
};

void vector_reader_release(struct vector_reader *reader);
#define SCOPED_VECTOR_READER __attribute__((cleanup(vector_reader_release))) struct vector_reader

/* Reads the fields that all such routes share. The first three members must be set. */
bool vector_reader_begin(struct vector_reader *reader);
/* Makes room in the request. `param` is static, as below, and names the field. */
bool vector_reader_add_prompts(const struct vector_reader *reader, size_t count, const char *param);

/* Each fills the request's prompt of this index. `query` is NULL for a text alone. */
bool vector_reader_read_text(const struct vector_reader *reader, size_t index, const json_t *query,
                             const json_t *text, const char *param);
bool vector_reader_read_ids(const struct vector_reader *reader, size_t index, const json_t *ids,
                            const char *param);
