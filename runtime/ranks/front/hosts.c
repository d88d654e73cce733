#include "runtime/ranks/front/hosts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "config/hosts.h"
#include "parallel/hosts/lobby.h"
#include "runtime/model/contents.h"
#include "runtime/ranks/placement/drafting.h"

enum {
    REST_MICROSECONDS = 10000,
    REMINDER_SECONDS = 30,
};

struct host {
    struct host_address address;
    bool has_offered;
    struct offer_message offer;
};

struct hosts {
    const struct executor_options *options;
    struct meeting meeting;
    struct tls_key *key;
    struct lobby *lobby;
    struct assignment_message assignment;
    struct model_contents contents;
    struct error last_refusal;
    struct tunnel *tunnels[MAX_RANKS]; /* By host, while a start waits. */
    uint32_t count;
    struct host list[];
};

struct hosts *hosts_open(const struct executor_options *options, const struct placement *placement,
                         const struct drafter_choice *drafter, struct error *err)
{
    const struct config *config = options->config;
    SCOPED(hosts) *hosts = calloc(1, sizeof *hosts + config->nnodes * sizeof hosts->list[0]);
    if (!hosts) {
        error_out_of_memory(err);
        return NULL;
    }
    hosts->options = options;
    hosts->count = config->nnodes;
    hosts->assignment.on_cuda = placement->arithmetic.on_cuda;
    hosts->assignment.shares_card = config->ranks_share_card;
    if (drafter->folder[0])
        hosts->assignment.drafter = *drafter;
    hosts->key = host_prepare_meeting(config, &hosts->meeting, err);
    if (hosts->key)
        hosts->lobby = lobby_open(&hosts->meeting, err);
    return hosts->lobby ? MOVE(hosts) : NULL;
}

void hosts_free(struct hosts *hosts)
{
    if (!hosts)
        return;
    lobby_free(hosts->lobby);
    tls_key_free(hosts->key);
    free(hosts);
}

void hosts_expect_update(struct hosts *hosts)
{
    hosts->assignment.is_update = true;
    hosts->contents = (struct model_contents){0};
}

const struct offer_message *hosts_offer(const struct hosts *hosts, uint32_t host)
{
    return &hosts->list[host].offer;
}

static void prepare_assignment(struct hosts *hosts, uint32_t worker_count)
{
    const struct model_description *description = hosts->options->description;
    const char *weights = description->weights_folder;
    struct assignment_message *assignment = &hosts->assignment;
    assignment->epoch++;
    assignment->worker_count = worker_count;
    assignment->export_kind = description->export_kind;
    assignment->overrides = description->overrides;
    assignment->weights_source = WEIGHTS_DUMMY;
    if (!weights)
        return;
    bool is_apart = strcmp(weights, description->folder) != 0;
    assignment->weights_source = is_apart ? WEIGHTS_APART : WEIGHTS_OF_MODEL;
    (void)snprintf(assignment->weights_folder, sizeof assignment->weights_folder, "%s", weights);
}

static void assign_newcomers(struct hosts *hosts)
{
    for (uint32_t host = 1; host < hosts->count; host++) {
        if (hosts->tunnels[host])
            continue;
        hosts->list[host].has_offered = false;
        hosts->tunnels[host] = lobby_take(hosts->lobby, host, &hosts->list[host].address);
        if (hosts->tunnels[host])
            host_message_send(hosts->tunnels[host], HOST_ASSIGNMENT, &hosts->assignment);
    }
}

/* So that all hosts read at the same time. */
static bool assign_while_reading(void *context)
{
    struct hosts *hosts = context;
    assign_newcomers(hosts);
    return executor_may_go_on(hosts->options, "reading the weights to compare them between hosts",
                              &(struct error){0});
}

static bool read_contents(struct hosts *hosts, struct error *err)
{
    const struct model_description *description = hosts->options->description;
    SCOPED(model_description) *drafted = NULL;
    if (hosts->assignment.drafter.folder[0]) {
        drafted = drafting_describe(&hosts->assignment.drafter, description, err);
        description = drafted;
    }
    struct vigil vigil = {assign_while_reading, hosts};
    return description && model_contents_update(&hosts->contents, description, vigil, err);
}

