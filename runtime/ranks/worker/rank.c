#include "runtime/ranks/worker/rank.h"

#include <gnu/libc-version.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "kernels/cpu/cpu_backend.h"
#include "parallel/group.h"
#include "parallel/hosts/parcel_collective.h"
#include "parallel/shared_collective.h"
#include "runtime/model/stages.h"
#include "runtime/ranks/wire/modules.h"

static bool has_flag(const struct rank *rank, enum setup_flag flag)
{
    return rank->setup.flags & flag;
}

static bool needs_collective(const struct rank *rank)
{
    return rank->setup.arithmetic.rank_count > 1 || has_stages(&rank->setup.limits);
}

static bool has_peers(const struct rank *rank)
{
    return needs_collective(rank) && !rank->setup.arithmetic.without_peers;
}

static struct nccl_member nccl_member(const struct rank *rank)
{
    return (struct nccl_member){.rank = rank->setup.rank,
                                .rank_count = rank->setup.arithmetic.rank_count,
                                .stage = rank->setup.stage,
                                .stage_count = rank->setup.limits.stage_count,
                                .spans_hosts = has_flag(rank, SETUP_SEVERAL_HOSTS),
                                .shares_card = has_flag(rank, SETUP_SHARES_CARD)};
}

static bool tell(struct rank *rank, enum message_kind kind, const void *message, struct error *err)
{
    struct frame frame = message_frame(kind, message);
    return link_send(rank->link, &frame, err);
}

/* A broken link is noticed at the next message that matters. */
static void tell_progress(struct rank *rank, enum start_phase phase, uint32_t percent)
{
    struct progress_message progress = {phase, percent};
    struct error ignored;
    (void)tell(rank, MESSAGE_PROGRESS, &progress, &ignored);
}

static bool open_description(struct rank *rank, struct error *err)
{
    const struct setup_message *setup = &rank->setup;
    const char *weights_folder = setup->arithmetic.dummy_weights ? NULL : setup->weights_folder;
    rank->description = model_description_open_apart(
        setup->folder, weights_folder, &setup->overrides, setup->limits.export_kind, err);
    bool is_open = rank->description && (setup->drafter.max_drafts == 0 ||
                                         drafter_add(rank->description, &setup->drafter, err));
    if (!is_open && (err->code == ERROR_MEMORY || err->code == ERROR_SYSTEM))
        return false;
    if (is_open && digest_equal(&rank->description->stamp, &setup->stamp))
        return stages_keep_layers(rank->description, setup->layers, err);
    return error_set(err, ERROR_INVALID,
                     "the model's files in %s%s%s have changed since the server started; "
                     "start it again to serve the new ones",
                     weights_folder ? weights_folder : setup->folder,
                     setup->drafter.folder[0] ? " or " : "", setup->drafter.folder);
}

/* NCCL comes first, while the process still has one thread. */
static bool load_modules(struct rank *rank, struct error *err)
{
    if (!rank->setup.arithmetic.on_cuda)
        return true;
    if (has_peers(rank)) {
        struct nccl_member member = nccl_member(rank);
        rank->nccl = module_load(NCCL_MODULE_FILE, NCCL_MODULE_SYMBOL, err);
        if (!rank->nccl || !rank->nccl->configure(&member, err))
            return false;
    }
    rank->cuda = module_load(CUDA_MODULE_FILE, CUDA_MODULE_SYMBOL, err);
    return rank->cuda != NULL;
}

static bool open_backend(struct rank *rank, struct error *err)
{
    const struct setup_message *setup = &rank->setup;
    struct backend_config config = {
        .arithmetic = setup->arithmetic,
        .limits = setup->limits,
        .rank = setup->rank,
        .stage = setup->stage,
        .device = setup->device,
        .threads = setup->threads,
        .portable = has_flag(rank, SETUP_PORTABLE),
        .poison = has_flag(rank, SETUP_POISON),
        .logs_routing = has_flag(rank, SETUP_LOGS_ROUTING) && setup->rank == 0,
    };
    if (!model_shape(rank->description, &config, err))
        return false;
    rank->backend = rank->cuda ? rank->cuda->open(&config, err) : cpu_backend_open(&config, err);
    if (!rank->backend)
        return false;

    rank->model = model_declare(rank->description, setup->offload_bytes, rank->backend, err);
    return rank->model != NULL;
}

static bool digest_implementation(const struct rank *rank, struct digest *digest, struct error *err)
{
    static const char version[] = BULKHEAD_VERSION;
    SCOPED_BUFFER facts = {0};
    /* The C library computes the rotation tables. NCCL only moves bytes, and is left out. */
    buffer_printf(&facts, "%s, glibc %s, %s", version, gnu_get_libc_version(),
                  rank->backend->implementation);
    module_append_build_id(version, &facts);
    if (rank->cuda)
        module_append_build_id(rank->cuda, &facts);
    return digest_of_buffer(&facts, digest, err);
}

