#include "server/routes/status.h"

#include "server/admin/admin.h"
#include "server/calls/generation.h"
#include "server/metrics/exposition.h"

void status_health(struct call *call)
{
    const struct service *service = call->service;
    struct engine_health health = {.state = ENGINE_STARTING};
    if (service->phase == SERVICE_SERVING)
        engine_read_health(service->engine, &health);

    /* Anyone may ask, so the answer gives no details. */
    static const char *const troubles[] = {
        [ENGINE_STARTING] = "the model is loading",
        [ENGINE_RESTARTING] = "the workers are restarting",
        [ENGINE_STALLED] = "the engine has stalled",
        [ENGINE_FAILED] = "the engine has failed",
    };
    if (service->phase == SERVICE_DRAINING)
        call_refuse(call, ERROR_UNAVAILABLE, "the server is shutting down");
    else if (health.state != ENGINE_READY)
        call_refuse(call, ERROR_UNAVAILABLE, troubles[health.state]);
    else if (admin_has_lost_weights(service->admin))
        call_refuse(call, ERROR_UNAVAILABLE, admin_refusal(service->admin));
    else
        call_reply_printf(call, "{\"status\":\"ready\"}");
}

void status_live(struct call *call)
{
    call_reply_printf(call, "{\"status\":\"live\"}");
}

void status_version(struct call *call)
{
    call_reply_printf(call, "{\"version\":\"%s\"}", BULKHEAD_VERSION);
}

void status_metrics(struct call *call)
{
    const struct service *service = call->service;
    SCOPED_ADAPTER_USE adapters = {.slot_count = service->config->max_loras};
    generation_note_adapters(service, &adapters);
    struct metric_sources sources = {
        .prefix = service->config->metrics_prefix,
        .model_name = served_name(service->config, 0),
        .engine = service->engine,
        .serving = service->phase == SERVICE_SERVING,
        .requests = &service->metrics,
        .tenants = &service->tenants,
        .adapters = service->config->enable_lora ? &adapters : NULL,
    };
    SCOPED_ROPE body = {0};
    exposition_write(&sources, &body.bytes);
    call_reply(call, 200, EXPOSITION_CONTENT_TYPE, &body);
}
