/* Three logs change places: the one being filled, the one that is ready and the one being read. */
#include "runtime/engine/request/outbox.h"

#include <pthread.h>
#include <stdalign.h>
#include <string.h>

/* A record is an event, then its logprobs if it has any, then its text. The requests in `done`
 * come after all the records. */
struct event_log {
    char *records;
    size_t length;
    size_t capacity;
    struct request_list done;
};

struct outbox {
    struct event_log filling;
    pthread_mutex_t lock;
    struct event_log ready;
    struct event_log reading;
    size_t read_at;
    struct request *last_done;      /* Its EVENT_DONE is the last event read, */
    struct request_outcome outcome; /* and points to this. */
};

struct outbox *outbox_new(struct error *err)
{
    struct outbox *outbox = calloc(1, sizeof *outbox);
    if (!outbox) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    outbox->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    TAILQ_INIT(&outbox->filling.done);
    TAILQ_INIT(&outbox->ready.done);
    TAILQ_INIT(&outbox->reading.done);
    return outbox;
}

static void release_log(struct event_log *log)
{
    while (!TAILQ_EMPTY(&log->done))
        request_free(request_list_pop(&log->done));
    free(log->records);
}

void outbox_free(struct outbox *outbox)
{
    if (!outbox)
        return;
    release_log(&outbox->filling);
    release_log(&outbox->ready);
    release_log(&outbox->reading);
    request_free(outbox->last_done);
    free(outbox);
}

static size_t text_offset(const struct event *event)
{
    return sizeof *event + (event->logprobs ? sizeof *event->logprobs : 0);
}

static size_t record_size(const struct event *event)
{
    return ROUND_UP(text_offset(event) + event->text_length, alignof(struct event));
}

bool outbox_add(struct outbox *outbox, const struct event *event)
{
    struct event_log *log = &outbox->filling;
    if (!ARRAY_RESERVE(log->records, log->capacity, log->length + record_size(event)))
        return false;
    char *record = log->records + log->length;
    memcpy(record, event, sizeof *event);
    if (event->logprobs)
        memcpy(record + sizeof *event, event->logprobs, sizeof *event->logprobs);
    if (event->text_length > 0)
        memcpy(record + text_offset(event), event->text, event->text_length);
    log->length += record_size(event);
    return true;
}

void outbox_add_done(struct outbox *outbox, struct request *request)
{
    TAILQ_INSERT_TAIL(&outbox->filling.done, request, link);
}

/* Moves all of `from` to the end of `to`. Into an empty log that cannot fail. */
static bool move_log(struct event_log *to, struct event_log *from)
{
    if (to->length == 0) {
        char *records = to->records;
        size_t capacity = to->capacity;
        to->records = from->records;
        to->capacity = from->capacity;
        from->records = records;
        from->capacity = capacity;
    } else if (from->length > 0) {
        if (!ARRAY_RESERVE(to->records, to->capacity, to->length + from->length))
            return false;
        memcpy(to->records + to->length, from->records, from->length);
    }
    to->length += from->length;
    from->length = 0;
    TAILQ_CONCAT(&to->done, &from->done, link);
    return true;
}

bool outbox_publish(struct outbox *outbox)
{
    if (outbox->filling.length == 0 && TAILQ_EMPTY(&outbox->filling.done))
        return false;
    pthread_mutex_lock(&outbox->lock);
    /* Without memory, the events stay where they are until the reader has caught up. */
    (void)move_log(&outbox->ready, &outbox->filling);
    pthread_mutex_unlock(&outbox->lock);
    return true;
}

static void read_record(struct outbox *outbox, struct event *event)
{
    const char *record = outbox->reading.records + outbox->read_at;
    memcpy(event, record, sizeof *event);
    if (event->logprobs)
        event->logprobs = (const struct output_result *)(record + sizeof *event);
    event->text = record + text_offset(event);
    outbox->read_at += record_size(event);
}

bool outbox_next(struct outbox *outbox, struct event *event)
{
    struct event_log *log = &outbox->reading;
    request_free(MOVE(outbox->last_done));
    if (outbox->read_at == log->length && TAILQ_EMPTY(&log->done)) {
        log->length = 0;
        outbox->read_at = 0;
        pthread_mutex_lock(&outbox->lock);
        (void)move_log(log, &outbox->ready);
        pthread_mutex_unlock(&outbox->lock);
    }
    if (outbox->read_at < log->length) {
        read_record(outbox, event);
        return true;
    }

    struct request *request = request_list_pop(&log->done);
    if (!request)
        return false;
    outbox->last_done = request;
    outbox->outcome = request_outcome_of(request);
    *event = (struct event){
        .kind = EVENT_DONE,
        .owner = request->input.owner,
        .cached_tokens = request->roster.cached_tokens,
        .time = request->batcher.ended_at,
        .token = NO_TOKEN,
        .text = "",
        .outcome = &outbox->outcome,
    };
    return true;
}
