/* Gives the memory of past requests back to the system, which malloc would keep for good. */
#pragma once

#include <stdbool.h>
#include <uv.h>

struct memory_trimmer {
    uv_work_t job;
    bool is_running;
    double began_at;
};

/* Call it before a second thread starts. */
void memory_trimmer_init(struct memory_trimmer *trimmer);
/* Call it often. It trims on a helper thread, once a second while calls keep ending. */
void memory_trimmer_tick(struct memory_trimmer *trimmer, uv_loop_t *loop, double last_call_at);
