#include "tests/engine/fake_device.h"

#include <stdlib.h>
#include <string.h>

/* As in kernels/recurrence.h, the last position is only in the log. */
struct fake_state {
    uint32_t end;
    uint32_t layer;
    uint64_t memory;
    uint64_t logged_input;
};

struct fake_page {
    uint64_t cells[PAGE_TOKENS];
    uint32_t filled;
    struct fake_state state; /* In place of cells. */
    bool copied;             /* And not written since. */
    struct tenant writer;
    uint64_t named_in; /* Steps count from 1. */
    uint64_t written_in;
    uint32_t written_by; /* A slot. */
};

struct fake_slot {
    uint64_t sequence;
    uint64_t named_in;
    int32_t token;
    uint64_t counts;
};

struct fake_step {
    struct output_result *results;
    bool fatal;
};

struct fake_device {
    struct step_limits limits;
    struct fake_page *pages;
    struct fake_slot *slots;
    uint64_t *row_states;
    uint64_t *output_states;
    uint32_t output_count;
    struct fake_step steps[MAX_STEPS_IN_FLIGHT];
    uint64_t forwarded;
    uint64_t sampled;
    uint64_t returned;
};

static void *allocate(size_t count, size_t size)
{
    void *items = calloc(count, size);
    REQUIRE(items);
    return items;
}

struct fake_device *fake_device_new(const struct step_limits *limits)
{
    struct fake_device *device = allocate(1, sizeof *device);
    device->limits = *limits;
    device->pages = allocate(limits->page_count, sizeof *device->pages);
    device->slots = allocate(limits->max_sequences, sizeof *device->slots);
    device->row_states = allocate(limits->max_rows, sizeof(uint64_t));
    device->output_states = allocate(limits->max_outputs, sizeof(uint64_t));
    for (int i = 0; i < MAX_STEPS_IN_FLIGHT; i++)
        device->steps[i].results = allocate(limits->max_outputs, sizeof(struct output_result));
    return device;
}

void fake_device_free(struct fake_device *device)
{
    if (!device)
        return;
    for (int i = 0; i < MAX_STEPS_IN_FLIGHT; i++)
        free(device->steps[i].results);
    free(device->output_states);
    free(device->row_states);
    free(device->slots);
    free(device->pages);
    free(device);
}

static struct fake_step *newest_step(struct fake_device *device)
{
    return &device->steps[device->forwarded % MAX_STEPS_IN_FLIGHT];
}

static struct fake_page *name_page(struct fake_device *device, uint32_t page)
{
    REQUIRE(page < device->limits.page_count);
    device->pages[page].named_in = device->forwarded;
    return &device->pages[page];
}

static bool is_wiped(const struct fake_page *page)
{
    return page->filled == 0 && page->state.end == 0;
}

static void wipe_and_copy(struct fake_device *device, const struct batch *batch)
{
    for (uint32_t i = 0; i < batch->wipe_count; i++) {
        REQUIRE(batch->wipes[i] < device->limits.page_count);
        struct fake_page *page = &device->pages[batch->wipes[i]];
        REQUIRE(page->named_in <= device->returned);
        *page = (struct fake_page){0};
    }
    for (uint32_t i = 0; i < batch->copy_count; i++) {
        struct fake_page *to = name_page(device, batch->copies[i].to);
        REQUIRE(is_wiped(to));
        *to = *name_page(device, batch->copies[i].from);
        to->copied = true;
    }
}

static void note_writer(const struct fake_device *device, struct fake_page *page, uint32_t slot,
                        struct tenant tenant)
{
    page->copied = false;
    page->writer = tenant;
    page->written_in = device->forwarded;
    page->written_by = slot;
}

