#include "runtime/engine/fleet/muster.h"

#include <time.h>

#include "base/arithmetic.h"

enum {
    NANOSECONDS_IN_A_SECOND = 1000000000,
    POLL_NANOSECONDS = 50000000,
};

void muster_init(struct muster *muster, uint32_t replica_count)
{
    *muster = (struct muster){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .replica_count = replica_count,
    };
}

static bool check_devices(const struct executor_facts *first, const struct executor_facts *other,
                          struct error *err)
{
    if (other->rank_count != first->rank_count)
        return error_set(err, ERROR_INVALID, "they have %u and %u ranks", first->rank_count,
                         other->rank_count);
    for (uint32_t rank = 0; rank < first->rank_count; rank++) {
        if (!digest_equal(&first->ranks[rank].implementation, &other->ranks[rank].implementation))
            return error_set(err, ERROR_INVALID,
                             "%s and %s differ in their kind or their libraries; pick cards of one "
                             "kind with --device-ids",
                             first->ranks[rank].place, other->ranks[rank].place);
    }
    return true;
}

static bool check_alike(const struct executor_facts *first, const struct executor_facts *other,
                        bool context_is_settled, struct error *err)
{
    if (!check_devices(first, other, err))
        return false;
    if (context_is_settled && other->limits.max_context != first->limits.max_context)
        return error_set(err, ERROR_INVALID,
                         "their contexts hold %u and %u tokens; set --max-model-len",
                         first->limits.max_context, other->limits.max_context);
    /* Both are zeros until the weights are loaded. */
    return digest_equal(&first->fingerprint, &other->fingerprint) ||
           error_set(err, ERROR_INVALID,
                     "they have loaded different weights; are the files being written?");
}

static void close_meeting(struct muster *muster)
{
    muster->shortest_context = UINT32_MAX;
    for (uint32_t replica = 0; replica < muster->replica_count; replica++) {
        const struct executor_facts *facts = muster->present[replica];
        if (!check_alike(muster->present[0], facts, muster->meetings > 0, &muster->failure)) {
            error_write_prefix(&muster->failure, "replicas 0 and %u would give different replies",
                               replica);
            return;
        }
        muster->shortest_context = MIN(muster->shortest_context, facts->limits.max_context);
    }
    muster->present_count = 0;
    muster->meetings++;
}

static bool has_failed(const struct muster *muster)
{
    return muster->failure.code != ERROR_NONE;
}

static void wait_a_little(struct muster *muster, const struct muster_member *member)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += POLL_NANOSECONDS;
    until.tv_sec += until.tv_nsec / NANOSECONDS_IN_A_SECOND;
    until.tv_nsec %= NANOSECONDS_IN_A_SECOND;
    pthread_cond_clockwait(&muster->changed, &muster->lock, CLOCK_MONOTONIC, &until);
    if (!has_failed(muster) && !member->keep_waiting(member->context))
        error_write(&muster->failure, ERROR_UNAVAILABLE, "the start was cancelled");
}

bool muster_meet(struct muster *muster, const struct muster_member *member,
                 uint32_t *shortest_context, struct error *err)
{
    pthread_mutex_lock(&muster->lock);
    uint32_t meeting = muster->meetings;
    muster->present[member->replica] = member->facts;
    if (!has_failed(muster) && ++muster->present_count == muster->replica_count) {
        close_meeting(muster);
        pthread_cond_broadcast(&muster->changed);
    }
    while (muster->meetings == meeting && !has_failed(muster))
        wait_a_little(muster, member);
    bool has_met = muster->meetings > meeting;
    if (has_met)
        *shortest_context = muster->shortest_context;
    else
        *err = muster->failure;
    pthread_mutex_unlock(&muster->lock);
    return has_met;
}

void muster_leave(struct muster *muster, uint32_t replica, struct error *cause)
{
    pthread_mutex_lock(&muster->lock);
    if (!has_failed(muster)) {
        muster->failure = *cause;
        error_write_prefix(&muster->failure, "replica %u", replica);
        pthread_cond_broadcast(&muster->changed);
    }
    *cause = muster->failure;
    pthread_mutex_unlock(&muster->lock);
}
