/* Small integer helpers. The macros may evaluate an argument twice. */
#pragma once

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#ifndef MIN /* libuv brings in the same two, by way of sys/param.h. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
#define DIVIDE_UP(value, unit) (((value) + (unit)-1) / (unit))
#define ROUND_UP(value, unit) (DIVIDE_UP(value, unit) * (unit))
