#include "parallel/group.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "parallel/process.h"

enum {
    LINK_DESCRIPTOR = PROCESS_FIRST_DESCRIPTOR,
    LATE_DESCRIPTOR = 960,       /* Above those of the driver, and within the usual limit. */
    SEND_BUFFER_BYTES = 4 << 20, /* A wish: the kernel grants up to net.core.wmem_max. */
    EXIT_SECONDS = 2,            /* From a link's closing to its process's end. */
    KILL_SECONDS = 30,           /* A driver may take long to give back a card's memory. */
};

_Static_assert(GROUP_SHARED_DESCRIPTOR == LINK_DESCRIPTOR + 1, "they are passed in this order");

struct member {
    pid_t pid; /* 0 once reaped, and on another host. */
    /* On another host, both are the link to that host. */
    struct link *messages;
    struct link *parcels;
    bool is_elsewhere;
    bool is_said_stopped; /* By its agent. */
};

/* A link that the group reads. */
struct channel {
    struct link *link;
    struct tunnel *tunnel; /* Owns the link to an agent. Otherwise NULL. */
    uint32_t member;       /* An agent's first. */
    bool has_envelopes;
};

struct group {
    struct channel *channels;
    uint32_t channel_count;
    struct pollfd *polled; /* The channels' sockets, then the caller's descriptor. */
    uint32_t members_per_host;
    uint32_t member_count;
    struct member members[];
};

/* Returns our end. The caller closes theirs. */
static struct link *add_channel(struct group *group, uint32_t member, bool has_envelopes,
                                int *theirs, struct error *err)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0) {
        error_write_errno(err, "cannot make a link to a new process");
        return NULL;
    }
    *theirs = sockets[1];
    int wish = SEND_BUFFER_BYTES;
    (void)setsockopt(sockets[0], SOL_SOCKET, SO_SNDBUF, &wish, sizeof wish);
    struct link *link = link_new(sockets[0], err);
    if (link)
        group->channels[group->channel_count++] =
            (struct channel){.link = link, .member = member, .has_envelopes = has_envelopes};
    return link;
}

static bool start_member(struct group *group, const struct group_command *command, uint32_t index,
                         bool carries_parcels, struct error *err)
{
    struct member *member = &group->members[index];
    SCOPED_DESCRIPTOR their_messages = -1;
    SCOPED_DESCRIPTOR their_parcels = -1;
    member->messages = add_channel(group, index, false, &their_messages, err);
    if (!member->messages)
        return false;
    if (carries_parcels) {
        member->parcels = add_channel(group, index, true, &their_parcels, err);
        if (!member->parcels)
            return false;
    }

    char number[16];
    (void)snprintf(number, sizeof number, "%u", index);
    char *const arguments[] = {"bulkhead", (char *)command->subcommand, number, NULL};
    const int descriptors[] = {their_messages, carries_parcels ? their_parcels : command->shared};
    return process_start(command->program ? command->program : "/proc/self/exe", arguments,
                         descriptors, descriptors[1] < 0 ? 1 : 2, &member->pid, err);
}

static void add_other_host(struct group *group, const struct group_span *span, uint32_t host)
{
    uint32_t first = host * group->members_per_host;
    struct link *link = tunnel_link(span->front ? span->front : span->agents[host]);
    if (!span->front)
        group->channels[group->channel_count++] =
            (struct channel){link, MOVE(span->agents[host]), first, .has_envelopes = true};
    for (uint32_t i = first; i < first + group->members_per_host; i++)
        group->members[i] =
            (struct member){.messages = link, .parcels = link, .is_elsewhere = true};
}

struct group *group_start_across(const struct group_command *command, const struct group_span *span,
                                 struct error *err)
{
    uint32_t count = command->member_count;
    SCOPED(group) *group = calloc(1, sizeof *group + count * sizeof group->members[0]);
    if (group) {
        size_t most_channels = 2 * (size_t)count;
        group->channels = calloc(most_channels, sizeof *group->channels);
        group->polled = calloc(most_channels + 1, sizeof *group->polled);
    }
    if (!group || !group->channels || !group->polled) {
        error_out_of_memory(err);
        return NULL;
    }
    group->member_count = count;
    group->members_per_host = count / span->host_count;
    for (uint32_t host = 0; host < span->host_count; host++) {
        if (host != span->host)
            add_other_host(group, span, host);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (!group->members[i].is_elsewhere &&
            !start_member(group, command, i, span->carries_parcels, err))
            return NULL;
    }
    return MOVE(group);
}

