/* Threads that share out numbered tasks. A job waits for its tasks and not for the threads, so a
 * thread that the system has not scheduled delays nobody. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* `thread` is below the pool's thread count, and no two running tasks have the same. */
typedef void task_function(void *context, uint32_t task, uint32_t thread);

struct thread_pool;

/* The count includes the thread that will call thread_pool_run. */
struct thread_pool *thread_pool_new(uint32_t thread_count, struct error *err);
void thread_pool_free(struct thread_pool *pool); /* Accepts NULL. */
/* Returns when all tasks have run. One thread at a time may call it. */
void thread_pool_run(struct thread_pool *pool, uint32_t task_count, task_function *run,
                     void *context);
