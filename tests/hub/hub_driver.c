/* Resolves one model for test_hub.py: hub_driver MODEL REVISION [dummy] [refresh].
 * Prints the folder. SIGTERM cancels. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/hub/hub.h"

static volatile sig_atomic_t cancelled;

static void cancel(int number)
{
    (void)number;
    cancelled = 1;
}

static bool is_cancelled(void *context)
{
    (void)context;
    return cancelled;
}

int main(int count, char **arguments)
{
    if (count < 3)
        return 2;
    (void)signal(SIGTERM, cancel);
    (void)signal(SIGXFSZ, SIG_IGN); /* A limit on file size then acts like a full disk. */

    struct hub_request request = {
        .model = arguments[1],
        .revision = arguments[2],
        .is_cancelled = is_cancelled,
    };
    for (int i = 3; i < count; i++) {
        request.without_weights |= strcmp(arguments[i], "dummy") == 0;
        request.refresh |= strcmp(arguments[i], "refresh") == 0;
    }
    struct error err = {0};
    char *folder = hub_resolve(&request, &err);
    if (!folder) {
        (void)fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    puts(folder);
    free(folder);
    return 0;
}
