/* Seeded worlds of several replicas, with pools of different sizes. Requests move between them when
 * one fails or is crowded, and spend a while on the way. The rigs check every reply against its
 * solo run, and audit the pages.
 *
 * SIMULATION_SEEDS and SIMULATION_FIRST_SEED work as in test_simulation.c. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "runtime/engine/fleet/replica_choice.h"
#include "runtime/engine/roster/recovery.h"
#include "tests/engine/random_orders.h"

enum {
    MOST_REPLICAS = 3,
    ORDERS_IN_A_WORLD = 40,
    DEFAULT_SEEDS = 150,
    SEEDS_FOR_EACH_POOLING_SEED = 6,
    MAX_TICKS = 2000000,
    MAX_PAUSES = 200,
};

/* Of the requests that have moved, how many were each of these. */
struct coverage {
    uint64_t midway;
    uint64_t partly_finished;
    uint64_t constrained;
    uint64_t suspects;
    uint64_t paused;
    uint64_t held;
    uint64_t surplus;
    uint64_t partly_exported;
};

struct world {
    struct rng rng;
    enum draft_origin origin;
    uint32_t count;
    struct rig *rigs[MOST_REPLICAS];
    struct order *moving[ORDERS_IN_A_WORLD];
    uint32_t moving_count;
    uint32_t submitted;
    uint32_t crowd;
    uint32_t pauses;
    enum hold hold;
    struct coverage *coverage;
};

static uint32_t count_open(const struct world *world)
{
    uint32_t open = world->moving_count;
    for (uint32_t replica = 0; replica < world->count; replica++)
        open += world->rigs[replica]->open_orders;
    return open;
}

static struct replica_views view(const struct world *world, struct replica_view *items)
{
    for (uint32_t replica = 0; replica < world->count; replica++) {
        const struct rig *rig = world->rigs[replica];
        items[replica] = (struct replica_view){
            .standing = batcher_tries_suspects(rig->batcher) ? REPLICA_AWAITED : REPLICA_SERVING,
            .load = rig->open_orders,
            .has_queue = batcher_roster(rig->batcher)->queue.length > 0,
        };
    }
    return (struct replica_views){world->count, world->rigs[0]->limits.max_sequences, items};
}

static struct rig *choose_rig(struct world *world, const struct order *order)
{
    struct replica_view items[MOST_REPLICAS];
    struct replica_views views = view(world, items);
    return world->rigs[replica_choose(&views, &order->spec.scope, world->submitted)];
}

static void count_move(struct coverage *coverage, const struct request *request)
{
    bool is_midway = request->output.generated_tokens > 0;
    coverage->midway += is_midway;
    coverage->partly_finished += request->sequences[0].output.finished;
    coverage->constrained += is_midway && request->input.grammar;
    coverage->suspects += recovery_suspects_any(request);
    coverage->paused += request->wants_pause;
    coverage->held += request->batcher.held;
    coverage->partly_exported += request->exports.routed > 0 || request->exports.sums;
}

static uint32_t send_off(struct world *world, struct rig *rig, struct withdrawal withdrawal)
{
    withdrawal.submitted_by = INFINITY;
    uint32_t count = rig_withdraw(rig, &withdrawal, &world->moving[world->moving_count]);
    for (uint32_t i = 0; i < count; i++)
        count_move(world->coverage, world->moving[world->moving_count++]->request);
    return count;
}

static void send_off_all(struct world *world, struct rig *rig)
{
    struct withdrawal all = {
        .most_sequences = UINT32_MAX,
        .takes_paused = true,
        .takes_suspects = one_in(&world->rng, 2),
    };
    send_off(world, rig, all);
}

static void send_off_surplus(struct world *world, uint32_t replica)
{
    struct replica_view items[MOST_REPLICAS];
    struct replica_views views = view(world, items);
    struct withdrawal surplus = {.most_sequences = replica_surplus(&views, replica)};
    world->coverage->surplus += send_off(world, world->rigs[replica], surplus);
}

static void deliver(struct world *world)
{
    uint32_t at = between(&world->rng, 0, world->moving_count - 1);
    struct order *order = world->moving[at];
    world->moving[at] = world->moving[--world->moving_count];
    rig_adopt(choose_rig(world, order), order);
}

static bool has_suspects(const struct rig *rig)
{
    for (uint32_t i = 0; i < rig->order_count; i++) {
        if (!rig->orders[i]->done && recovery_suspects_any(rig->orders[i]->request))
            return true;
    }
    return false;
}

/* Its client pauses, resumes, aborts or cancels any one request. */
static void meddle(struct world *world, struct rig *rig)
{
    struct order *order = rig->orders[between(&world->rng, 0, rig->order_count - 1)];
    if (order->done)
        return;
    if (order->request->wants_pause)
        rig_set_paused(rig, order, false);
    else if (one_in(&world->rng, 30))
        (one_in(&world->rng, 2) ? rig_abort : rig_cancel)(rig, order);
    else if (one_in(&world->rng, 4) && world->pauses++ < MAX_PAUSES)
        rig_set_paused(rig, order, true);
}

/* As in broadcast.c, the hold is given again until it finds all settled and nobody on the way. */
static void administer(struct world *world)
{
    if (world->hold == HOLD_NOBODY)
        world->hold = one_in(&world->rng, 2) ? HOLD_ALL : HOLD_NEWCOMERS;
    bool is_settled = world->moving_count == 0;
    for (uint32_t replica = 0; replica < world->count; replica++) {
        batcher_hold(world->rigs[replica]->batcher, world->hold);
        is_settled &= batcher_is_settled(world->rigs[replica]->batcher);
    }
    if (!is_settled && !one_in(&world->rng, 20))
        return;
    uint64_t weights = rng_next(&world->rng);
    for (uint32_t replica = 0; replica < world->count; replica++) {
        if (is_settled)
            rig_replace_workers(world->rigs[replica], weights);
        batcher_release(world->rigs[replica]->batcher);
    }
    world->hold = HOLD_NOBODY;
}

