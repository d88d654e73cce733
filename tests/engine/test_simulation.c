/* Seeded worlds: random limits, random requests, and every event in a random order. The rig checks
 * replies, pages and frames after each event; this file adds that nobody starves.
 *
 * SIMULATION_SEEDS says how many worlds to run, and SIMULATION_FIRST_SEED where to begin. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runtime/engine/roster/recovery.h"
#include "tests/engine/random_orders.h"

enum {
    ORDERS_IN_A_WORLD = 40,
    DEFAULT_SEEDS = 1140,
    SEEDS_FOR_EACH_POOLING_SEED = 12,
    MOST_STAGES = 8,
    MAX_TICKS = 2000000,
    MAX_PAUSES = 2000, /* Endless ones could oust a long prompt each time before it is done. */
};

struct world {
    struct rng rng;
    struct rig *rig;
    enum draft_origin origin;
    uint32_t crowd;     /* The most requests open at once. */
    uint32_t mask_odds; /* One tick in so many finishes a mask. */
    uint32_t restart_odds;
    uint32_t long_reply_odds;
    uint32_t pause_odds;
    uint32_t resume_odds;
    uint32_t admin_odds;
    enum hold hold; /* In force. */
    uint64_t aborts;
    uint64_t carried_over; /* Requests that had tokens when the weights changed. */
    uint64_t pauses;
    uint64_t ousted;          /* Requests that had begun, and resumed without a slot. */
    uint32_t passed[CLIENTS]; /* Admissions of others since the client began to wait, seatless. */
    bool started[ORDERS_IN_A_WORLD];
};

static bool has_suspects(const struct rig *rig)
{
    for (uint32_t i = 0; i < rig->order_count; i++) {
        const struct request *request = rig->orders[i]->done ? NULL : rig->orders[i]->request;
        if (request && recovery_suspects_any(request))
            return true;
    }
    return false;
}

/* Whether somebody is seated behind a prompt that is unfinished. */
static bool rows_are_lent(const struct roster *roster)
{
    for (uint32_t i = 0; i + 1 < roster->seated_count; i++) {
        const struct sequence *sequence = roster->seated[i];
        if (sequence->seat.state == SEQUENCE_RUNNING &&
            sequence->progress.planned + 1 < sequence_length(sequence))
            return true;
    }
    return false;
}

/* Whether its client has an older or more urgent request that could start, and has not. */
static bool overtakes(const struct rig *rig, const struct request *request)
{
    for (uint32_t i = 0; i < rig->order_count; i++) {
        const struct request *other = rig->orders[i]->done ? NULL : rig->orders[i]->request;
        if (!other || other->queue.lane != request->queue.lane || other->roster.paused ||
            other->batcher.started || other->input.adapter)
            continue;
        if (other->input.priority < request->input.priority ||
            (other->input.priority == request->input.priority &&
             other->queue.arrival < request->queue.arrival))
            return true;
    }
    return false;
}

/* Lent rows and waits for an adapter's slot aside, a client's requests start by priority and age,
 * and a client that waits with no slot at all is passed by each other client at most once. Together
 * with every request's end, that rules out starvation. */
static void check_turns(struct world *world, uint32_t admissions)
{
    const struct rig *rig = world->rig;
    bool is_left_out[CLIENTS] = {0};
    bool lent = rows_are_lent(batcher_roster(rig->batcher));
    for (uint32_t i = 0; i < rig->order_count; i++) {
        const struct request *request = rig->orders[i]->done ? NULL : rig->orders[i]->request;
        if (!request || !request->queue.lane || request->roster.paused)
            continue;
        bool starts_now = request->batcher.started && !world->started[i];
        REQUIRE(!starts_now || lent || !overtakes(rig, request));
        world->started[i] = request->batcher.started;
        is_left_out[request->input.client] |=
            request->queue.lane->seats == 0 && !request->input.adapter;
    }
    uint32_t passes = lent ? 0 : admissions;
    for (uint32_t client = 0; client < CLIENTS; client++) {
        world->passed[client] = is_left_out[client] ? world->passed[client] + passes : 0;
        REQUIRE(world->passed[client] < CLIENTS);
    }
}

