/* Whether the server is paused or asleep, and which weights it has. Changes take turns, in the
 * order of their arrival, and each is answered once the engine has made it. For the loop's thread.
 */
#pragma once

#include "server/calls/call.h"

enum change_kind {
    CHANGE_PAUSE,
    CHANGE_RESUME,
    CHANGE_SLEEP,
    CHANGE_WAKE,
    CHANGE_CACHE,
    CHANGE_WEIGHTS,
};

/* What a pause or a sleep does to the requests that are open. */
enum pause_mode {
    PAUSE_ABORT,
    PAUSE_WAIT,
    PAUSE_KEEP, /* Only with this one may new requests queue. */
};

/* A sleeper wakes once it has been asked for both. */
enum wake_part {
    WAKE_WEIGHTS = 1 << 0,
    WAKE_CACHE = 1 << 1,
    WAKE_ALL = WAKE_WEIGHTS | WAKE_CACHE,
};

struct change {
    enum change_kind kind;
    enum pause_mode mode;
    bool clears_cache;
    unsigned sleep_level; /* At 0 the workers stay. */
    unsigned wake_parts;
    struct model_description *weights; /* Owned. */
    /* Replies to the call, after a success. */
    void (*answer)(struct call *call, const struct change *change);
};

struct admin *admin_new(struct service *service, struct error *err);
/* Once the engine is gone. Lets go of the calls that still wait. Accepts NULL. */
void admin_free(struct admin *admin);

/* Becomes the call's task, or fails the call. */
void admin_submit(struct call *call, const struct change *change);
/* Due after each of the engine's wake-ups. Accepts NULL. */
void admin_follow_engine(struct admin *admin);

bool admin_paused(const struct admin *admin);
bool admin_sleeping(const struct admin *admin);
/* These two accept NULL. The first says why a request to generate is refused, or is NULL. */
const char *admin_refusal(const struct admin *admin);
/* It sleeps unasked, because neither new weights nor the former could be loaded. */
bool admin_has_lost_weights(const struct admin *admin);
