#include "runtime/engine/replicas.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/engine/thread/driver.h"
#include "runtime/engine/thread/mask_pool.h"

enum {
    EVENTS_IN_A_TURN = 1024, /* So that a busy replica keeps no other's events waiting. */
};

static bool open_link(struct driver_link *link, struct error *err)
{
    noticeboard_init(&link->board, clock_now() + START_STALL_SECONDS);
    link->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (link->doorbell < 0)
        return error_set_errno(err, "could not make the engine's eventfd");
    link->outbox = outbox_new(err);
    return link->outbox != NULL;
}

static bool open_fleet(struct fleet *fleet, const struct engine_options *options, struct error *err)
{
    const struct config *config = options->config;
    uint32_t count = config_replica_count(config);
    fleet->options = *options;
    muster_init(&fleet->muster, count);
    fleet->inbox = inbox_new(config->max_queued_requests, config->max_queued_bytes, err);
    fleet->links = calloc(count, sizeof *fleet->links);
    if (!fleet->inbox || !fleet->links)
        return error_out_of_memory(err);
    while (fleet->count < count) {
        struct driver_link *link = &fleet->links[fleet->count];
        link->fleet = fleet;
        link->replica = fleet->count++;
        if (!open_link(link, err))
            return false;
    }
    return true;
}

bool replicas_start(struct replicas *replicas, const struct engine_options *options,
                    struct error *err)
{
    struct fleet *fleet = &replicas->fleet;
    if (!open_fleet(fleet, options, err))
        return false;
    for (; replicas->thread_count < fleet->count; replicas->thread_count++) {
        uint32_t replica = replicas->thread_count;
        errno =
            pthread_create(&replicas->threads[replica], NULL, driver_run, &fleet->links[replica]);
        if (errno != 0)
            return error_set_errno(err, "could not start the engine's thread");
    }
    return true;
}

void replicas_release(struct replicas *replicas)
{
    struct fleet *fleet = &replicas->fleet;
    fleet->stopping = true;
    for (uint32_t replica = 0; replica < replicas->thread_count; replica++)
        fleet_ring(&fleet->links[replica]);
    for (uint32_t replica = 0; replica < replicas->thread_count; replica++)
        pthread_join(replicas->threads[replica], NULL);
    /* This ends the requests that were between two replicas. */
    for (struct event event; fleet->returned != fleet->passed_on;) {
        if (!replicas_next_event(replicas, &event))
            break;
    }
    for (uint32_t replica = 0; replica < fleet->count; replica++) {
        outbox_free(fleet->links[replica].outbox);
        descriptor_close(&fleet->links[replica].doorbell);
    }
    free(fleet->links);
    inbox_free(fleet->inbox);
}

const struct executor_facts *replicas_facts(struct replicas *replicas)
{
    const struct executor_facts *facts = NULL;
    for (uint32_t replica = replicas->fleet.count; replica-- > 0;) {
        facts = noticeboard_read_facts(&replicas->fleet.links[replica].board);
        if (!facts)
            break;
    }
    return facts;
}

static struct driver_link *assign(struct replicas *replicas, struct request *request,
                                  const struct reuse_scope *scope)
{
    struct fleet *fleet = &replicas->fleet;
    if (fleet->count > 1) {
        struct replica_view items[MAX_REPLICAS];
        struct replica_views views = fleet_view(fleet, clock_now(), items);
        request->replica = replica_choose(&views, scope, replicas->turn++);
    }
    struct driver_link *link = &fleet->links[request->replica];
    link->load += request->sequence_count;
    return link;
}

bool replicas_submit(struct replicas *replicas, struct request *request, struct error *err)
{
    request->holds_before = replicas->fleet.holds_given;
    struct driver_link *link = assign(replicas, request, &request->input.scope);
    if (!inbox_add(replicas->fleet.inbox, request, err)) {
        link->load -= request->sequence_count;
        return false;
    }
    fleet_ring(link);
    return true;
}

