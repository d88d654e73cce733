/* The sizes that the engine works within. Fixed once the workers have started. */
#pragma once

#include <stdint.h>

#include "kernels/step.h"
#include "runtime/model/describe/page_groups.h"

struct engine_limits {
    uint32_t vocabulary;
    uint32_t max_context;
    uint32_t max_rows; /* Of one step, like the next two. */
    uint32_t max_outputs;
    uint32_t max_history;
    uint32_t slot_count; /* At most max_rows and max_outputs, so that no stream sits a step out. */
    uint32_t page_count; /* At least page_groups_least_pool for max_context. */
    struct page_groups groups;
};
