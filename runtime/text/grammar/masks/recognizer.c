#include "runtime/text/grammar/masks/recognizer.h"

#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"

enum {
    MATCH_STEPS = 4 * 1000 * 1000,
    MATCH_BYTES = 48 << 20,
    MAX_PLACE_WORDS = 1 << 17,
};

void recognizer_start(struct recognizer *recognizer, const struct node *nodes)
{
    *recognizer = (struct recognizer){
        .nodes = nodes,
        .budget.steps_left = MATCH_STEPS,
        .budget.bytes_left = MATCH_BYTES,
        .budget.when_spent = "the constraint is too ambiguous or too deeply nested to follow here",
        .frames.budget = &recognizer->budget,
        .known.budget = &recognizer->budget,
        .visited.budget = &recognizer->budget,
        .state_count = FIRST_STATE,
    };
}

void recognizer_release(struct recognizer *recognizer)
{
    intern_table_release(&recognizer->frames);
    intern_table_release(&recognizer->known);
    intern_table_release(&recognizer->visited);
    free(recognizer->states);
    words_release(&recognizer->readers);
    words_release(&recognizer->pending);
    words_release(&recognizer->callers);
    budget_release(&recognizer->budget);
}

void findings_release(struct findings *findings)
{
    words_release(&findings->token_readers);
    words_release(&findings->open_strings);
}

void thread_push(struct budget *budget, struct words *threads, struct thread thread)
{
    if (!BUDGET_RESERVE(budget, threads->items, threads->capacity, threads->count + THREAD_WORDS))
        return;
    threads->items[threads->count++] = thread.node;
    threads->items[threads->count++] = thread.frame;
    threads->items[threads->count++] = thread.counter;
}

static void push_at(struct recognizer *recognizer, struct words *threads, struct thread thread,
                    uint32_t node)
{
    thread.node = node;
    thread_push(&recognizer->budget, threads, thread);
}

static bool is_first_visit(struct recognizer *recognizer, struct thread thread)
{
    size_t count = recognizer->visited.count;
    intern(&recognizer->visited, (uint32_t[]){thread.node, thread.frame, thread.counter},
           THREAD_WORDS);
    return recognizer->visited.count > count;
}

static void return_to_callers(struct recognizer *recognizer, uint32_t frame,
                              struct findings *findings)
{
    if (frame == NO_ID)
        findings->is_complete = true;
    else if (is_first_visit(recognizer, (struct thread){NODE_RETURN, frame, 0}))
        words_append(&recognizer->budget, &recognizer->pending,
                     intern_key(&recognizer->frames, frame),
                     intern_length(&recognizer->frames, frame));
}

/* Runs a thread until it needs input. */
static void run_thread(struct recognizer *recognizer, struct thread thread,
                       struct findings *findings)
{
    struct budget *budget = &recognizer->budget;
    while (budget_spend(budget, 1)) {
        const struct node *node = &recognizer->nodes[thread.node];
        if (node->is_join && !is_first_visit(recognizer, thread))
            return;
        switch (node->kind) {
        case NODE_FORK:
            push_at(recognizer, &recognizer->pending, thread, node->argument);
            break;
        case NODE_COUNT:
            if (thread.counter++ >= node->argument)
                return;
            break;
        case NODE_OPEN_STRING:
            if (!findings->holds_back_strings)
                break;
            thread_push(budget, &findings->open_strings, thread);
            return;
        case NODE_CALL:
            words_push(budget, &recognizer->callers, node->argument);
            push_at(recognizer, &recognizer->callers, thread, node->next);
            return;
        case NODE_RETURN:
            return_to_callers(recognizer, thread.frame, findings);
            return;
        case NODE_BYTES:
            thread_push(budget, &recognizer->readers, thread);
            return;
        case NODE_TOKEN:
            thread_push(budget, &findings->token_readers, thread);
            return;
        default:
            return;
        }
        thread.node = node->next;
    }
}

