/* What the engine's thread is started with. */
#pragma once

struct config;
struct model_description;

struct engine_options {
    /* Both outlive the engine. */
    const struct config *config;
    const struct model_description *description;
    /* Called from any thread when events wait or the state has changed: at most once a step. */
    void (*wake)(void *context);
    void *context;
};
