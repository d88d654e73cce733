#include "runtime/text/reply/reading/scan.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/ascii.h"

bool span_is(struct span text, const char *expected)
{
    return text.length == strlen(expected) && memcmp(text.bytes, expected, text.length) == 0;
}

size_t span_count(struct span text, const char *bytes)
{
    size_t count = 0;
    while (count < text.length && byte_is_one_of(text.bytes[count], bytes))
        count++;
    return count;
}

enum scan_status match_marker(struct span text, const char *marker, bool is_final)
{
    if (memcmp(text.bytes, marker, MIN(text.length, strlen(marker))) != 0)
        return SCAN_BROKEN;
    if (text.length >= strlen(marker))
        return SCAN_COMPLETE;
    return is_final ? SCAN_BROKEN : SCAN_INCOMPLETE;
}

bool find_marker(struct span text, size_t *at, const char *marker, bool is_final)
{
    for (; *at < text.length; ++*at) {
        if (text.bytes[*at] != marker[0])
            continue;
        enum scan_status status = match_marker(span_from(text, *at), marker, is_final);
        if (status != SCAN_BROKEN)
            return status == SCAN_COMPLETE;
    }
    return false;
}
