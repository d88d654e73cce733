#pragma once

#include <stdbool.h>
#include <string.h>

/* Unlike strchr alone, this never finds a NUL. */
static inline bool byte_is_one_of(char byte, const char *choices)
{
    return byte != '\0' && strchr(choices, byte) != NULL;
}
