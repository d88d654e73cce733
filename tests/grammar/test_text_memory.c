/* Fails each allocation in turn while a request's text is tokenized and its schema is compiled and
 * followed. The outcome must be "out of memory" or the usual one, never a looser constraint. */
#include "base/arithmetic.h"
#include "runtime/text/grammar/grammar.h"
#include "tests/grammar/mask_allows.h"
#include "tests/support/byte_tokenizer.h"
#include "tests/support/check_main.h"

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_reallocarray(void *items, size_t count, size_t size);
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_reallocarray(void *items, size_t count, size_t size);

static long allocations_until_failure = -1;

static bool should_fail(void)
{
    return allocations_until_failure >= 0 && allocations_until_failure-- == 0;
}

void *__wrap_malloc(size_t size)
{
    return should_fail() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return should_fail() ? NULL : __real_calloc(count, size);
}

void *__wrap_reallocarray(void *items, size_t count, size_t size)
{
    return should_fail() ? NULL : __real_reallocarray(items, count, size);
}

enum {
    EOS = 256,
    MASK_WORDS = DIVIDE_UP(EOS + 1, 32),
};

static const char schema_text[] =
    "{\"type\": \"object\", \"required\": [\"a\"], \"$defs\": {\"n\": {\"type\": \"null\"}},"
    " \"properties\": {\"a\": {\"enum\": [[1], {\"b\": true}, \"é\"]},"
    "                  \"b\": {\"type\": \"string\", \"pattern\": \"^(?!b)[ab]+\","
    "                        \"maxLength\": 3},"
    "                  \"c\": {\"oneOf\": [{\"$ref\": \"#/$defs/n\"},"
    "                                    {\"type\": \"integer\", \"maximum\": 7}]}},"
    " \"additionalProperties\": {\"type\": \"boolean\"}}";
static const char output[] = "{\"a\":{\"b\":true},\"b\":\"aé\",\"c\":7,\"d\":true}";

struct setting {
    const struct tokenizer *tokenizer;
    const struct grammar_vocabulary *vocabulary;
    const json_t *schema;
};

static bool follow(struct setting setting, uint32_t masks[][MASK_WORDS], struct error *err)
{
    SCOPED_TOKEN_LIST tokens = {0};
    if (!tokenizer_encode(setting.tokenizer, output, strlen(output), NULL, &tokens, err))
        return false;
    SCOPED(grammar_builder) *builder = grammar_builder_new(setting.vocabulary, err);
    if (!builder)
        return false;
    SCOPED(grammar) *grammar =
        grammar_compile(builder, grammar_json_schema(builder, setting.schema), err);
    SCOPED(grammar_matcher) *matcher = grammar ? grammar_matcher_new(grammar, err) : NULL;
    if (!matcher)
        return false;
    for (size_t i = 0; i < tokens.count; i++)
        if (!grammar_matcher_fill_mask(matcher, masks[i], err) ||
            !grammar_matcher_advance(matcher, tokens.ids[i], err))
            return false;
    return true;
}

START_TEST(a_failed_allocation_is_reported)
{
    struct error err;
    json_set_alloc_funcs(__wrap_malloc, free);
    SCOPED(tokenizer) *tokenizer = byte_tokenizer_new(NULL, 0, &err);
    ASSERT_OK(tokenizer, err);
    SCOPED(grammar_vocabulary) *vocabulary =
        grammar_vocabulary_new(tokenizer, EOS + 1, &(int32_t){EOS}, 1, &err);
    SCOPED_JSON *schema = json_parse(schema_text, strlen(schema_text), &err);
    ASSERT_OK(vocabulary && schema, err);
    struct setting setting = {tokenizer, vocabulary, schema};
    uint32_t expected[sizeof output][MASK_WORDS] = {0};
    ASSERT_OK(follow(setting, expected, &err), err);
    ck_assert(mask_allows(expected[strlen(output) - 1], '}'));

    bool was_injected = true;
    for (long nth = 0; was_injected; nth++) {
        uint32_t masks[sizeof output][MASK_WORDS] = {0};
        allocations_until_failure = nth;
        bool done = follow(setting, masks, &err);
        was_injected = allocations_until_failure < 0;
        allocations_until_failure = -1;
        ck_assert_msg(done ? memcmp(masks, expected, sizeof masks) == 0 : err.code == ERROR_MEMORY,
                      "allocation %ld: %s", nth, done ? "other masks" : err.message);
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("memory");
    tcase_set_timeout(cases, 120);
    tcase_add_test(cases, a_failed_allocation_is_reported);
    Suite *suite = suite_create("text_memory");
    suite_add_tcase(suite, cases);
    return suite;
}
