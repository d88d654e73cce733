/* What the tests against the oracle cannot reach: bytes that JSON cannot carry, and threads. */
#include <pthread.h>
#include <string.h>

#include "base/arithmetic.h"
#include "runtime/text/tokenizer/detokenizer.h"
#include "tests/support/check_main.h"

static const char definition[] =
    "{\"added_tokens\": [{\"id\": 7, \"content\": \"<end>\", \"special\": true}],"
    " \"normalizer\": {\"type\": \"NFC\"},"
    " \"pre_tokenizer\": {\"type\": \"Split\", \"pattern\": {\"Regex\": \"\\\\s\"},"
    "                     \"behavior\": \"Isolated\"},"
    " \"decoder\": {\"type\": \"ByteFallback\"},"
    " \"model\": {\"type\": \"BPE\", \"byte_fallback\": true, \"ignore_merges\": true,"
    "  \"vocab\": {\"<\": 0, \"e\": 1, \"n\": 2, \"d\": 3, \">\": 4, \"<e\": 5, \"nd\": 6,"
    "              \"<end>\": 7, \"<end\": 8, \"\\u0000\": 9, \"<0xC3>\": 10, \"<0xA9>\": 11},"
    "  \"merges\": [\"< e\", [\"n\", \"d\"], \"<e nd\", \"<end >\"]}}";

static struct tokenizer *tokenizer;
static struct error err;

static void load(void)
{
    tokenizer = tokenizer_parse(definition, strlen(definition), NULL, &err);
    ASSERT_OK(tokenizer, err);
}

static void unload(void)
{
    tokenizer_free(tokenizer);
}

START_TEST(text_must_be_utf8)
{
    SCOPED_TOKEN_LIST tokens = {0};
    ck_assert(!tokenizer_encode(tokenizer, "end\xFF", 4, NULL, &tokens, &err));
    ck_assert_int_eq(err.code, ERROR_INVALID);
    ck_assert_ptr_nonnull(strstr(err.message, "at byte 3"));
}
END_TEST

START_TEST(merges_never_make_a_control_token)
{
    struct text_range all = {0, 5};
    struct encode_options options = {.client_ranges = &all, .client_range_count = 1};
    SCOPED_TOKEN_LIST tokens = {0};
    ASSERT_OK(tokenizer_encode(tokenizer, "<end>", 5, &options, &tokens, &err), err);
    ck_assert_uint_eq(tokens.count, 2);
    ck_assert_int_eq(tokens.ids[0], 8);
    ck_assert_int_eq(tokens.ids[1], 4);
}
END_TEST

START_TEST(every_cut_off_file_is_refused)
{
    for (size_t length = 0; length < strlen(definition); length++) {
        SCOPED_MEMORY char *cut = strndup(definition, length);
        ck_assert_ptr_null(tokenizer_parse(cut, length, NULL, &err));
        ck_assert_int_eq(err.code, ERROR_INVALID);
    }
}
END_TEST

START_TEST(unknown_ids_are_empty)
{
    const int32_t ids[] = {1, -1, 12, INT32_MAX, 10, 7, 11, 10};
    SCOPED_BUFFER text = {0};
    ck_assert(detokenize(tokenizer, ids, COUNT_OF(ids), true, &text, &(struct error){0}));
    ck_assert_str_eq(buffer_string(&text), "e\u00E9\uFFFD");
}
END_TEST

START_TEST(a_marker_can_be_shown)
{
    struct detokenizer detokenizer = detokenizer_start(tokenizer, NULL, 0, true);
    SCOPED_BUFFER text = {0};
    detokenizer_push(&detokenizer, 7, &text);
    detokenizer_push_shown(&detokenizer, 7, &text);
    ck_assert_str_eq(buffer_string(&text), "<end>");
}
END_TEST

static void *encode_repeatedly(void *failures)
{
    static const char text[] = "<ende\u0301\0<end>nd";
    static const int32_t expected[] = {8, 10, 11, 9, 7, 6};
    for (int i = 0; i < 1000; i++) {
        struct error own_err;
        SCOPED_TOKEN_LIST tokens = {0};
        if (!tokenizer_encode(tokenizer, text, sizeof text - 1, NULL, &tokens, &own_err) ||
            tokens.count != COUNT_OF(expected) ||
            memcmp(tokens.ids, expected, sizeof expected) != 0)
            ++*(int *)failures;
    }
    return NULL;
}

START_TEST(threads_share_a_tokenizer)
{
    pthread_t threads[4];
    int failures[COUNT_OF(threads)] = {0};
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, encode_repeatedly, &failures[i]), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
        ck_assert_int_eq(failures[i], 0);
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("tokenizer");
    tcase_add_checked_fixture(cases, load, unload);
    tcase_add_test(cases, text_must_be_utf8);
    tcase_add_test(cases, merges_never_make_a_control_token);
    tcase_add_test(cases, every_cut_off_file_is_refused);
    tcase_add_test(cases, unknown_ids_are_empty);
    tcase_add_test(cases, a_marker_can_be_shown);
    tcase_add_test(cases, threads_share_a_tokenizer);
    Suite *suite = suite_create("tokenizer");
    suite_add_tcase(suite, cases);
    return suite;
}
