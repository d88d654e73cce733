/* A conversation with a server: its messages, and each reply as it streams. */
#pragma once

#include <signal.h>

#include "clients/api/client.h"

enum reply_part {
    REPLY_REASONING,
    REPLY_CONTENT,
};

struct reply_listener {
    void (*text)(void *context, enum reply_part part, const char *text, size_t length);
    void *context;
    const volatile sig_atomic_t *interrupted; /* Set, it stops the reply. */
};

struct reply_summary {
    bool stopped;       /* By the listener. */
    bool cut_short;     /* By the limit on its length. */
    uint32_t tokens;    /* From usage, or else the number of events with text. */
    int64_t seed;       /* -1 if the server names none. */
    double first_token; /* Seconds from the request. */
    double last_token;
};

struct conversation;

/* Borrows both. Each conversation has a random cache_salt of its own. */
struct conversation *conversation_new(struct client *client, const struct chat_config *config,
                                      struct error *err);
void conversation_free(struct conversation *conversation); /* Accepts NULL. */
DEFINE_SCOPED(conversation)

/* A turn that fails, or is stopped before its answer begins, leaves no trace. */
bool conversation_say(struct conversation *conversation, const char *text, size_t length,
                      const struct reply_listener *listener, struct reply_summary *summary,
                      struct error *err);
