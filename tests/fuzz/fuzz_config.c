/* The same bytes as a configuration file, a key file and a command line. */
#include <string.h>

#include "base/arithmetic.h"
#include "config/api_keys.h"
#include "config/sources.h"

static void read_as_yaml(const char *bytes, size_t size)
{
    struct error err;
    SCOPED(settings) *settings = settings_new(&serve_command, &err);
    if (!settings)
        return;
    struct problems problems = {0};
    settings_read_yaml(settings, "input", bytes, size, &problems);
    settings_validate(settings, &problems);
    SCOPED_BUFFER printed = {0};
    settings_write(&printed, settings);
}

static void read_as_flags(const struct command *command, const char *bytes, size_t size)
{
    SCOPED_MEMORY char *line = strndup(bytes, size);
    char *arguments[32];
    int count = 0;
    for (char *rest = line; rest && count < (int)COUNT_OF(arguments);)
        arguments[count++] = strsep(&rest, " ");

    struct error err;
    SCOPED(settings) *settings = settings_new(command, &err);
    if (!settings)
        return;
    struct problems problems = {0};
    settings_read_flags(settings, count, arguments, &problems);
    settings_validate(settings, &problems);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    struct problems problems = {0};
    log_set_level(LOG_LEVEL_ERROR);
    read_as_yaml(bytes, size);
    api_keys_free(api_keys_parse("input", bytes, size, &problems));
    read_as_flags(&serve_command, bytes, size);
    read_as_flags(&bench_command, bytes, size);
    return 0;
}
