/* What the routes of an embedding model or a reranker need beside its tokenizer. It never changes,
 * so any thread may use it. */
#pragma once

#include "runtime/model/description.h"
#include "runtime/model/pooling/pooling.h"
#include "runtime/model/pooling/score_head.h"
#include "runtime/text/template/chat_template.h"

struct vector_model {
    const struct pooling *pooling;  /* The description's. */
    struct chat_template *template; /* NULL if texts are taken as they are. */
    struct score_head *head;        /* NULL for an embedding model. */
};

/* The description must have a pooling. It and the tokenizer must outlive the result. */
struct vector_model *vector_model_load(const struct model_description *description,
                                       const struct tokenizer *tokenizer,
                                       const struct config *config, struct error *err);
void vector_model_free(struct vector_model *model); /* Accepts NULL. */
DEFINE_SCOPED(vector_model)

/* Appends all of it that could change a reply, for the fingerprint. */
void vector_model_append(const struct vector_model *model, struct buffer *message);
