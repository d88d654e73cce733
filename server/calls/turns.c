#include "server/calls/turns.h"

#include "base/clock.h"

static void give_turns(uv_idle_t *idle)
{
    struct turn_line *line = idle->data;
    double deadline = clock_now() + TURN_SECONDS;
    for (struct turn *turn; (turn = TAILQ_FIRST(&line->turns));) {
        turn_line_leave(line, turn);
        turn->take(turn->task);
        if (clock_now() >= deadline)
            return;
    }
    uv_idle_stop(idle);
}

void turn_line_init(struct turn_line *line, uv_loop_t *loop)
{
    uv_idle_init(loop, &line->idle);
    line->idle.data = line;
    TAILQ_INIT(&line->turns);
}

void turn_line_join(struct turn_line *line, struct turn *turn)
{
    if (turn->in_line)
        return;
    turn->in_line = true;
    TAILQ_INSERT_TAIL(&line->turns, turn, link);
    uv_idle_start(&line->idle, give_turns);
}

void turn_line_leave(struct turn_line *line, struct turn *turn)
{
    if (turn->in_line)
        TAILQ_REMOVE(&line->turns, turn, link);
    turn->in_line = false;
}
