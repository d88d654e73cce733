/* jansson's parser, made safe against failed allocations. For json.c alone. */
#pragma once

#include <jansson.h>

/* Like json_loadb. When memory or the thread's allowance runs out, it returns NULL and leaves
 * `problem->text` empty. */
json_t *json_load_checked(const char *text, size_t length, size_t flags, json_error_t *problem);