struct group *group_start(const struct group_command *command, struct error *err)
{
    return group_start_across(command, &(struct group_span){.host_count = 1}, err);
}

/* An agent ends the link once its members have given back their memory. */
static void close_channel(struct channel *channel, double deadline)
{
    if (!channel->tunnel) {
        link_free(channel->link);
        return;
    }
    struct frame unwanted;
    struct error how;
    while (tunnel_wait(channel->tunnel, deadline, &unwanted, &how) == TUNNEL_FRAME)
        continue;
    tunnel_free(channel->tunnel);
}

void group_free(struct group *group)
{
    if (!group)
        return;
    /* All are killed before any is awaited, so that they end side by side. */
    for (uint32_t i = 0; i < group->member_count; i++) {
        if (group->members[i].pid > 0)
            kill(group->members[i].pid, SIGKILL);
    }
    struct envelope dismissal = {.purpose = ENVELOPE_DISMISSAL};
    for (uint32_t i = 0; i < group->channel_count; i++) {
        if (group->channels[i].tunnel)
            tunnel_send(group->channels[i].tunnel, envelope_frame(dismissal, "", 0));
    }

    double deadline = clock_now() + KILL_SECONDS;
    for (uint32_t i = 0; i < group->member_count; i++) {
        struct member *member = &group->members[i];
        struct error how;
        if (member->pid > 0 && !process_reap(member->pid, deadline - clock_now(), &how))
            log_warning("process %d is still there %d s after SIGKILL", member->pid, KILL_SECONDS);
    }
    for (uint32_t i = 0; i < group->channel_count; i++)
        close_channel(&group->channels[i], deadline);
    free(group->channels);
    free(group->polled);
    free(group);
}

static void post(struct link *link, const struct frame *frame)
{
    struct error repeated_later;
    link_queue(link, frame);
    (void)link_flush(link, &repeated_later);
}

void group_send(struct group *group, uint32_t member, const struct frame *frame)
{
    const struct member *addressee = &group->members[member];
    struct frame wrapped = envelope_wrap(member, frame);
    post(addressee->messages, addressee->is_elsewhere ? &wrapped : frame);
}

bool group_pass_parcel(struct group *group, const struct frame *parcel, struct error *err)
{
    struct envelope envelope = envelope_of(parcel);
    if (envelope.member >= group->member_count || !group->members[envelope.member].parcels)
        return envelope_refuse(parcel, err);
    const struct member *addressee = &group->members[envelope.member];
    struct error repeated_later;
    if (addressee->is_elsewhere) /* A tunnel takes it at once, and an agent's is no channel. */
        (void)link_send(addressee->parcels, parcel, &repeated_later);
    else
        post(addressee->parcels, parcel);
    return true;
}

bool group_member_is_stopped(const struct group *group, uint32_t member)
{
    pid_t pid = group->members[member].pid;
    return pid > 0 ? process_is_stopped(pid) : group->members[member].is_said_stopped;
}

static int poll_channels(struct group *group, int descriptor, double deadline)
{
    for (uint32_t i = 0; i < group->channel_count; i++)
        group->polled[i] = link_poll_request(group->channels[i].link);
    group->polled[group->channel_count] = (struct pollfd){.fd = descriptor, .events = POLLIN};
    struct timespec timeout = clock_until(deadline);
    return ppoll(group->polled, group->channel_count + 1, &timeout, NULL);
}

/* A write to a closed link is no failure yet: the member's last words may still be unread. For the
 * same reason, only its link for messages tells of its end. */
static bool move_bytes(struct group *group, struct channel *channel, short events,
                       struct error *err)
{
    if (events & POLLOUT && !link_flush(channel->link, err) && err->code != ERROR_UNAVAILABLE)
        return false;
    if (!(events & ~POLLOUT) || link_fill(channel->link, err))
        return true;
    struct member *member = &group->members[channel->member];
    if (err->code != ERROR_UNAVAILABLE)
        return false;
    if (channel->link != member->messages)
        return true;
    if (member->pid > 0 && !process_is_failing(member->pid, err) &&
        process_reap(member->pid, EXIT_SECONDS, err))
        member->pid = 0;
    return false;
}

