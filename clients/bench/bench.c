/* `bulkhead bench`: finds the server, then measures or verifies it. */
#include <signal.h>
#include <sys/resource.h>

#include "clients/bench/sweep.h"
#include "clients/bench/table/table.h"
#include "clients/bench/verify.h"
#include "clients/clients.h"

/* The usual soft limit of 1,024 descriptors is too low for a large sweep. */
static void allow_many_connections(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &limit);
}

bool bench_run(const struct bench_config *config, struct error *err)
{
    (void)signal(SIGPIPE, SIG_IGN);
    allow_many_connections();
    __attribute__((cleanup(target_release))) struct target target = {0};
    if (!target_open(&target, config, err))
        return false;
    if (config->table)
        return table_run(&target, err);
    return config->verify ? verify_run(&target, err) : sweep_run(&target, err);
}