static bool judge_offer(struct hosts *hosts, uint32_t host, const struct frame *frame,
                        struct error *err)
{
    struct host *offerer = &hosts->list[host];
    if (!host_message_read(frame, HOST_OFFER, &offerer->offer, err))
        return false;
    offerer->has_offered = digest_equal(&offerer->offer.contents, &hosts->contents.digest);
    return offerer->has_offered ||
           error_set(err, ERROR_INVALID,
                     "the weights or their settings differ: host %u has %016" PRIx64
                     " and host 0 has %016" PRIx64 "; give all hosts the same files%s",
                     host, digest_beginning(&offerer->offer.contents),
                     digest_beginning(&hosts->contents.digest),
                     hosts->assignment.drafter.folder[0] ? ", the drafter's too" : "");
}

/* Fails only if an update must. */
static bool hear_host(struct hosts *hosts, uint32_t host, struct error *err)
{
    struct frame frame;
    struct error cause;
    enum tunnel_event event = tunnel_wait(hosts->tunnels[host], 0, &frame, &cause);
    if (event == TUNNEL_TIMEOUT ||
        (event == TUNNEL_FRAME && judge_offer(hosts, host, &frame, &cause)))
        return true;
    tunnel_send(hosts->tunnels[host], envelope_error_frame(ENVELOPE_END, 0, &cause));
    tunnel_free(MOVE(hosts->tunnels[host]));
    hosts->list[host].has_offered = false;

    error_write_prefix(&cause, "host %u at %s cannot take part", host,
                       hosts->list[host].address.text);
    if (hosts->assignment.is_update && cause.code != ERROR_UNAVAILABLE) {
        *err = cause;
        return false;
    }
    hosts->last_refusal = cause;
    log_warning("%s", cause.message);
    return true;
}

static uint32_t list_missing(const struct hosts *hosts, struct buffer *numbers)
{
    uint32_t count = 0;
    for (uint32_t host = 1; host < hosts->count; host++) {
        if (!hosts->list[host].has_offered)
            buffer_printf(numbers, "%s%u", count++ ? ", " : "", host);
    }
    return count;
}

static bool give_up_waiting(struct hosts *hosts, const char *status, struct error *err)
{
    struct error refusal = hosts->last_refusal;
    if (refusal.code == ERROR_NONE)
        refusal = lobby_last_refusal(hosts->lobby);
    return error_set(
        err, ERROR_SYSTEM, "gave up %.100s after %g s (--distributed-timeout-seconds)%s%s", status,
        hosts_joining_seconds(hosts->options->config), refusal.code ? "; " : "", refusal.message);
}

static bool await_offers(struct hosts *hosts, struct error *err)
{
    double deadline = clock_now() + hosts_joining_seconds(hosts->options->config);
    double next_reminder = clock_now() + 1;
    for (;; usleep(REST_MICROSECONDS)) {
        assign_newcomers(hosts);
        for (uint32_t host = 1; host < hosts->count; host++) {
            if (hosts->tunnels[host] && !hear_host(hosts, host, err))
                return false;
        }
        SCOPED_BUFFER missing = {0};
        uint32_t missing_count = list_missing(hosts, &missing);
        if (missing_count == 0)
            return true;

        char status[128];
        (void)snprintf(status, sizeof status, "waiting for host%s %.100s",
                       missing_count > 1 ? "s" : "", buffer_string(&missing));
        if (!executor_may_go_on(hosts->options, status, err))
            return false;
        if (clock_now() >= deadline)
            return give_up_waiting(hosts, status, err);
        if (clock_now() >= next_reminder) {
            log_info("%s", status);
            next_reminder = clock_now() + REMINDER_SECONDS;
        }
    }
}

static struct group *begin_epoch(struct hosts *hosts, const struct group_command *command,
                                 struct error *err)
{
    for (uint32_t host = 1; host < hosts->count; host++) {
        log_info("epoch %u begins with host %u at %s", hosts->assignment.epoch, host,
                 hosts->list[host].address.text);
        host_message_send(hosts->tunnels[host], HOST_BEGIN, "");
    }
    struct group_span span = {
        .host_count = hosts->count,
        .carries_parcels = !hosts->assignment.on_cuda,
        .agents = hosts->tunnels,
    };
    return group_start_across(command, &span, err);
}

struct group *hosts_start_group(struct hosts *hosts, const struct group_command *command,
                                struct error *err)
{
    hosts->last_refusal = (struct error){0};
    prepare_assignment(hosts, command->member_count);
    struct group *group = NULL;
    if (read_contents(hosts, err) && await_offers(hosts, err))
        group = begin_epoch(hosts, command, err);
    hosts->assignment.is_update = false;
    for (uint32_t host = 1; host < hosts->count; host++)
        tunnel_free(MOVE(hosts->tunnels[host]));
    return group;
}
