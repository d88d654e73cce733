#include "parallel/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/scoped.h"

/* Names what to withhold, since drivers and profilers read too many variables to list. */
static bool is_withheld(const char *variable)
{
    static const char *const words[] = {"KEY",   "TOKEN",      "SECRET",   "PASSWORD",
                                        "PROXY", "CREDENTIAL", "ENDPOINT", "NOTIFY_SOCKET",
                                        "AUTH",  "WATCHDOG_"};
    if (strncmp(variable, "NCCL_", strlen("NCCL_")) == 0)
        return false; /* NCCL_IB_PKEY is no secret. */

    const char *name_end = strchrnul(variable, '=');
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const char *found = strcasestr(variable, words[i]);
        if (found && found < name_end)
            return true;
    }
    return false;
}

/* The caller frees the array. The strings are borrowed. */
static char **child_environment(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **kept = calloc(count + 1, sizeof *kept);
    for (size_t from = 0, to = 0; kept && from < count; from++) {
        if (!is_withheld(environ[from]))
            kept[to++] = environ[from];
    }
    return kept;
}

/* These two return an error number, as the posix_spawn family does. */

static int block_terminal_signals(posix_spawnattr_t *attributes)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGHUP);
    int failure = posix_spawnattr_setsigmask(attributes, &blocked);
    return failure ? failure : posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK);
}

/* Goes by way of `copies`, which lie above every target, lest a target overwrite a source. */
static int pass_descriptors(posix_spawn_file_actions_t *actions, const int *descriptors,
                            size_t count, int *copies)
{
    int end = PROCESS_FIRST_DESCRIPTOR + (int)count;
    for (size_t i = 0; i < count; i++) {
        copies[i] = fcntl(descriptors[i], F_DUPFD_CLOEXEC, end);
        if (copies[i] < 0)
            return errno;
        int target = PROCESS_FIRST_DESCRIPTOR + (int)i;
        int failure = posix_spawn_file_actions_adddup2(actions, copies[i], target);
        if (failure)
            return failure;
    }
    int failure = posix_spawn_file_actions_addclosefrom_np(actions, end);
    if (failure)
        return failure;
    return posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
}

bool process_start(const char *program, char *const *arguments, const int *descriptors,
                   size_t descriptor_count, pid_t *pid, struct error *err)
{
    SCOPED_MEMORY char **environment = child_environment();
    if (!environment)
        return error_out_of_memory(err);

    /* In glibc these two only set their argument to zero. */
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_init(&actions);

    int copies[PROCESS_MAX_DESCRIPTORS] = {-1, -1};
    int failure = block_terminal_signals(&attributes);
    if (!failure)
        failure = pass_descriptors(&actions, descriptors, descriptor_count, copies);
    if (!failure)
        failure = posix_spawn(pid, program, &actions, &attributes, arguments, environment);

    for (size_t i = 0; i < COUNT_OF(copies); i++)
        descriptor_close(&copies[i]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = failure;
    return !failure || error_set_errno(err, "cannot run %s", program);
}

static void describe_end(int status, struct error *how)
{
    if (WIFEXITED(status)) {
        error_write(how, ERROR_SYSTEM, "the process exited with status %d", WEXITSTATUS(status));
        return;
    }
    const char *name = sigabbrev_np(WTERMSIG(status));
    error_write(how, ERROR_SYSTEM, "the process was killed by SIG%s%s", name ? name : "RT",
                WTERMSIG(status) == SIGKILL ? " (perhaps for lack of memory)" : "");
}

bool process_reap(pid_t pid, double seconds, struct error *how)
{
    double deadline = clock_now() + seconds;
    do {
        int status;
        pid_t reaped = waitpid(pid, &status, WNOHANG);
        if (reaped > 0)
            describe_end(status, how);
        if (reaped < 0) /* SIGCHLD was inherited as ignored, so the kernel has reaped it. */
            error_write(how, ERROR_SYSTEM, "the process ended");
        if (reaped != 0)
            return true;
        usleep(1000);
    } while (clock_now() < deadline);
    return false;
}

bool process_is_failing(pid_t pid, struct error *how)
{
    enum {
        MOST_STAT_BYTES = 4096,
        STATUS_FIELD = 52, /* See proc_pid_stat(5). The second is the name, in brackets. */
    };
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/stat", pid);
    SCOPED_BUFFER stat = {0};
    struct error unread;
    /* A stopped process shows its signal in the same field. */
    if (process_is_stopped(pid) || !file_read(path, MOST_STAT_BYTES, &stat, &unread))
        return false;
    const char *field = strrchr(buffer_string(&stat), ')');
    for (int number = 2; field && number < STATUS_FIELD; number++)
        field = strchr(field + 1, ' ');
    int status = field ? (int)strtol(field, NULL, 10) : 0;
    if (status != 0)
        describe_end(status, how);
    return status != 0;
}

bool process_is_stopped(pid_t pid)
{
    siginfo_t change = {0};
    return waitid(P_PID, (id_t)pid, &change, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
           change.si_pid == pid;
}
