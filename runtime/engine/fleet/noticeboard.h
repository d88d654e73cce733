/* What a replica's thread posts for others to read: its health, its statistics and the workers'
 * facts. Any thread may make any call. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "runtime/engine/batcher/engine_statistics.h"
#include "runtime/engine/fleet/engine_health.h"
#include "runtime/ranks/front/executor.h"

struct noticeboard {
    pthread_mutex_t lock;
    struct engine_health health;
    double stalls_at; /* Unless something is posted before. */
    struct engine_statistics statistics;
    bool has_facts;
    struct executor_facts facts;
};

void noticeboard_init(struct noticeboard *board, double stalls_at);

/* Returns false, and leaves `stalls_at` as it was, if this is no news. */
bool noticeboard_post_state(struct noticeboard *board, enum engine_state state, const char *status,
                            double stalls_at);
void noticeboard_post_failure(struct noticeboard *board, const struct error *failure);
void noticeboard_post_progress(struct noticeboard *board, double stalls_at);
void noticeboard_post_statistics(struct noticeboard *board,
                                 const struct engine_statistics *statistics);
void noticeboard_post_facts(struct noticeboard *board, const struct executor_facts *facts);

void noticeboard_read_health(struct noticeboard *board, double now, struct engine_health *health);
enum engine_state noticeboard_read_state(struct noticeboard *board, double now);
void noticeboard_read_statistics(struct noticeboard *board, struct engine_statistics *statistics);
const struct executor_facts *noticeboard_read_facts(struct noticeboard *board); /* Or NULL. */
