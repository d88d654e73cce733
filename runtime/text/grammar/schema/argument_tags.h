/* The tags of a format that writes a call's arguments as XML does. None is NULL. */
#pragma once

struct argument_tags {
    const char *key_open;
    const char *key_close;
    const char *value_open; /* Empty if the key's tag opens the value too. */
    const char *value_close;
    const char *end;     /* After the last argument. */
    const char *padding; /* On both sides of a value, and no part of it. */
    const char *gap;     /* Between two tags. */
};
