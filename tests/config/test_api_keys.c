#include <string.h>

#include "base/arithmetic.h"
#include "config/api_keys.h"
#include "tests/support/check_main.h"

#define BYTES(literal) literal, sizeof(literal) - 1

/* Gives the first problem as an error. */
static struct api_keys *parse(const char *bytes, size_t length, struct error *err)
{
    struct problems problems = {0};
    struct api_keys *keys = api_keys_parse("keys", bytes, length, &problems);
    *err = problems.listed[0];
    return keys;
}

static const char *name_of(const struct api_keys *keys, const char *secret)
{
    const struct api_key *key = api_keys_find(keys, secret, strlen(secret));
    return key ? key->name : "(nobody)";
}

static const struct {
    const char *bytes;
    size_t length;
} forms[] = {
    {BYTES("a: k#1\nb: Mg==\n")},
    {BYTES("\xEF\xBB\xBF# Keys\r\n\r\na: k#1  \r\nb: Mg== # second")},
    {BYTES("a=k#1\rb = Mg==")},
    {BYTES("  a\tk#1\n\n\nb   Mg==\n")},
    {BYTES("\"a\": \"k#1\"\nb: 'Mg=='")},
    {BYTES("\xFF\xFE"
           "a\0:\0k\0#\0"
           "1\0\r\0\n\0b\0 \0M\0g\0=\0=\0")},
};

START_TEST(a_file_reads_the_same_however_it_was_saved)
{
    struct error err;
    SCOPED(api_keys) *keys = parse(forms[_i].bytes, forms[_i].length, &err);
    ASSERT_OK(keys, err);
    ck_assert_uint_eq(api_keys_count(keys), 2);
    ck_assert_str_eq(name_of(keys, "k#1"), "a");
    ck_assert_str_eq(name_of(keys, "Mg=="), "b");
    ck_assert_str_eq(name_of(keys, "k#"), "(nobody)");
    ck_assert_str_eq(name_of(keys, "a"), "(nobody)");
    ck_assert_str_eq(name_of(keys, ""), "(nobody)");
}
END_TEST

START_TEST(keys_without_names_are_numbered)
{
    struct error err;
    SCOPED(api_keys) *keys = parse(BYTES("sk-one\nb: two\n\"Mw==\"\nMTIzNDU2Nzg=\n'MTI='"), &err);
    ASSERT_OK(keys, err);
    ck_assert_str_eq(name_of(keys, "sk-one"), "key-1");
    ck_assert_str_eq(name_of(keys, "Mw=="), "key-2");
    ck_assert_str_eq(name_of(keys, "MTIzNDU2Nzg="), "key-3");
    ck_assert_str_eq(name_of(keys, "MTI="), "key-4");
}
END_TEST

/* Base64 of 2 and of 5 bytes, and keys with a sign that no name has. */
static const char *const short_keys[] = {"MTI=", "YWRtaW4=", "a-_9Zk0=", "q+/xT2c=", "pa$$word="};

START_TEST(a_short_key_may_end_in_an_equals_sign)
{
    struct error err;
    const char *key = short_keys[_i];
    SCOPED(api_keys) *keys = parse(key, strlen(key), &err);
    ASSERT_OK(keys, err);
    ck_assert_str_eq(name_of(keys, key), "key-1");
}
END_TEST

#define LOST_KEY "keys:1: no key follows the name; if this line is itself a key, put it in quotes"

static const struct {
    const char *text;
    const char *message;
} faults[] = {
    {"", "keys holds no key"},
    {"# a: plum\n", "keys holds no key"},
    {"a: plum\n\na: pear", "keys:3: line 1 has the same name already"},
    {"a: plum\nb: plum", "keys:2: line 1 has the same key already"},
    {"a: plum\nb:", "keys:2: the key is empty"},
    {"batch=", LOST_KEY},
    {"bob=", LOST_KEY},
    {"default=", LOST_KEY},
    {"team.io=", LOST_KEY},
    {"batch=\"\"", "keys:1: the key is empty"},
    {"batch=''", "keys:1: the key is empty"},
    {"a: plum pear", "keys:1: a key takes only visible ASCII characters"},
    {"a: \xE2\x80\x9Cplum\xE2\x80\x9D", "keys:1: a key takes only visible ASCII characters"},
    {"a/b: plum", "keys:1: a key's name takes only letters, digits and the signs . _ @ -"},
    {": plum", "keys:1: a key's name has 1 to 63 characters"},
    {"a: plum\nb: \xE9", "keys:2: this is neither UTF-8 nor UTF-16; save the file as UTF-8"},
};

START_TEST(a_fault_names_its_line_and_no_key)
{
    struct error err;
    ck_assert_ptr_null(parse(faults[_i].text, strlen(faults[_i].text), &err));
    ck_assert_str_eq(err.message, faults[_i].message);
}
END_TEST

START_TEST(the_defaults_have_no_keys)
{
    struct error err;
    struct config config = config_defaults();
    SCOPED(api_keys) *keys = api_keys_load(&config, &err);
    ASSERT_OK(keys, err);
    ck_assert_uint_eq(api_keys_count(keys), 0);
    ck_assert_str_eq(name_of(keys, ""), "(nobody)");
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("key file");
    tcase_add_loop_test(tests, a_file_reads_the_same_however_it_was_saved, 0, COUNT_OF(forms));
    tcase_add_test(tests, keys_without_names_are_numbered);
    tcase_add_loop_test(tests, a_short_key_may_end_in_an_equals_sign, 0, COUNT_OF(short_keys));
    tcase_add_loop_test(tests, a_fault_names_its_line_and_no_key, 0, COUNT_OF(faults));
    tcase_add_test(tests, the_defaults_have_no_keys);
    Suite *suite = suite_create("api keys");
    suite_add_tcase(suite, tests);
    return suite;
}