static uint32_t count_awake(const struct rig *rig)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < rig->order_count; i++) {
        const struct request *request = rig->orders[i]->done ? NULL : rig->orders[i]->request;
        count += request && !request->wants_pause && !request->batcher.held;
    }
    return count;
}

static void forward(struct world *world)
{
    struct rig *rig = world->rig;
    const struct roster *roster = batcher_roster(rig->batcher);
    uint64_t ticks = roster->queue.ticks;
    bool trials = has_suspects(rig);
    bool must_move =
        count_awake(rig) > 0 && batcher_open_steps(rig->batcher) == 0 && rig->mask_job_count == 0;
    bool moved = rig_forward(rig);
    REQUIRE(moved || !must_move);
    check_turns(world, trials ? 0 : (uint32_t)(roster->queue.ticks - ticks));
}

static void cancel_any(struct world *world)
{
    struct rig *rig = world->rig;
    uint32_t back = between(&world->rng, 1, MIN(rig->order_count, world->crowd));
    struct order *order = rig->orders[rig->order_count - back];
    bool aborts = one_in(&world->rng, 2);
    world->aborts += !order->done && aborts;
    if (!order->done)
        (aborts ? rig_abort : rig_cancel)(rig, order);
    check_turns(world, 0);
}

static void pause_or_resume_any(struct world *world, bool pause)
{
    struct rig *rig = world->rig;
    uint32_t first = between(&world->rng, 0, rig->order_count - 1);
    for (uint32_t i = 0; i < rig->order_count; i++) {
        struct order *order = rig->orders[(first + i) % rig->order_count];
        if (order->done || order->request->wants_pause == pause)
            continue;
        world->pauses += pause;
        world->ousted +=
            !pause && order->request->batcher.started && order->request->roster.seated_count == 0;
        rig_set_paused(rig, order, pause);
        check_turns(world, 0);
        return;
    }
}

static void change_weights(struct world *world)
{
    struct rig *rig = world->rig;
    for (uint32_t i = 0; i < rig->order_count; i++) {
        const struct order *order = rig->orders[i];
        bool is_midway = !order->done && order->request->queue.lane && order->choices[0].received;
        REQUIRE(!is_midway || world->hold == HOLD_ALL);
        world->carried_over += is_midway;
    }
    rig_replace_workers(rig, rng_next(&world->rng));
}

static void administer(struct world *world)
{
    struct rig *rig = world->rig;
    if (one_in(&world->rng, 4)) {
        rig_clear_cache(rig);
    } else if (world->hold == HOLD_NOBODY) {
        world->hold = one_in(&world->rng, 2) ? HOLD_ALL : HOLD_NEWCOMERS;
        batcher_hold(rig->batcher, world->hold);
    } else if (batcher_is_settled(rig->batcher) && one_in(&world->rng, 2)) {
        change_weights(world);
    } else if (batcher_is_settled(rig->batcher) || one_in(&world->rng, 20)) {
        world->hold = HOLD_NOBODY;
        batcher_release(rig->batcher);
    }
    check_turns(world, 0);
}

static void tick(struct world *world)
{
    struct rig *rig = world->rig;
    if (rig->order_count < ORDERS_IN_A_WORLD && rig->open_orders < world->crowd &&
        one_in(&world->rng, 4))
        rig_submit(rig, random_order(&world->rng, rig, world->long_reply_odds, world->origin));
    else if (rig->order_count > 0 && one_in(&world->rng, 300))
        cancel_any(world);
    else if (one_in(&world->rng, world->hold == HOLD_NOBODY ? world->admin_odds : 10))
        administer(world);
    else if (rig->order_count > 0 && world->pauses < MAX_PAUSES &&
             one_in(&world->rng, world->pause_odds))
        pause_or_resume_any(world, true);
    else if (rig->order_count > 0 && one_in(&world->rng, world->resume_odds))
        pause_or_resume_any(world, false);
    else if (one_in(&world->rng, world->restart_odds) && !has_suspects(rig))
        rig_restart(rig); /* Among suspects, it would convict the innocent. */
    else if (rig->mask_job_count > 0 && one_in(&world->rng, world->mask_odds))
        rig_finish_mask(rig, between(&world->rng, 0, rig->mask_job_count - 1));
    else if (one_in(&world->rng, 3))
        rig_return_step(rig);
    else if (!rig_sample(rig))
        forward(world);
}

