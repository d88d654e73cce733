#include "runtime/ranks/wire/protocol.h"

#include <stdio.h>
#include <string.h>

static bool limits_are_sound(const struct step_limits *limits)
{
    return limits->vocabulary && limits->max_rows && limits->max_sequences && limits->max_outputs &&
           limits->export_kind <= EXPORT_ALL_STATES && limits->max_context &&
           limits->max_history >= limits->max_context && limits->groups.count &&
           limits->groups.count <= MAX_PAGE_GROUPS && limits->stage_count <= MAX_STAGES;
}

static bool drafter_is_sound(const struct drafter_choice *drafter, const struct step_limits *limits)
{
    return drafter->method <= DRAFTER_DFLASH && drafter->max_drafts == limits->max_drafts &&
           drafter->max_drafts <= MAX_DRAFTS && IS_TERMINATED(drafter->folder);
}

static bool adapter_limits_are_sound(const struct step_limits *limits)
{
    return limits->adapter_slots <= MAX_ADAPTER_SLOTS && limits->adapter_rank <= MAX_ADAPTER_RANK &&
           (limits->adapter_slots == 0 || limits->adapter_rank > 0);
}

static bool setup_is_sound(const void *message)
{
    const struct setup_message *setup = message;
    const struct arithmetic_settings *arithmetic = &setup->arithmetic;
    return limits_are_sound(&setup->limits) && adapter_limits_are_sound(&setup->limits) &&
           drafter_is_sound(&setup->drafter, &setup->limits) &&
           arithmetic->max_context == setup->limits.max_context &&
           arithmetic->dtype <= DTYPE_FLOAT16 && setup->rank < arithmetic->rank_count &&
           arithmetic->rank_count <= MAX_RANKS &&
           setup->stage < MAX(setup->limits.stage_count, 1) && setup->threads &&
           IS_TERMINATED(setup->overrides.rotation) && IS_TERMINATED(setup->folder) &&
           IS_TERMINATED(setup->weights_folder);
}

bool setup_name_folders(struct setup_message *setup, const char *folder, const char *weights_folder,
                        struct error *err)
{
    if (snprintf(setup->folder, PATH_MAX, "%s", folder) >= PATH_MAX ||
        snprintf(setup->weights_folder, PATH_MAX, "%s", weights_folder ? weights_folder : "") >=
            PATH_MAX)
        return error_set(err, ERROR_INVALID, "the model's path is too long");
    return true;
}

static bool plan_is_sound(const void *message)
{
    const struct plan_message *plan = message;
    return plan->memory.page_bytes > 0 && IS_TERMINATED(plan->device_name);
}

static bool allocate_is_sound(const void *message)
{
    const struct allocate_message *allocate = message;
    return allocate->pool.page_count > 0 && allocate->pool.page_count <= INT32_MAX;
}

static bool progress_is_sound(const void *message)
{
    const struct progress_message *progress = message;
    return progress->phase <= PHASE_WARMING_UP && progress->percent <= 100;
}

static bool failure_is_sound(const void *message)
{
    const struct failure_message *failure = message;
    return failure->code > ERROR_NONE && failure->code <= ERROR_INTERNAL &&
           IS_TERMINATED(failure->text);
}

static bool adapter_is_sound(const void *message)
{
    const struct adapter_message *adapter = message;
    return adapter->kept_count > 0 && IS_TERMINATED(adapter->folder);
}

static bool loss_is_sound(const void *message)
{
    return IS_TERMINATED(((const struct loss_message *)message)->text);
}

static bool devices_are_sound(const void *message)
{
    const struct devices_message *devices = message;
    if (devices->count > MAX_CARDS || !IS_TERMINATED(devices->absence))
        return false;
    for (uint32_t i = 0; i < devices->count; i++) {
        if (!IS_TERMINATED(devices->cards[i].name) || !IS_TERMINATED(devices->cards[i].uuid))
            return false;
    }
    return true;
}

static bool links_are_sound(const void *message)
{
    const struct links_message *links = message;
    return IS_TERMINATED(links->nccl_absence);
}

static const struct {
    uint32_t size;
    bool (*is_sound)(const void *message); /* NULL if any bytes are. */
} formats[] = {
    [MESSAGE_SETUP] = {sizeof(struct setup_message), setup_is_sound},
    [MESSAGE_PLAN] = {sizeof(struct plan_message), plan_is_sound},
    [MESSAGE_ALLOCATE] = {sizeof(struct allocate_message), allocate_is_sound},
    [MESSAGE_PROGRESS] = {sizeof(struct progress_message), progress_is_sound},
    [MESSAGE_READY] = {sizeof(struct ready_message), NULL},
    [MESSAGE_FAILURE] = {sizeof(struct failure_message), failure_is_sound},
    [MESSAGE_DEVICES] = {sizeof(struct devices_message), devices_are_sound},
    [MESSAGE_LINKS] = {sizeof(struct links_message), links_are_sound},
    [MESSAGE_ADAPTER] = {sizeof(struct adapter_message), adapter_is_sound},
    [MESSAGE_LOSS] = {sizeof(struct loss_message), loss_is_sound},
};

struct frame message_frame(enum message_kind kind, const void *message)
{
    return (struct frame){.kind = kind, .length = formats[kind].size, .bytes = message};
}

static bool is_sound(const struct frame *frame, enum message_kind kind)
{
    return frame->kind == kind && frame->length == formats[kind].size &&
           (!formats[kind].is_sound || formats[kind].is_sound(frame->bytes));
}

bool message_refuse(const struct frame *frame, struct error *err)
{
    if (is_sound(frame, MESSAGE_FAILURE)) {
        const struct failure_message *failure = frame->bytes;
        return error_set(err, (enum error_code)failure->code, "%s", failure->text);
    }
    return error_set(err, ERROR_INTERNAL,
                     "a frame of kind %u and %u bytes is broken or out of turn", frame->kind,
                     frame->length);
}

bool message_read(const struct frame *frame, enum message_kind expected, void *message,
                  struct error *err)
{
    if (!is_sound(frame, expected))
        return message_refuse(frame, err);
    memcpy(message, frame->bytes, frame->length);
    return true;
}

void message_send_failure(struct link *link, const struct error *failure)
{
    struct failure_message message = {.code = failure->code};
    (void)snprintf(message.text, sizeof message.text, "%s", failure->message);
    struct frame frame = message_frame(MESSAGE_FAILURE, &message);
    struct error nobody_listens;
    (void)link_send(link, &frame, &nobody_listens);
}
