#include "tests/engine/rig.h"

#include <string.h>

#include "runtime/engine/roster/recovery.h"

enum {
    /* Far more than any test's work. A batcher that goes round in circles gets here. */
    MAX_MOVES = 2000000,
    MAX_PAGES = 512,
};

struct step_limits rig_limits(uint32_t max_rows, uint32_t max_sequences, uint32_t page_count)
{
    return (struct step_limits){
        .vocabulary = TOY_VOCABULARY,
        .max_context = MIN(page_count * PAGE_TOKENS, ORDER_MAX_TOKENS),
        .max_rows = max_rows,
        .max_outputs = max_rows,
        .max_history = max_sequences * ORDER_MAX_TOKENS,
        .max_sequences = max_sequences,
        .page_count = page_count,
        .groups = {.count = 1},
    };
}

void rig_ignore_request(void *context, struct request *request)
{
    (void)context;
    (void)request;
}

static bool queue_mask(void *context, struct sequence *sequence)
{
    struct rig *rig = context;
    rig->mask_jobs[rig->mask_job_count++] = fake_masks_submit(sequence);
    return true;
}

static void start_device(struct rig *rig)
{
    fake_device_free(rig->device);
    rig->has_loss = false;
    rig->device = fake_device_new(&rig->limits);
    if (rig->speculation.has_drafter)
        fake_device_add_drafter(rig->device, rig->right_percent);
}

struct speculation rig_speculation(uint32_t max_drafts)
{
    return (struct speculation){
        .max_drafts = max_drafts,
        .longest_ngram = 4,
        .shortest_ngram = 2,
        .free_rows = 200,
        .drafter_cost = 0.05F,
        .drafter_cost_per_draft = 0.05F,
        .overlaps_steps = true,
    };
}

struct rig *rig_new_speculating(const struct step_limits *limits,
                                const struct speculation *speculation, uint32_t right_percent)
{
    struct rig *rig = calloc(1, sizeof *rig);
    REQUIRE(rig && limits->max_sequences <= RIG_MAX_SLOTS && limits->page_count <= MAX_PAGES);
    struct error err = {0};
    struct batcher_hooks hooks = {rig, rig_ignore_request, queue_mask, rig_ignore_request};
    rig->limits = *limits;
    rig->limits.max_drafts = speculation->max_drafts;
    rig->speculation = *speculation;
    rig->right_percent = right_percent;
    rig->outbox = outbox_new(&err);
    rig->batcher = batcher_new(&rig->limits, speculation, &hooks, rig->outbox, &err);
    REQUIRE(rig->outbox && rig->batcher);
    start_device(rig);
    toy_weights = 0;
    return rig;
}

struct rig *rig_new(const struct step_limits *limits)
{
    return rig_new_speculating(limits, &(struct speculation){0}, 0);
}

static void count_table(const struct page_table *table, uint32_t *owners)
{
    for (uint32_t group = 0; table && group < table->groups->count; group++) {
        for (uint32_t index = table->first[group]; index < table->length; index++)
            owners[page_table_get(table, index, group)]++;
    }
    for (uint32_t i = 0; table && i < table->groups->state_pages; i++) {
        if (table->state.has_own)
            owners[page_table_own_state(table)[i]]++;
        if (table->state.has_origin)
            owners[page_table_origin(table)[i]]++;
    }
}

