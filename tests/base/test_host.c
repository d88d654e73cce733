/* Limits of cgroups, read from made-up trees. */
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/host.h"
#include "tests/support/check_main.h"

static char root[64];

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = strchr(path + strlen(root), '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    (void)fputs(text, file);
    ck_assert_int_eq(fclose(file), 0);
}

static void make_root(void)
{
    (void)snprintf(root, sizeof root, "/tmp/bulkhead-host-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(root));
    put("proc/meminfo", "MemTotal:    1000 kB\nMemFree:  100 kB\nMemAvailable:   600 kB\n");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static void remove_root(void)
{
    ck_assert_int_eq(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static void assert_memory(uint64_t total, uint64_t available)
{
    struct host_memory memory;
    struct error err = {0};
    ASSERT_OK(host_memory_under(root, &memory, &err), err);
    ck_assert_uint_eq(memory.total_bytes, total);
    ck_assert_uint_eq(memory.available_bytes, available);
}

START_TEST(without_limits_the_machine_counts)
{
    uint32_t processors = host_processor_count_under(root);
    assert_memory(1024000, 614400);
    put("proc/self/cgroup", "0::/\n");
    put("sys/fs/cgroup/memory.max", "max\n");
    put("sys/fs/cgroup/cpu.max", "max 100000\n");
    assert_memory(1024000, 614400);
    ck_assert_uint_eq(host_processor_count_under(root), processors);
}
END_TEST

START_TEST(an_ancestor_limits_a_version_2_group)
{
    put("proc/self/cgroup", "0::/pod/server\n");
    put("sys/fs/cgroup/pod/server/memory.max", "900000\n");
    put("sys/fs/cgroup/pod/memory.max", "500000\n");
    put("sys/fs/cgroup/pod/memory.current", "400000\n");
    put("sys/fs/cgroup/pod/memory.stat", "anon 1\ninactive_file 30000\nactive_file 20000\n");
    put("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
    assert_memory(500000, 150000);
    ck_assert_uint_eq(host_processor_count_under(root), 1);
}
END_TEST

/* A container sees the host's path for its group, but has that group mounted at the top. */
START_TEST(a_version_1_container_is_limited)
{
    put("proc/self/cgroup", "5:cpuset:/\n4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n0::/\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "300000\n");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "310000\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    assert_memory(300000, 0);
    ck_assert_uint_eq(host_processor_count_under(root), 1);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("cgroups");
    tcase_add_checked_fixture(cases, make_root, remove_root);
    tcase_add_test(cases, without_limits_the_machine_counts);
    tcase_add_test(cases, an_ancestor_limits_a_version_2_group);
    tcase_add_test(cases, a_version_1_container_is_limited);
    Suite *suite = suite_create("host");
    suite_add_tcase(suite, cases);
    return suite;
}
