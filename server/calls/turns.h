/* Shares the loop's thread among tasks that have more to do than may be done at once. Each does a
 * little, and goes to the back of the line. The sockets are served in between. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

/* After so long, whatever is working on the loop's thread lets the rest have it. */
#define TURN_SECONDS 0.002

struct turn {
    void (*take)(void *task); /* It may free the turn. */
    void *task;
    bool in_line;
    TAILQ_ENTRY(turn) link;
};

struct turn_line {
    uv_idle_t idle; /* Closed with the loop's other handles. */
    TAILQ_HEAD(, turn) turns;
};

void turn_line_init(struct turn_line *line, uv_loop_t *loop);
/* Each does nothing if it has been done. `take` is never called before the first returns. */
void turn_line_join(struct turn_line *line, struct turn *turn);
void turn_line_leave(struct turn_line *line, struct turn *turn);
