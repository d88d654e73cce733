/* What a response keeps from its request, and how far it has been written. */
#pragma once

#include "server/formats/responses/namespaces.h"

struct response_state {
    struct namespaces namespaces;
    struct buffer settings; /* Members that the response repeats, each after a comma. */

    int64_t created_at;
    uint64_t event_count;
    uint32_t item_count; /* Of closed items, so also the index of the open one. */
};
