/* All that the routes know of the model. Once it is ready only its catalog of adapters changes, so
 * any thread may read it. */
#pragma once

#include "base/digest.h"
#include "base/scoped.h"
#include "config/config.h"
#include "runtime/model/description.h"
#include "runtime/text/grammar/grammar.h"
#include "runtime/text/reply/reply_rules.h"
#include "runtime/text/template/chat_template.h"
#include "runtime/text/tokenizer/tokenizer.h"
#include "server/api/api_error.h"
#include "server/api/model/adapter_catalog.h"

#define SERVED_MODEL_HAS_NO_TEXT                                                                   \
    "this server has an embedding model or a reranker, which generates no text; use "              \
    "/v1/embeddings or /v1/rerank, or start it with --runner generate"

struct vector_model;

struct fingerprint {
    char text[sizeof "fp_0123456789abcdef"];
};

struct served_model {
    const struct config *config; /* Borrowed. */
    char *folder;
    int64_t created; /* In Unix time. */
    struct model_description *description;
    uint32_t vocabulary;
    struct adapter_catalog *adapters;

    struct tokenizer *tokenizer;
    struct grammar_vocabulary *grammar_vocabulary;
    struct chat_template *template; /* Or NULL. */
    json_t *template_variables;     /* Or NULL. */
    struct reply_format reply_format;
    struct vector_model *vectors; /* NULL unless it embeds or reranks. Then it has no grammars. */
    struct digest text_digest;    /* Of all in this group that could change a reply. */

    uint32_t max_context;
};

/* The two stages, in order. Workers can start after the first, while the second runs. They settle
 * `max_context`, and with that it is ready. */
struct served_model *served_model_open(const struct config *config, const char *folder,
                                       struct error *err);
bool served_model_load_text(struct served_model *model, struct error *err);
void served_model_free(struct served_model *model); /* Accepts NULL. */
DEFINE_SCOPED(served_model)

/* `weights` is as the engine's events have it. */
struct fingerprint served_model_fingerprint(const struct served_model *model, uint64_t weights);

/* The names that the model answers to. Replies carry the first. */
size_t served_name_count(const struct config *config);
const char *served_name(const struct config *config, size_t index);
/* Refuses a name that is neither one of those nor an adapter's. The caller lets go of `*adapter`,
 * which is NULL for the model itself. */
bool served_model_find(const struct served_model *model, const char *name, struct adapter **adapter,
                       struct api_error *failure);
