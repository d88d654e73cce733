#include "parallel/group.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "parallel/process.h"

enum {
    LINK_DESCRIPTOR = PROCESS_FIRST_DESCRIPTOR,
    SEND_BUFFER_BYTES = 4 << 20, /* A wish: the kernel grants up to net.core.wmem_max. */
    EXIT_SECONDS = 2,            /* From a link's closing to its process's end. */
    KILL_SECONDS = 30,           /* A driver may take long to give back a card's memory. */
};

_Static_assert(GROUP_SHARED_DESCRIPTOR == LINK_DESCRIPTOR + 1, "they are passed in this order");

struct member {
    pid_t pid; /* 0 once reaped. */
    struct link *link;
};

struct group {
    struct pollfd *polled; /* The members' sockets, then the caller's descriptor. */
    uint32_t member_count;
    struct member members[];
};

static bool start_member(const struct group_command *command, uint32_t index, struct member *member,
                         struct error *err)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0)
        return error_set_errno(err, "cannot make a link to a %s", command->subcommand);
    SCOPED_DESCRIPTOR theirs = sockets[1];
    int wish = SEND_BUFFER_BYTES;
    (void)setsockopt(sockets[0], SOL_SOCKET, SO_SNDBUF, &wish, sizeof wish);
    member->link = link_new(sockets[0], err);
    if (!member->link)
        return false;

    char number[16];
    (void)snprintf(number, sizeof number, "%u", index);
    char *const arguments[] = {"bulkhead", (char *)command->subcommand, number, NULL};
    const int descriptors[] = {theirs, command->shared};
    return process_start(command->program ? command->program : "/proc/self/exe", arguments,
                         descriptors, command->shared < 0 ? 1 : 2, &member->pid, err);
}

struct group *group_start(const struct group_command *command, struct error *err)
{
    uint32_t count = command->member_count;
    SCOPED(group) *group = calloc(1, sizeof *group + count * sizeof group->members[0]);
    if (group)
        group->polled = calloc(count + 1, sizeof *group->polled);
    if (!group || !group->polled) {
        error_out_of_memory(err);
        return NULL;
    }
    group->member_count = count;
    for (uint32_t i = 0; i < count; i++) {
        if (!start_member(command, i, &group->members[i], err))
            return NULL;
    }
    return MOVE(group);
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
    double deadline = clock_now() + KILL_SECONDS;
    for (uint32_t i = 0; i < group->member_count; i++) {
        struct member *member = &group->members[i];
        struct error how;
        if (member->pid > 0 && !process_reap(member->pid, deadline - clock_now(), &how))
            log_warning("process %d is still there %d s after SIGKILL", member->pid, KILL_SECONDS);
        link_free(member->link);
    }
    free(group->polled);
    free(group);
}

void group_send(struct group *group, uint32_t member, const struct frame *frame)
{
    struct link *link = group->members[member].link;
    struct error repeated_later;
    link_queue(link, frame);
    (void)link_flush(link, &repeated_later);
}

bool group_member_is_stopped(const struct group *group, uint32_t member)
{
    pid_t pid = group->members[member].pid;
    return pid > 0 && process_is_stopped(pid);
}

static int poll_members(struct group *group, int descriptor, double deadline)
{
    for (uint32_t i = 0; i < group->member_count; i++) {
        const struct link *link = group->members[i].link;
        short events = link_has_queued(link) ? POLLIN | POLLOUT : POLLIN;
        group->polled[i] = (struct pollfd){.fd = link_socket(link), .events = events};
    }
    group->polled[group->member_count] = (struct pollfd){.fd = descriptor, .events = POLLIN};

    double seconds = fmin(fmax(deadline - clock_now(), 0), 3600);
    struct timespec timeout = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
    return ppoll(group->polled, group->member_count + 1, &timeout, NULL);
}

/* A write to a closed link is no failure yet: the member's last words may still be unread. */
static bool move_bytes(struct member *member, short events, struct error *err)
{
    if (events & POLLOUT && !link_flush(member->link, err) && err->code != ERROR_UNAVAILABLE)
        return false;
    if (!(events & ~POLLOUT) || link_fill(member->link, err))
        return true;
    if (err->code == ERROR_UNAVAILABLE && member->pid > 0 &&
        process_reap(member->pid, EXIT_SECONDS, err))
        member->pid = 0;
    return false;
}

static bool take_frame(struct group *group, uint32_t *member, struct frame *frame)
{
    for (*member = 0; *member < group->member_count; ++*member) {
        if (link_take(group->members[*member].link, frame))
            return true;
    }
    return false;
}

enum group_event group_wait(struct group *group, int descriptor, double deadline, uint32_t *member,
                            struct frame *frame, struct error *err)
{
    if (take_frame(group, member, frame))
        return GROUP_FRAME;
    do {
        if (poll_members(group, descriptor, deadline) < 0 && errno != EINTR) {
            *member = 0;
            error_write_errno(err, "cannot wait for the link");
            return GROUP_LOST;
        }
        for (*member = 0; *member < group->member_count; ++*member) {
            if (!move_bytes(&group->members[*member], group->polled[*member].revents, err))
                return GROUP_LOST;
        }
        if (take_frame(group, member, frame))
            return GROUP_FRAME;
        if (group->polled[group->member_count].revents)
            return GROUP_WOKEN;
    } while (clock_now() < deadline);
    return GROUP_TIMEOUT;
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

struct link *group_join(struct error *err)
{
    return bind_to_front(err) ? link_new(LINK_DESCRIPTOR, err) : NULL;
}