static void run_pending(struct recognizer *recognizer, struct findings *findings)
{
    struct words *pending = &recognizer->pending;
    while (pending->count > 0) {
        pending->count -= THREAD_WORDS;
        run_thread(recognizer, thread_at(pending->items + pending->count), findings);
    }
}

static int compare_records(const void *left, const void *right, void *record_words)
{
    return memcmp(left, right, *(const size_t *)record_words * sizeof(uint32_t));
}

/* Gives equal sets of records equal words. */
static void sort_distinct(struct budget *budget, struct words *list, size_t record_words)
{
    size_t record_bytes = record_words * sizeof(uint32_t);
    if (list->count <= record_words || !budget_spend(budget, list->count))
        return;
    qsort_r(list->items, list->count / record_words, record_bytes, compare_records, &record_words);
    size_t kept = record_words;
    for (size_t at = record_words; at < list->count; at += record_words) {
        if (memcmp(list->items + at, list->items + kept - record_words, record_bytes) == 0)
            continue;
        memmove(list->items + kept, list->items + at, record_bytes);
        kept += record_words;
    }
    list->count = kept;
}

/* `callers` has records of a rule and a thread. Starts each rule once, for all its callers. */
static void start_rules(struct recognizer *recognizer, struct findings *findings)
{
    const size_t record_words = 1 + THREAD_WORDS;
    struct words *callers = &recognizer->callers;
    struct words *frame = &recognizer->pending; /* Free between runs. */
    sort_distinct(&recognizer->budget, callers, record_words);
    for (size_t at = 0; at < callers->count && !recognizer->budget.failed;) {
        uint32_t rule = callers->items[at];
        for (; at < callers->count && callers->items[at] == rule; at += record_words)
            thread_push(&recognizer->budget, frame, thread_at(callers->items + at + 1));
        struct thread start = {rule, intern(&recognizer->frames, frame->items, frame->count), 0};
        frame->count = 0;
        run_thread(recognizer, start, findings);
        run_pending(recognizer, findings);
    }
    callers->count = 0;
}

/* Makes the state of the pending threads. */
static uint32_t settle(struct recognizer *recognizer, struct findings *findings)
{
    struct budget *budget = &recognizer->budget;
    size_t first_reader = recognizer->readers.count;
    intern_table_clear(&recognizer->visited);
    run_pending(recognizer, findings);
    start_rules(recognizer, findings);
    if (recognizer->state_count > UINT16_MAX)
        budget_fail_spent(budget);
    if (budget->failed || !BUDGET_RESERVE(budget, recognizer->states, recognizer->state_capacity,
                                          recognizer->state_count + 1))
        return STATE_DEAD;

    struct state *state = &recognizer->states[recognizer->state_count];
    *state = (struct state){
        .first_reader = (uint32_t)first_reader,
        .reader_words = (uint32_t)(recognizer->readers.count - first_reader),
    };
    for (size_t at = first_reader; at < recognizer->readers.count; at += THREAD_WORDS) {
        const struct node *node = &recognizer->nodes[recognizer->readers.items[at]];
        for (unsigned byte = node->low; byte <= node->high; byte++)
            state->next[byte] = STATE_UNKNOWN;
    }
    return (uint32_t)recognizer->state_count++;
}

uint32_t recognizer_add_state(struct recognizer *recognizer, const struct words *threads,
                              struct findings *findings)
{
    words_append(&recognizer->budget, &recognizer->pending, threads->items, threads->count);
    return settle(recognizer, findings);
}

struct byte_range {
    unsigned low;
    unsigned high;
};

