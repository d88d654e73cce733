#include "runtime/engine/fleet/inbox.h"

#include <inttypes.h>
#include <pthread.h>

#include "config/config.h"

enum {
    MODEST_SHARE = 8, /* A client with less than this fraction of a limit is modest, */
    OVERDRAFT = 2,    /* and gets in until the total is this many times the limit. */
};

struct load {
    uint64_t requests;
    uint64_t bytes;
};

struct account {
    uint64_t client;
    struct load load;
};

struct inbox {
    struct load limit;
    pthread_mutex_t lock;
    bool closed;
    struct request_list arrivals[MAX_REPLICAS];
    struct load total;
    struct account *accounts; /* Of the clients that have a request waiting. */
    size_t account_count;
    size_t account_capacity;
};

struct inbox *inbox_new(uint32_t max_requests, uint64_t max_bytes, struct error *err)
{
    struct inbox *inbox = calloc(1, sizeof *inbox);
    if (!inbox) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    inbox->limit = (struct load){max_requests, max_bytes};
    inbox->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (int replica = 0; replica < MAX_REPLICAS; replica++)
        TAILQ_INIT(&inbox->arrivals[replica]);
    return inbox;
}

void inbox_free(struct inbox *inbox)
{
    if (inbox)
        free(inbox->accounts);
    free(inbox);
}

static struct account *find_account(struct inbox *inbox, uint64_t client)
{
    for (size_t i = 0; i < inbox->account_count; i++) {
        if (inbox->accounts[i].client == client)
            return &inbox->accounts[i];
    }
    return NULL;
}

/* `own` is the client's part of `total`, and `added` comes on top of both. */
static bool has_room(uint64_t limit, uint64_t total, uint64_t own, uint64_t added)
{
    bool modest = own * MODEST_SHARE < limit && added <= limit;
    return DIVIDE_UP(total + added, modest ? OVERDRAFT : 1) <= limit;
}

static bool check_room(const struct inbox *inbox, struct load own, const struct request *request,
                       struct error *err)
{
    const struct load *limit = &inbox->limit;
    if (!has_room(limit->requests, inbox->total.requests, own.requests, 1))
        return error_set(err, ERROR_UNAVAILABLE,
                         "the queue is full: --max-queued-requests is %" PRIu64, limit->requests);
    if (!has_room(limit->bytes, inbox->total.bytes, own.bytes, request->input.bytes))
        return error_set(err, ERROR_UNAVAILABLE,
                         "the queue is full: --max-queued-bytes is %" PRIu64, limit->bytes);
    return true;
}

static bool check_open(const struct inbox *inbox, struct error *err)
{
    return !inbox->closed || error_set(err, ERROR_UNAVAILABLE, "the engine has stopped");
}

static bool add_locked(struct inbox *inbox, struct request *request, struct error *err)
{
    struct account *account = find_account(inbox, request->input.client);
    if (!check_room(inbox, account ? account->load : (struct load){0}, request, err))
        return false;
    if (!account) {
        if (!ARRAY_RESERVE(inbox->accounts, inbox->account_capacity, inbox->account_count + 1))
            return error_out_of_memory(err);
        account = &inbox->accounts[inbox->account_count++];
        *account = (struct account){.client = request->input.client};
    }
    account->load.requests++;
    account->load.bytes += request->input.bytes;
    inbox->total.requests++;
    inbox->total.bytes += request->input.bytes;
    TAILQ_INSERT_TAIL(&inbox->arrivals[request->replica], request, link);
    return true;
}

bool inbox_add(struct inbox *inbox, struct request *request, struct error *err)
{
    pthread_mutex_lock(&inbox->lock);
    bool added = check_open(inbox, err) && add_locked(inbox, request, err);
    pthread_mutex_unlock(&inbox->lock);
    return added;
}

bool inbox_add_again(struct inbox *inbox, struct request *request, struct error *err)
{
    pthread_mutex_lock(&inbox->lock);
    bool is_open = check_open(inbox, err);
    if (is_open)
        TAILQ_INSERT_TAIL(&inbox->arrivals[request->replica], request, link);
    pthread_mutex_unlock(&inbox->lock);
    return is_open;
}

void inbox_take(struct inbox *inbox, uint32_t replica, struct request_list *arrivals)
{
    pthread_mutex_lock(&inbox->lock);
    TAILQ_CONCAT(arrivals, &inbox->arrivals[replica], link);
    pthread_mutex_unlock(&inbox->lock);
}

void inbox_stop_counting(struct inbox *inbox, const struct request *request)
{
    pthread_mutex_lock(&inbox->lock);
    struct account *account = find_account(inbox, request->input.client);
    inbox->total.requests--;
    inbox->total.bytes -= request->input.bytes;
    if (account) {
        account->load.bytes -= request->input.bytes;
        if (--account->load.requests == 0)
            *account = inbox->accounts[--inbox->account_count];
    }
    pthread_mutex_unlock(&inbox->lock);
}

void inbox_close(struct inbox *inbox)
{
    pthread_mutex_lock(&inbox->lock);
    inbox->closed = true;
    pthread_mutex_unlock(&inbox->lock);
}
