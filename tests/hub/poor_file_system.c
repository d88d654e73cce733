/* Preloaded, it makes the cache behave as some network mounts do. POOR_FILE_SYSTEM holds any of
 * "idle-locks", "failing-locks" and "no-links". */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool has(const char *fault)
{
    const char *faults = getenv("POOR_FILE_SYSTEM");
    return faults && strstr(faults, fault);
}

static int fail(int number)
{
    errno = number;
    return -1;
}

int flock(int fd, int operation)
{
    if (has("failing-locks"))
        return fail(ENOLCK);
    return has("idle-locks") ? 0 : (int)syscall(SYS_flock, fd, operation);
}

int symlink(const char *from, const char *to)
{
    return has("no-links") ? fail(EPERM) : symlinkat(from, AT_FDCWD, to);
}
