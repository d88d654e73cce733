/* The `bulkhead` command. */
#include <stdio.h>
#include <string.h>

#include "base/scoped.h"
#include "clients/clients.h"
#include "config/command_line.h"
#include "runtime/hub/hub.h"
#include "runtime/ranks/worker/worker.h"
#include "server/serve.h"

static bool pull_run(const struct config *config, struct error *err)
{
    struct hub_request request = {
        .model = config->model,
        .revision = config->revision,
        .refresh = true,
    };
    SCOPED_MEMORY char *folder = hub_resolve(&request, err);
    if (!folder)
        return false;
    if (puts(folder) == EOF)
        return error_set_errno(err, "cannot print the model's folder");
    return true;
}

int main(int argc, char **argv)
{
    /* The server starts these two itself, so the help leaves them out. */
    if (argc > 1 && strcmp(argv[1], "worker") == 0)
        return worker_main(argc, argv);
    if (argc > 1 && strcmp(argv[1], "probe") == 0)
        return probe_main(argc, argv);

    static const struct command_actions actions = {
        .serve = serve_run,
        .pull = pull_run,
        .chat = chat_run,
        .bench = bench_run,
    };
    return command_line_run(argc, argv, &actions);
}
