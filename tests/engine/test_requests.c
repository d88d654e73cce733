/* What the engine refuses, and how it finds stop strings. */
#include <string.h>

#include "base/rng.h"
#include "runtime/engine/fleet/inbox.h"
#include "runtime/engine/request/stop_matcher.h"
#include "tests/engine/order.h"

static struct request *make_request(const struct request_spec *spec, struct error *err)
{
    static const int32_t eos = TOY_EOS;
    struct request_rules rules = {TOY_VOCABULARY, 100, &eos, 1, .tokenizer = toy_tokenizer()};
    return request_new(spec, &rules, 0, err);
}

static void expect_refusal(struct order *order, enum error_code code, const char *words)
{
    struct error err = {0};
    ck_assert_ptr_null(make_request(&order->spec, &err));
    ck_assert_int_eq(err.code, code);
    ck_assert_msg(strstr(err.message, words), "\"%s\" lacks \"%s\"", err.message, words);
    free(order);
}

START_TEST(ids_outside_the_vocabulary_are_refused_by_field)
{
    static const int32_t ids[] = {-1, TOY_VOCABULARY, INT32_MAX};
    struct order *order = order_new(1, 10, 5);
    order->prompt[9] = ids[_i];
    expect_refusal(order, ERROR_INVALID, "prompt");
    order = order_new(1, 10, 5);
    order->bias[order->spec.logit_bias_count++].token = ids[_i];
    expect_refusal(order, ERROR_INVALID, "logit_bias");
    order = order_new(1, 10, 5);
    order->stop_token = ids[_i];
    order->spec.stop_token_count = 1;
    expect_refusal(order, ERROR_INVALID, "stop_token_ids");
    order = order_new(1, 10, 5);
    order_guess(order, 1, 0);
    order->guesses[0] = ids[_i];
    expect_refusal(order, ERROR_INVALID, "draft_token_ids");
}
END_TEST

START_TEST(lengths_and_counts_are_bounded)
{
    expect_refusal(order_new(1, 0, 5), ERROR_INVALID, "empty");
    expect_refusal(order_new(1, 100, 5), ERROR_CONTEXT_LENGTH, "maximum context length is 100");
    struct order *order = order_new(1, 10, 5);
    order->spec.min_tokens = 6;
    expect_refusal(order, ERROR_INVALID, "min_tokens");
    order = order_new(1, 10, 5);
    order->spec.choice_count = 0;
    expect_refusal(order, ERROR_INVALID, "n must");
    order = order_new(1, 10, 5);
    order->spec.sampling.top_logprobs = MAX_TOP_LOGPROBS + 1;
    expect_refusal(order, ERROR_INVALID, "logprobs");
    order = order_new(1, 10, 5);
    order->spec.logit_bias_count = MAX_EDITS_PER_OUTPUT;
    expect_refusal(order, ERROR_INVALID, "at most 2047 tokens");
    order = order_new(1, 10, 5);
    order->stops[order->spec.stop_string_count++] = (struct stop_string){"", 0};
    expect_refusal(order, ERROR_INVALID, "stop string");
}
END_TEST

static enum error_code offer(struct inbox *inbox, uint64_t client, uint32_t prompt_count)
{
    SCOPED_MEMORY struct order *order = order_new(1, prompt_count, 5);
    order->spec.client = client;
    struct error err = {0};
    struct request *request = make_request(&order->spec, &err);
    ASSERT_OK(request, err);
    if (!inbox_add(inbox, request, &err))
        request_free(request);
    return err.code;
}

static void start_all(struct inbox *inbox)
{
    struct request_list arrivals = TAILQ_HEAD_INITIALIZER(arrivals);
    inbox_take(inbox, 0, &arrivals);
    for (struct request *request; (request = request_list_pop(&arrivals));) {
        inbox_stop_counting(inbox, request);
        request_free(request);
    }
}

static uint32_t fill(struct inbox *inbox, uint64_t client)
{
    uint32_t accepted = 0;
    while (offer(inbox, client, 90) == ERROR_NONE)
        accepted++;
    return accepted;
}

