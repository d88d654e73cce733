/* Finds what a name that the user wrote stands for, in any of its spellings. */
#pragma once

#include "config/option.h"
#include "config/vllm/flags.h"

enum {
    MAX_SETTING_NAME = 256,
};

/* One of our options, or one of vLLM's flags. */
struct setting {
    const struct option_spec *option;
    const struct vllm_flag *vllm_flag;
    const struct vllm_group *vllm_group;
    bool is_switch;
    bool negated;                  /* As in --no-enable-x and --disable-x. */
    char member[MAX_SETTING_NAME]; /* The keys after the first dot, in --name.key.key. */
};

/* `dashes` is how names begin in this source, for the error. */
bool setting_find(const struct command *command, const char *name, const char *dashes,
                  struct setting *setting, struct error *err);
