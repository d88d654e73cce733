/* Reads options from environment variables. An empty variable counts as not set. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/environment.h"
#include "config/sources.h"
#include "config/spelling.h"

enum {
    MOST_TYPING_ERRORS = 2,
};

static bool read_variable(struct settings *settings, const struct option_spec *option,
                          struct error *err)
{
    SCOPED_BUFFER ours = {0};
    option_write_variable(&ours, settings_command(settings), option);
    if (!buffer_check(&ours, err))
        return false;
    const char *name = ours.data;
    if (!environment_value(name) && option->usual_variable)
        name = option->usual_variable;
    const char *value = environment_value(name);
    if (!value)
        return true;

    if (strncmp(value, "tcp://", strlen("tcp://")) == 0 && option->kind != OPTION_TEXT) {
        settings_add_notice(settings, "ignoring %s, which Kubernetes sets for a Service", name);
        return true;
    }
    struct setting setting = {.option = option};
    return settings_assign(settings, &setting, value, SOURCE_VARIABLE, err) ||
           error_prefix(err, "%s", name);
}

/* Other tools share the prefix, so a stranger is no error; only a near miss gets a notice. */
static void notice_near_miss(struct settings *settings, const char *entry)
{
    const struct command *command = settings_command(settings);
    size_t prefix_length = strlen(command->variable_prefix);
    if (strncmp(entry, command->variable_prefix, prefix_length) != 0)
        return;
    char name[128];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(entry, "="), entry);

    const struct option_spec *nearest = option_nearest(command, name + prefix_length);
    if (!nearest || spelling_distance(name + prefix_length, nearest->name) > MOST_TYPING_ERRORS)
        return;
    SCOPED_BUFFER right = {0};
    option_write_variable(&right, command, nearest);
    if (strcmp(name, buffer_string(&right)) != 0)
        settings_add_notice(settings, "ignoring %s; did you mean %s?", name, buffer_string(&right));
}

void settings_read_environment(struct settings *settings, struct problems *problems)
{
    for (const struct option_spec *option = settings_command(settings)->options; option->name;
         option++) {
        struct error err;
        if (!read_variable(settings, option, &err))
            problems_add(problems, &err);
    }
    for (char **entry = environ; *entry; entry++)
        notice_near_miss(settings, *entry);
}
