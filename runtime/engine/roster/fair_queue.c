#include "runtime/engine/roster/fair_queue.h"

static struct lane *find_or_add_lane(struct fair_queue *queue, uint64_t client)
{
    struct lane *lane;
    LIST_FOREACH (lane, &queue->lanes, link) {
        if (lane->client == client)
            return lane;
    }
    lane = calloc(1, sizeof *lane);
    if (!lane)
        return NULL;
    lane->client = client;
    /* Behind those who wait already, or a client could jump the queue by coming and going. */
    lane->served_at = ++queue->ticks;
    lane->claimed_at = lane->served_at;
    TAILQ_INIT(&lane->waiting);
    LIST_INSERT_HEAD(&queue->lanes, lane, link);
    return lane;
}

bool fair_queue_join(struct fair_queue *queue, struct request *request)
{
    request->queue.lane = find_or_add_lane(queue, request->input.client);
    if (!request->queue.lane)
        return false;
    request->queue.lane->members++;
    request->queue.arrival = ++queue->ticks;
    return true;
}

void fair_queue_leave(struct request *request)
{
    struct lane *lane = MOVE(request->queue.lane);
    if (--lane->members == 0) {
        LIST_REMOVE(lane, link);
        free(lane);
    }
}

bool fair_queue_stands_before(const struct request *request, const struct request *other)
{
    if (request->input.priority != other->input.priority)
        return request->input.priority < other->input.priority;
    /* One that comes from another replica keeps its age. */
    if (request->input.submitted_at != other->input.submitted_at)
        return request->input.submitted_at < other->input.submitted_at;
    return request->queue.arrival < other->queue.arrival;
}

void fair_queue_insert(struct fair_queue *queue, struct request *request)
{
    struct lane *lane = request->queue.lane;
    struct request_list *waiting = &lane->waiting;
    queue->length++;
    struct request *last = TAILQ_LAST(waiting, request_list);
    if (!last || fair_queue_stands_before(last, request)) {
        TAILQ_INSERT_TAIL(waiting, request, link);
        return;
    }
    struct request *next = lane->last_returned;
    if (!next || fair_queue_stands_before(request, next))
        next = TAILQ_FIRST(waiting);
    lane->last_returned = request;
    while (fair_queue_stands_before(next, request))
        next = TAILQ_NEXT(next, link);
    TAILQ_INSERT_BEFORE(next, request, link);
}

void fair_queue_remove(struct fair_queue *queue, struct request *request)
{
    request->queue.lane->last_returned = NULL;
    TAILQ_REMOVE(&request->queue.lane->waiting, request, link);
    queue->length--;
}

void fair_queue_take_seat(struct fair_queue *queue, struct lane *lane)
{
    lane->seats++;
    lane->served_at = ++queue->ticks;
}

static bool goes_before(const struct lane *lane, const struct lane *other, enum lane_order order)
{
    if (order == LANES_BY_SEATS && lane->seats != other->seats)
        return lane->seats < other->seats;
    return lane->served_at < other->served_at;
}

struct request *fair_queue_first(const struct fair_queue *queue, enum lane_order order,
                                 request_filter *filter, const void *context)
{
    struct request *first = NULL;
    const struct lane *lane;
    LIST_FOREACH (lane, &queue->lanes, link) {
        if (first && !goes_before(lane, first->queue.lane, order))
            continue;
        struct request *request = TAILQ_FIRST(&lane->waiting);
        while (request && !filter(request, context))
            request = TAILQ_NEXT(request, link);
        if (request)
            first = request;
    }
    return first;
}
