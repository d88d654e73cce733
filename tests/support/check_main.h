/* Every Check program defines test_suite and links the one main. */
#pragma once

#include <check.h>

Suite *test_suite(void);

/* Fails with the error's own message. */
#define ASSERT_OK(condition, err) ck_assert_msg(condition, "%s: %s", #condition, (err).message)
