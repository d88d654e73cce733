/* The matcher's contract. What grammars accept is tested in Python, against oracles. */
#include <pthread.h>

#include "base/arithmetic.h"
#include "runtime/text/grammar/grammar.h"
#include "tests/grammar/mask_allows.h"
#include "tests/support/byte_tokenizer.h"
#include "tests/support/check_main.h"

static const char *const words[] = {"ab", "\\\":", "\\\"}", "[]"};

enum {
    EOS = 256 + COUNT_OF(words),
    SECOND_EOS = 'z',
    SIZE = EOS + 10,
    MASK_WORDS = DIVIDE_UP(SIZE, 32),
};

static struct tokenizer *tokenizer;
static struct grammar_vocabulary *vocabulary;
static struct error err;

static void set_up(void)
{
    tokenizer = byte_tokenizer_new(words, COUNT_OF(words), &err);
    ASSERT_OK(tokenizer, err);
    vocabulary = grammar_vocabulary_new(tokenizer, SIZE, (int32_t[]){EOS, SECOND_EOS}, 2, &err);
    ASSERT_OK(vocabulary, err);
}

static void tear_down(void)
{
    grammar_vocabulary_free(vocabulary);
    tokenizer_free(tokenizer);
}

static struct grammar *compile(const char *schema_text)
{
    SCOPED_JSON *schema = json_parse(schema_text, strlen(schema_text), &err);
    SCOPED(grammar_builder) *builder = grammar_builder_new(vocabulary, &err);
    ASSERT_OK(schema && builder, err);
    struct grammar *grammar = grammar_compile(builder, grammar_json_schema(builder, schema), &err);
    ASSERT_OK(grammar, err);
    return grammar;
}

static struct grammar_matcher *matcher_after(const struct grammar *grammar, const char *text,
                                             size_t length)
{
    struct grammar_matcher *matcher = grammar_matcher_new(grammar, &err);
    ASSERT_OK(matcher, err);
    for (size_t i = 0; i < length; i++)
        ASSERT_OK(grammar_matcher_advance(matcher, (uint8_t)text[i], &err), err);
    return matcher;
}

static bool allows(struct grammar_matcher *matcher, int32_t token)
{
    uint32_t mask[MASK_WORDS];
    ASSERT_OK(grammar_matcher_fill_mask(matcher, mask, &err), err);
    return mask_allows(mask, token);
}

START_TEST(every_eos_is_allowed_exactly_when_complete)
{
    SCOPED(grammar) *grammar = compile("{\"maximum\": 19, \"minimum\": 1, \"maxLength\": 5}");
    SCOPED(grammar_matcher) *in_string = matcher_after(grammar, "\"a", 2);
    ck_assert(!allows(in_string, EOS) && !allows(in_string, SECOND_EOS));
    ck_assert(!grammar_matcher_advance(in_string, SECOND_EOS, &err));

    SCOPED(grammar_matcher) *in_number = matcher_after(grammar, "1", 1);
    ck_assert(allows(in_number, EOS) && allows(in_number, SECOND_EOS));
    ck_assert(grammar_matcher_is_complete(in_number) && !grammar_matcher_is_finished(in_number));
    ASSERT_OK(grammar_matcher_advance(in_number, EOS, &err), err);
    ck_assert(allows(in_number, '9'));

    SCOPED(grammar_matcher) *done = matcher_after(grammar, "null", 4);
    ck_assert(grammar_matcher_is_finished(done));
}
END_TEST

START_TEST(a_forbidden_token_changes_nothing)
{
    SCOPED(grammar) *grammar = compile("{\"enum\": [\"ac\"]}");
    SCOPED(grammar_matcher) *matcher = matcher_after(grammar, "\"", 1);
    const int32_t forbidden[] = {256, 'c', EOS + 1, SIZE, -1, INT32_MAX};
    for (size_t i = 0; i < COUNT_OF(forbidden); i++) {
        ck_assert(!grammar_matcher_advance(matcher, forbidden[i], &err));
        ck_assert_int_eq(err.code, ERROR_INVALID);
    }
    ck_assert(allows(matcher, 'a'));
}
END_TEST

