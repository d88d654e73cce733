#include "config/setting_name.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static bool look_up(const struct command *command, const char *name, struct setting *setting)
{
    const struct option_spec *option = option_find(command, name);
    const struct vllm_group *group = NULL;
    const struct vllm_flag *flag = command->knows_vllm_flags ? vllm_flag_find(name, &group) : NULL;
    if (flag && group->verdict == VLLM_ALIAS)
        option = option_find(command, group->option);
    if (option)
        *setting = (struct setting){.option = option, .is_switch = option_is_switch(option)};
    else if (flag)
        *setting = (struct setting){
            .vllm_flag = flag, .vllm_group = group, .is_switch = !flag->takes_value};
    return option || flag;
}

/* Looks for a switch whose name has `replacement` where this one begins with `word` and a dash. */
static bool look_up_opposite(const struct command *command, const char *name, const char *word,
                             const char *replacement, struct setting *setting)
{
    size_t length = strlen(word);
    if (strncasecmp(name, word, length) != 0 || (name[length] != '-' && name[length] != '_'))
        return false;
    char opposite[2 * MAX_SETTING_NAME];
    (void)snprintf(opposite, sizeof opposite, "%s%s", replacement, name + length + 1);
    if (!look_up(command, opposite, setting))
        return false;
    setting->negated = true;
    return setting->is_switch;
}

static bool look_up_any_form(const struct command *command, const char *name,
                             struct setting *setting)
{
    return look_up(command, name, setting) || look_up_opposite(command, name, "no", "", setting) ||
           look_up_opposite(command, name, "disable", "enable-", setting) ||
           look_up_opposite(command, name, "enable", "disable-", setting);
}

static bool look_up_dotted(const struct command *command, const char *name, struct setting *setting)
{
    if (strlen(name) >= MAX_SETTING_NAME)
        return false;
    char stem[MAX_SETTING_NAME];
    const char *dot = strchrnul(name, '.');
    (void)snprintf(stem, sizeof stem, "%.*s", (int)(dot - name), name);
    if (!look_up_any_form(command, stem, setting))
        return false;
    if (!*dot)
        return true;
    (void)snprintf(setting->member, sizeof setting->member, "%s", dot + 1);
    return !setting->option || (setting->option->is_json_object && dot[1]);
}

bool setting_find(const struct command *command, const char *name, const char *dashes,
                  struct setting *setting, struct error *err)
{
    if (look_up_dotted(command, name, setting))
        return true;

    const struct option_spec *nearest = option_nearest(command, name);
    if (nearest)
        return error_set(err, ERROR_INVALID, "there is no option %s%.80s; did you mean %s%s?",
                         dashes, name, dashes, nearest->name);
    return error_set(err, ERROR_INVALID,
                     "there is no option %s%.80s; `bulkhead %s --help` lists them", dashes, name,
                     command->name);
}
