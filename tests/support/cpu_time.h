#pragma once

#include <time.h>

/* This thread's time on a processor, in milliseconds. A busy machine disturbs it little. */
static inline double cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}
