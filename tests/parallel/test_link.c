#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/rng.h"
#include "parallel/link.h"
#include "tests/support/check_main.h"

enum {
    LONGEST = 1 << 20
};

static struct link *near;
static struct link *far;
static struct error err;

static void connect_links(void)
{
    int sockets[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    near = link_new(sockets[0], &err);
    far = link_new(sockets[1], &err);
    ASSERT_OK(near && far, err);
}

static void free_links(void)
{
    link_free(near);
    link_free(far);
}

/* Mostly short, and now and then far more than the socket holds. */
static uint32_t length_of(uint32_t kind)
{
    return (uint32_t)(rng_mix(kind) % (kind % 16 == 0 ? LONGEST : 40));
}

START_TEST(frames_of_any_length_arrive_whole_and_in_order)
{
    enum {
        FRAME_COUNT = 200
    };
    static char source[LONGEST + FRAME_COUNT];
    for (size_t i = 0; i < sizeof source; i++)
        source[i] = (char)rng_mix(i);

    struct rng rng = {1};
    for (uint32_t sent = 0, received = 0; received < FRAME_COUNT;) {
        for (uint32_t burst = rng_below(&rng, 4); burst > 0 && sent < FRAME_COUNT; burst--, sent++)
            link_queue(near, &(struct frame){sent, length_of(sent), source + sent});
        ASSERT_OK(link_flush(near, &err) && link_fill(far, &err), err);
        for (struct frame frame; link_take(far, &frame); received++) {
            ck_assert_uint_eq(frame.kind, received);
            ck_assert_uint_eq(frame.length, length_of(received));
            ck_assert_uint_eq((uintptr_t)frame.bytes % FRAME_ALIGNMENT, 0);
            ck_assert(memcmp(frame.bytes, source + received, frame.length) == 0);
        }
    }
    ck_assert(!link_has_queued(near));
}
END_TEST

START_TEST(a_frame_is_held_back_until_its_last_byte)
{
    const uint32_t wire[] = {7, 3, 0x00636261, 0}; /* Kind, length, "abc" and padding. */
    struct frame frame;
    for (size_t i = 0; i < sizeof wire; i++) {
        ck_assert(!link_take(far, &frame));
        ck_assert_int_eq(write(link_socket(near), (const char *)wire + i, 1), 1);
        ASSERT_OK(link_fill(far, &err), err);
    }
    ck_assert(link_take(far, &frame));
    ck_assert_mem_eq(frame.bytes, "abc", 3);
}
END_TEST

START_TEST(last_words_are_read_before_the_end)
{
    struct frame frame = {1, 4, "gone"};
    ASSERT_OK(link_send(far, &frame, &err), err); /* Never read, so closing resets the socket. */
    ASSERT_OK(link_send(near, &frame, &err), err);
    link_free(MOVE(near));

    ck_assert(!link_send(far, &frame, &err));
    ck_assert_int_eq(err.code, ERROR_UNAVAILABLE);
    ASSERT_OK(link_receive(far, &frame, &err), err);
    ck_assert_mem_eq(frame.bytes, "gone", 4);
    ck_assert(!link_receive(far, &frame, &err));
    ck_assert_int_eq(err.code, ERROR_UNAVAILABLE);
}
END_TEST

START_TEST(an_absurd_length_is_refused)
{
    const uint32_t wire[] = {1, UINT32_MAX};
    ck_assert_int_eq(write(link_socket(near), wire, sizeof wire), sizeof wire);
    struct frame frame;
    ck_assert(!link_receive(far, &frame, &err));
    ck_assert_int_eq(err.code, ERROR_TOO_LARGE);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("link");
    TCase *cases = tcase_create("link");
    tcase_add_checked_fixture(cases, connect_links, free_links);
    tcase_add_test(cases, frames_of_any_length_arrive_whole_and_in_order);
    tcase_add_test(cases, a_frame_is_held_back_until_its_last_byte);
    tcase_add_test(cases, last_words_are_read_before_the_end);
    tcase_add_test(cases, an_absurd_length_is_refused);
    suite_add_tcase(suite, cases);
    return suite;
}