struct coverage {
    uint64_t preemptions;
    uint64_t hit_tokens;
    uint64_t window_hit_tokens;
    uint64_t snapshot_hit_tokens;
    uint64_t snapshots;
    uint64_t copies;
    uint64_t skips;
    uint64_t restarts;
    uint64_t convictions;
    uint64_t forced_tokens;
    uint64_t loops;
    uint64_t aborts;
    uint64_t carried_over;
    uint64_t pauses;
    uint64_t ousted;
    uint64_t fills;
    uint64_t losses;

    uint64_t accepted[DRAFT_ORIGINS];
    uint64_t rejected[DRAFT_ORIGINS];
    uint64_t accepted_by_mode[2][2]; /* By is_fixed and overlaps_steps. */
    uint64_t doubts;
    uint64_t masked_drafts;
    uint64_t chain_snapshots;
    uint32_t most_open_steps;
    uint64_t routed_rows;
};

static void count_drafts(const struct world *world, struct coverage *coverage)
{
    const struct rig *rig = world->rig;
    struct engine_statistics statistics = rig_statistics(rig);
    uint64_t accepted = 0;
    for (int place = 0; place < MAX_DRAFTS; place++)
        accepted += statistics.accepted_by_place[place];
    REQUIRE(accepted == statistics.accepted_tokens && accepted <= statistics.draft_tokens);
    REQUIRE(accepted <= statistics.generated_tokens);
    coverage->accepted[world->origin] += accepted;
    coverage->rejected[world->origin] += statistics.draft_tokens - accepted;
    coverage->accepted_by_mode[rig->speculation.is_fixed][rig->speculation.overlaps_steps] +=
        accepted;
    coverage->doubts += rig->doubts;
    coverage->masked_drafts += rig->masked_drafts;
    coverage->chain_snapshots += rig->chain_snapshots;
}

static void print_drafts(const struct coverage *seen)
{
    static const char *const names[DRAFT_ORIGINS] = {"off",    "expected", "n-grams",
                                                     "forced", "drafter",  "mixed"};
    printf("Drafts accepted and rejected:");
    for (int origin = DRAFTS_OFF + 1; origin < DRAFT_ORIGINS; origin++)
        printf(" %s %" PRIu64 " + %" PRIu64 ";", names[origin], seen->accepted[origin],
               seen->rejected[origin]);
    printf(" %" PRIu64 " under masks, %" PRIu64 " runs in doubt, %" PRIu64 " snapshots in chains\n",
           seen->masked_drafts, seen->doubts, seen->chain_snapshots);
}

static void check_drafts(const struct coverage *seen)
{
    ck_assert(seen->accepted[DRAFTS_OFF] == 0 && seen->rejected[DRAFTS_OFF] == 0);
    for (int origin = DRAFTS_OFF + 1; origin < DRAFT_ORIGINS; origin++)
        ck_assert(seen->accepted[origin] > 0 && seen->rejected[origin] > 0);
    for (int is_fixed = 0; is_fixed < 2; is_fixed++)
        ck_assert(seen->accepted_by_mode[is_fixed][0] > 0 &&
                  seen->accepted_by_mode[is_fixed][1] > 0);
    ck_assert(seen->doubts > 0 && seen->masked_drafts > 0 && seen->chain_snapshots > 0);
}

