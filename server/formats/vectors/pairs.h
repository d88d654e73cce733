/* Scores for pairs of a query and a document. A reranker reads each pair as one prompt. An
 * embedding model reads each text apart, and the score is their vectors' cosine. */
#pragma once

#include "server/api/reply/reply.h"

/* A format's state, or the first member of it. The documents are the request's first prompts. */
struct pairs {
    size_t count;
    size_t query_count; /* 1 for all documents, or one for each. */
    bool activates;
    float *values; /* Each prompt's score or vector. */
};

/* With `echoes`, each document's prompt gets its text as the echo. */
bool pairs_read(struct generation_request *request, const struct served_model *model,
                const struct fields *fields, const char *queries_name, const char *documents_name,
                bool echoes);
float pairs_score(const struct reply *reply, size_t index); /* Once all vectors have come. */

/* These are members of a wire_format. */
bool pairs_begin(struct reply *reply, struct buffer *out);
void pairs_add(struct reply *reply, const struct reply_item *item, struct buffer *out);
void pairs_release(void *state);