static void write_cell(struct fake_device *device, struct fake_page *page, uint32_t offset,
                       uint64_t cell, uint32_t slot, struct tenant tenant)
{
    REQUIRE(page->state.end == 0);
    if (page->copied) {
        REQUIRE(offset <= page->filled && page->writer.realm == tenant.realm);
    } else if (page->filled == 0) {
        REQUIRE(offset == 0);
    } else {
        bool was_wiped_for_this_sequence = page->writer.sequence == tenant.sequence;
        REQUIRE(was_wiped_for_this_sequence);
        REQUIRE(offset == page->filled || offset + 1 == page->filled); /* The latter is a redo. */
    }
    page->cells[offset] = cell;
    page->filled = offset + 1;
    note_writer(device, page, slot, tenant);
}

static uint64_t attend(const struct fake_device *device, const int32_t *table, uint64_t state,
                       uint32_t position, uint32_t window)
{
    uint32_t first = window > 0 && position >= window ? position + 1 - window : 0;
    for (uint32_t at = first; at <= position; at++)
        state = toy_attend(state, device->pages[table[at / PAGE_TOKENS]].cells[at % PAGE_TOKENS]);
    return state;
}

static const int32_t *table_of(const struct batch *batch, const struct batch_sequence *sequence,
                               uint32_t group)
{
    uint32_t length = pages_for(sequence->first_position + sequence->row_count);
    REQUIRE(sequence->first_page + (group + 1) * length <= batch->page_count);
    return &batch->pages[sequence->first_page + group * length];
}

static void run_group(struct fake_device *device, const struct batch *batch,
                      const struct batch_sequence *sequence, uint32_t group, struct tenant tenant)
{
    const int32_t *table = table_of(batch, sequence, group);
    uint32_t window = device->limits.groups.windows[group];
    uint32_t end = sequence->first_position + sequence->row_count;
    for (uint32_t index = 0; index < pages_for(end); index++) {
        bool behind =
            window > 0 && (index + 1) * PAGE_TOKENS + window <= sequence->first_position + 1;
        REQUIRE(behind == (table[index] == NO_PAGE));
        if (!behind)
            name_page(device, (uint32_t)table[index]);
    }
    uint64_t *state = &device->row_states[sequence->first_row];
    for (uint32_t at = sequence->first_position; at < end; at++, state++) {
        write_cell(device, &device->pages[table[at / PAGE_TOKENS]], at % PAGE_TOKENS,
                   toy_cell(*state), sequence->slot, tenant);
        *state = attend(device, table, *state, at, window);
    }
}

/* State 0 is the sequence's own, and the others are its snapshots. */
static struct fake_page *state_page(struct fake_device *device, const struct batch *batch,
                                    const struct batch_sequence *sequence, uint32_t state,
                                    uint32_t layer)
{
    uint32_t index = sequence_state_start(sequence, &device->limits.groups, state) + layer;
    REQUIRE(index < batch->page_count);
    return name_page(device, (uint32_t)batch->pages[index]);
}

/* The memory of all positions before the sequence's first row. */
static uint64_t resume(const struct fake_page *own, const struct batch_sequence *sequence,
                       uint32_t layer, struct tenant tenant)
{
    if (is_wiped(own)) {
        REQUIRE(sequence->first_position == 0 && sequence->settled == 0);
        return 0;
    }
    bool is_its_own =
        own->copied ? own->writer.realm == tenant.realm : own->writer.sequence == tenant.sequence;
    REQUIRE(is_its_own);
    REQUIRE(own->state.layer == layer && own->state.end == sequence->settled + 1);
    if (sequence->settled == sequence->first_position)
        return own->state.memory;
    REQUIRE(sequence->settled + 1 == sequence->first_position);
    return toy_recur(own->state.memory, own->state.logged_input);
}

