/* Typed reads of a settings object. The first bad value sticks, and later reads give their
 * fallback, so a reader takes all that it needs and tests `failed` once. Null means absent. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

struct fields {
    const json_t *object;
    struct error *err;
    bool failed;
};

enum {
    FIELD_REQUIRED = -1
}; /* As a fallback. */

/* From 1 to `most`. A bad value gives 1, so that it is safe to divide by. */
uint32_t fields_count(struct fields *fields, const char *key, int64_t fallback, uint32_t most);
/* From `least` to `most`. */
double fields_real(struct fields *fields, const char *key, double fallback, double least,
                   double most);
/* Above 0, and within the range of a float. */
double fields_positive(struct fields *fields, const char *key, double fallback);
bool fields_flag(struct fields *fields, const char *key, bool fallback);
const char *fields_text(struct fields *fields, const char *key, const char *fallback);

/* Keeps an earlier failure, which may be the cause of this one. */
#define fields_fail(fields, code, ...)                                                             \
    ((fields)->failed ? (void)0 : error_write((fields)->err, code, __VA_ARGS__),                   \
     (void)((fields)->failed = true))