/* Counts every page's owners anew and compares with the pool's books. */
static void audit_pages(const struct rig *rig)
{
    const struct roster *roster = batcher_roster(rig->batcher);
    uint32_t owners[MAX_PAGES] = {0};
    for (uint32_t i = 0; i < roster->seated_count; i++)
        count_table(roster->seated[i]->seat.table, owners);
    for (uint32_t i = 0; i < rig->order_count; i++) {
        if (!rig->orders[i]->done)
            count_table(rig->orders[i]->request->roster.shared_prompt, owners);
    }
    for (uint32_t step = 0; step < batcher_open_steps(rig->batcher); step++) {
        for (uint32_t i = 0; i < rig->step_pages[step].count; i++)
            owners[rig->step_pages[step].pages[i]]++;
    }

    uint32_t unowned = 0;
    uint32_t cached = 0;
    uint32_t dirty = 0;
    for (int32_t page = 0; page < (int32_t)rig->limits.page_count; page++) {
        REQUIRE(page_pool_owners(roster->pool, page) == owners[page]);
        if (owners[page] > 0)
            continue;
        unowned++;
        if (prefix_index_holds(page_pool_index(roster->pool), page))
            cached++;
        else
            dirty += !fake_device_page_is_wiped(rig->device, (uint32_t)page);
    }
    REQUIRE(unowned == page_pool_available(roster->pool));
    REQUIRE(cached == page_pool_cached(roster->pool));
    bool free_pages_are_wiped_or_due = dirty <= page_pool_wipes_due(roster->pool);
    REQUIRE(free_pages_are_wiped_or_due);
}

static void audit_adapters(const struct rig *rig)
{
    const struct roster *roster = batcher_roster(rig->batcher);
    uint32_t users[1 + TOY_ADAPTERS] = {0};
    for (uint32_t i = 0; i < roster->seated_count; i++)
        users[roster->seated[i]->seat.adapter]++;
    for (uint32_t slot = 1; slot <= rig->limits.adapter_slots; slot++)
        REQUIRE(users[slot] == roster->adapters.slots[slot].users);
}

static bool settle(struct rig *rig)
{
    batcher_finish_requests(rig->batcher, 1);
    outbox_publish(rig->outbox);
    for (struct event event; outbox_next(rig->outbox, &event);) {
        order_receive(&event);
        rig->open_orders -= event.kind == EVENT_DONE;
    }
    audit_pages(rig);
    audit_adapters(rig);
    return true;
}

struct order *rig_submit(struct rig *rig, struct order *order)
{
    static const int32_t eos = TOY_EOS;
    struct request_rules rules = {TOY_VOCABULARY,  rig->limits.max_context, &eos, 1,
                                  toy_tokenizer(), rig->limits.export_kind};
    struct error err = {0};
    order_expect(order, &rig->limits);
    order->may_fail |= order->spec.adapter == toy_adapter(TOY_LOST_ADAPTER);
    /* The batcher only asks whether there is a grammar. */
    if (order->mask)
        order->spec.grammar = (const struct grammar *)order;
    order->request = request_new(&order->spec, &rules, 0, &err);
    rig_adopt(rig, order);
    return order;
}

void rig_adopt(struct rig *rig, struct order *order)
{
    REQUIRE(order->request && rig->order_count < RIG_MAX_ORDERS);
    rig->orders[rig->order_count++] = order;
    rig->open_orders++;
    batcher_add(rig->batcher, order->request);
    settle(rig);
}

static void forget_order(struct rig *rig, const struct order *order)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < rig->order_count; i++) {
        if (rig->orders[i] != order)
            rig->orders[kept++] = rig->orders[i];
    }
    REQUIRE(kept == --rig->order_count);
    rig->open_orders--;
}

uint32_t rig_withdraw(struct rig *rig, const struct withdrawal *withdrawal, struct order **orders)
{
    struct request_list withdrawn = TAILQ_HEAD_INITIALIZER(withdrawn);
    batcher_withdraw(rig->batcher, withdrawal, &withdrawn);
    uint32_t count = 0;
    for (struct request *request; (request = request_list_pop(&withdrawn)); count++) {
        orders[count] = request->input.owner;
        forget_order(rig, orders[count]);
    }
    settle(rig);
    return count;
}

void rig_cancel(struct rig *rig, struct order *order)
{
    order->may_fail = true;
    order->request->abandoned = true;
    batcher_fail_abandoned(rig->batcher, &(struct error){ERROR_UNAVAILABLE, "cancelled"});
    settle(rig);
}

