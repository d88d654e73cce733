/* Which layers see only a sliding window: a family's `fill_layers`, by the rule that it has where
 * config.json lacks layer_types. */
#pragma once

#include "runtime/model/checkpoint/setting_reader.h"
#include "runtime/model/describe/layer_spec.h"

typedef void layer_filler(struct setting_reader *reader, struct layer_spec *layers, uint32_t count);

layer_filler slide_all_layers;
layer_filler slide_upper_layers; /* From max_window_layers on, if use_sliding_window. */
layer_filler slide_by_pattern;   /* All but the last of every sliding_window_pattern. */

/* Refuses a list of the wrong length, or with a type that we lack. */
void check_layer_types(struct setting_reader *reader, uint32_t count);
