/* What the front and a worker say to each other, in this order:
 *
 *   front                 worker
 *   SETUP                 PLAN             again with a shorter context or fewer drafters, to fit
 *   ALLOCATE              PROGRESS..., READY
 *   FORWARD, SAMPLE       RESULTS          for each step (step_codec.h), after any EXPORTS
 *   ADAPTER               nothing, or LOSS  before the FORWARD that first needs it
 *
 * A worker may answer anything with FAILURE, and then ends. The probe says DEVICES and, if it was
 * started for that, LINKS.
 * Both ends are the same build, so structs travel as they are. They hold no pointers, and no bool
 * or enum, so that any bytes are safe to read. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/digest.h"
#include "base/error.h"
#include "config/overrides.h"
#include "kernels/cuda/module.h"
#include "parallel/link.h"
#include "parallel/nccl_module.h"
#include "parallel/shard.h"
#include "runtime/model/drafter_choice.h"
#include "runtime/model/weights/content_hash.h"

#define IS_TERMINATED(text) (memchr(text, '\0', sizeof(text)) != NULL)

enum message_kind {
    MESSAGE_SETUP = 1,
    MESSAGE_PLAN,
    MESSAGE_ALLOCATE,
    MESSAGE_PROGRESS,
    MESSAGE_READY,
    MESSAGE_FAILURE,
    MESSAGE_DEVICES,
    MESSAGE_FORWARD,
    MESSAGE_SAMPLE,
    MESSAGE_RESULTS,
    MESSAGE_LINKS,
    MESSAGE_EXPORTS,
    MESSAGE_ADAPTER,
    MESSAGE_LOSS,
};

/* None of these changes a bit that the worker's own account of its device would not show. */
enum setup_flag {
    SETUP_PORTABLE = 1 << 0,
    SETUP_POISON = 1 << 1,
    SETUP_SHARES_CARD = 1 << 2,
    SETUP_OWN_CORES = 1 << 3, /* The host has a processor for every thread of every rank. */
    SETUP_LOGS_ROUTING = 1 << 4,
    SETUP_SEVERAL_HOSTS = 1 << 5,
};

struct setup_message {
    struct arithmetic_settings arithmetic;
    struct step_limits limits;
    uint32_t flags;
    uint32_t rank; /* Within its stage. */
    uint32_t stage;
    struct range layers; /* The stage's. */
    uint32_t device;
    uint32_t threads;
    uint64_t offload_bytes;
    struct drafter_choice drafter; /* For drafter_add, unless its max_drafts is 0. */
    struct digest stamp;           /* Of the files as the front found them, with the drafter's. */
    struct context_overrides overrides;
    char folder[PATH_MAX];
    char weights_folder[PATH_MAX]; /* Unused with dummy weights. */
};

/* `weights_folder` may be NULL. */
bool setup_name_folders(struct setup_message *setup, const char *folder, const char *weights_folder,
                        struct error *err);

struct plan_message {
    struct memory_plan memory;
    struct digest
        implementation;        /* All of this worker's code and device that could change a bit. */
    struct nccl_ticket ticket; /* From rank 0, where NCCL is in use. */
    char device_name[96];
};

struct allocate_message {
    struct pool_size pool;
    struct nccl_ticket ticket;
};

enum start_phase {
    PHASE_JOINING,
    PHASE_ALLOCATING,
    PHASE_LOADING,
    PHASE_WARMING_UP,
};

struct progress_message {
    uint32_t phase;
    uint32_t percent;
};

struct ready_message {
    struct content_hash weights; /* Of all that this rank has loaded. */
};

struct failure_message {
    uint32_t code;
    char text[512];
};

struct adapter_message {
    uint32_t slot;
    uint32_t kept_count; /* How many adapters the worker may keep in host memory. */
    struct digest digest;
    char folder[PATH_MAX];
};

/* The worker could not read an adapter, and goes on with a slot that changes nothing. */
struct loss_message {
    struct digest digest;
    char text[512];
};

enum {
    MAX_CARDS = MAX_RANKS
};

struct devices_message {
    uint32_t count;
    uint32_t has_old_driver;
    char absence[512]; /* Why the count is 0. */
    struct device_info cards[MAX_CARDS];
};

struct links_message {
    struct card_links cards;
    uint32_t nccl_version;  /* 22907 for 2.29.7. */
    char nccl_absence[512]; /* Empty unless it cannot be loaded. */
};

/* These two are for kinds of fixed size. The frame borrows the message. */
struct frame message_frame(enum message_kind kind, const void *message);
/* Checks the frame and copies it out. A FAILURE, whatever was expected, is returned in `err`. */
bool message_read(const struct frame *frame, enum message_kind expected, void *message,
                  struct error *err);

/* For a frame that the reader has no use for. Yields false. */
bool message_refuse(const struct frame *frame, struct error *err);
/* Sends a worker's last words, if the front still listens. */
void message_send_failure(struct link *link, const struct error *failure);
