/* The flags of `vllm serve` that are not options here, and what becomes of each. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct vllm_flag {
    const char *name; /* NULL ends the table. */
    const char *short_name;
    bool takes_value;
    bool takes_many;
    bool harmless;       /* Accepted with a notice. Any other is refused, */
    const char *neutral; /* unless it has this value, or is a switch that is off. */
    const char *reason;
};

extern const struct vllm_flag vllm_flags[];

/* Ignores a dotted part, as in compilation-config.level. NULL if there is none. */
const struct vllm_flag *vllm_flag_find(const char *name);
bool vllm_flag_accepts(const struct vllm_flag *flag, const char *value, struct error *err);