/* GROUP_TIMEOUT stands for a frame that was the group's own business. */
static enum group_event open_envelope(struct group *group, const struct channel *channel,
                                      uint32_t *member, struct frame *frame, struct error *err)
{
    struct envelope envelope = envelope_of(frame);
    if (envelope.purpose == ENVELOPE_PARCEL)
        return group_pass_parcel(group, frame, err) ? GROUP_TIMEOUT : GROUP_LOST;
    if (envelope.purpose == ENVELOPE_END) {
        envelope_read_error(frame, err);
        error_write_prefix(err, "its host is lost");
        return GROUP_LOST;
    }
    if (channel->tunnel && envelope.member - channel->member < group->members_per_host) {
        *member = envelope.member;
        switch (envelope.purpose) {
        case ENVELOPE_MESSAGE:
            *frame = envelope_unwrap(frame);
            return GROUP_FRAME;
        case ENVELOPE_STOPPED:
            group->members[*member].is_said_stopped = envelope.detail;
            return GROUP_TIMEOUT;
        case ENVELOPE_LOST:
            envelope_read_error(frame, err);
            return GROUP_LOST;
        default:
            break;
        }
    }
    envelope_refuse(frame, err);
    return GROUP_LOST;
}

/* GROUP_TIMEOUT if nothing for the caller has arrived. */
static enum group_event take_news(struct group *group, uint32_t *member, struct frame *frame,
                                  struct error *err)
{
    for (uint32_t i = 0; i < group->channel_count; i++) {
        const struct channel *channel = &group->channels[i];
        while (link_take(channel->link, frame)) {
            *member = channel->member;
            enum group_event news = channel->has_envelopes
                                        ? open_envelope(group, channel, member, frame, err)
                                        : GROUP_FRAME;
            if (news != GROUP_TIMEOUT)
                return news;
        }
    }
    return GROUP_TIMEOUT;
}

enum group_event group_wait(struct group *group, int descriptor, double deadline, uint32_t *member,
                            struct frame *frame, struct error *err)
{
    enum group_event news = take_news(group, member, frame, err);
    while (news == GROUP_TIMEOUT) {
        if (poll_channels(group, descriptor, deadline) < 0 && errno != EINTR) {
            *member = group->channels[0].member;
            error_write_errno(err, "cannot wait for the link");
            return GROUP_LOST;
        }
        for (uint32_t i = 0; i < group->channel_count; i++) {
            *member = group->channels[i].member;
            if (!move_bytes(group, &group->channels[i], group->polled[i].revents, err))
                return GROUP_LOST;
        }
        news = take_news(group, member, frame, err);
        if (news == GROUP_TIMEOUT && group->polled[group->channel_count].revents)
            return GROUP_WOKEN;
        if (clock_now() >= deadline)
            break;
    }
    return news;
}

static bool bind_to_front(struct error *err)
{
    struct stat status;
    if (fstat(LINK_DESCRIPTOR, &status) < 0 || !S_ISSOCK(status.st_mode))
        return error_set(err, ERROR_INVALID, "only `bulkhead serve` starts this subcommand");
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return error_set_errno(err, "cannot follow the front's life");

    /* A front that died before the call above sent no signal, but it did close the link. */
    struct pollfd link = {.fd = LINK_DESCRIPTOR};
    if (poll(&link, 1, 0) > 0)
        return error_set(err, ERROR_UNAVAILABLE, "the front has gone");
    (void)prctl(PR_SET_NAME, "bulkhead"); /* Otherwise `top` shows "exe". */
    return true;
}

/* Linux releases a dead process's files from the highest down, and the driver takes long over its
 * own. So the link moves above them, and the front learns of a death at once. */
struct link *group_join(struct error *err)
{
    if (!bind_to_front(err))
        return NULL;
    int moved = fcntl(LINK_DESCRIPTOR, F_DUPFD_CLOEXEC, LATE_DESCRIPTOR);
    if (moved < 0)
        return link_new(LINK_DESCRIPTOR, err);
    close(LINK_DESCRIPTOR);
    return link_new(moved, err);
}