START_TEST(a_full_queue_still_has_room_for_modest_clients)
{
    struct error err = {0};
    SCOPED(inbox) *inbox = inbox_new(16, UINT32_MAX, &err);
    ck_assert_uint_eq(fill(inbox, 0), 16);
    ck_assert_int_eq(offer(inbox, 0, 90), ERROR_UNAVAILABLE);
    for (uint64_t client = 1; client <= 8; client++)
        ck_assert_uint_eq(fill(inbox, client), 2);
    ck_assert_uint_eq(fill(inbox, 9), 0);
    start_all(inbox);
    ck_assert_uint_eq(fill(inbox, 0), 16);
    start_all(inbox);
}
END_TEST

START_TEST(the_memory_of_waiting_requests_is_bounded)
{
    struct error err = {0};
    SCOPED(inbox) *inbox = inbox_new(1000, 10000, &err);
    uint32_t accepted = fill(inbox, 0);
    ck_assert(accepted > 0 && accepted <= 10000 / (sizeof(struct request) + 90 * sizeof(int32_t)));
    start_all(inbox);
    SCOPED(inbox) *tiny = inbox_new(1000, 100, &err);
    ck_assert_int_eq(offer(tiny, 0, 90), ERROR_UNAVAILABLE);
}
END_TEST

static void fill_randomly(struct rng *rng, char *text, size_t length)
{
    for (size_t at = 0; at < length; at++)
        text[at] = rng_below(rng, 3) ? 'a' : 'b';
}

/* The longest whole string, or the longest proper beginning of one, that the text ends with. */
static size_t longest_ending(const struct stop_string *stops, size_t count, const char *text,
                             size_t length, bool whole)
{
    size_t longest = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t part = 1; part <= MIN(stops[i].length, length); part++) {
            if ((part == stops[i].length) == whole &&
                memcmp(text + length - part, stops[i].text, part) == 0)
                longest = MAX(longest, part);
        }
    }
    return longest;
}

START_TEST(stop_strings_are_found_as_by_plain_search_however_the_text_is_cut)
{
    for (toy_seed = 0; toy_seed < 5000; toy_seed++) {
        struct rng rng = {rng_mix(toy_seed)};
        char patterns[3][9];
        struct stop_string stops[3];
        for (size_t i = 0; i < 3; i++) {
            stops[i] = (struct stop_string){patterns[i], 3 + rng_below(&rng, 7)};
            fill_randomly(&rng, patterns[i], stops[i].length);
        }
        char text[64];
        fill_randomly(&rng, text, sizeof text);
        size_t first_end = 1;
        while (first_end <= sizeof text && !longest_ending(stops, 3, text, first_end, true))
            first_end++;

        SCOPED(stop_matcher) *matcher = stop_matcher_new(stops, 3);
        uint16_t progress[3] = {0};
        struct stop_match match = {0};
        for (size_t at = 0; at < sizeof text && !match.found;) {
            size_t piece = rng_below(&rng, 7);
            piece = MIN(piece, sizeof text - at);
            match = stop_matcher_feed(matcher, progress, text + at, piece, true);
            REQUIRE(match.end == MIN(piece, first_end - at));
            at += match.end;
            REQUIRE(match.found == (at == first_end));
            REQUIRE(match.length == longest_ending(stops, 3, text, at, match.found));
        }
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("requests");
    TCase *requests = tcase_create("requests");
    tcase_add_loop_test(requests, ids_outside_the_vocabulary_are_refused_by_field, 0, 3);
    tcase_add_test(requests, lengths_and_counts_are_bounded);
    tcase_add_test(requests, a_full_queue_still_has_room_for_modest_clients);
    tcase_add_test(requests, the_memory_of_waiting_requests_is_bounded);
    tcase_add_test(requests, stop_strings_are_found_as_by_plain_search_however_the_text_is_cut);
    suite_add_tcase(suite, requests);
    return suite;
}
