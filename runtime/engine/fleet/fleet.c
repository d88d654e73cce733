#include "runtime/engine/fleet/fleet.h"

#include <sys/eventfd.h>

void fleet_ring(void *link)
{
    /* It fails only when it is ringing already. */
    (void)eventfd_write(((struct driver_link *)link)->doorbell, 1);
}

void fleet_raise(struct driver_link *link, atomic_bool *flag)
{
    if (!atomic_exchange(flag, true))
        fleet_ring(link);
}

enum replica_standing fleet_standing(struct driver_link *link, double now)
{
    if (link->is_retired)
        return REPLICA_RETIRED;
    bool serves =
        noticeboard_read_state(&link->board, now) == ENGINE_READY && !link->tries_suspects;
    return serves ? REPLICA_SERVING : REPLICA_AWAITED;
}

struct replica_views fleet_view(struct fleet *fleet, double now, struct replica_view *items)
{
    for (uint32_t replica = 0; replica < fleet->count; replica++) {
        struct driver_link *link = &fleet->links[replica];
        items[replica] =
            (struct replica_view){fleet_standing(link, now), link->load, link->has_queue};
    }
    const struct executor_facts *facts = noticeboard_read_facts(&fleet->links[0].board);
    return (struct replica_views){fleet->count, facts->limits.max_sequences, items};
}

bool fleet_is_retired(const struct fleet *fleet)
{
    for (uint32_t replica = 0; replica < fleet->count; replica++) {
        if (!fleet->links[replica].is_retired)
            return false;
    }
    return true;
}
