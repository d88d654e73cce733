#include "runtime/model/checkpoint/setting_reader.h"

#include <float.h>

uint32_t setting_count(struct setting_reader *reader, const char *key, int64_t fallback,
                       uint32_t most)
{
    const json_t *value = json_member(reader->object, key);
    if (!value && fallback != SETTING_REQUIRED)
        return (uint32_t)fallback;

    int64_t count;
    if (json_to_integer(value, &count) && count >= 1 && count <= most)
        return (uint32_t)count;
    if (value)
        setting_refuse(reader, ERROR_INVALID, "%s must be an integer from 1 to %u", key, most);
    else
        setting_refuse(reader, ERROR_INVALID, "%s is missing", key);
    return 1;
}

double setting_real(struct setting_reader *reader, const char *key, double fallback, double least,
                    double most)
{
    const json_t *value = json_member(reader->object, key);
    if (!value && fallback != SETTING_REQUIRED)
        return fallback;

    double real = json_number_value(value);
    if (json_is_number(value) && real >= least && real <= most)
        return real;
    if (value)
        setting_refuse(reader, ERROR_INVALID, "%s must be a number from %g to %g", key, least,
                       most);
    else
        setting_refuse(reader, ERROR_INVALID, "%s is missing", key);
    return least;
}

double setting_positive(struct setting_reader *reader, const char *key, double fallback)
{
    return setting_real(reader, key, fallback, FLT_MIN, FLT_MAX);
}

bool setting_flag(struct setting_reader *reader, const char *key, bool fallback)
{
    const json_t *value = json_member(reader->object, key);
    if (json_is_boolean(value))
        return json_is_true(value);
    if (value)
        setting_refuse(reader, ERROR_INVALID, "%s must be true or false, not %s", key,
                       json_type_name(value));
    return fallback;
}

const char *setting_text(struct setting_reader *reader, const char *key, const char *fallback)
{
    const json_t *value = json_member(reader->object, key);
    if (json_is_string(value))
        return json_string_value(value);
    if (value)
        setting_refuse(reader, ERROR_INVALID, "%s must be a string, not %s", key,
                       json_type_name(value));
    return fallback;
}
