/* Refuses a step that would reach outside the back end's memory. */
#pragma once

#include "kernels/backend.h"

bool check_batch(const struct backend_config *config, uint32_t page_count,
                 const struct batch *batch, struct error *err);
/* `output_count` is the batch's. */
bool check_sampling(const struct backend_config *config, uint32_t output_count,
                    const struct sampling *sampling, struct error *err);
