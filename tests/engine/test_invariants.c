/* Each test misuses the engine's books as only a bug could, and must die of the right assertion. */
#define NDEBUG /* As a packager might. */
#include <signal.h>
#include <sys/resource.h>

#include "base/invariant.h"
#include "runtime/engine/batcher/plan.h"
#include "runtime/engine/schedule/scheduler.h"
#include "tests/engine/rig.h"

enum {
    PAGES = 8,
    PROMPT_TOKENS = 10,
};

static const char *expected_words;
static struct step_limits limits;
static struct roster *roster;
static struct scheduler scheduler;

/* What a failed assert calls. */
void __wrap___assert_fail(const char *condition, const char *file, unsigned line,
                          const char *function);
void __wrap___assert_fail(const char *condition, const char *file, unsigned line,
                          const char *function)
{
    ck_assert_msg(expected_words && strstr(condition, expected_words), "%s:%u: %s: %s", file, line,
                  function, condition);
    abort();
}

#define STOPS(call, words)                                                                         \
    do {                                                                                           \
        expected_words = (words);                                                                  \
        call;                                                                                      \
    } while (0)

static void set_up(void)
{
    ck_assert_int_eq(setrlimit(RLIMIT_CORE, &(struct rlimit){0}), 0);
    struct error err = {0};
    limits = rig_limits(64, 2, PAGES);
    roster = roster_new(&limits, &err);
    ASSERT_OK(roster, err);
    struct speculator *speculator = speculator_new(roster, &(struct speculation){0}, &err);
    ASSERT_OK(speculator, err);
    scheduler = (struct scheduler){.roster = roster, .speculator = speculator};
    ck_assert(open_steps_allocate(&scheduler.open, &roster->limits));
}

static struct page_table *table_of(uint32_t tokens)
{
    struct page_table *table = page_table_new(roster->pool, &limits.groups, PAGES / 2);
    ck_assert_ptr_nonnull(table);
    page_table_extend(table, tokens);
    return table;
}

static void publish(int32_t page)
{
    prefix_index_insert(page_pool_index(roster->pool), &(struct page_key){0}, page);
}

/* It needs every kind of room in a step but that for masks. */
static struct sequence *add_sequence(void)
{
    SCOPED_MEMORY struct order *order = order_new(1, PROMPT_TOKENS, 5);
    order->spec.sampling.frequency_penalty = 1;
    order->spec.score_prompt = true;
    struct request_rules rules = {TOY_VOCABULARY, limits.max_context, NULL, 0,
                                  .tokenizer = toy_tokenizer()};
    struct error err = {0};
    struct request *request = request_new(&order->spec, &rules, 0, &err);
    ASSERT_OK(request, err);
    roster_add(roster, request);
    return &request->sequences[0];
}

START_TEST(ndebug_does_not_turn_assertions_off)
{
    STOPS(assert(roster->seated_count > 0), "seated_count");
}
END_TEST

START_TEST(a_page_is_not_released_twice)
{
    int32_t page = page_pool_take(roster->pool);
    page_pool_release(roster->pool, page);
    STOPS(page_pool_release(roster->pool, page), "owners > 0");
}
END_TEST

START_TEST(a_free_page_is_not_shared)
{
    STOPS(page_pool_share(roster->pool, 0), "is_cached");
}
END_TEST

START_TEST(a_page_outside_the_pool_is_not_shared)
{
    STOPS(page_pool_share(roster->pool, _i == 0 ? NO_PAGE : PAGES), "page_count");
}
END_TEST

START_TEST(an_empty_pool_gives_no_page)
{
    for (int i = 0; i < PAGES; i++)
        page_pool_take(roster->pool);
    STOPS(page_pool_take(roster->pool), "page_pool_available");
}
END_TEST

START_TEST(a_page_that_others_can_find_is_not_taken)
{
    int32_t page = page_pool_take(roster->pool);
    page_pool_release(roster->pool, page);
    publish(page);
    STOPS(page_pool_take(roster->pool), "!prefix_index_holds");
}
END_TEST

START_TEST(an_adopted_page_is_not_written)
{
    struct page_table *table = table_of(0);
    page_table_share(table, table_of(PAGE_TOKENS), 1, PAGE_TOKENS);
    STOPS(page_table_claim(table, PAGE_TOKENS - 1, PAGE_TOKENS, PAGE_TOKENS), "adopted");
}
END_TEST

START_TEST(a_published_page_is_not_written)
{
    struct page_table *table = table_of(1);
    publish(page_table_get(table, 0, 0));
    STOPS(page_table_claim(table, 1, 2, 0), "!prefix_index_holds");
}
END_TEST