void rig_set_paused(struct rig *rig, struct order *order, bool paused)
{
    order->request->wants_pause = paused;
    batcher_follow_pauses(rig->batcher);
    settle(rig);
}

void rig_restart(struct rig *rig)
{
    rig->restarts++;
    rig->convictions += batcher_recover(rig->batcher, &(struct error){ERROR_DEVICE, "it died"});
    start_device(rig);
    settle(rig);
}

void rig_abort(struct rig *rig, struct order *order)
{
    order->may_abort = true;
    order->request->wants_abort = true;
    batcher_fail_abandoned(rig->batcher, &(struct error){ERROR_UNAVAILABLE, "cancelled"});
    settle(rig);
}

void rig_clear_cache(struct rig *rig)
{
    batcher_clear_cache(rig->batcher);
    REQUIRE(rig_statistics(rig).cached_pages == 0);
    settle(rig);
}

void rig_replace_workers(struct rig *rig, uint64_t weights)
{
    REQUIRE(batcher_is_settled(rig->batcher));
    batcher_forget_workers(rig->batcher);
    batcher_name_weights(rig->batcher, weights);
    toy_weights = weights;
    start_device(rig);
    for (uint32_t i = 0; i < rig->order_count; i++) {
        struct order *order = rig->orders[i];
        if (!order->done && order->request->queue.lane)
            order_expect_anew(order, &rig->limits);
    }
    settle(rig);
}

static struct tenant tenant_of(const struct sequence *sequence)
{
    const struct order *order = sequence->request->input.owner;
    struct tenant tenant = {.realm = (uintptr_t)order};
    tenant.sequence = (uintptr_t)&order->choices[sequence->choice];
    if (order->spec.scope.enabled)
        memcpy(&tenant.realm, order->spec.scope.digest.bytes, sizeof tenant.realm);
    tenant.realm ^= toy_adapter_values(order->spec.adapter);
    return tenant;
}

static void note_step_pages(struct rig *rig, const struct batch *batch)
{
    const struct page_groups *groups = &rig->limits.groups;
    struct step_pages *owned = &rig->step_pages[batcher_open_steps(rig->batcher) - 1];
    owned->count = 0;
    for (uint32_t i = 0; i < batch->copy_count; i++)
        owned->pages[owned->count++] = batch->copies[i].from;
    for (uint32_t i = 0; i < batch->sequence_count; i++) {
        const struct batch_sequence *sequence = &batch->sequences[i];
        const int32_t *pages = &batch->pages[sequence_state_start(sequence, groups, 1)];
        for (uint32_t at = 0; at < sequence->snapshot_count * groups->state_pages; at++)
            owned->pages[owned->count++] = (uint32_t)pages[at];
        rig->snapshots += sequence->snapshot_count;
        rig->chain_snapshots += sequence->draft_count > 0 ? sequence->snapshot_count : 0;
        rig->doubts += sequence->doubt > 0;
    }
}

static void fill_slots(struct rig *rig)
{
    uint32_t slot;
    for (const struct adapter *adapter; (adapter = batcher_next_adapter(rig->batcher, &slot));) {
        rig->has_loss |= !fake_device_fill_slot(rig->device, slot, adapter);
        rig->fills++;
    }
}

bool rig_forward(struct rig *rig)
{
    const struct batch *batch = batcher_next_batch(rig->batcher, 1);
    if (!batch)
        return false;
    const struct roster *roster = batcher_roster(rig->batcher);
    struct tenant tenants[RIG_MAX_SLOTS] = {0};
    for (uint32_t i = 0; i < roster->seated_count; i++)
        tenants[roster->seated[i]->seat.slot] = tenant_of(roster->seated[i]);
    for (uint32_t i = 0; i < batch->sequence_count; i++) {
        const struct request *request = roster->slots[batch->sequences[i].slot].holder->request;
        REQUIRE((!request->wants_pause && !request->batcher.held) ||
                recovery_suspects_any(request));
    }
    fill_slots(rig);
    fake_device_forward(rig->device, batch, tenants);

    note_step_pages(rig, batch);
    rig->most_open_steps = MAX(rig->most_open_steps, batcher_open_steps(rig->batcher));
    rig->copies += batch->copy_count;
    rig->drafter_passes += batch->draft_depth;
    rig->batch = batch;
    return settle(rig);
}

