#include "config/vllm/flags.h"

#include <string.h>

#include "base/json.h"
#include "config/spelling.h"
#include "config/value.h"
#include "config/vllm/rows.h"

const struct vllm_group *const vllm_tables[] = {
    vllm_model_groups,   vllm_media_groups,    vllm_kernels_groups,
    vllm_memory_groups,  vllm_parallel_groups, vllm_scheduling_groups,
    vllm_replies_groups, vllm_server_groups,   NULL,
};

static const struct vllm_flag *find_in_group(const struct vllm_group *group, const char *name)
{
    for (const struct vllm_flag *flag = group->flags; flag->name; flag++) {
        if (spelling_equal(name, flag->name) ||
            (flag->short_name && spelling_equal(name, flag->short_name)))
            return flag;
    }
    return NULL;
}

const struct vllm_flag *vllm_flag_find(const char *name, const struct vllm_group **group)
{
    for (const struct vllm_group *const *table = vllm_tables; *table; table++) {
        for (const struct vllm_group *candidate = *table; candidate->flags; candidate++) {
            const struct vllm_flag *flag = find_in_group(candidate, name);
            if (flag) {
                *group = candidate;
                return flag;
            }
        }
    }
    return NULL;
}

bool vllm_flag_reads_value(const struct vllm_flag *flag)
{
    return flag->neutral || flag->exception.word;
}

static bool is_neutral(const struct vllm_flag *flag, const char *value)
{
    for (const char *const *neutral = flag->neutral; neutral && *neutral; neutral++) {
        if (spelling_equal(value, *neutral))
            return true;
    }
    return false;
}

static bool is_exception(const struct vllm_flag *flag, const char *member, const char *value)
{
    const char *word = flag->exception.word;
    if (!word)
        return false;
    if (*member)
        return spelling_equal(member, word) && strcmp(value, "false") != 0;
    SCOPED_JSON *object = json_parse(value, strlen(value), &(struct error){0});
    const json_t *setting = json_member(object, word);
    return strcmp(value, word) == 0 || (setting && !json_is_false(setting));
}

static bool refuse(const char *reason, struct error *err)
{
    return error_set(err, ERROR_UNSUPPORTED, "this option of vLLM's is not supported: %s", reason);
}

bool vllm_flag_accepts(const struct vllm_group *group, const struct vllm_flag *flag,
                       const char *member, const char *value, struct error *err)
{
    bool wanted = true;
    if (!flag->takes_value && !value_parse_truth(value, &wanted, err))
        return false;
    if (is_exception(flag, member, value))
        return refuse(flag->exception.reason, err);
    return group->verdict == VLLM_NOTED || !wanted || is_neutral(flag, value) ||
           refuse(group->reason, err);
}
