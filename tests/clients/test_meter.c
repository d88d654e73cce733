/* The benchmark's arithmetic, on timelines whose figures can be worked out on paper. */
#include <math.h>

#include "clients/bench/meter.h"
#include "tests/support/check_main.h"

#define ASSERT_NEAR(actual, expected) ck_assert_double_eq_tol(actual, expected, 1e-9)

static struct figures figures_of(struct meter *meter)
{
    struct error err;
    struct figures figures;
    ASSERT_OK(meter_read(meter, &figures, &err), err);
    return figures;
}

/* Stream a waits 3 s while b's prompt is read. Both then get a token each second, b a little
 * after a, until a ends and b goes on faster. */
START_TEST(steady_decode_leaves_out_prefill_and_the_tail)
{
    struct error err;
    SCOPED(meter) *meter = meter_new(2, &err);
    struct stream_timing a = {.sent = 100, .prompt_tokens = 10};
    struct stream_timing b = {.sent = 100, .prompt_tokens = 30};
    meter_tokens(meter, &a, 1, 101);
    for (int second = 104; second <= 107; second++) {
        meter_tokens(meter, &a, 1, second);
        if (second == 107)
            meter_end(meter, &a, true, second);
        meter_tokens(meter, &b, 1, second + 0.25);
    }
    meter_tokens(meter, &b, 1, 107.5);
    meter_end(meter, &b, true, 108);

    struct figures figures = figures_of(meter);
    ASSERT_NEAR(figures.steady_tokens_per_second, 2);
    ASSERT_NEAR(figures.steady_seconds, 2);
    ASSERT_NEAR(figures.steady_context, (13 + 14 + 31 + 32) / 4.0);
    ASSERT_NEAR(figures.seconds, 8);
    ASSERT_NEAR(figures.between_tokens.max, 3);
    ASSERT_NEAR(figures.first_token.p50, (1 + 4.25) / 2);
    ck_assert_uint_eq(figures.output_tokens, 10);
    ck_assert_uint_eq(figures.prompt_tokens, 40);
}
END_TEST

START_TEST(an_event_may_bring_several_tokens)
{
    struct error err;
    SCOPED(meter) *meter = meter_new(1, &err);
    struct stream_timing stream = {.sent = 1, .prompt_tokens = 5};
    meter_tokens(meter, &stream, 1, 2);
    meter_tokens(meter, &stream, 3, 3.5);
    meter_end(meter, &stream, true, 4);
    ASSERT_NEAR(figures_of(meter).steady_tokens_per_second, 2);
    ASSERT_NEAR(figures_of(meter).steady_context, 7);
}
END_TEST

/* Every event holds four tokens, which only the usage at each stream's end shows. */
START_TEST(tokens_that_are_counted_late_spread_over_all_events)
{
    struct error err;
    SCOPED(meter) *meter = meter_new(2, &err);
    struct stream_timing streams[2] = {{.sent = 1}, {.sent = 1}};
    for (int second = 2; second < 12; second++) {
        meter_tokens(meter, &streams[0], 1, second);
        meter_tokens(meter, &streams[1], 1, second);
    }
    for (int i = 0; i < 2; i++) {
        meter_untimed_tokens(&streams[i], 30);
        meter_end(meter, &streams[i], true, 11);
    }
    struct figures figures = figures_of(meter);
    ASSERT_NEAR(figures.steady_tokens_per_second, 8);
    ASSERT_NEAR(figures.steady_context, 20);
    ASSERT_NEAR(figures.between_tokens.mean, 1);
    ck_assert_uint_eq(figures.output_tokens, 80);
}
END_TEST

START_TEST(streams_that_never_overlap_have_no_steady_rate)
{
    struct error err;
    SCOPED(meter) *meter = meter_new(2, &err);
    for (int wait = 101; wait >= 1; wait--) {
        struct stream_timing stream = {.sent = 1};
        meter_tokens(meter, &stream, 1, 1 + wait);
        meter_tokens(meter, &stream, 1, 2 + wait);
        meter_end(meter, &stream, wait > 1, 200);
    }
    struct figures figures = figures_of(meter);
    ck_assert(isnan(figures.steady_tokens_per_second));
    ASSERT_NEAR(figures.first_token.mean, 51);
    ASSERT_NEAR(figures.first_token.p90, 91);
    ASSERT_NEAR(figures.first_token.p99, 100);
    ck_assert_uint_eq(figures.failed, 1);
    ck_assert_uint_eq(figures.output_tokens, 200);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("timelines");
    tcase_add_test(tests, steady_decode_leaves_out_prefill_and_the_tail);
    tcase_add_test(tests, an_event_may_bring_several_tokens);
    tcase_add_test(tests, tokens_that_are_counted_late_spread_over_all_events);
    tcase_add_test(tests, streams_that_never_overlap_have_no_steady_rate);
    Suite *suite = suite_create("meter");
    suite_add_tcase(suite, tests);
    return suite;
}
