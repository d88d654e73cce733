#include "runtime/ranks/agent/relay.h"

#include <stdio.h>

#include "base/clock.h"
#include "parallel/group.h"

enum {
    IDLE_SECONDS = 2, /* Without a frame from the front. */
};

struct relay {
    struct tunnel *front;
    struct holdings *holdings;
    struct group *workers;
    uint32_t first;
    uint32_t count;
    bool is_stopped[MAX_RANKS]; /* As the front was told, by place. */
    char status[64];
    double last_heard;
    double next_tick;
    double drain_deadline;
    bool is_dismissed;
};

static bool deliver(struct relay *relay, const struct frame *frame, struct error *err)
{
    struct envelope envelope = envelope_of(frame);
    if (envelope.purpose == ENVELOPE_DISMISSAL) {
        relay->is_dismissed = true;
        return false;
    }
    uint32_t place = envelope.member - relay->first;
    if (place < relay->count && envelope.purpose == ENVELOPE_PARCEL)
        return group_pass_parcel(relay->workers, frame, err);
    if (place >= relay->count || envelope.purpose != ENVELOPE_MESSAGE)
        return envelope_refuse(frame, err);

    struct frame message = envelope_unwrap(frame);
    struct setup_message setup;
    struct adapter_message adapter;
    if (message.kind == MESSAGE_SETUP) {
        if (!message_read(&message, MESSAGE_SETUP, &setup, err) ||
            !holdings_localize_setup(relay->holdings, place, &setup, err))
            return false;
        message = message_frame(MESSAGE_SETUP, &setup);
    } else if (message.kind == MESSAGE_ADAPTER) {
        if (!message_read(&message, MESSAGE_ADAPTER, &adapter, err))
            return false;
        holdings_localize_adapter(relay->holdings, &adapter);
        message = message_frame(MESSAGE_ADAPTER, &adapter);
    }
    group_send(relay->workers, envelope.member, &message);
    return true;
}

static bool hear_front(struct relay *relay, struct error *err)
{
    struct frame frame;
    enum tunnel_event event;
    while ((event = tunnel_wait(relay->front, 0, &frame, err)) == TUNNEL_FRAME) {
        relay->last_heard = clock_now();
        if (!deliver(relay, &frame, err))
            return false;
    }
    return event == TUNNEL_TIMEOUT || error_prefix(err, "host 0 is lost");
}

static void report_stopped(struct relay *relay)
{
    for (uint32_t place = 0; place < relay->count; place++) {
        uint32_t worker = relay->first + place;
        bool is_stopped = group_member_is_stopped(relay->workers, worker);
        struct envelope envelope = {ENVELOPE_STOPPED, worker, is_stopped};
        if (is_stopped != relay->is_stopped[place])
            tunnel_send(relay->front, envelope_frame(envelope, "", 0));
        relay->is_stopped[place] = is_stopped;
    }
}

/* All hosts are often told to stop at once, and the front then needs these workers to drain. */
static bool tick(struct relay *relay, struct error *err)
{
    const struct agent_options *options = relay->holdings->options;
    double now = clock_now();
    if (now < relay->next_tick)
        return true;
    relay->next_tick = now + VIGIL_SECONDS;
    report_stopped(relay);
    if (options->keep_running(options->context, relay->status))
        return true;
    relay->drain_deadline = fmin(relay->drain_deadline, now + options->config->shutdown_timeout);
    return now < fmin(relay->last_heard + IDLE_SECONDS, relay->drain_deadline) ||
           error_set(err, ERROR_UNAVAILABLE, "the agent was told to stop");
}

static bool take_turn(struct relay *relay, struct error *err)
{
    uint32_t worker;
    struct frame frame;
    switch (group_wait(relay->workers, link_socket(tunnel_link(relay->front)), relay->next_tick,
                       &worker, &frame, err)) {
    case GROUP_FRAME:
        tunnel_send(relay->front, envelope_wrap(worker, &frame));
        return true;
    case GROUP_WOKEN:
        return hear_front(relay, err);
    case GROUP_TIMEOUT:
        return true;
    case GROUP_LOST:
        break;
    }
    tunnel_send(relay->front, envelope_error_frame(ENVELOPE_LOST, worker, err));
    return error_prefix(err, "worker %u", worker);
}

bool relay_run(struct tunnel *front, const struct assignment_message *assignment,
               struct holdings *holdings, struct error *err)
{
    const struct config *config = holdings->options->config;
    struct relay relay = {
        .front = front,
        .holdings = holdings,
        .count = assignment->worker_count / config->nnodes,
        .last_heard = clock_now(),
        .drain_deadline = INFINITY,
    };
    relay.first = config->node_rank * relay.count;
    (void)snprintf(relay.status, sizeof relay.status, "epoch %u: running workers %u to %u",
                   assignment->epoch, relay.first, relay.first + relay.count - 1);
    log_info("%s", relay.status);

    struct group_command command = {NULL, "worker", assignment->worker_count, -1};
    struct group_span span = {config->node_rank, config->nnodes, !assignment->on_cuda,
                              .front = front};
    relay.workers = group_start_across(&command, &span, err);
    if (relay.workers && hear_front(&relay, err)) {
        while (tick(&relay, err) && take_turn(&relay, err))
            continue;
    }
    if (!relay.is_dismissed)
        tunnel_send(front, envelope_error_frame(ENVELOPE_END, 0, err));
    group_free(relay.workers);
    return relay.is_dismissed;
}
