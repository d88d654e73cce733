#include "runtime/engine/fleet/replica_choice.h"

#include "base/arithmetic.h"
#include "base/rng.h"

/* A cached prefix is worth this much more load than the least busy replica has. */
enum {
    LEAST_SLACK = 4,
    SLACK_DIVISOR = 4,
};

static uint32_t least_busy(const struct replica_views *views, uint32_t turn)
{
    uint32_t best = turn % views->count;
    for (uint32_t offset = 1; offset < views->count; offset++) {
        uint32_t replica = (turn % views->count + offset) % views->count;
        const struct replica_view *view = &views->items[replica];
        const struct replica_view *rival = &views->items[best];
        if (view->standing < rival->standing ||
            (view->standing == rival->standing && view->load < rival->load))
            best = replica;
    }
    return best;
}

/* Each scope ranks the replicas in an order of its own (rendezvous hashing). So when a replica
 * fails, only its own scopes move, they spread over all the others, and later they come back. */
static uint32_t find_home(const struct replica_views *views, const struct reuse_scope *scope,
                          enum replica_standing standing)
{
    uint32_t home = 0;
    uint64_t highest = 0;
    for (uint32_t replica = 0; replica < views->count; replica++) {
        uint64_t rank = rng_mix(digest_beginning(&scope->digest) ^ rng_mix(replica + 1));
        if (views->items[replica].standing == standing && rank >= highest) {
            home = replica;
            highest = rank;
        }
    }
    return home;
}

uint32_t replica_choose(const struct replica_views *views, const struct reuse_scope *scope,
                        uint32_t turn)
{
    uint32_t idlest = least_busy(views, turn);
    if (!scope->enabled)
        return idlest;
    uint32_t home = find_home(views, scope, views->items[idlest].standing);
    uint32_t least = views->items[idlest].load;
    uint32_t load = views->items[home].load;
    bool would_wait_needlessly = load >= views->seats && least < views->seats;
    bool is_far_busier = load - least > MAX(LEAST_SLACK, least / SLACK_DIVISOR);
    return would_wait_needlessly || is_far_busier ? idlest : home;
}

/* Half the difference at most, so that requests never go back and forth. */
uint32_t replica_surplus(const struct replica_views *views, uint32_t replica)
{
    const struct replica_view *own = &views->items[replica];
    const struct replica_view *idlest = &views->items[least_busy(views, replica)];
    if (!own->has_queue || idlest->standing != REPLICA_SERVING || idlest->has_queue ||
        own->load <= idlest->load)
        return 0;
    return (own->load - idlest->load) / 2;
}
