/* How a model's makers ask for it to be sampled and stopped. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"
#include "config/config.h"

enum {
    MAX_EOS_TOKENS = 32
};

/* A value that the model does not give is the one that turns its step off. */
struct generation_defaults {
    float temperature;
    float top_p;
    float min_p;
    uint32_t top_k;
    float repetition_penalty;
    uint32_t eos_count;
    int32_t eos_tokens[MAX_EOS_TOKENS]; /* Distinct, and within the vocabulary. */
};

extern const struct generation_defaults neutral_generation;

/* `generation_config` is NULL if the folder has none. If it names no EOS ids, `config` may. */
bool generation_defaults_read(const json_t *config, const json_t *generation_config,
                              uint32_t vocabulary, struct generation_defaults *defaults,
                              struct error *err);
/* Follows --generation-config and --override-generation-config, which leave the EOS ids alone. */
bool generation_defaults_override(struct generation_defaults *defaults, const struct config *flags,
                                  struct error *err);
