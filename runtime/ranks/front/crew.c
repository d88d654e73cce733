#include "runtime/ranks/front/crew.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "config/hosts.h"
#include "parallel/shared_collective.h"
#include "runtime/ranks/front/planning.h"
#include "runtime/ranks/front/setup.h"
#include "runtime/ranks/front/start_report.h"
#include "runtime/ranks/front/start_watch.h"
#include "runtime/ranks/front/survey.h"
#include "runtime/ranks/placement/pool_plan.h"

struct worker_name crew_name_worker(const struct crew *crew, uint32_t worker)
{
    struct worker_name name;
    uint32_t rank_count = crew->placement.arithmetic.rank_count;
    if (crew->placement.stage_count > 1)
        (void)snprintf(name.text, sizeof name.text, "stage %u, rank %u", worker / rank_count,
                       worker % rank_count);
    else
        (void)snprintf(name.text, sizeof name.text, "rank %u", worker);
    return name;
}

bool crew_blame(const struct crew *crew, uint32_t rank, struct error *err)
{
    if (rank >= crew->worker_count)
        return false;
    return error_prefix(err, "%s on %s", crew_name_worker(crew, rank).text,
                        crew->facts.ranks[rank].place);
}

void crew_stop(struct crew *crew)
{
    group_free(MOVE(crew->workers));
}

void crew_release(struct crew *crew)
{
    hosts_free(MOVE(crew->hosts));
}

void crew_send(struct crew *crew, uint32_t rank, enum message_kind kind, const void *message)
{
    struct frame frame = message_frame(kind, message);
    group_send(crew->workers, rank, &frame);
}

struct start_watch crew_watch(const struct crew *crew)
{
    return (struct start_watch){&crew->options, crew->workers, crew->worker_count,
                                .status = "planning memory"};
}

const struct offer_message *crew_offer_for(const struct crew *crew, uint32_t worker)
{
    uint32_t host = worker / crew_workers_per_host(crew);
    return host > 0 ? hosts_offer(crew->hosts, host) : NULL;
}

static void name_place(struct crew *crew, uint32_t worker, uint32_t card, const char *card_name)
{
    struct rank_facts *facts = &crew->facts.ranks[worker];
    char host[24] = "";
    if (crew->hosts)
        (void)snprintf(host, sizeof host, " of host %u", worker / crew_workers_per_host(crew));
    if (crew->placement.arithmetic.on_cuda)
        (void)snprintf(facts->place, sizeof facts->place, "card %u (%.80s)%s", card, card_name,
                       host);
    else
        (void)snprintf(facts->place, sizeof facts->place, "the CPU%s", host);
}

static bool start_on_all_hosts(struct crew *crew, const struct group_command *command,
                               struct error *err)
{
    crew->workers = hosts_start_group(crew->hosts, command, err);
    if (!crew->workers)
        return false;
    uint32_t each = crew_workers_per_host(crew);
    for (uint32_t worker = each; worker < crew->worker_count; worker++) {
        const struct offered_card *card = &crew_offer_for(crew, worker)->cards[worker % each];
        name_place(crew, worker, card->index, card->name);
    }
    return true;
}

bool crew_start_workers(struct crew *crew, struct error *err)
{
    struct group_command command = {NULL, "worker", crew->worker_count, -1};
    if (crew->hosts)
        return start_on_all_hosts(crew, &command, err);
    SCOPED_DESCRIPTOR shared = -1;
    if (crew->worker_count > 1 && !crew->placement.arithmetic.on_cuda) {
        shared = shared_collective_create(crew->worker_count, err);
        if (shared < 0)
            return false;
    }
    command.shared = shared;
    crew->workers = group_start(&command, err);
    return crew->workers != NULL;
}

static bool place_ranks(struct crew *crew, const struct drafting *drafting, struct group **probe,
                        struct error *err)
{
    const struct config *config = crew->options.config;
    struct card_survey survey;
    if (!survey_cards(&crew->options, probe, &survey, err) ||
        !placement_choose(config, crew->options.description, &survey, crew->options.replica,
                          &crew->placement, err))
        return false;
    if (config_host_count(config) > 1) {
        crew->hosts = hosts_open(&crew->options, &crew->placement, &drafting->choice, err);
        if (!crew->hosts)
            return false;
    }

    crew->worker_count = config->benchmark_one_rank ? 1 : placement_workers(&crew->placement);
    for (uint32_t worker = 0; worker < crew_workers_per_host(crew); worker++) {
        uint32_t card = crew->placement.cards[worker];
        name_place(crew, worker, card, survey.found.cards[card].name);
    }
    return crew_start_workers(crew, err);
}

static void send_allocate(struct crew *crew)
{
    const struct step_limits *limits = &crew->facts.limits;
    struct allocate_message allocate = {{limits->page_count, limits->groups.state_pages},
                                        crew->plans[0].ticket};
    for (uint32_t rank = 0; rank < crew->worker_count; rank++)
        crew_send(crew, rank, MESSAGE_ALLOCATE, &allocate);
}

