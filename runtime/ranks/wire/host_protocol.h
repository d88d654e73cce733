/* What the front and an agent say to each other before the agent has workers:
 *
 *   front         agent
 *   ASSIGNMENT    OFFER
 *   BEGIN                   from here on the agent relays protocol.h's frames
 *
 * Either may answer with the tunnel's end, and its cause. One link serves one epoch, which is one
 * group of workers, so no frame of an old group can reach a new one. */
#pragma once

#include "config/config.h"
#include "parallel/hosts/identity.h"
#include "parallel/hosts/tunnel.h"
#include "runtime/ranks/wire/protocol.h"

enum host_message_kind {
    HOST_ASSIGNMENT,
    HOST_OFFER,
    HOST_BEGIN, /* It has no bytes. */
};

enum weights_source {
    WEIGHTS_OF_MODEL, /* Wherever each host has its model. */
    WEIGHTS_APART,    /* At one path on all hosts. */
    WEIGHTS_DUMMY,
};

struct assignment_message {
    uint32_t epoch;
    uint32_t worker_count; /* Of all hosts. */
    uint32_t on_cuda;
    uint32_t shares_card;
    /* The weights are being replaced. A refusal then fails that, and the agent stays. */
    uint32_t is_update;
    uint32_t export_kind;
    struct context_overrides overrides;
    uint32_t weights_source;
    char weights_folder[PATH_MAX];
    struct drafter_choice drafter; /* Only one that has a folder. Otherwise zeros. */
};

struct offered_card {
    uint32_t index; /* Among those visible on its host. */
    char name[96];
};

struct offer_message {
    struct digest contents; /* See runtime/model/contents.h. */
    uint64_t free_host_bytes;
    uint32_t threads;                     /* Of each CPU worker. */
    struct offered_card cards[MAX_RANKS]; /* For each of the host's workers. */
};

void host_message_send(struct tunnel *tunnel, enum host_message_kind kind, const void *message);
bool host_message_read(const struct frame *frame, enum host_message_kind expected, void *message,
                       struct error *err);

/* Derives the key from the secret. The caller frees it, after the meeting. */
struct tls_key *host_prepare_meeting(const struct config *config, struct meeting *meeting,
                                     struct error *err);
