/* The flags of `vllm serve` that are not options here, and what becomes of each. They are those of
 * vLLM 0.36.0, and a few that it has dropped. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum vllm_verdict {
    VLLM_NOTED,   /* Accepted with a notice: it only tunes vLLM, or asks for what is always so. */
    VLLM_REFUSED, /* Unless it has a neutral value, or is a switch that is off. */
    VLLM_ALIAS,   /* Another name for one of our options. */
};

struct vllm_flag {
    const char *name; /* NULL ends a list. */
    const char *short_name;
    bool takes_value;
    bool takes_many;
    const char *const *neutral; /* Values that ask for what happens anyway. Ends with NULL. */
    /* A value, or a key within it, for which a noted flag is refused. */
    struct {
        const char *word;
        const char *reason;
    } exception;
};

/* Flags that share a verdict and its reason. */
struct vllm_group {
    enum vllm_verdict verdict;
    const char *reason;
    const char *option;            /* That an alias stands for. */
    const struct vllm_flag *flags; /* NULL ends a table. */
};

extern const struct vllm_group *const vllm_tables[]; /* Ends with NULL. */

/* NULL if there is none. */
const struct vllm_flag *vllm_flag_find(const char *name, const struct vllm_group **group);
/* Whether the verdict depends on what the value holds. */
bool vllm_flag_reads_value(const struct vllm_flag *flag);
/* `member` is what follows the dot in --compilation-config.mode, or empty. */
bool vllm_flag_accepts(const struct vllm_group *group, const struct vllm_flag *flag,
                       const char *member, const char *value, struct error *err);