static void run_recurrent_layer(struct fake_device *device, const struct batch *batch,
                                const struct batch_sequence *sequence, uint32_t layer,
                                struct tenant tenant)
{
    struct fake_page *own = state_page(device, batch, sequence, 0, layer);
    uint64_t memory = resume(own, sequence, layer, tenant);
    uint32_t saved = 0;
    for (uint32_t i = 0; i < sequence->row_count; i++) {
        uint64_t *row = &device->row_states[sequence->first_row + i];
        own->state = (struct fake_state){sequence->first_position + i + 1, layer, memory, *row};
        note_writer(device, own, sequence->slot, tenant);
        if (saved < sequence->snapshot_count && sequence->snapshot_ends[saved] == own->state.end) {
            struct fake_page *snapshot = state_page(device, batch, sequence, ++saved, layer);
            REQUIRE(is_wiped(snapshot));
            *snapshot = *own;
        }
        memory = toy_recur(memory, *row);
        *row = memory;
    }
    REQUIRE(saved == sequence->snapshot_count);
}

static void run_sequence(struct fake_device *device, const struct batch *batch,
                         const struct batch_sequence *sequence, struct tenant tenant)
{
    struct fake_slot *slot = &device->slots[sequence->slot];
    REQUIRE(slot->named_in < device->forwarded);
    REQUIRE(slot->sequence == tenant.sequence || slot->named_in <= device->returned);
    slot->sequence = tenant.sequence;
    slot->named_in = device->forwarded;

    for (uint32_t i = 0; i < sequence->row_count; i++) {
        int32_t token = batch->tokens[sequence->first_row + i];
        token = token == TOKEN_FROM_SLOT ? slot->token : token;
        REQUIRE(token >= 0 && token < TOY_VOCABULARY);
        newest_step(device)->fatal |= token == TOY_KILLER_TOKEN;
        device->row_states[sequence->first_row + i] =
            toy_embed(token, sequence->first_position + i);
    }
    for (uint32_t layer = 0; layer < device->limits.groups.state_pages; layer++)
        run_recurrent_layer(device, batch, sequence, layer, tenant);
    for (uint32_t group = 0; group < device->limits.groups.count; group++)
        run_group(device, batch, sequence, group, tenant);
}

/* Once all of the step's writes are known. */
static void check_reads(const struct fake_device *device, const struct batch *batch,
                        const struct batch_sequence *sequence, struct tenant tenant)
{
    uint32_t length = pages_for(sequence->first_position + sequence->row_count);
    for (uint32_t group = 0; group < device->limits.groups.count; group++) {
        const int32_t *table = table_of(batch, sequence, group);
        for (uint32_t index = 0; index < length; index++) {
            if (table[index] == NO_PAGE)
                continue;
            const struct fake_page *page = &device->pages[table[index]];
            bool is_from_the_same_scope = page->writer.realm == tenant.realm;
            REQUIRE(is_from_the_same_scope);
            REQUIRE(page->filled == PAGE_TOKENS || index == length - 1);
            REQUIRE(page->written_in < device->forwarded || page->written_by == sequence->slot);
        }
    }
}

static void check_shape(const struct step_limits *limits, const struct batch *batch)
{
    REQUIRE(batch->row_count <= limits->max_rows && batch->output_count <= limits->max_outputs);
    REQUIRE(batch->wipe_count <= limits->page_count && batch->copy_count <= limits->page_count);
    uint32_t rows = 0;
    for (uint32_t i = 0; i < batch->sequence_count; i++) {
        const struct batch_sequence *sequence = &batch->sequences[i];
        REQUIRE(sequence->slot < limits->max_sequences);
        REQUIRE(sequence->first_row == rows && sequence->row_count > 0);
        REQUIRE(sequence->first_position + sequence->row_count <= limits->max_context);
        bool single_rows_come_first = sequence->row_count > 1 || rows == i;
        REQUIRE(single_rows_come_first);
        rows += sequence->row_count;
    }
    REQUIRE(rows == batch->row_count);
    for (uint32_t i = 0; i < batch->output_count; i++) {
        REQUIRE(batch->output_rows[i] < rows);
        REQUIRE(i == 0 || batch->output_rows[i - 1] < batch->output_rows[i]);
    }
}

