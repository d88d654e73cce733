#include "runtime/hub/names.h"

#include <string.h>

bool hub_is_hexadecimal(const char *text, size_t digit_count)
{
    return strspn(text, "0123456789abcdef") == digit_count && text[digit_count] == '\0';
}

bool hub_is_commit(const char *text)
{
    return hub_is_hexadecimal(text, HUB_COMMIT_DIGITS);
}

bool hub_is_plain_path(const char *text)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+";
    if (strlen(text) > HUB_MAX_NAME_LENGTH)
        return false;
    for (;;) {
        size_t length = strspn(text, allowed);
        if (length == 0 || text[0] == '.')
            return false;
        if (text[length] != '/')
            return text[length] == '\0';
        text += length + 1;
    }
}

bool hub_is_plain_name(const char *text)
{
    return hub_is_plain_path(text) && !strchr(text, '/');
}

bool hub_is_repository(const char *text)
{
    /* The cache writes the slash as "--", so a name with that in it could pose as another. */
    return hub_is_plain_path(text) && strchr(text, '/') == strrchr(text, '/') &&
           !strstr(text, "--");
}
