/* What json_parse and other work draw from a thread's allowance. */
#include <string.h>

#include "base/allowance.h"
#include "base/json.h"
#include "tests/support/check_main.h"

enum {
    MEMORY_BYTES = 4096
};

static struct allowance allowance;
static atomic_bool abandoned;
static struct error err;

static void begin(void)
{
    abandoned = false;
    allowance_begin(&allowance, &abandoned);
    allowance_set_limits(
        (struct allowance_limits){.json_depth = 2, .json_values = 5, .memory_bytes = MEMORY_BYTES});
}

static bool parses(const char *text)
{
    SCOPED_JSON *value = json_parse(text, strlen(text), &err);
    return value != NULL;
}

START_TEST(texts_share_the_values_and_a_refusal_sticks)
{
    ck_assert(parses("[1, \"[,,,,,,\"]"));
    ck_assert(parses("[[1]]"));
    ck_assert(!parses("[1]"));
    ck_assert(!allowance_check(&err));
    ck_assert_ptr_nonnull(strstr(err.message, "more than 5 values"));
    allowance_end();
    ck_assert(parses("[[[1, 2, 3, 4, 5, 6]]]"));
}
END_TEST

START_TEST(a_text_that_is_mended_is_paid_for_once_and_its_memory_comes_back)
{
    ck_assert(parses("[NaN, {\"a\": NaN}, Infinity]"));
    ck_assert_uint_eq(allowance_memory_left(), MEMORY_BYTES);
}
END_TEST

START_TEST(a_parse_stops_where_the_memory_ends)
{
    char text[2 * MEMORY_BYTES] = {0};
    memset(text, 'a', sizeof text - 1);
    text[0] = text[sizeof text - 2] = '"';
    ck_assert(!parses(text));
    ck_assert_int_eq(err.code, ERROR_INVALID);
    ck_assert_ptr_nonnull(strstr(err.message, "of memory"));
}
END_TEST

START_TEST(holds_add_up_until_they_are_released)
{
    SCOPED_HOLD first = 0;
    SCOPED_HOLD second = 0;
    ck_assert(allowance_hold(&first, 1, &err) && allowance_hold(&first, MEMORY_BYTES, &err));
    allowance_release(&first);
    ck_assert(allowance_hold(&second, MEMORY_BYTES, &err));
    ck_assert(!allowance_hold(&first, 1, &err));
}
END_TEST

START_TEST(abandoned_work_is_refused)
{
    ck_assert(parses("1"));
    abandoned = true;
    ck_assert(!parses("1"));
    ck_assert_int_eq(err.code, ERROR_UNAVAILABLE);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("allowance");
    TCase *spending = tcase_create("spending");
    tcase_add_checked_fixture(spending, begin, allowance_end);
    tcase_add_test(spending, texts_share_the_values_and_a_refusal_sticks);
    tcase_add_test(spending, a_text_that_is_mended_is_paid_for_once_and_its_memory_comes_back);
    tcase_add_test(spending, a_parse_stops_where_the_memory_ends);
    tcase_add_test(spending, holds_add_up_until_they_are_released);
    tcase_add_test(spending, abandoned_work_is_refused);
    suite_add_tcase(suite, spending);
    return suite;
}