START_TEST(the_first_failure_sticks)
{
    SCOPED(grammar_builder) *builder = grammar_builder_new(vocabulary, &err);
    struct grammar_part good = grammar_literal(builder, "a", 1);
    ASSERT_OK(grammar_builder_check(builder, &err), err);
    struct grammar_part root = GRAMMAR_ALTERNATIVES(
        builder, good, grammar_repeat(builder, grammar_regex(builder, "\\b", 2), 0, 2));
    root = GRAMMAR_SEQUENCE(builder, root, grammar_token(builder, -1), grammar_json_object(builder),
                            grammar_text_through(builder, "x"), grammar_regex(builder, "(", 1));
    ck_assert_ptr_null(grammar_compile(builder, root, &err));
    ck_assert_int_eq(err.code, ERROR_UNSUPPORTED);
    ck_assert_ptr_nonnull(strstr(err.message, "word boundary"));
}
END_TEST

START_TEST(a_hopeless_ambiguity_fails_the_same_way_each_time)
{
    /* The first `a` may belong to any of the rounds. */
    SCOPED(grammar_builder) *builder = grammar_builder_new(vocabulary, &err);
    struct grammar_part maybe = grammar_regex(builder, "a?", 2);
    SCOPED(grammar) *grammar =
        grammar_compile(builder, grammar_repeat(builder, maybe, 0, 50000), &err);
    ASSERT_OK(grammar, err);
    SCOPED(grammar_matcher) *matcher = matcher_after(grammar, "", 0);
    for (int attempt = 0; attempt < 2; attempt++) {
        ck_assert(!grammar_matcher_advance(matcher, 'a', &err));
        ck_assert_ptr_nonnull(strstr(err.message, "too ambiguous"));
    }
}
END_TEST

static const char sample[] = "{\"k\": [\"abab\", {\"k\": []}], \"other\": -1.5}";

struct follower {
    const struct grammar *grammar;
    uint32_t masks[sizeof sample][MASK_WORDS];
    bool failed;
};

static void *follow_sample(void *context)
{
    struct follower *follower = context;
    struct error own_err;
    SCOPED(grammar_matcher) *matcher = grammar_matcher_new(follower->grammar, &own_err);
    for (size_t i = 0; sample[i] && !follower->failed; i++)
        follower->failed = !matcher ||
                           !grammar_matcher_fill_mask(matcher, follower->masks[i], &own_err) ||
                           !grammar_matcher_advance(matcher, sample[i], &own_err);
    return NULL;
}

START_TEST(masks_do_not_depend_on_threads_or_earlier_masks)
{
    SCOPED(grammar) *grammar =
        compile("{\"properties\": {\"k\": {\"items\": {\"$ref\": \"#\"}}}, \"maxLength\": 4,"
                " \"additionalProperties\": true}");
    struct follower followers[4] = {0};
    pthread_t threads[COUNT_OF(followers)];
    for (size_t i = 0; i < COUNT_OF(followers); i++) {
        followers[i].grammar = grammar;
        ck_assert_int_eq(pthread_create(&threads[i], NULL, follow_sample, &followers[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(followers); i++)
        pthread_join(threads[i], NULL);

    for (size_t length = 0; sample[length]; length++) {
        SCOPED(grammar_matcher) *fresh = matcher_after(grammar, sample, length);
        uint32_t mask[MASK_WORDS];
        ASSERT_OK(grammar_matcher_fill_mask(fresh, mask, &err), err);
        for (size_t i = 0; i < COUNT_OF(followers); i++) {
            ck_assert(!followers[i].failed);
            ck_assert_mem_eq(followers[i].masks[length], mask, sizeof mask);
        }
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("grammar");
    tcase_set_timeout(cases, 120);
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_add_test(cases, every_eos_is_allowed_exactly_when_complete);
    tcase_add_test(cases, a_forbidden_token_changes_nothing);
    tcase_add_test(cases, the_first_failure_sticks);
    tcase_add_test(cases, a_hopeless_ambiguity_fails_the_same_way_each_time);
    tcase_add_test(cases, masks_do_not_depend_on_threads_or_earlier_masks);
    Suite *suite = suite_create("grammar");
    suite_add_tcase(suite, cases);
    return suite;
}
