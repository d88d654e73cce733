#include "base/host.h"

#include <ctype.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/file.h"

enum {
    MAX_FILE_BYTES = 1 << 20
};

/* One of the process's cgroups, or an ancestor of it. */
struct cgroup {
    char folder[PATH_MAX];
    size_t mount_length;
    bool version_1;
};

static bool read_text(const char *folder, const char *name, struct buffer *text)
{
    char path[PATH_MAX];
    struct error ignored;
    return snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path &&
           file_read(path, MAX_FILE_BYTES, text, &ignored);
}

/* The number after `label` in a file. False for "max" and -1, which both mean no limit. */
static bool read_number(const char *folder, const char *name, const char *label, uint64_t *number)
{
    SCOPED_BUFFER text = {0};
    if (!read_text(folder, name, &text))
        return false;
    const char *digits = strstr(buffer_string(&text), label);
    if (!digits)
        return false;
    digits += strlen(label);
    digits += strspn(digits, " ");
    if (!isdigit((unsigned char)*digits))
        return false;
    *number = strtoull(digits, NULL, 10);
    return true;
}

static bool comma_list_has(const char *names, const char *name)
{
    char padded[256];
    char wanted[32];
    (void)snprintf(padded, sizeof padded, ",%.250s,", names);
    (void)snprintf(wanted, sizeof wanted, ",%s,", name);
    return strstr(padded, wanted) != NULL;
}

/* Each line is ID:CONTROLLERS:PATH. Version 2's names no controller, and has all those left. */
static bool find_cgroup(const char *root, const char *controller, struct cgroup *cgroup)
{
    SCOPED_BUFFER text = {0};
    if (!read_text(root, "proc/self/cgroup", &text))
        return false;
    bool found = false;
    for (char *rest = text.data; rest && !cgroup->version_1;) {
        char *path = strsep(&rest, "\n");
        strsep(&path, ":");
        const char *names = strsep(&path, ":");
        if (!path || (*names && !comma_list_has(names, controller)))
            continue;
        cgroup->version_1 = *names != '\0';
        int length = snprintf(cgroup->folder, sizeof cgroup->folder, "%s/sys/fs/cgroup/%s%s", root,
                              cgroup->version_1 ? controller : "", path);
        cgroup->mount_length = (size_t)length - strlen(path);
        found = length < (int)sizeof cgroup->folder;
    }
    return found;
}

static bool move_to_parent(struct cgroup *cgroup)
{
    char *slash = strrchr(cgroup->folder + cgroup->mount_length, '/');
    if (slash)
        *slash = '\0';
    return slash != NULL;
}

static void limit_memory(const struct cgroup *cgroup, struct host_memory *memory)
{
    const char *folder = cgroup->folder;
    bool old = cgroup->version_1;
    uint64_t limit = 0;
    if (!read_number(folder, old ? "memory.limit_in_bytes" : "memory.max", "", &limit))
        return;
    uint64_t used = 0;
    uint64_t active = 0;
    uint64_t inactive = 0;
    read_number(folder, old ? "memory.usage_in_bytes" : "memory.current", "", &used);
    read_number(folder, "memory.stat", old ? "\ntotal_active_file" : "\nactive_file", &active);
    read_number(folder, "memory.stat", old ? "\ntotal_inactive_file" : "\ninactive_file",
                &inactive);
    used -= MIN(used, active + inactive);
    memory->total_bytes = MIN(memory->total_bytes, limit);
    memory->available_bytes = MIN(memory->available_bytes, limit - MIN(limit, used));
}

bool host_memory_under(const char *root, struct host_memory *memory, struct error *err)
{
    uint64_t total_kib = 0;
    uint64_t available_kib = 0;
    if (!read_number(root, "proc/meminfo", "MemTotal:", &total_kib) ||
        !read_number(root, "proc/meminfo", "MemAvailable:", &available_kib))
        return error_set(err, ERROR_SYSTEM, "cannot read the size of memory from /proc/meminfo");
    *memory = (struct host_memory){total_kib * 1024, available_kib * 1024};
    struct cgroup cgroup = {0};
    for (bool more = find_cgroup(root, "memory", &cgroup); more; more = move_to_parent(&cgroup))
        limit_memory(&cgroup, memory);
    return true;
}

static uint64_t processor_quota(const struct cgroup *cgroup)
{
    const char *folder = cgroup->folder;
    bool old = cgroup->version_1;
    uint64_t quota = 0;
    uint64_t period = 0;
    bool limited =
        read_number(folder, old ? "cpu.cfs_quota_us" : "cpu.max", "", &quota) &&
        read_number(folder, old ? "cpu.cfs_period_us" : "cpu.max", old ? "" : " ", &period);
    return limited && period > 0 ? DIVIDE_UP(quota, period) : UINT64_MAX;
}

uint32_t host_processor_count_under(const char *root)
{
    cpu_set_t allowed;
    long online = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                      ? CPU_COUNT(&allowed)
                      : sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t count = (uint64_t)MAX(online, 1);
    struct cgroup cgroup = {0};
    for (bool more = find_cgroup(root, "cpu", &cgroup); more; more = move_to_parent(&cgroup)) {
        uint64_t quota = processor_quota(&cgroup);
        count = MIN(count, MAX(quota, 1));
    }
    return (uint32_t)count;
}

bool host_memory(struct host_memory *memory, struct error *err)
{
    return host_memory_under("", memory, err);
}

uint32_t host_processor_count(void)
{
    return host_processor_count_under("");
}
