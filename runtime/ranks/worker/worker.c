/* `bulkhead worker`: one rank's loop. The main thread reads steps and queues them on the back end,
 * while a second waits for each and replies, so the device always has its next step. Further
 * steps, which only a pipeline has open, wait in the link. */
#include "runtime/ranks/worker/worker.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "parallel/group.h"
#include "runtime/model/adapters/adapter_bank.h"
#include "runtime/ranks/wire/export_codec.h"
#include "runtime/ranks/wire/step_codec.h"
#include "runtime/ranks/worker/rank.h"

/* What the reply to a step needs to know of its request. */
struct queued_step {
    uint32_t output_count;
    struct output_request *requests;
    uint8_t *draft_depths; /* By slot. */
    uint32_t export_count;
    uint32_t *export_rows;
};

struct worker {
    struct rank rank;
    pthread_mutex_t sending;
    struct queued_step steps[MAX_STEPS_IN_FLIGHT]; /* A ring, counted by the two semaphores. */
    sem_t free_steps;
    sem_t queued_steps;
    struct range export_columns;   /* That it sends. */
    struct output_result *results; /* These two are the replying thread's. */
    struct buffer reply;
};

/* Skips exit handlers: those of CUDA and NCCL may wait for ever after a failure. */
static _Noreturn void give_up(struct worker *worker, const struct error *failure)
{
    pthread_mutex_lock(&worker->sending);
    message_send_failure(worker->rank.link, failure);
    _exit(EXIT_FAILURE);
}

static void take_one(sem_t *semaphore)
{
    while (sem_wait(semaphore) < 0 && errno == EINTR)
        continue;
}

static bool send_frame(struct worker *worker, const struct frame *frame, struct error *err)
{
    pthread_mutex_lock(&worker->sending);
    bool sent = link_send(worker->rank.link, frame, err);
    pthread_mutex_unlock(&worker->sending);
    return sent;
}

static bool send_reply(struct worker *worker, const struct frame *frame, struct error *err)
{
    return buffer_check(&worker->reply, err) && send_frame(worker, frame, err);
}

static bool send_exports(struct worker *worker, const struct queued_step *step, struct error *err)
{
    struct backend *backend = worker->rank.backend;
    struct frame frame = exports_write(backend->calls->exported(backend),
                                       backend->config.limits.export_width, step->export_rows,
                                       step->export_count, worker->export_columns, &worker->reply);
    return send_reply(worker, &frame, err);
}

static bool reply_to_step(struct worker *worker, const struct queued_step *step, struct error *err)
{
    struct backend *backend = worker->rank.backend;
    take_one(&worker->queued_steps);
    if (!backend->calls->wait(backend, worker->results, err) ||
        (step->export_count > 0 && !send_exports(worker, step, err)))
        return false;
    struct frame frame = results_write(step->requests, step->draft_depths, worker->results,
                                       step->output_count, backend->config.rank, &worker->reply);
    sem_post(&worker->free_steps);
    return send_reply(worker, &frame, err);
}

static void *reply_to_steps(void *argument)
{
    struct worker *worker = argument;
    struct error err;
    for (size_t turn = 0; reply_to_step(worker, &worker->steps[turn], &err);)
        turn = (turn + 1) % MAX_STEPS_IN_FLIGHT;
    give_up(worker, &err);
}

static bool fill_slot(struct worker *worker, struct adapter_bank *bank, const struct frame *frame,
                      struct error *err)
{
    struct adapter_message message;
    if (!message_read(frame, MESSAGE_ADAPTER, &message, err))
        return false;
    struct adapter_fill fill = {message.slot, &message.digest, message.folder, message.kept_count};
    struct error cause;
    if (!adapter_bank_fill(bank, &fill, &cause, err))
        return false;
    if (cause.code == ERROR_NONE)
        return true;

