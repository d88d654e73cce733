#include <float.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/digest.h"
#include "base/json.h"
#include "base/utf8.h"
#include "tests/support/check_main.h"

static json_t *parse(const char *text)
{
    struct error err = {0};
    json_t *value = json_parse(text, strlen(text), &err);
    ASSERT_OK(value, err);
    return value;
}

START_TEST(every_code_point_survives_a_round_trip)
{
    uint32_t wrong = 0;
    for (uint32_t code_point = 0; code_point <= 0x10FFFF; code_point++) {
        char bytes[4];
        struct utf8_character read = utf8_decode(bytes, utf8_encode(code_point, bytes));
        if (code_point >= 0xD800 && code_point <= 0xDFFF)
            wrong += read.status != UTF8_INVALID;
        else
            wrong += read.status != UTF8_OK || read.code_point != code_point;
    }
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

/* One U+FFFD stands for the longest run of bytes that could begin a character, as in Python. */
static const struct {
    const char *text;
    enum utf8_status status;
    uint32_t length;
} broken_characters[] = {
    {"\x80", UTF8_INVALID, 1},          {"\xC1", UTF8_INVALID, 1},
    {"\xF5", UTF8_INVALID, 1},          {"\xC2", UTF8_INCOMPLETE, 1},
    {"\xE0", UTF8_INCOMPLETE, 1},       {"\xF4", UTF8_INCOMPLETE, 1},
    {"\xC2z", UTF8_INVALID, 1},         {"\xE0\x9F", UTF8_INVALID, 1},
    {"\xE0\xA0", UTF8_INCOMPLETE, 2},   {"\xE0\xA0z", UTF8_INVALID, 2},
    {"\xED\x9F", UTF8_INCOMPLETE, 2},   {"\xED\xA0", UTF8_INVALID, 1},
    {"\xF0\x8F\x80", UTF8_INVALID, 1},  {"\xF0\x90\x80", UTF8_INCOMPLETE, 3},
    {"\xF0\x90\x80z", UTF8_INVALID, 3}, {"\xF4\x90\x80\x80", UTF8_INVALID, 1},
};

START_TEST(a_broken_character_has_a_length)
{
    const char *text = broken_characters[_i].text;
    struct utf8_character read = utf8_decode(text, strlen(text));
    ck_assert_int_eq(read.status, broken_characters[_i].status);
    ck_assert_uint_eq(read.length, broken_characters[_i].length);
    ck_assert_uint_eq(read.code_point, 0xFFFD);
}
END_TEST

START_TEST(broken_text_is_written_as_valid_json)
{
    static const char text[] = "a\"\n\0\xF0\x9F\x98 \xC0";
    SCOPED_BUFFER out = {0};
    json_write_string(&out, text, sizeof text - 1);
    ck_assert_str_eq(out.data, "\"a\\\"\\n\\u0000" UTF8_REPLACEMENT " " UTF8_REPLACEMENT "\"");
}
END_TEST

START_TEST(json_that_python_writes_is_read)
{
    SCOPED_JSON *list = parse("\xEF\xBB\xBF[1000000000000000019884624838656, -Infinity, NaN,"
                              " \"NaN \\ud83d\\ude00 \\ud83d\", 7]");
    ck_assert(json_real_value(json_array_get(list, 0)) == 1e30);
    ck_assert(json_real_value(json_array_get(list, 1)) == -DBL_MAX);
    ck_assert(json_is_nan(json_array_get(list, 2)));
    ck_assert(json_string_is(json_array_get(list, 3), "NaN \xF0\x9F\x98\x80 " UTF8_REPLACEMENT));
    ck_assert(json_is_integer(json_array_get(list, 4)));
}
END_TEST

START_TEST(only_lone_surrogates_are_replaced)
{
    SCOPED_JSON *list = parse("[\"\\uDE00\\uD83D\\uD83D\\uDE00\", \"\\\\ud83d\\\"NaN\\\\\", NaN]");
    ck_assert(json_string_is(json_array_get(list, 0),
                             UTF8_REPLACEMENT UTF8_REPLACEMENT "\xF0\x9F\x98\x80"));
    ck_assert(json_string_is(json_array_get(list, 1), "\\ud83d\"NaN\\"));
    ck_assert(json_is_nan(json_array_get(list, 2)));
}
END_TEST

START_TEST(mending_keeps_integers_of_64_bits_exact)
{
    SCOPED_JSON *list = parse("[9223372036854775807, 9223372036854775808]");
    ck_assert_int_eq(json_integer_value(json_array_get(list, 0)), INT64_MAX);
    ck_assert(json_real_value(json_array_get(list, 1)) == 0x1p63);
}
END_TEST

START_TEST(bad_json_names_its_place)
{
    struct error err = {0};
    ck_assert_ptr_null(json_parse("{\n\"a\" 1}", 8, &err));
    ck_assert_int_eq(err.code, ERROR_INVALID);
    ck_assert_ptr_nonnull(strstr(err.message, "line 2"));
}
END_TEST

START_TEST(messages_stay_valid_text)
{
    struct error err;
    error_set(&err, ERROR_INVALID, "bad byte %s", "\xFF");
    error_prefix(&err, "line %d", 3);
    ck_assert_str_eq(err.message, "line 3: bad byte ?");
    ck_assert_int_eq(err.code, ERROR_INVALID);
}
END_TEST

START_TEST(a_failed_allocation_sticks)
{
    struct error err;
    SCOPED_BUFFER buffer = {0};
    ck_assert_ptr_null(buffer_extend(&buffer, SIZE_MAX));
    buffer_append_string(&buffer, "lost");
    ck_assert_uint_eq(buffer.length, 0);
    ck_assert(!buffer_check(&buffer, &err));
}
END_TEST

START_TEST(the_digest_is_sha256)
{
    struct error err = {0};
    struct digest digest;
    ASSERT_OK(digest_compute("abc", 3, &digest, &err), err);
    ck_assert_mem_eq(digest.bytes, "\xBA\x78\x16\xBF\x8F\x01\xCF\xEA", 8);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("base");
    tcase_add_test(tests, every_code_point_survives_a_round_trip);
    tcase_add_loop_test(tests, a_broken_character_has_a_length, 0, COUNT_OF(broken_characters));
    tcase_add_test(tests, broken_text_is_written_as_valid_json);
    tcase_add_test(tests, json_that_python_writes_is_read);
    tcase_add_test(tests, only_lone_surrogates_are_replaced);
    tcase_add_test(tests, mending_keeps_integers_of_64_bits_exact);
    tcase_add_test(tests, bad_json_names_its_place);
    tcase_add_test(tests, messages_stay_valid_text);
    tcase_add_test(tests, a_failed_allocation_sticks);
    tcase_add_test(tests, the_digest_is_sha256);
    Suite *suite = suite_create("base");
    suite_add_tcase(suite, tests);
    return suite;
}
