/* Checks on the names that become paths and URLs, whether the user or the hub chose them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    HUB_COMMIT_DIGITS = 40,
    HUB_MAX_NAME_LENGTH = 200,
};

bool hub_is_hexadecimal(const char *text, size_t digit_count);
bool hub_is_commit(const char *text);
/* One part of a path, made of letters, digits and "._-+", that does not start with a dot. */
bool hub_is_plain_name(const char *text);
/* Plain names between slashes, which cannot lead out of a folder. */
bool hub_is_plain_path(const char *text);
/* "name" or "organization/name". */
bool hub_is_repository(const char *text);