    struct loss_message loss = {.digest = message.digest};
    (void)snprintf(loss.text, sizeof loss.text, "%s", cause.message);
    struct frame answer = message_frame(MESSAGE_LOSS, &loss);
    return send_frame(worker, &answer, err);
}

/* Takes the adapters that come before it. */
static bool receive_forward(struct worker *worker, struct frame *frame, struct error *err)
{
    struct adapter_bank *bank = model_adapters(worker->rank.model);
    while (link_receive(worker->rank.link, frame, err)) {
        if (frame->kind != MESSAGE_ADAPTER || !bank)
            return true;
        if (!fill_slot(worker, bank, frame, err))
            return false;
    }
    return false;
}

static bool queue_step(struct worker *worker, struct queued_step *step, struct error *err)
{
    const struct rank *rank = &worker->rank;
    struct backend *backend = rank->backend;
    struct frame frame;
    take_one(&worker->free_steps);

    struct batch batch;
    if (!receive_forward(worker, &frame, err) ||
        !batch_read(&frame, &rank->backend->config.limits, &batch, err) ||
        !backend->calls->forward(backend, &batch, model_forward_pass(rank->model), err))
        return false;
    note_draft_depths(&batch, step->draft_depths);
    step->export_count = worker->export_columns.count > 0 ? batch.export_count : 0;
    memcpy(step->export_rows, batch.export_rows, step->export_count * sizeof *step->export_rows);

    struct sampling sampling;
    if (!link_receive(rank->link, &frame, err) ||
        !sampling_read(&frame, &rank->backend->config.limits, batch.output_count, &sampling, err))
        return false;
    if (!is_last_stage(&backend->config))
        sampling = (struct sampling){.outputs = sampling.outputs};
    if (!backend->calls->sample(backend, &sampling, err))
        return false;

    step->output_count = sampling.output_count;
    memcpy(step->requests, sampling.outputs, sampling.output_count * sizeof *step->requests);
    sem_post(&worker->queued_steps);
    return true;
}

static bool start_replying(struct worker *worker, struct error *err)
{
    uint32_t max_outputs = worker->rank.backend->config.limits.max_outputs;
    uint32_t slot_count = worker->rank.backend->config.limits.max_sequences;
    uint32_t max_rows = worker->rank.backend->config.limits.max_rows;
    if (worker->rank.backend->config.rank == 0)
        worker->export_columns = model_description_export_columns(worker->rank.description);
    worker->results = calloc(max_outputs, sizeof *worker->results);
    if (!worker->results)
        return error_out_of_memory(err);
    for (size_t i = 0; i < MAX_STEPS_IN_FLIGHT; i++) {
        worker->steps[i].requests = calloc(max_outputs, sizeof(struct output_request));
        worker->steps[i].draft_depths = calloc(slot_count, sizeof(uint8_t));
        worker->steps[i].export_rows = calloc(max_rows, sizeof(uint32_t));
        if (!worker->steps[i].requests || !worker->steps[i].draft_depths ||
            !worker->steps[i].export_rows)
            return error_out_of_memory(err);
    }
    sem_init(&worker->free_steps, 0, MAX_STEPS_IN_FLIGHT);
    sem_init(&worker->queued_steps, 0, 0);

    pthread_t thread;
    errno = pthread_create(&thread, NULL, reply_to_steps, worker);
    return errno == 0 || error_set_errno(err, "cannot start a thread");
}

int worker_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    struct error err;
    struct worker worker = {.rank.link = group_join(&err), .sending = PTHREAD_MUTEX_INITIALIZER};
    if (!worker.rank.link) {
        log_error("%s", err.message);
        return EXIT_FAILURE;
    }
    if (rank_start(&worker.rank, &err) && start_replying(&worker, &err)) {
        for (size_t turn = 0; queue_step(&worker, &worker.steps[turn], &err);)
            turn = (turn + 1) % MAX_STEPS_IN_FLIGHT;
    }
    give_up(&worker, &err);
}