/* Also returns the bytes around this one that the very same threads read. */
static struct byte_range read_byte(struct recognizer *recognizer, uint32_t id, uint8_t byte,
                                   struct words *threads)
{
    const struct state *state = &recognizer->states[id];
    struct byte_range alike = {0, UINT8_MAX};
    budget_spend(&recognizer->budget, state->reader_words / 8);
    for (size_t at = 0; at < state->reader_words; at += THREAD_WORDS) {
        struct thread thread = thread_at(recognizer->readers.items + state->first_reader + at);
        const struct node *node = &recognizer->nodes[thread.node];
        if (node->high < byte) {
            alike.low = MAX(alike.low, node->high + 1U);
        } else if (node->low > byte) {
            alike.high = MIN(alike.high, node->low - 1U);
        } else {
            alike = (struct byte_range){MAX(alike.low, node->low), MIN(alike.high, node->high)};
            push_at(recognizer, threads, thread, node->next);
        }
    }
    sort_distinct(&recognizer->budget, threads, THREAD_WORDS);
    return alike;
}

void recognizer_read(struct recognizer *recognizer, uint32_t state, uint8_t byte,
                     struct words *threads)
{
    if (state != STATE_DEAD)
        read_byte(recognizer, state, byte, threads);
}

uint32_t recognizer_follow(struct recognizer *recognizer, uint32_t state, uint8_t byte)
{
    if (recognizer->budget.failed)
        return STATE_DEAD;
    struct words *pending = &recognizer->pending;
    struct byte_range alike = read_byte(recognizer, state, byte, pending);
    uint32_t known = intern(&recognizer->known, pending->items, pending->count);
    uint32_t next = intern_value(&recognizer->known, known);
    if (next == NO_ID) {
        SCOPED_FINDINGS ignored = {0};
        next = intern_set_value(&recognizer->known, known, settle(recognizer, &ignored));
    }
    pending->count = 0;
    for (unsigned other = alike.low; other <= alike.high; other++)
        recognizer->states[state].next[other] = (uint16_t)next;
    return next;
}

/* Any id but NO_ID marks a frame as living. */
static void mark_frames(const uint32_t *threads, size_t words, struct words *new_ids)
{
    for (size_t at = 0; at < words; at += THREAD_WORDS)
        if (thread_at(threads + at).frame != NO_ID)
            new_ids->items[thread_at(threads + at).frame] = 0;
}

static void save_threads(struct budget *budget, const uint32_t *threads, size_t words,
                         const struct words *new_ids, struct words *place)
{
    words_push(budget, place, (uint32_t)words);
    for (size_t at = 0; at < words; at += THREAD_WORDS) {
        struct thread thread = thread_at(threads + at);
        if (thread.frame != NO_ID)
            thread.frame = new_ids->items[thread.frame];
        thread_push(budget, place, thread);
    }
}

/* A place is its frames and then its threads, each list after its length. A frame names only
 * frames that are older, so one pass down finds the living ones, and one pass up renumbers them. */
void recognizer_save(struct recognizer *recognizer, const struct words *threads,
                     struct words *place)
{
    struct budget *budget = &recognizer->budget;
    const struct intern_table *frames = &recognizer->frames;
    SCOPED_WORDS new_ids = {0};
    if (budget->failed || !words_fill(budget, &new_ids, frames->count + 1, NO_ID))
        return;
    mark_frames(threads->items, threads->count, &new_ids);
    for (uint32_t id = (uint32_t)frames->count; id-- > 0;)
        if (new_ids.items[id] != NO_ID)
            mark_frames(intern_key(frames, id), intern_length(frames, id), &new_ids);

    uint32_t living = 0;
    for (uint32_t id = 0; id < frames->count; id++) {
        if (new_ids.items[id] == NO_ID)
            continue;
        new_ids.items[id] = living++;
        save_threads(budget, intern_key(frames, id), intern_length(frames, id), &new_ids, place);
    }
    save_threads(budget, threads->items, threads->count, &new_ids, place);
    if (place->count > MAX_PLACE_WORDS)
        budget_fail_spent(budget);
}

void recognizer_load(struct recognizer *recognizer, const struct words *place,
                     struct words *threads)
{
    const uint32_t *list = place->items;
    const uint32_t *end = place->items + place->count;
    size_t length = *list++;
    while (list + length < end) {
        intern(&recognizer->frames, list, length);
        list += length;
        length = *list++;
    }
    words_append(&recognizer->budget, threads, list, length);
}
