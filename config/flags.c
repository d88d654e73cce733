/* Reads a command line as vLLM does: --name value, --name=value, --no-name, and lists that run up
 * to the next flag. getopt cannot: it has neither such lists nor -tp. */
#include <ctype.h>
#include <string.h>

#include "config/sources.h"

struct arguments {
    char *const *next;
    char *const *end;
};

static bool looks_like_flag(const char *argument)
{
    return argument[0] == '-' && (argument[1] == '-' || isalpha((uint8_t)argument[1]));
}

/* NULL at the end and before a flag. */
static const char *take_value(struct arguments *arguments)
{
    if (arguments->next == arguments->end || looks_like_flag(*arguments->next))
        return NULL;
    return *arguments->next++;
}

static bool assign_following(struct settings *settings, const struct setting *setting,
                             struct arguments *arguments, struct error *err)
{
    const struct option_spec *option = setting->option;
    if (setting->is_switch)
        return settings_assign(settings, setting, "true", SOURCE_FLAG, err);

    const char *value = take_value(arguments);
    if (!value && !option && setting->vllm_group->verdict == VLLM_REFUSED)
        value = ""; /* The refusal says more than a call for a value, and --hf-token needs none. */
    if (!value)
        return error_set(err, ERROR_INVALID, "it needs a value");
    bool takes_many = option ? option_is_list(option) : setting->vllm_flag->takes_many;
    for (; value; value = takes_many ? take_value(arguments) : NULL) {
        if (!settings_assign(settings, setting, value, SOURCE_FLAG, err))
            return false;
    }
    return true;
}

/* vLLM's -O3 has nothing between its name and its value. */
static size_t name_length(const char *flag)
{
    bool is_level = flag[1] == 'O' && isdigit((uint8_t)flag[2]);
    return is_level ? strlen("-O") : strcspn(flag, "=");
}

static bool read_flag(struct settings *settings, struct arguments *arguments, struct error *err)
{
    const char *flag = *arguments->next++;
    SCOPED_MEMORY char *written = strndup(flag, name_length(flag));
    if (!written)
        return error_out_of_memory(err);

    struct setting setting;
    const char *name = written + strspn(written, "-");
    if (!setting_find(settings_command(settings), name, "--", &setting, err))
        return false;
    const char *rest = flag + strlen(written);
    const char *value = *rest == '=' ? rest + 1 : rest;
    bool assigned = *rest ? settings_assign(settings, &setting, value, SOURCE_FLAG, err)
                          : assign_following(settings, &setting, arguments, err);
    return assigned || error_prefix(err, "%s", written);
}

static bool read_operand(struct settings *settings, const char *operand, bool is_first,
                         struct error *err)
{
    const struct command *command = settings_command(settings);
    if (!is_first || !command->first_is_operand)
        return error_set(err, ERROR_INVALID, "\"%.80s\" follows no option that takes it", operand);
    struct setting first = {.option = command->options};
    return settings_assign(settings, &first, operand, SOURCE_FLAG, err) ||
           error_prefix(err, "%s", first.option->placeholder);
}

bool settings_read_flags(struct settings *settings, int count, char *const *all,
                         struct problems *problems)
{
    struct arguments arguments = {all, all + count};
    size_t operand_count = 0;
    bool whole = true;
    while (arguments.next < arguments.end) {
        struct error err;
        const char *operand = take_value(&arguments);
        if (operand ? read_operand(settings, operand, operand_count++ == 0, &err)
                    : read_flag(settings, &arguments, &err))
            continue;
        problems_add(problems, &err);
        /* What follows a misspelt --api-key must not be quoted as a stray value. */
        while (take_value(&arguments))
            whole = false;
    }
    return whole;
}