static void pass_on(struct replicas *replicas, struct driver_link *from, struct request *request)
{
    static const struct reuse_scope no_scope;
    /* One that still serves has given it up for lack of room, and may be its scope's home. */
    bool is_surplus = fleet_standing(from, clock_now()) == REPLICA_SERVING;
    struct driver_link *to =
        assign(replicas, request, is_surplus ? &no_scope : &request->input.scope);
    replicas->fleet.passed_on++;
    struct error err;
    if (!inbox_add_again(replicas->fleet.inbox, request, &err)) {
        request->error = err;
        request->batcher.ended_at = clock_now();
        mask_pool_forget(request);
        outbox_end_returned(from->outbox, request);
        return;
    }
    /* The flag that announced this may have gone to the replica that it has left. */
    if (request->abandoned || request->wants_abort)
        to->cancellations = true;
    fleet_ring(to);
}

static bool next_event_of(struct replicas *replicas, struct driver_link *link, struct event *event)
{
    while (!outbox_next(link->outbox, event)) {
        struct request *request = outbox_take_returned(link->outbox);
        if (!request)
            return false;
        pass_on(replicas, link, request);
    }
    return true;
}

static void read_next_replica(struct replicas *replicas)
{
    replicas->reading = (replicas->reading + 1) % replicas->fleet.count;
    replicas->events_read = 0;
}

bool replicas_next_event(struct replicas *replicas, struct event *event)
{
    if (replicas->events_read == EVENTS_IN_A_TURN)
        read_next_replica(replicas);
    for (uint32_t tried = 0; tried < replicas->fleet.count; tried++) {
        if (next_event_of(replicas, &replicas->fleet.links[replicas->reading], event)) {
            replicas->events_read++;
            return true;
        }
        read_next_replica(replicas);
    }
    return false;
}

/* The replica with the most weight speaks for all. A start needs every replica, and later any one
 * will do. One that has retired only waits for the others to fail. */
static int weigh_health(enum engine_state state, bool has_started, bool is_retired)
{
    static const int starting[] = {
        [ENGINE_READY] = 1,   [ENGINE_RESTARTING] = 1, [ENGINE_STARTING] = 2,
        [ENGINE_STALLED] = 3, [ENGINE_FAILED] = 4,
    };
    static const int serving[] = {
        [ENGINE_FAILED] = 1,     [ENGINE_STALLED] = 3, [ENGINE_STARTING] = 4,
        [ENGINE_RESTARTING] = 4, [ENGINE_READY] = 5,
    };
    if (!has_started)
        return starting[state];
    return is_retired && state != ENGINE_FAILED ? 2 : serving[state];
}

void replicas_read_health(struct replicas *replicas, struct engine_health *health)
{
    bool has_started = replicas_facts(replicas) != NULL;
    int heaviest = 0;
    for (uint32_t replica = 0; replica < replicas->fleet.count; replica++) {
        struct driver_link *link = &replicas->fleet.links[replica];
        struct engine_health own;
        noticeboard_read_health(&link->board, clock_now(), &own);
        int weight = weigh_health(own.state, has_started, link->is_retired);
        if (weight > heaviest) {
            heaviest = weight;
            *health = own;
        }
    }
}

void replicas_read_statistics(struct replicas *replicas, struct engine_statistics *statistics)
{
    struct fleet *fleet = &replicas->fleet;
    uint64_t passed_on = fleet->passed_on;
    *statistics =
        (struct engine_statistics){.waiting_requests = (uint32_t)(fleet->returned - passed_on)};
    for (uint32_t replica = 0; replica < fleet->count; replica++) {
        struct engine_statistics own;
        noticeboard_read_statistics(&fleet->links[replica].board, &own);
        if (fleet->links[replica].is_retired)
            own.page_count = 0;
        engine_statistics_add(statistics, &own);
    }
}
