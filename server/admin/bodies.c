#include <string.h>

#include "base/allowance.h"
#include "server/admin/admin.h"
#include "server/admin/requests.h"
#include "server/api/request/body.h"
#include "server/calls/call_job.h"
#include "server/calls/generation.h"

struct reading;
typedef bool body_reader(struct reading *reading, const struct fields *fields);

struct reading {
    struct call_job base;
    body_reader *read;
    /* What was read: new weights, or else whom to abort. */
    struct change change;
    json_t *ids; /* As keys. NULL is all. */
};

static void read_body(struct job *job)
{
    struct reading *reading = (struct reading *)job;
    struct api_error *failure = &reading->base.failure;
    const struct call *call = reading->base.call;
    SCOPED_JSON *body = NULL;
    if (call->body.length > 0)
        body = body_parse(call->service->model, call->body.data, call->body.length, failure);
    if (!api_error_is_set(failure))
        reading->read(reading, &(struct fields){body, failure});
}

static void finish_reading(struct job *job)
{
    struct reading *reading = (struct reading *)job;
    struct call *call = reading->base.call;
    if (reading->change.weights) {
        admin_submit(call, &reading->change);
        free(reading);
        return;
    }
    if (!api_error_is_set(&reading->base.failure) && call_awaits_reply(call))
        call_reply_printf(call, "{\"status\":\"aborted\",\"aborted\":%zu}",
                          generation_abort(call->service, reading->ids));
    json_decref(reading->ids);
    call_job_end(&reading->base);
}

static void start_reading(struct call *call, body_reader *read)
{
    struct reading reading = {.base.job = {.work = read_body, .finish = finish_reading},
                              .read = read};
    call_job_start(call, &reading.base, sizeof reading);
}

/* A reply's id is its call's, after a prefix such as "cmpl-". */
static bool add_id(struct reading *reading, const json_t *id)
{
    if (!json_is_string(id))
        return api_error_invalid(&reading->base.failure, "request_ids",
                                 "request_ids holds %s where an id belongs", json_type_name(id));
    const char *text = json_string_value(id);
    size_t length = json_string_length(id);
    size_t tail = MIN(length, sizeof reading->base.call->id - 1);
    if (json_object_setn_nocheck(reading->ids, text, length, json_true()) != 0 ||
        json_object_setn_nocheck(reading->ids, text + length - tail, tail, json_true()) != 0)
        return error_out_of_memory(&reading->base.failure.error);
    return true;
}

static bool read_ids(struct reading *reading, const struct fields *fields)
{
    const json_t *ids = field_of_type(fields, "request_ids", JSON_ARRAY);
    if (json_array_size(ids) == 0)
        return fields_ok(fields);
    reading->ids = json_object();
    for (size_t i = 0; i < json_array_size(ids); i++) {
        if (!add_id(reading, json_array_get(ids, i)))
            return false;
    }
    return true;
}

void admin_abort_requests(struct call *call)
{
    start_reading(call, read_ids);
}

static void answer_weights(struct call *call, const struct change *change)
{
    (void)change;
    const struct service *service = call->service;
    call_reply_printf(call, "{\"status\":\"ok\",\"results\":[null],\"weight_version\":\"%s\"}",
                      served_model_fingerprint(service->model, service->weights).text);
}

static bool open_weights(struct reading *reading, const struct fields *fields, const char *name)
{
    struct api_error *failure = fields->failure;
    const json_t *folder = field_of_type(fields, name, JSON_STRING);
    if (!fields_ok(fields))
        return false;
    size_t length = json_string_length(folder);
    if (length == 0 || strlen(json_string_value(folder)) < length)
        return api_error_invalid(failure, name, "%s must name a folder", name);

    /* A model's files are larger than any request may be. */
    allowance_set_limits((struct allowance_limits){UINT32_MAX, UINT32_MAX, INT64_MAX});
    reading->change = (struct change){CHANGE_WEIGHTS, .answer = answer_weights};
    reading->change.weights =
        model_description_with_weights(reading->base.call->service->model->description,
                                       json_string_value(folder), &failure->error);
    if (reading->change.weights) {
        *failure = (struct api_error){0};
        return true;
    }
    if (failure->error.code != ERROR_MEMORY)
        failure->error.code = ERROR_INVALID;
    error_write_prefix(&failure->error, "%s", name);
    return api_error_blame(failure, name);
}

static bool read_update(struct reading *reading, const struct fields *fields)
{
    static const struct refused_field over_nccl = {
        "update_info", .advice = "weights cannot come over NCCL, so name a folder in weight_dir"};
    return fields_refuse(fields, &over_nccl, 1) && open_weights(reading, fields, "weight_dir");
}

void admin_update_weights(struct call *call)
{
    start_reading(call, read_update);
}

static bool read_rpc(struct reading *reading, const struct fields *fields)
{
    if (!json_string_is(field_value(fields, "method"), "reload_weights"))
        return api_error_set(fields->failure, ERROR_UNSUPPORTED, "method",
                             "method must be reload_weights");
    return open_weights(reading, fields, "kwargs.weights_path");
}

void admin_collective_rpc(struct call *call)
{
    start_reading(call, read_rpc);
}
