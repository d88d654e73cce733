#include "clients/bench/bench.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/file.h"
#include "clients/clients.h"

struct count_list bench_concurrencies(const struct bench_config *config)
{
    static uint32_t usual = 8;
    return config->concurrency.count > 0 ? config->concurrency : (struct count_list){&usual, 1};
}

void bench_print(const struct bench_config *config, struct buffer *text)
{
    FILE *out = config->json_file && strcmp(config->json_file, "-") == 0 ? stderr : stdout;
    (void)fputs(buffer_string(text), out);
    (void)fflush(out);
    buffer_release(text);
}

bool bench_write_json(const char *path, const json_t *document, size_t flags, struct error *err)
{
    SCOPED_MEMORY char *dumped = json_dumps(document, flags);
    if (!dumped)
        return error_out_of_memory(err);
    SCOPED_BUFFER text = {0};
    buffer_printf(&text, "%s\n", dumped);
    return file_write(path, &text, err);
}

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
    return config->verify ? verify_run(&target, err) : sweep_run(&target, err);
}
