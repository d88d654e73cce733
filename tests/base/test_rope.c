/* A rope, beside a plain buffer that is given the same bytes. */
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "base/arithmetic.h"
#include "base/rng.h"
#include "base/rope.h"
#include "tests/support/check_main.h"

enum {
    LONG_BYTES = 10000,
    STEP_COUNT = 2000,
};

static struct buffer random_bytes(struct rng *rng, size_t length)
{
    struct buffer bytes = {0};
    while (bytes.length < length)
        buffer_append_byte(&bytes, (char)rng_next(rng));
    return bytes;
}

static size_t random_length(struct rng *rng)
{
    return rng_below(rng, rng_below(rng, 2) ? 4 : LONG_BYTES);
}

static void append_somehow(struct rope *rope, struct buffer *expected, struct rng *rng)
{
    SCOPED_BUFFER bytes = random_bytes(rng, random_length(rng));
    buffer_append(expected, bytes.data, bytes.length);
    uint32_t way = rng_below(rng, 3);
    if (way == 0) {
        buffer_append(&rope->bytes, bytes.data, bytes.length);
    } else if (way == 1) {
        SCOPED_ROPE source = {0};
        buffer_append(&source.bytes, bytes.data, bytes.length);
        rope_share(&source);
        rope_append_rope(rope, &source);
    } else {
        struct shared_buffer *shared = shared_buffer_new(&bytes);
        rope_append_shared(rope, shared);
        shared_buffer_let_go(shared);
    }
}

static void read_and_compare(struct rope *rope, struct buffer *expected, size_t capacity)
{
    char bytes[LONG_BYTES];
    struct shared_buffer *spent;
    size_t length = capacity;
    ck_assert(rope_read(rope, bytes, &length, &spent, &(struct error){0}));
    shared_buffer_let_go(spent);
    ck_assert_uint_le(length, MIN(capacity, expected->length));
    ck_assert(length > 0 || capacity == 0 || expected->length == 0);
    ck_assert(memcmp(bytes, buffer_string(expected), length) == 0);
    buffer_drop_front(expected, length);
}

START_TEST(it_gives_back_what_was_appended_and_not_taken_back)
{
    struct rng rng = {(uint64_t)_i};
    SCOPED_ROPE rope = {0};
    SCOPED_BUFFER expected = {0};
    for (int step = 0; step < STEP_COUNT; step++) {
        size_t length_before = expected.length;
        for (uint32_t i = rng_below(&rng, 3); i > 0; i--)
            append_somehow(&rope, &expected, &rng);
        if (rng_below(&rng, 4) == 0) {
            rope_truncate(&rope, length_before);
            buffer_truncate(&expected, length_before);
        }
        for (uint32_t i = rng_below(&rng, 5); i > 0; i--)
            read_and_compare(&rope, &expected, random_length(&rng));
        ck_assert_uint_eq(rope_length(&rope), expected.length);
    }
    while (expected.length > 0)
        read_and_compare(&rope, &expected, LONG_BYTES);
    ck_assert_uint_eq(rope_held_bytes(&rope), 0);
}
END_TEST

START_TEST(a_stretch_that_is_repeated_is_held_once)
{
    SCOPED_ROPE rope = {0};
    struct buffer bytes = random_bytes(&(struct rng){0}, LONG_BYTES);
    struct shared_buffer *shared = shared_buffer_new(&bytes);
    for (int i = 0; i < 100; i++) {
        rope_append_shared(&rope, shared);
        buffer_append_byte(&rope.bytes, ',');
    }
    shared_buffer_let_go(shared);
    ck_assert_uint_eq(rope_length(&rope), (size_t)100 * (LONG_BYTES + 1));
    ck_assert_uint_eq(rope_held_bytes(&rope), LONG_BYTES + 100);
}
END_TEST

static void read_all_and_compare(struct rope *rope, struct buffer *expected)
{
    ck_assert_uint_eq(rope_length(rope), expected->length);
    while (expected->length > 0)
        read_and_compare(rope, expected, LONG_BYTES);
}

