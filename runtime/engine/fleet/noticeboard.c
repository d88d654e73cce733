#include "runtime/engine/fleet/noticeboard.h"

#include <stdio.h>
#include <string.h>

static void set_state(struct engine_health *health, enum engine_state state, const char *status)
{
    health->state = state;
    (void)snprintf(health->status, sizeof health->status, "%s", status);
}

void noticeboard_init(struct noticeboard *board, double stalls_at)
{
    *board = (struct noticeboard){.lock = PTHREAD_MUTEX_INITIALIZER, .stalls_at = stalls_at};
    set_state(&board->health, ENGINE_STARTING, "starting");
}

bool noticeboard_post_state(struct noticeboard *board, enum engine_state state, const char *status,
                            double stalls_at)
{
    pthread_mutex_lock(&board->lock);
    struct engine_health *health = &board->health;
    bool news =
        health->state != state || strncmp(health->status, status, sizeof health->status - 1) != 0;
    if (news) {
        set_state(health, state, status);
        board->stalls_at = stalls_at;
    }
    pthread_mutex_unlock(&board->lock);
    return news;
}

void noticeboard_post_failure(struct noticeboard *board, const struct error *failure)
{
    pthread_mutex_lock(&board->lock);
    set_state(&board->health, ENGINE_FAILED, "failed");
    board->health.failure = *failure;
    pthread_mutex_unlock(&board->lock);
}

void noticeboard_post_progress(struct noticeboard *board, double stalls_at)
{
    pthread_mutex_lock(&board->lock);
    board->stalls_at = stalls_at;
    pthread_mutex_unlock(&board->lock);
}

void noticeboard_post_statistics(struct noticeboard *board,
                                 const struct engine_statistics *statistics)
{
    pthread_mutex_lock(&board->lock);
    board->statistics = *statistics;
    pthread_mutex_unlock(&board->lock);
}

void noticeboard_post_facts(struct noticeboard *board, const struct executor_facts *facts)
{
    pthread_mutex_lock(&board->lock);
    board->facts = *facts;
    board->has_facts = true;
    pthread_mutex_unlock(&board->lock);
}

static bool has_stalled(const struct noticeboard *board, double now)
{
    return board->health.state != ENGINE_FAILED && now > board->stalls_at;
}

enum engine_state noticeboard_read_state(struct noticeboard *board, double now)
{
    pthread_mutex_lock(&board->lock);
    enum engine_state state = has_stalled(board, now) ? ENGINE_STALLED : board->health.state;
    pthread_mutex_unlock(&board->lock);
    return state;
}

void noticeboard_read_health(struct noticeboard *board, double now, struct engine_health *health)
{
    pthread_mutex_lock(&board->lock);
    *health = board->health;
    if (has_stalled(board, now))
        set_state(health, ENGINE_STALLED, "stalled");
    pthread_mutex_unlock(&board->lock);
}

void noticeboard_read_statistics(struct noticeboard *board, struct engine_statistics *statistics)
{
    pthread_mutex_lock(&board->lock);
    *statistics = board->statistics;
    pthread_mutex_unlock(&board->lock);
}

const struct executor_facts *noticeboard_read_facts(struct noticeboard *board)
{
    pthread_mutex_lock(&board->lock);
    const struct executor_facts *facts = board->has_facts ? &board->facts : NULL;
    pthread_mutex_unlock(&board->lock);
    return facts;
}
