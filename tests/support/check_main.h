/* Every Check program defines test_suite and links the one main. */
#pragma once

#include <check.h>
#include <string.h>

Suite *test_suite(void);

/* Fails with the error's own message. */
#define ASSERT_OK(condition, err) ck_assert_msg(condition, "%s: %s", #condition, (err).message)

/* The error's message must hold these words. */
#define ASSERT_SAYS(err, words)                                                                    \
    ck_assert_msg(strstr((err).message, words), "\"%s\" lacks \"%s\"", (err).message, words)
