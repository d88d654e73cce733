/* What a message keeps from its request, and how far it has been written. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Opens the signature of each thinking block of ours. Thinking that is not to be displayed follows
 * it, and so comes back with the next turn. It certifies nothing: a client may send any history. */
#define SIGNATURE_PREFIX "bulkhead:"

struct message_state {
    bool omits_thinking;

    bool has_started;
    uint32_t block_count; /* Of closed blocks, so also the index of the open one. */
};
