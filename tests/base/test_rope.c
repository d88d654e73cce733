/* A rope, beside a plain buffer that is given the same bytes. */
#include <string.h>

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
        rope_take_or_copy(rope, &bytes);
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
    size_t length = rope_read(rope, bytes, capacity, &spent);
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

Suite *test_suite(void)
{
    Suite *suite = suite_create("rope");
    TCase *queue = tcase_create("queue");
    tcase_add_loop_test(queue, it_gives_back_what_was_appended_and_not_taken_back, 0, 4);
    tcase_add_test(queue, a_stretch_that_is_repeated_is_held_once);
    suite_add_tcase(suite, queue);
    return suite;
}