START_TEST(a_shared_page_is_written_only_if_it_is_lent)
{
    struct page_table *table = table_of(1);
    page_pool_share(roster->pool, page_table_get(table, 0, 0));
    page_table_claim(table, 1, 2, 1);
    STOPS(page_table_claim(table, 1, 2, 0), "page_pool_owners");
}
END_TEST

START_TEST(a_page_that_was_given_back_is_not_read)
{
    limits.groups.windows[0] = 1;
    struct page_table *table = table_of(PAGE_TOKENS + 1);
    page_table_slide(table, PAGE_TOKENS);
    int32_t pages[1];
    STOPS(page_table_list(table, 0, 0, 1, pages), "table->first");
}
END_TEST

START_TEST(a_free_slot_holds_no_pages)
{
    page_table_extend(roster_next_table(roster), 1);
    STOPS(roster_next_table(roster), "page_table_is_empty");
}
END_TEST

START_TEST(a_sequence_is_not_seated_twice)
{
    struct sequence *sequence = add_sequence();
    roster_seat(roster, sequence, 0);
    STOPS(roster_seat(roster, sequence, 0), "SEQUENCE_WAITING");
}
END_TEST

START_TEST(a_slot_is_not_given_twice)
{
    struct sequence *first = add_sequence();
    roster_seat(roster, first, 0);
    roster->free_slots[0] = first->seat.slot;
    STOPS(roster_seat(roster, add_sequence(), 0), "!slot->holder");
}
END_TEST

START_TEST(a_slot_is_not_freed_with_a_step_in_flight)
{
    struct sequence *sequence = add_sequence();
    ck_assert_ptr_nonnull(scheduler_open_step(&scheduler));
    STOPS(roster_preempt(roster, sequence), "open_steps == 0");
}
END_TEST

static const struct {
    uint32_t *limit;
    uint32_t needed;
    const char *name;
} bounds[] = {
    {&limits.max_sequences, 1, "max_sequences"},
    {&limits.max_context, PROMPT_TOKENS, "max_context"},
    {&limits.max_rows, PROMPT_TOKENS, "max_rows"},
    {&limits.max_outputs, PROMPT_TOKENS, "max_outputs"},
    {&limits.max_history, PROMPT_TOKENS, "max_history"},
};

static void write_frames(struct plan *plan, const struct scheduled_step *step)
{
    plan_batch(plan, step, roster->pool);
    plan_sampling(plan, step);
}

START_TEST(a_plan_takes_a_step_that_just_fits_and_no_more)
{
    struct sequence *sequence = add_sequence();
    const struct scheduled_step *step = scheduler_open_step(&scheduler);
    *bounds[_i].limit = bounds[_i].needed;
    struct error err = {0};
    struct plan *plan = plan_new(&limits, &err);
    ASSERT_OK(plan, err);
    struct progress unsent = sequence->progress;
    write_frames(plan, step);

    sequence->progress = unsent;
    *bounds[_i].limit -= 1;
    STOPS(write_frames(plan, step), bounds[_i].name);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("invariants");
    TCase *stops = tcase_create("stops");
    tcase_add_checked_fixture(stops, set_up, NULL);
    tcase_add_test_raise_signal(stops, ndebug_does_not_turn_assertions_off, SIGABRT);
    tcase_add_test_raise_signal(stops, a_page_is_not_released_twice, SIGABRT);
    tcase_add_test_raise_signal(stops, a_free_page_is_not_shared, SIGABRT);
    tcase_add_loop_test_raise_signal(stops, a_page_outside_the_pool_is_not_shared, SIGABRT, 0, 2);
    tcase_add_test_raise_signal(stops, an_empty_pool_gives_no_page, SIGABRT);
    tcase_add_test_raise_signal(stops, a_page_that_others_can_find_is_not_taken, SIGABRT);
    tcase_add_test_raise_signal(stops, an_adopted_page_is_not_written, SIGABRT);
    tcase_add_test_raise_signal(stops, a_published_page_is_not_written, SIGABRT);
    tcase_add_test_raise_signal(stops, a_shared_page_is_written_only_if_it_is_lent, SIGABRT);
    tcase_add_test_raise_signal(stops, a_page_that_was_given_back_is_not_read, SIGABRT);
    tcase_add_test_raise_signal(stops, a_free_slot_holds_no_pages, SIGABRT);
    tcase_add_test_raise_signal(stops, a_sequence_is_not_seated_twice, SIGABRT);
    tcase_add_test_raise_signal(stops, a_slot_is_not_given_twice, SIGABRT);
    tcase_add_test_raise_signal(stops, a_slot_is_not_freed_with_a_step_in_flight, SIGABRT);
    tcase_add_loop_test_raise_signal(stops, a_plan_takes_a_step_that_just_fits_and_no_more, SIGABRT,
                                     0, COUNT_OF(bounds));
    suite_add_tcase(suite, stops);
    return suite;
}