static struct tenant tenant_of(const struct tenant *tenants, const struct batch_sequence *sequence)
{
    return tenants ? tenants[sequence->slot] : (struct tenant){0};
}

void fake_device_forward(struct fake_device *device, const struct batch *batch,
                         const struct tenant *tenants)
{
    REQUIRE(device->sampled == device->forwarded);
    REQUIRE(device->forwarded - device->returned < MAX_STEPS_IN_FLIGHT);
    check_shape(&device->limits, batch);
    device->forwarded++;
    newest_step(device)->fatal = false;
    wipe_and_copy(device, batch);
    const struct batch_sequence *sequences = batch->sequences;
    for (uint32_t i = 0; i < batch->sequence_count; i++)
        run_sequence(device, batch, &sequences[i], tenant_of(tenants, &sequences[i]));
    for (uint32_t i = 0; i < batch->sequence_count; i++)
        check_reads(device, batch, &sequences[i], tenant_of(tenants, &sequences[i]));
    device->output_count = batch->output_count;
    for (uint32_t i = 0; i < batch->output_count; i++)
        device->output_states[i] = device->row_states[batch->output_rows[i]];
}

static void reset_slot(struct fake_device *device, const struct sampling *sampling,
                       const struct slot_reset *reset)
{
    uint32_t length = reset->prompt_count + reset->generated_count;
    REQUIRE(reset->first_token + length <= sampling->history_count);
    uint64_t counts = 0;
    for (uint32_t i = 0; i < length; i++)
        counts += toy_count(sampling->history[reset->first_token + i], i >= reset->prompt_count);
    device->slots[reset->slot].counts = counts;
}

static struct output_result answer(struct fake_device *device, const struct sampling *sampling,
                                   uint32_t output)
{
    const struct output_request *request = &sampling->outputs[output];
    if (request->kind == OUTPUT_SKIP)
        return (struct output_result){.status = OUTPUT_NOT_FINITE}; /* Nobody may read it. */
    REQUIRE(request->first_edit + request->edit_count <= sampling->edit_count);
    REQUIRE(request->mask == NO_MASK || (uint32_t)request->mask < sampling->mask_count);
    const struct logit_edit *edits =
        request->edit_count ? &sampling->edits[request->first_edit] : NULL;
    for (uint32_t i = 1; i < request->edit_count; i++)
        REQUIRE(edits[i - 1].token < edits[i].token);

    struct fake_slot *slot = &device->slots[request->slot];
    uint32_t mask = request->mask == NO_MASK ? UINT32_MAX : sampling->masks[request->mask];
    struct output_result result =
        toy_output(device->output_states[output], request, slot->counts, edits, mask);
    if (request->kind == OUTPUT_DRAW) {
        slot->token = result.token;
        slot->counts += toy_count(result.token, true);
    }
    return result;
}

void fake_device_sample(struct fake_device *device, const struct sampling *sampling)
{
    REQUIRE(++device->sampled == device->forwarded);
    REQUIRE(sampling->output_count == device->output_count);
    REQUIRE(sampling->history_count <= device->limits.max_history);
    for (uint32_t i = 0; i < sampling->reset_count; i++)
        reset_slot(device, sampling, &sampling->resets[i]);
    for (uint32_t i = 0; i < sampling->output_count; i++)
        newest_step(device)->results[i] = answer(device, sampling, i);
}

bool fake_device_has_results(const struct fake_device *device)
{
    return device->returned < device->sampled;
}

const struct output_result *fake_device_results(struct fake_device *device)
{
    REQUIRE(fake_device_has_results(device));
    const struct fake_step *step = &device->steps[++device->returned % MAX_STEPS_IN_FLIGHT];
    return step->fatal ? NULL : step->results;
}

bool fake_device_page_is_wiped(const struct fake_device *device, uint32_t page)
{
    return is_wiped(&device->pages[page]);
}