/* In a quarter of the worlds of each origin of drafts, unless a model drafts. */
static uint32_t choose_stages(uint64_t seed, const struct speculation *speculation)
{
    bool is_staged = seed / DRAFT_ORIGINS % 4 == 3 && !speculation->has_drafter;
    return is_staged ? 2 + rng_mix(seed) % (MOST_STAGES - 1) : 1;
}

static void run_world(uint64_t seed, enum export_kind exports, struct coverage *one_stage,
                      struct coverage *staged)
{
    toy_seed = seed;
    struct world world = {.rng = {rng_mix(seed)},
                          .origin = exports_states(exports) ? DRAFTS_OFF : seed % DRAFT_ORIGINS};
    struct step_limits limits = random_limits(&world.rng);
    limits.export_kind = exports;
    limits.export_width = exports == EXPORT_NOTHING ? 0 : TOY_EXPORT_WIDTH;
    if (seed / DRAFT_ORIGINS % 3 == 0)
        limits.adapter_slots = between(&world.rng, 1, 3);
    struct speculation speculation = random_speculation(&world.rng, world.origin);
    limits.stage_count = choose_stages(seed, &speculation);
    struct coverage *coverage = has_stages(&limits) ? staged : one_stage;
    struct rig *rig = world.rig =
        rig_new_speculating(&limits, &speculation, random_right_percent(&world.rng));
    world.crowd = between(&world.rng, 1, 12);
    world.mask_odds = between(&world.rng, 1, 6);
    world.restart_odds = one_in(&world.rng, 2) ? 300 : 10000;
    world.long_reply_odds = between(&world.rng, 1, 5);
    world.pause_odds = one_in(&world.rng, 2) ? between(&world.rng, 10, 200) : 10000;
    world.resume_odds = between(&world.rng, 5, MIN(world.pause_odds, 300));
    world.admin_odds = one_in(&world.rng, 3) ? 200 : 100000;
    for (uint32_t ticks = 0; rig->order_count < ORDERS_IN_A_WORLD || rig->open_orders > 0;
         ticks++) {
        REQUIRE(ticks < MAX_TICKS);
        tick(&world);
    }

    struct engine_statistics statistics = rig_statistics(rig);
    coverage->preemptions += statistics.preemptions;
    bool windowed = limits.groups.windows[limits.groups.count - 1] > 0;
    if (limits.groups.state_pages > 0)
        coverage->snapshot_hit_tokens += statistics.prefix_hit_tokens;
    else if (windowed)
        coverage->window_hit_tokens += statistics.prefix_hit_tokens;
    else
        coverage->hit_tokens += statistics.prefix_hit_tokens;
    coverage->most_open_steps = MAX(coverage->most_open_steps, rig->most_open_steps);
    coverage->copies += rig->copies;
    coverage->snapshots += rig->snapshots;
    coverage->fills += rig->fills;
    coverage->losses += rig->losses;
    coverage->skips += rig->skips;
    coverage->restarts += rig->restarts;
    coverage->convictions += rig->convictions;
    coverage->aborts += world.aborts;
    coverage->carried_over += world.carried_over;
    coverage->pauses += world.pauses;
    coverage->ousted += world.ousted;
    for (uint32_t i = 0; i < rig->order_count; i++) {
        coverage->forced_tokens += rig->orders[i]->choices[0].forced;
        coverage->loops += rig->orders[i]->choices[0].finish == FINISH_REPETITION;
        coverage->routed_rows += rig->orders[i]->experts_received;
    }
    count_drafts(&world, coverage);
    rig_free(rig);
}