/* NCCL waits for ever on a link that drops its bytes. */
static void limit_joining(const struct crew *crew, struct start_watch *watch)
{
    watch->silent_seconds = hosts_first_exchange_seconds(crew->options.config);
    watch->advice = crew->hosts
                        ? "name the hosts' common interface in NCCL_SOCKET_IFNAME and open their "
                          "firewalls to each other, or try NCCL_P2P_DISABLE=1 or a longer "
                          "--distributed-timeout-seconds"
                        : "if NCCL_P2P_DISABLE=1 helps, PCI ACS or the IOMMU blocks direct "
                          "transfers; otherwise run `bulkhead check-cards`, or try a longer "
                          "--distributed-timeout-seconds";
}

static void watch_slowest(const struct crew *crew, const struct progress_message *ranks,
                          struct start_watch *watch)
{
    static const char *const activities[] = {
        [PHASE_JOINING] = "connecting the ranks",
        [PHASE_ALLOCATING] = "allocating memory",
        [PHASE_WARMING_UP] = "warming up",
    };
    struct progress_message slowest = ranks[0];
    for (uint32_t rank = 1; rank < crew->worker_count; rank++) {
        if (ranks[rank].phase < slowest.phase ||
            (ranks[rank].phase == slowest.phase && ranks[rank].percent < slowest.percent))
            slowest = ranks[rank];
    }
    if (slowest.phase == PHASE_LOADING)
        (void)snprintf(watch->status, sizeof watch->status, "loading weights (%u%%)",
                       slowest.percent);
    else
        (void)snprintf(watch->status, sizeof watch->status, "%s", activities[slowest.phase]);

    watch->silent_seconds = 0;
    watch->advice = NULL;
    if (slowest.phase == PHASE_JOINING && crew->placement.arithmetic.on_cuda &&
        crew->worker_count > 1)
        limit_joining(crew, watch);
}

static bool await_ready(struct crew *crew, struct error *err)
{
    struct start_watch watch = crew_watch(crew);
    struct progress_message progress[MAX_RANKS] = {0};
    for (uint32_t ready = 0; ready < crew->worker_count;) {
        watch_slowest(crew, progress, &watch);
        uint32_t rank;
        struct frame frame;
        if (!start_watch_next(&watch, &rank, &frame, err))
            return crew_blame(crew, rank, err);
        bool is_ready = frame.kind == MESSAGE_READY;
        bool read = is_ready ? message_read(&frame, MESSAGE_READY, &crew->loaded[rank], err)
                             : message_read(&frame, MESSAGE_PROGRESS, &progress[rank], err);
        if (!read)
            return crew_blame(crew, rank, err);
        ready += is_ready;
    }
    return true;
}

static bool is_cancelled(void *options)
{
    return !executor_may_go_on(options, "fetching the drafter", &(struct error){0});
}

bool crew_start(struct crew *crew, struct error *err)
{
    const struct model_description *description = crew->options.description;
    SCOPED(group) *probe = NULL;
    uint32_t max_context;
    struct hub_request fetching = {.is_cancelled = is_cancelled, .context = &crew->options};
    struct drafting drafting;
    if (!pool_first_context(crew->options.config, description->max_context, &max_context, err) ||
        !drafting_choose(crew->options.config, description, fetching, &drafting, err) ||
        !place_ranks(crew, &drafting, &probe, err) ||
        !planning_settle(crew, max_context, &drafting, err))
        return false;
    report_start(crew);
    send_allocate(crew);
    return await_ready(crew, err) && setup_fingerprint(crew, &crew->facts.fingerprint, err);
}

static bool check_fingerprint(const struct crew *crew, const char *change, struct error *err)
{
    struct digest fingerprint;
    if (!setup_fingerprint(crew, &fingerprint, err))
        return false;
    return digest_equal(&fingerprint, &crew->facts.fingerprint) ||
           error_set(
               err, ERROR_INVALID,
               "%s changed since the server started, so replies would change too; start it again",
               change);
}

bool crew_restart(struct crew *crew, struct error *err)
{
    if (!crew_start_workers(crew, err) || !planning_gather(crew, err) ||
        !check_fingerprint(crew, "a module, a library or the device has", err))
        return false;
    send_allocate(crew);
    return await_ready(crew, err) && check_fingerprint(crew, "the model's weights have", err);
}

bool crew_load(struct crew *crew, const struct model_description *description, struct error *err)
{
    if (crew->hosts && description != crew->options.description)
        hosts_expect_update(crew->hosts);
    crew->options.description = description;
    crew->placement.arithmetic.dummy_weights = description->weights_folder == NULL;
    if (!planning_keep_drafter(crew, err) || !crew_start_workers(crew, err) ||
        !planning_gather(crew, err))
        return false;
    send_allocate(crew);
    return await_ready(crew, err) && setup_fingerprint(crew, &crew->facts.fingerprint, err);
}