bool rig_sample(struct rig *rig)
{
    enum sampling_need need = batcher_sampling_need(rig->batcher);
    if (need == SAMPLING_SENT || need == SAMPLING_NEEDS_RESULTS)
        return false;
    rig->skips += need == SAMPLING_NEEDS_MASKS;
    const struct sampling *sampling = batcher_next_sampling(rig->batcher);
    for (uint32_t i = 0; i < sampling->output_count; i++) {
        const struct output_request *output = &sampling->outputs[i];
        rig->masked_drafts += output->draft_index > 0 && output->mask != NO_MASK;
    }
    fake_device_sample(rig->device, sampling);
    return settle(rig);
}

bool rig_return_step(struct rig *rig)
{
    if (!fake_device_has_results(rig->device))
        return false;
    const struct output_result *results = fake_device_results(rig->device);
    if (!results) {
        rig_restart(rig);
        return true;
    }
    if (rig->has_loss)
        batcher_lose_adapter(rig->batcher, &toy_adapter(TOY_LOST_ADAPTER)->digest,
                             &(struct error){ERROR_SYSTEM, "its files are gone"});
    rig->losses += rig->has_loss;
    rig->has_loss = false;
    batcher_apply_results(rig->batcher, results, fake_device_exports(rig->device), 1);
    memmove(rig->step_pages, rig->step_pages + 1,
            batcher_open_steps(rig->batcher) * sizeof *rig->step_pages);
    return settle(rig);
}

bool rig_finish_mask(struct rig *rig, uint32_t job)
{
    if (job >= rig->mask_job_count)
        return false;
    struct sequence *sequence = rig->mask_jobs[job].sequence;
    fake_masks_compute(&rig->mask_jobs[job]);
    rig->mask_jobs[job] = rig->mask_jobs[--rig->mask_job_count];
    batcher_mask_done(rig->batcher, sequence, NULL);
    return settle(rig);
}

bool rig_advance(struct rig *rig)
{
    return rig_finish_mask(rig, 0) || rig_sample(rig) || rig_forward(rig) || rig_return_step(rig);
}

void rig_run_until_done(struct rig *rig, const struct order *order)
{
    for (uint32_t moves = 0; !order->done; moves++)
        REQUIRE(rig_advance(rig) && moves < MAX_MOVES);
}

void rig_run_until_idle(struct rig *rig)
{
    for (uint32_t moves = 0; rig_advance(rig); moves++)
        REQUIRE(moves < MAX_MOVES);
    bool every_request_has_ended = rig->open_orders == 0;
    REQUIRE(every_request_has_ended);
}

struct engine_statistics rig_statistics(const struct rig *rig)
{
    struct engine_statistics statistics;
    batcher_read_statistics(rig->batcher, &statistics);
    return statistics;
}

void rig_free(struct rig *rig)
{
    rig_run_until_idle(rig);
    struct engine_statistics statistics = rig_statistics(rig);
    REQUIRE(statistics.running_requests == 0 && statistics.waiting_requests == 0);
    REQUIRE(statistics.live_pages == 0);
    uint32_t unwiped = 0;
    for (uint32_t page = 0; page < rig->limits.page_count; page++)
        unwiped += !fake_device_page_is_wiped(rig->device, page);
    REQUIRE(unwiped == statistics.cached_pages);

    for (uint32_t i = 0; i < rig->order_count; i++)
        free(rig->orders[i]);
    fake_device_free(rig->device);
    batcher_free(rig->batcher);
    outbox_free(rig->outbox);
    free(rig);
}
