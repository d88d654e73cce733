#include "server/admin/admin.h"

#include "base/log.h"
#include "server/calls/generation.h"

struct waiting_change {
    struct change change;
    struct call *call;
    STAILQ_ENTRY(waiting_change) link;
};

struct admin {
    struct service *service;
    STAILQ_HEAD(, waiting_change) line; /* The first is with the engine. */
    bool paused;
    bool sleeping;
    bool queues_requests; /* While it is either. */
    unsigned woken_parts;
    bool has_workers;
    struct model_description *weights; /* NULL while they are the first. */
};

struct admin *admin_new(struct service *service, struct error *err)
{
    struct admin *admin = calloc(1, sizeof *admin);
    if (!admin) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    admin->service = service;
    admin->has_workers = true;
    STAILQ_INIT(&admin->line);
    return admin;
}

static void drop_first(struct admin *admin)
{
    struct waiting_change *first = STAILQ_FIRST(&admin->line);
    STAILQ_REMOVE_HEAD(&admin->line, link);
    model_description_free(first->change.weights);
    call_end_task(first->call);
    free(first);
}

void admin_free(struct admin *admin)
{
    if (!admin)
        return;
    while (!STAILQ_EMPTY(&admin->line))
        drop_first(admin);
    model_description_free(admin->weights);
    free(admin);
}

static struct engine_command begin_pause(struct admin *admin, const struct change *change)
{
    admin->queues_requests = change->mode == PAUSE_KEEP;
    if (change->mode == PAUSE_ABORT)
        generation_abort(admin->service, NULL);
    return (struct engine_command){
        .hold = change->mode == PAUSE_KEEP ? HOLD_ALL : HOLD_NEWCOMERS,
        .clears_cache = change->clears_cache,
        .workers = change->sleep_level > 0 ? WORKERS_STOP : WORKERS_STAY,
    };
}

static bool wakes(const struct admin *admin)
{
    return admin_sleeping(admin) && admin->woken_parts == WAKE_ALL;
}

static struct engine_command begin(struct admin *admin, const struct change *change)
{
    switch (change->kind) {
    case CHANGE_PAUSE:
        admin->paused = true;
        return begin_pause(admin, change);
    case CHANGE_RESUME:
        admin->paused = false;
        return (struct engine_command){.releases = !admin->sleeping};
    case CHANGE_SLEEP:
        admin->sleeping = true;
        admin->woken_parts = 0;
        return begin_pause(admin, change);
    case CHANGE_WAKE:
        admin->woken_parts |= change->wake_parts;
        if (!wakes(admin))
            return (struct engine_command){0};
        return (struct engine_command){HOLD_ALL, .workers = WORKERS_START, .releases = true};
    case CHANGE_CACHE:
        return (struct engine_command){.clears_cache = true};
    case CHANGE_WEIGHTS:
        break;
    }
    return (struct engine_command){HOLD_NEWCOMERS, .workers = WORKERS_REPLACE,
                                   .weights = change->weights,
                                   .releases = !admin->paused && !admin->sleeping};
}

/* One whose client has left before its turn is not made. */
static void begin_first(struct admin *admin)
{
    while (!STAILQ_EMPTY(&admin->line) && !call_awaits_reply(STAILQ_FIRST(&admin->line)->call))
        drop_first(admin);
    if (STAILQ_EMPTY(&admin->line))
        return;
    struct engine_command command = begin(admin, &STAILQ_FIRST(&admin->line)->change);
    if (command.hold != HOLD_NOBODY)
        generation_complete_submissions(admin->service);
    engine_give_command(admin->service->engine, &command);
}

static void keep_place(void *task)
{
    (void)task;
}

void admin_submit(struct call *call, const struct change *change)
{
    struct admin *admin = call->service->admin;
    struct waiting_change *waiting = malloc(sizeof *waiting);
    call_release_body(call);
    call->task = waiting;
    call->abandon = keep_place;
    if (!waiting) {
        model_description_free(change->weights);
        call_refuse(call, ERROR_MEMORY, "out of memory");
        call_end_task(call);
        return;
    }
    *waiting = (struct waiting_change){.change = *change, .call = call};
    bool is_first = STAILQ_EMPTY(&admin->line);
    STAILQ_INSERT_TAIL(&admin->line, waiting, link);
    if (is_first)
        begin_first(admin);
}

static void adopt_weights(struct admin *admin, struct change *change)
{
    const struct service *service = admin->service;
    model_description_free(admin->weights);
    admin->weights = MOVE(change->weights);
    log_info("the weights have been replaced: the fingerprint is now %s",
             served_model_fingerprint(service->model, service->weights).text);
}

void admin_follow_engine(struct admin *admin)
{
    struct command_report report;
    if (!admin || STAILQ_EMPTY(&admin->line) ||
        !engine_take_report(admin->service->engine, &report))
        return;
    struct waiting_change *first = STAILQ_FIRST(&admin->line);
    bool has_woken = first->change.kind == CHANGE_WAKE && wakes(admin) && report.has_workers;
    admin->has_workers = report.has_workers;
    admin->service->weights = report.weights;
    /* As in vLLM, waking resumes too. */
    if (has_woken)
        admin->sleeping = admin->paused = false;
    if (admin_has_lost_weights(admin))
        generation_refuse_uncomputed(admin->service, admin_refusal(admin));
    if (report.failure.code != ERROR_NONE) {
        call_fail(first->call, &(struct api_error){.error = report.failure});
    } else {
        if (first->change.kind == CHANGE_WEIGHTS)
            adopt_weights(admin, &first->change);
        first->change.answer(first->call, &first->change);
    }
    drop_first(admin);
    begin_first(admin);
}

bool admin_paused(const struct admin *admin)
{
    return admin->paused || admin_sleeping(admin);
}

bool admin_sleeping(const struct admin *admin)
{
    return admin->sleeping || !admin->has_workers;
}

bool admin_has_lost_weights(const struct admin *admin)
{
    return admin && !admin->has_workers && !admin->sleeping;
}

const char *admin_refusal(const struct admin *admin)
{
    if (admin_has_lost_weights(admin))
        return "the server has no weights";
    if (!admin || !admin_paused(admin) || admin->queues_requests)
        return NULL;
    return admin->sleeping ? "the server is asleep" : "the server is paused";
}
