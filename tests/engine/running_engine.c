#include "tests/engine/running_engine.h"

#include <poll.h>
#include <semaphore.h>
#include <string.h>

#include "base/log.h"

struct config config;
struct model_description description;
struct engine *engine;
struct order *orders[RIG_MAX_ORDERS];
uint32_t order_count;
static sem_t woken;
static struct grammar_vocabulary *vocabulary;
static struct grammar *grammar; /* Twenty of a or b. */

static uint32_t twenty_of_a_or_b(const int32_t *generated, uint32_t count)
{
    (void)generated;
    return count < 20 ? 0x3 : 1U << TOY_EOS;
}

struct grammar *compile(const char *pattern)
{
    struct error err = {0};
    SCOPED(grammar_builder) *builder = grammar_builder_new(vocabulary, &err);
    ASSERT_OK(builder, err);
    struct grammar *compiled =
        grammar_compile(builder, grammar_regex(builder, pattern, strlen(pattern)), &err);
    ASSERT_OK(compiled, err);
    return compiled;
}

void set_up(void)
{
    log_set_level(LOG_LEVEL_ERROR);
    config = (struct config){.max_queued_requests = 1000, .max_queued_bytes = UINT32_MAX};
    fake_workers.limits = rig_limits(64, 8, 12);
    description = (struct model_description){
        .vocabulary = TOY_VOCABULARY,
        .page_groups = fake_workers.limits.groups,
        .generation = {.eos_count = 1, .eos_tokens = {TOY_EOS}},
    };
    struct error err = {0};
    vocabulary = grammar_vocabulary_new(toy_tokenizer(), TOY_VOCABULARY,
                                        description.generation.eos_tokens, 1, &err);
    ASSERT_OK(vocabulary, err);
    grammar = compile("[ab]{20}");
    ck_assert_int_eq(sem_init(&woken, 0, 0), 0);
}

void tear_down(void)
{
    engine_free(MOVE(engine));
    while (order_count > 0)
        free(orders[--order_count]);
    grammar_free(grammar);
    grammar_vocabulary_free(vocabulary);
}

static void wake(void *semaphore)
{
    sem_post(semaphore);
}

void launch(void)
{
    struct error err = {0};
    struct engine_options options = {&config, &description, wake, &woken};
    engine = engine_start(&options, &err);
    ASSERT_OK(engine, err);
    engine_set_tokenizer(engine, toy_tokenizer());
}

struct engine_health await_state(enum engine_state state)
{
    struct engine_health health;
    for (engine_read_health(engine, &health); health.state != state;) {
        poll(NULL, 0, 1);
        engine_read_health(engine, &health);
    }
    return health;
}

void start(void)
{
    launch();
    await_state(ENGINE_READY);
}

struct order *submit(struct order *order)
{
    struct error err = {0};
    orders[order_count++] = order;
    order_expect(order, &fake_workers.limits);
    order->request = engine_submit(engine, &order->spec, &err);
    ASSERT_OK(order->request, err);
    return order;
}

void await_events(void)
{
    sem_wait(&woken);
    for (struct event event; engine_next_event(engine, &event);)
        order_receive(&event);
}

void await_done(const struct order *order)
{
    while (!order->done)
        await_events();
}

struct engine_statistics await_all(void)
{
    for (uint32_t i = 0; i < order_count; i++)
        await_done(orders[i]);
    struct engine_statistics statistics;
    engine_read_statistics(engine, &statistics);
    ck_assert_uint_eq(statistics.running_requests + statistics.waiting_requests, 0);
    ck_assert_uint_eq(statistics.live_pages, 0);
    return statistics;
}

struct order *constrained_order(uint64_t theme)
{
    struct order *order = order_new(theme, 30, 100);
    order->spec.grammar = grammar;
    order->spec.ignore_eos = false;
    order->mask = twenty_of_a_or_b;
    return order;
}

void cancel(struct order *order)
{
    order->may_fail = true;
    engine_cancel(engine, order->request);
}

void speculate(bool has_drafter)
{
    fake_workers.limits.max_drafts = 5;
    fake_workers.speculation = rig_speculation(fake_workers.limits.max_drafts);
    fake_workers.speculation.uses_ngrams = true;
    fake_workers.speculation.has_drafter = has_drafter;
}

struct command_report command(struct engine_command command)
{
    struct command_report report;
    engine_give_command(engine, &command);
    while (!engine_take_report(engine, &report))
        await_events();
    return report;
}
