/* Typed reads of a settings object. The first bad value sticks, and later reads give their
 * fallback, so a caller takes all that it needs and tests `failed` once. Null means absent. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

struct setting_reader {
    const json_t *object;
    struct error *err;
    bool failed;
};

enum {
    SETTING_REQUIRED = -1, /* As a fallback. */
};

/* From 1 to `most`. A bad value gives 1, so that it is safe to divide by. */
uint32_t setting_count(struct setting_reader *reader, const char *key, int64_t fallback,
                       uint32_t most);
/* From `least` to `most`. */
double setting_real(struct setting_reader *reader, const char *key, double fallback, double least,
                    double most);
/* Above 0, and within the range of a float. */
double setting_positive(struct setting_reader *reader, const char *key, double fallback);
bool setting_flag(struct setting_reader *reader, const char *key, bool fallback);
const char *setting_text(struct setting_reader *reader, const char *key, const char *fallback);

/* Keeps an earlier failure, which may be the cause of this one. */
#define setting_refuse(reader, code, ...)                                                          \
    ((reader)->failed ? (void)0 : error_write((reader)->err, code, __VA_ARGS__),                   \
     (void)((reader)->failed = true))