static void work(struct world *world, struct rig *rig)
{
    uint64_t restarts = rig->restarts;
    if (one_in(&world->rng, 200) && !has_suspects(rig))
        rig_restart(rig); /* Among suspects, it would convict the innocent. */
    else if (rig->mask_job_count > 0 && one_in(&world->rng, 3))
        rig_finish_mask(rig, between(&world->rng, 0, rig->mask_job_count - 1));
    else if (one_in(&world->rng, 3))
        rig_return_step(rig);
    else if (!rig_sample(rig))
        rig_forward(rig);
    if (rig->restarts > restarts)
        send_off_all(world, rig);
}

static void tick(struct world *world)
{
    uint32_t replica = between(&world->rng, 0, world->count - 1);
    struct rig *rig = world->rigs[replica];
    if (world->submitted < ORDERS_IN_A_WORLD && count_open(world) < world->crowd &&
        one_in(&world->rng, 4)) {
        struct order *order = random_order(&world->rng, world->rigs[0], 3, world->origin);
        world->submitted++;
        rig_submit(choose_rig(world, order), order);
    } else if (world->moving_count > 0 && one_in(&world->rng, 5)) {
        deliver(world);
    } else if (rig->order_count > 0 && one_in(&world->rng, 20)) {
        meddle(world, rig);
    } else if (one_in(&world->rng, world->hold == HOLD_NOBODY ? 2000 : 40)) {
        administer(world);
    } else if (one_in(&world->rng, 50)) {
        send_off_surplus(world, replica);
    } else {
        work(world, rig);
    }
}

static void run_world(uint64_t seed, enum export_kind exports, struct coverage *coverage)
{
    toy_seed = seed;
    struct world world = {
        .rng = {rng_mix(seed)},
        .origin = exports_states(exports) ? DRAFTS_OFF : seed % DRAFT_ORIGINS,
        .coverage = coverage,
    };
    struct step_limits limits = random_limits(&world.rng);
    limits.export_kind = exports;
    limits.export_width = exports == EXPORT_NOTHING ? 0 : TOY_EXPORT_WIDTH;
    struct speculation speculation = random_speculation(&world.rng, world.origin);
    limits.stage_count = seed % 5 == 0 && !speculation.has_drafter ? 2 : 1;
    world.count = between(&world.rng, 2, MOST_REPLICAS);
    world.crowd = between(&world.rng, 2, 24);
    for (uint32_t replica = 0; replica < world.count; replica++) {
        world.rigs[replica] =
            rig_new_speculating(&limits, &speculation, random_right_percent(&world.rng));
        limits.page_count += between(&world.rng, 0, 4);
    }
    for (uint32_t ticks = 0; world.submitted < ORDERS_IN_A_WORLD || count_open(&world) > 0;
         ticks++) {
        REQUIRE(ticks < MAX_TICKS);
        tick(&world);
    }
    for (uint32_t replica = 0; replica < world.count; replica++)
        rig_free(world.rigs[replica]);
}

START_TEST(every_reply_equals_solo_wherever_it_moves)
{
    struct seed_range seeds = simulation_seeds(DEFAULT_SEEDS);
    struct coverage seen = {0};
    for (uint64_t seed = seeds.first; seed < seeds.first + seeds.count; seed++)
        run_world(seed, seed % 7 < 3 ? EXPORT_EXPERTS : EXPORT_NOTHING, &seen);
    printf("Moves in %" PRIu64 " worlds: %" PRIu64 " midway, %" PRIu64
           " with a finished choice, %" PRIu64 " within a grammar, %" PRIu64 " suspects, %" PRIu64
           " paused, %" PRIu64 " held, %" PRIu64 " for room\n",
           seeds.count, seen.midway, seen.partly_finished, seen.constrained, seen.suspects,
           seen.paused, seen.held, seen.surplus);
    if (seeds.count >= DEFAULT_SEEDS) {
        ck_assert(seen.midway > 0 && seen.partly_finished > 0 && seen.constrained > 0);
        ck_assert(seen.suspects > 0 && seen.paused > 0 && seen.held > 0 && seen.surplus > 0);
        ck_assert(seen.partly_exported > 0);
    }
}
END_TEST

START_TEST(every_vector_equals_solo_wherever_it_moves)
{
    struct seed_range seeds = simulation_seeds(DEFAULT_SEEDS);
    struct coverage seen = {0};
    for (uint64_t i = 0; i < DIVIDE_UP(seeds.count, SEEDS_FOR_EACH_POOLING_SEED); i++)
        run_world(seeds.first + i, i % 3 == 0 ? EXPORT_OUTPUT_STATES : EXPORT_ALL_STATES, &seen);
    if (seeds.count >= DEFAULT_SEEDS)
        ck_assert(seen.partly_exported > 0 && seen.suspects > 0 && seen.surplus > 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("replica_simulation");
    TCase *worlds = tcase_create("worlds");
    tcase_add_test(worlds, every_reply_equals_solo_wherever_it_moves);
    tcase_add_test(worlds, every_vector_equals_solo_wherever_it_moves);
    suite_add_tcase(suite, worlds);
    return suite;
}
