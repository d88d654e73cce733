/* The routes that load and unload adapters. They change only the catalog of names, so they wait for
 * nothing in the engine: workers read an adapter when a request first needs it. */
#include <string.h>

#include "base/allowance.h"
#include "base/file.h"
#include "base/log.h"
#include "runtime/hub/names.h"
#include "server/admin/requests.h"
#include "server/api/request/body.h"
#include "server/calls/call_job.h"

enum adapter_change {
    LOAD,
    LOAD_IN_PLACE, /* prime-rl's route, which answers in JSON. */
    UNLOAD,
};

struct adapter_job {
    struct call_job base;
    enum adapter_change change;
};

/* NULL after a failure. */
static const char *required_text(const struct fields *fields, const char *name)
{
    const json_t *value = field_of_type(fields, name, JSON_STRING);
    if (!fields_ok(fields))
        return NULL;
    size_t length = json_string_length(value);
    if (length > 0 && strlen(json_string_value(value)) == length)
        return json_string_value(value);
    api_error_write(fields->failure, ERROR_INVALID, name,
                    "%s must be a text that is not empty and has no NUL", name);
    return NULL;
}

static bool is_cancelled(void *job)
{
    return ((struct job *)job)->cancelled;
}

static bool load(struct adapter_job *task, const char *name, const struct fields *fields)
{
    static const struct refused_field on_experts = {
        "is_3d_lora_weight", .advice = "routed experts cannot have adapters"};
    const char *path = required_text(fields, "lora_path");
    bool may_replace =
        field_boolean(fields, "load_inplace", false) || task->change == LOAD_IN_PLACE;
    if (!fields_ok(fields) || !fields_refuse(fields, &on_experts, 1))
        return false;

    const struct service *service = task->base.call->service;
    if (config_host_count(service->config) > 1 && hub_is_repository(path) && !file_exists(path))
        return api_error_set(fields->failure, ERROR_UNSUPPORTED, "lora_path",
                             "lora_path is no folder, and the other hosts download only what their "
                             "--lora-modules names; give a folder that every host has");
    /* An adapter's files are larger than any request may be. */
    allowance_set_limits((struct allowance_limits){UINT32_MAX, UINT32_MAX, INT64_MAX});
    struct hub_request source = {.model = path, .is_cancelled = is_cancelled, .context = task};
    struct error err;
    if (adapter_catalog_load(service->model->adapters, name, source, may_replace, &err))
        return true;
    task->base.failure.error = err;
    return false;
}

static void change_catalog(struct job *job)
{
    struct adapter_job *task = (struct adapter_job *)job;
    const struct call *call = task->base.call;
    const struct served_model *model = call->service->model;
    SCOPED_JSON *body = body_parse(model, call->body.data, call->body.length, &task->base.failure);
    struct fields fields = {body, &task->base.failure};
    const char *name = body ? required_text(&fields, "lora_name") : NULL;
    if (!name)
        return;
    bool unloads = task->change == UNLOAD;
    if (unloads ? !adapter_catalog_unload(model->adapters, name, &task->base.failure.error)
                : !load(task, name, &fields))
        return;
    log_info("the adapter \"%s\" has been %s", name, unloads ? "unloaded" : "loaded");
    if (task->change == LOAD_IN_PLACE)
        buffer_append_string(&task->base.reply.bytes, "{\"status\":\"ok\"}");
    else /* vLLM's words, which scripts look for. */
        buffer_printf(&task->base.reply.bytes, "Success: LoRA adapter '%s' %s successfully.", name,
                      unloads ? "removed" : "added");
}

static void answer_in_text(struct job *done)
{
    struct call_job *job = (struct call_job *)done;
    if (!api_error_is_set(&job->failure))
        call_reply(job->call, 200, "text/plain; charset=utf-8", &job->reply);
    call_job_end(job);
}

static void start(struct call *call, enum adapter_change change)
{
    struct adapter_job task = {.base.job.work = change_catalog, .change = change};
    if (change != LOAD_IN_PLACE)
        task.base.job.finish = answer_in_text;
    if (call->service->config->enable_lora)
        call_job_start(call, &task.base, sizeof task);
    else
        call_refuse(call, ERROR_UNSUPPORTED, "adapters need a server that has --enable-lora");
}

void admin_load_adapter(struct call *call)
{
    start(call, LOAD);
}

void admin_load_adapter_in_place(struct call *call)
{
    start(call, LOAD_IN_PLACE);
}

void admin_unload_adapter(struct call *call)
{
    start(call, UNLOAD);
}
