/* Compares results and explains differences on standard error, without ending the check, so that
 * one run tells all that is wrong. `format` says what is being compared. */
#pragma once

#include "tests/kernels/reference.h"

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

void report_failure(const struct rig *rig, const char *format, ...) PRINTF_LIKE(2);
/* Row r of `got` against row first_row + r of the reference. */
void expect_close(const struct rig *rig, struct table got, const struct expected *expected,
                  uint32_t first_row, const char *format, ...) PRINTF_LIKE(5);
void expect_same_bits(const struct rig *rig, struct table got, struct table want,
                      const char *format, ...) PRINTF_LIKE(4);
/* Twins are variants that must agree in every bit. A check runs for each in turn: the first one's
 * calls are recorded here, and the others' are compared with them. */
void expect_same_as_twin(const struct rig *rig, struct table got, const char *what);

void comparisons_reset(void);
void comparisons_next_twin(void);
uint32_t comparisons_failed(void);
