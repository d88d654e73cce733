/* Shorthand for the tables of vLLM's flags. A flag with no VALUE or VALUES is a switch. */
#pragma once

#include <stddef.h>

#include "config/vllm/flags.h"

#define NOTED(why) .verdict = VLLM_NOTED, .reason = (why)
#define REFUSED(why) .verdict = VLLM_REFUSED, .reason = (why)
#define SAME_AS(name) .verdict = VLLM_ALIAS, .option = (name)
#define VALUE .takes_value = true
#define VALUES .takes_value = true, .takes_many = true
// clang-format off
#define VALUE_BUT(...) .takes_value = true, .neutral = (const char *const[]){__VA_ARGS__, NULL}
#define FLAGS(...) .flags = (const struct vllm_flag[]){__VA_ARGS__ {0}}
// clang-format on

extern const struct vllm_group vllm_model_groups[];
extern const struct vllm_group vllm_media_groups[];
extern const struct vllm_group vllm_kernels_groups[];
extern const struct vllm_group vllm_memory_groups[];
extern const struct vllm_group vllm_parallel_groups[];
extern const struct vllm_group vllm_scheduling_groups[];
extern const struct vllm_group vllm_replies_groups[];
extern const struct vllm_group vllm_server_groups[];