static bool open_first(struct rank *rank, struct error *err)
{
    if (!load_modules(rank, err) || !open_description(rank, err) || !open_backend(rank, err))
        return false;
    bool makes_ticket = rank->nccl && rank->setup.stage == 0 && rank->setup.rank == 0;
    return !makes_ticket || rank->nccl->make_ticket(&rank->ticket, err);
}

/* The context length is built into the back end's scratch memory and the model's tables, and the
 * drafter into the description. */
static bool open_again(struct rank *rank, struct error *err)
{
    model_free(MOVE(rank->model));
    rank->backend->calls->free(rank->backend);
    rank->backend = NULL;
    model_description_free(MOVE(rank->description));
    return open_description(rank, err) && open_backend(rank, err);
}

static bool answer_setup(struct rank *rank, const struct frame *frame, struct error *err)
{
    if (!message_read(frame, MESSAGE_SETUP, &rank->setup, err))
        return false;
    if (!(rank->backend ? open_again(rank, err) : open_first(rank, err)))
        return false;

    struct backend *backend = rank->backend;
    struct plan_message plan = {.ticket = rank->ticket};
    (void)snprintf(plan.device_name, sizeof plan.device_name, "%s", backend->device_name);
    return backend->calls->plan(backend, &plan.memory, err) &&
           digest_implementation(rank, &plan.implementation, err) &&
           tell(rank, MESSAGE_PLAN, &plan, err);
}

static bool move_nothing(struct collective *collective, const void *sent, void *received,
                         size_t block_bytes, void *stream, struct error *err)
{
    (void)collective;
    (void)sent;
    (void)received;
    (void)block_bytes;
    (void)stream;
    (void)err;
    return true;
}

static struct collective *join_peers(const struct rank *rank, const struct nccl_ticket *ticket,
                                     struct error *err)
{
    static struct collective without_peers = {.all_gather = move_nothing,
                                              .all_to_all = move_nothing};
    if (!has_peers(rank))
        return &without_peers;
    if (rank->nccl) {
        struct nccl_member member = nccl_member(rank);
        return rank->nccl->join(&member, ticket, err);
    }
    if (has_flag(rank, SETUP_SEVERAL_HOSTS)) {
        uint32_t rank_count = rank->setup.arithmetic.rank_count;
        struct parcel_member member = {rank->setup.stage * rank_count + rank->setup.rank,
                                       rank->setup.limits.stage_count * rank_count, rank_count};
        return parcel_collective_join(GROUP_SHARED_DESCRIPTOR, &member, err);
    }
    struct shared_member member = {.rank = rank->setup.rank,
                                   .rank_count = rank->setup.arithmetic.rank_count,
                                   .stage = rank->setup.stage,
                                   .stage_count = rank->setup.limits.stage_count,
                                   .has_own_core = has_flag(rank, SETUP_OWN_CORES)};
    return shared_collective_join(GROUP_SHARED_DESCRIPTOR, &member, err);
}

static bool allocate(struct rank *rank, const struct allocate_message *message, struct error *err)
{
    if (needs_collective(rank)) {
        rank->collective = join_peers(rank, &message->ticket, err);
        if (!rank->collective)
            return false;
    }
    tell_progress(rank, PHASE_ALLOCATING, 0);
    return rank->backend->calls->allocate(rank->backend, message->pool, rank->collective, err);
}

static void report_loading(void *rank, uint64_t done_bytes, uint64_t total_bytes)
{
    uint64_t percent = MIN(100 * done_bytes / MAX(total_bytes, 1), 100);
    tell_progress(rank, PHASE_LOADING, (uint32_t)percent);
}

static bool answer_allocate(struct rank *rank, const struct frame *frame, struct error *err)
{
    struct allocate_message message;
    if (!message_read(frame, MESSAGE_ALLOCATE, &message, err) || !allocate(rank, &message, err))
        return false;

    tell_progress(rank, PHASE_LOADING, 0);
    struct ready_message ready;
    if (!model_load(rank->model, &(struct load_progress){report_loading, rank}, &ready.weights,
                    err))
        return false;

    tell_progress(rank, PHASE_WARMING_UP, 0);
    struct backend *backend = rank->backend;
    return backend->calls->warm_up(backend, model_forward_pass(rank->model), err) &&
           tell(rank, MESSAGE_READY, &ready, err);
}

bool rank_start(struct rank *rank, struct error *err)
{
    struct frame frame;
    while (link_receive(rank->link, &frame, err)) {
        if (frame.kind == MESSAGE_ALLOCATE && rank->model)
            return answer_allocate(rank, &frame, err);
        if (!answer_setup(rank, &frame, err))
            return false;
    }
    return false;
}