static struct spill_file *new_file(void)
{
    struct error err = {0};
    struct spill_file *file = spill_file_new(&err);
    ck_assert_msg(file, "%s", err.message);
    return file;
}

/* Its bytes are those of `spilled`, and then those of `recent`. */
struct pair {
    struct rope spilled, recent;
    struct buffer expected;
};

static void move_pair(struct pair *pair, struct rope *rope, struct buffer *expected)
{
    rope_append_rope(rope, &pair->spilled);
    rope_append_rope(rope, &pair->recent);
    buffer_append(expected, pair->expected.data, pair->expected.length);
    rope_release(&pair->spilled);
    rope_release(&pair->recent);
    buffer_release(&pair->expected);
}

START_TEST(ropes_that_share_a_file_give_back_what_was_spilled)
{
    struct rng rng = {(uint64_t)_i};
    struct spill_file *file = new_file();
    struct pair pairs[2] = {0};
    for (int step = 0; step < STEP_COUNT / 4; step++) {
        uint32_t chosen = rng_below(&rng, 2);
        struct pair *pair = &pairs[chosen];
        append_somehow(&pair->recent, &pair->expected, &rng);
        for (uint32_t i = rng_below(&rng, 8); i > 0; i--)
            ck_assert(rope_spill(&pair->recent, random_length(&rng), file, &pair->spilled,
                                 &(struct error){0}));
        if (rng_below(&rng, 8) == 0)
            rope_share(&pair->recent);
        if (rng_below(&rng, 32) == 0)
            move_pair(&pairs[1 - chosen], &pair->recent, &pair->expected);
        if (rng_below(&rng, 4) == 0 && rope_length(&pair->spilled) > 0)
            read_and_compare(&pair->spilled, &pair->expected, random_length(&rng));
    }
    ck_assert_uint_gt(spill_file_length(file), LONG_BYTES);
    spill_file_let_go(file);

    SCOPED_ROPE whole = {0};
    SCOPED_BUFFER expected = {0};
    move_pair(&pairs[0], &whole, &expected);
    move_pair(&pairs[1], &whole, &expected);
    read_all_and_compare(&whole, &expected);
}
END_TEST

START_TEST(a_write_that_fails_halfway_loses_nothing)
{
    struct spill_file *file = new_file();
    struct pair pair = {.expected = random_bytes(&(struct rng){0}, (size_t)3 * LONG_BYTES)};
    buffer_append(&pair.recent.bytes, pair.expected.data, pair.expected.length);

    struct rlimit usual;
    struct error err = {0};
    ck_assert(getrlimit(RLIMIT_FSIZE, &usual) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    ck_assert(setrlimit(RLIMIT_FSIZE, &(struct rlimit){LONG_BYTES * 3 / 2, usual.rlim_max}) == 0);
    bool first = rope_spill(&pair.recent, LONG_BYTES, file, &pair.spilled, &err);
    bool second = rope_spill(&pair.recent, LONG_BYTES, file, &pair.spilled, &err);
    ck_assert(setrlimit(RLIMIT_FSIZE, &usual) == 0);
    ck_assert(first && !second);
    ck_assert_ptr_nonnull(strstr(err.message, "File too large"));
    spill_file_let_go(file);

    SCOPED_ROPE whole = {0};
    SCOPED_BUFFER expected = {0};
    move_pair(&pair, &whole, &expected);
    read_all_and_compare(&whole, &expected);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rope");
    TCase *queue = tcase_create("queue");
    tcase_add_loop_test(queue, it_gives_back_what_was_appended_and_not_taken_back, 0, 4);
    tcase_add_test(queue, a_stretch_that_is_repeated_is_held_once);
    tcase_add_loop_test(queue, ropes_that_share_a_file_give_back_what_was_spilled, 0, 8);
    tcase_add_test(queue, a_write_that_fails_halfway_loses_nothing);
    suite_add_tcase(suite, queue);
    return suite;
}