static void print_coverage(const char *worlds, const struct coverage *seen)
{
    printf("%s: %" PRIu64 " pre-emptions, %" PRIu64 " + %" PRIu64 " cached tokens "
           "(without and with windows), %" PRIu64 " copies, %" PRIu64 " late masks, %" PRIu64
           " restarts, %" PRIu64 " convictions, %" PRIu64 " pauses\n",
           worlds, seen->preemptions, seen->hit_tokens, seen->window_hit_tokens, seen->copies,
           seen->skips, seen->restarts, seen->convictions, seen->pauses);
    printf("With recurrent layers: %" PRIu64 " snapshots, %" PRIu64 " cached tokens\n",
           seen->snapshots, seen->snapshot_hit_tokens);
    printf("%" PRIu64 " aborts, %" PRIu64 " replies across a change of weights\n", seen->aborts,
           seen->carried_over);
    printf("%" PRIu64 " adapters put into slots, %" PRIu64 " lost\n", seen->fills, seen->losses);
    print_drafts(seen);
}

static void check_coverage(const struct coverage *seen)
{
    ck_assert(seen->aborts > 0 && seen->carried_over > 0);
    ck_assert(seen->snapshot_hit_tokens > 0);
    ck_assert(seen->forced_tokens > 0 && seen->routed_rows > 0 && seen->loops > 0);
    ck_assert(seen->losses > 0 && seen->fills > seen->losses);
    ck_assert(seen->preemptions > 0 && seen->hit_tokens > 0 && seen->window_hit_tokens > 0);
    ck_assert(seen->copies > 0 && seen->skips > 0 && seen->restarts > 0 && seen->convictions > 0);
    ck_assert(seen->pauses > 0 && seen->ousted > 0);
}

static void check_stages(const struct coverage *seen)
{
    ck_assert(seen->most_open_steps == MOST_STAGES + 1 && seen->doubts == 0);
    ck_assert(seen->accepted[DRAFTS_NGRAM] > 0 && seen->rejected[DRAFTS_NGRAM] > 0);
    ck_assert(seen->masked_drafts > 0 && seen->chain_snapshots > 0);
}

START_TEST(every_reply_equals_solo_in_any_world)
{
    struct seed_range seeds = simulation_seeds(DEFAULT_SEEDS);
    uint64_t count = seeds.count;
    struct coverage one_stage = {0};
    struct coverage staged = {0};
    for (uint64_t seed = seeds.first; seed < seeds.first + count; seed++)
        run_world(seed, seed % 5 < 2 ? EXPORT_EXPERTS : EXPORT_NOTHING, &one_stage, &staged);
    printf("%" PRIu64 " worlds\n", count);
    print_coverage("With one stage", &one_stage);
    print_coverage("With several", &staged);
    if (count >= DEFAULT_SEEDS) {
        check_coverage(&one_stage);
        check_drafts(&one_stage);
        check_coverage(&staged);
        check_stages(&staged);
    }
}
END_TEST

START_TEST(every_vector_equals_solo_in_any_world)
{
    enum export_kind exports = _i == 0 ? EXPORT_OUTPUT_STATES : EXPORT_ALL_STATES;
    struct seed_range seeds = simulation_seeds(DEFAULT_SEEDS);
    struct coverage seen = {0};
    for (uint64_t i = 0; i < DIVIDE_UP(seeds.count, SEEDS_FOR_EACH_POOLING_SEED); i++)
        run_world(seeds.first + i, exports, &seen, &seen);
    if (seeds.count < DEFAULT_SEEDS)
        return;
    ck_assert(seen.preemptions > 0 && seen.restarts > 0 && seen.convictions > 0);
    ck_assert(seen.hit_tokens > 0 && seen.window_hit_tokens > 0 && seen.snapshot_hit_tokens > 0);
    ck_assert(seen.aborts > 0 && seen.ousted > 0 && seen.most_open_steps > MAX_STEPS_IN_FLIGHT);
    ck_assert(seen.losses > 0 && seen.fills > seen.losses);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("simulation");
    TCase *worlds = tcase_create("worlds");
    tcase_add_test(worlds, every_reply_equals_solo_in_any_world);
    tcase_add_loop_test(worlds, every_vector_equals_solo_in_any_world, 0, 2);
    suite_add_tcase(suite, worlds);
    return suite;
}
