/* Brings the model up while the loop keeps answering: its files first, then the workers and the
 * tokenizer side by side. Every call belongs to the loop's thread. */
#pragma once

#include <stdatomic.h>

#include "server/calls/service.h"

struct loader {
    struct service *service;
    uv_async_t *wake; /* Sent after each stage, and by the engine. */
    uv_work_t work;
    atomic_bool cancelled;
    bool has_text;
    struct error failure;

    /* The helper thread's, while it runs. */
    struct served_model *model;
    struct error stage_failure;
};

/* Sets the service's `model` and `engine`, which the caller frees once the loop has run dry. */
void loader_start(struct loader *loader, struct service *service, uv_async_t *wake);
void loader_cancel(struct loader *loader);
/* True once the model is ready to serve. A failure is left in `loader->failure`. */
bool loader_finish(struct loader *loader);
