#include "runtime/ranks/agent/agent.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "config/hosts.h"
#include "parallel/hosts/dial.h"
#include "runtime/ranks/agent/relay.h"

static const double longest_pause_seconds = 1;

struct agent {
    const struct agent_options *options;
    struct meeting meeting;
    struct holdings holdings;
    const char *status;
    bool was_admitted; /* On the present call. */
};

static bool goes_on(void *context)
{
    const struct agent *agent = context;
    return agent->options->keep_running(agent->options->context, agent->status);
}

static bool await_frame(struct agent *agent, struct tunnel *front, struct frame *frame,
                        struct error *err)
{
    while (vigil_goes_on((struct vigil){goes_on, agent}, err)) {
        enum tunnel_event event = tunnel_wait(front, clock_now() + VIGIL_SECONDS, frame, err);
        if (event != TUNNEL_TIMEOUT)
            return event == TUNNEL_FRAME;
    }
    return false;
}

static bool negotiate(struct agent *agent, struct tunnel *front,
                      struct assignment_message *assignment, struct error *err)
{
    struct frame frame;
    if (!await_frame(agent, front, &frame, err))
        return false;
    if (envelope_of(&frame).purpose != ENVELOPE_HELLO)
        return envelope_refuse(&frame, err);
    agent->was_admitted = true;
    agent->status = "admitted, and waiting for host 0";
    log_info("%s", agent->status);

    if (!await_frame(agent, front, &frame, err) ||
        !host_message_read(&frame, HOST_ASSIGNMENT, assignment, err))
        return false;
    if (!holdings_make_offer(&agent->holdings, assignment, err)) {
        tunnel_send(front, envelope_error_frame(ENVELOPE_END, 0, err));
        return false;
    }
    host_message_send(front, HOST_OFFER, &agent->holdings.offer);
    return await_frame(agent, front, &frame, err) &&
           host_message_read(&frame, HOST_BEGIN, NULL, err);
}

enum outcome {
    OUTCOME_SERVED,
    OUTCOME_MAY_RETRY,
    OUTCOME_REFUSED,
};

static enum outcome call_front(struct agent *agent, struct error *err)
{
    agent->status = "dialling host 0";
    agent->was_admitted = false;
    SCOPED(tunnel) *front = dial_front(&agent->meeting, (struct vigil){goes_on, agent}, err);
    if (!front)
        return err->code == ERROR_UNAUTHORIZED ? OUTCOME_REFUSED : OUTCOME_MAY_RETRY;

    struct assignment_message assignment = {0};
    if (!negotiate(agent, front, &assignment, err))
        return err->code == ERROR_UNAVAILABLE || assignment.is_update ? OUTCOME_MAY_RETRY
                                                                      : OUTCOME_REFUSED;
    if (relay_run(front, &assignment, &agent->holdings, err))
        log_info("host 0 has ended epoch %u", assignment.epoch);
    else
        log_warning("epoch %u has ended, and its workers here are killed: %s", assignment.epoch,
                    err->message);
    return OUTCOME_SERVED;
}

static void pause_for(struct agent *agent, double seconds)
{
    for (double end = clock_now() + seconds; clock_now() < end && goes_on(agent);)
        usleep((useconds_t)(VIGIL_SECONDS * 1e6));
}

static bool keep_calling(struct agent *agent, struct error *err)
{
    const struct meeting *meeting = &agent->meeting;
    double patience = hosts_joining_seconds(agent->options->config);
    double last_admitted = clock_now();
    struct error last_logged = {0};
    for (;;) {
        enum outcome outcome = call_front(agent, err);
        holdings_end_epoch(&agent->holdings);
        if (!goes_on(agent))
            return true;
        if (agent->was_admitted) {
            last_admitted = clock_now();
            last_logged = (struct error){0};
        }
        if (outcome == OUTCOME_SERVED)
            continue;

        error_write_prefix(err, "cannot join host 0 at %s, port %u", meeting->address,
                           meeting->port);
        double waited = clock_now() - last_admitted;
        if (outcome == OUTCOME_REFUSED)
            return false;
        if (waited >= patience)
            return error_prefix(err, "gave up after %g s (--distributed-timeout-seconds)",
                                patience);
        if (strcmp(err->message, last_logged.message) != 0)
            log_warning("%s; trying again", err->message);
        last_logged = *err;
        pause_for(agent, fmin(VIGIL_SECONDS + waited / 4, longest_pause_seconds));
    }
}

bool agent_run(const struct agent_options *options, struct error *err)
{
    struct agent agent = {.options = options, .holdings.options = options, .status = "starting"};
    SCOPED(tls_key) *key = host_prepare_meeting(options->config, &agent.meeting, err);
    if (!key)
        return false;
    log_info("this is host %u of %u, which runs workers and no API", options->config->node_rank,
             options->config->nnodes);
    bool was_stopped = keep_calling(&agent, err);
    holdings_release(&agent.holdings);
    return was_stopped;
}
