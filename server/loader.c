#include "server/loader.h"

#include <malloc.h>
#include <string.h>

#include "runtime/hub/hub.h"
#include "runtime/ranks/front/executor.h"
#include "server/model_request.h"

static bool is_cancelled(void *context)
{
    struct loader *loader = context;
    return atomic_load(&loader->cancelled);
}

static void suggest_repair(const struct config *config, const char *folder, const struct error *err)
{
    if (err->code == ERROR_INVALID && strcmp(folder, config->model) != 0)
        log_info("if a cached file is damaged, `bulkhead pull %s` replaces it", config->model);
}

/* Before the workers start, so that a bad adapter costs no wait. */
static void load_adapters(struct loader *loader)
{
    struct hub_request how = {.is_cancelled = is_cancelled, .context = loader};
    if (!adapter_catalog_load_configured(loader->model->adapters, how, &loader->stage_failure))
        served_model_free(MOVE(loader->model));
}

static void open_model(uv_work_t *work)
{
    struct loader *loader = work->data;
    const struct config *config = loader->service->config;
    struct hub_request request = model_request(config);
    request.is_cancelled = is_cancelled;
    request.context = loader;
    SCOPED_MEMORY char *folder = hub_resolve(&request, &loader->stage_failure);
    if (!folder)
        return;
    loader->model = served_model_open(config, folder, &loader->stage_failure);
    if (loader->model)
        load_adapters(loader);
    else
        suggest_repair(config, folder, &loader->stage_failure);
}

static void load_text(uv_work_t *work)
{
    struct loader *loader = work->data;
    if (served_model_load_text(loader->model, &loader->stage_failure))
        loader->stage_failure.code = ERROR_NONE;
    else if (!loader->model->tokenizer)
        suggest_repair(loader->model->config, loader->model->folder, &loader->stage_failure);
    /* Reading a tokenizer takes far more memory than keeping it. */
    malloc_trim(0);
}

static void on_text_loaded(uv_work_t *work, int status)
{
    (void)status;
    struct loader *loader = work->data;
    loader->failure = loader->stage_failure;
    loader->has_text = loader->failure.code == ERROR_NONE;
    if (loader->has_text)
        engine_set_tokenizer(loader->service->engine, loader->model->tokenizer);
    uv_async_send(loader->wake);
}

static void wake_loop(void *wake)
{
    uv_async_send(wake);
}

static void on_model_opened(uv_work_t *work, int status)
{
    (void)status;
    struct loader *loader = work->data;
    struct service *service = loader->service;
    service->model = loader->model;
    uv_async_send(loader->wake);
    if (is_cancelled(loader))
        return;
    if (!loader->model) {
        loader->failure = loader->stage_failure;
        return;
    }
    struct engine_options options = {
        .config = service->config,
        .description = loader->model->description,
        .wake = wake_loop,
        .context = loader->wake,
    };
    service->engine = engine_start(&options, &loader->failure);
    if (service->engine)
        (void)uv_queue_work(loader->wake->loop, work, load_text, on_text_loaded);
}

void loader_start(struct loader *loader, struct service *service, uv_async_t *wake)
{
    loader->service = service;
    loader->wake = wake;
    loader->work.data = loader;
    (void)uv_queue_work(wake->loop, &loader->work, open_model, on_model_opened);
}

void loader_cancel(struct loader *loader)
{
    atomic_store(&loader->cancelled, true);
}

bool loader_finish(struct loader *loader)
{
    const struct executor_facts *facts =
        loader->has_text ? engine_facts(loader->service->engine) : NULL;
    if (!facts)
        return false;
    loader->model->max_context = facts->limits.max_context;
    loader->service->weights = executor_weights_id(facts);
    return true;
}
