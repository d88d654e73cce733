#include "runtime/engine/roster/recovery.h"

#include <math.h>

/* An idle server makes no progress, but its failures must not add up over the months. */
static const double STABLE_SECONDS = 60;
static const double FIRST_DELAY_SECONDS = 0.125;

bool recovery_suspects_any(const struct request *request)
{
    for (uint32_t choice = 0; choice < request->sequence_count; choice++) {
        if (recovery_suspects(&request->sequences[choice]))
            return true;
    }
    return false;
}

bool recovery_blame(struct roster *roster, const struct error *cause)
{
    struct request *guilty = NULL;
    for (uint32_t i = 0; i < roster->seated_count; i++) {
        struct sequence *sequence = roster->seated[i];
        if (sequence->seat.state == SEQUENCE_RUNNING && sequence->progress.open_steps > 0 &&
            ++sequence->strikes >= STRIKES_TO_CONVICT)
            guilty = sequence->request;
    }
    if (!guilty)
        return false;
    struct error verdict;
    error_write(&verdict, ERROR_DEVICE,
                "this request made the workers fail %d times, also when it ran alone: %s",
                STRIKES_TO_CONVICT, cause->message);
    roster_fail_request(roster, guilty, &verdict);
    return true;
}

void recovery_note_progress(struct recovery *recovery)
{
    recovery->failures = 0;
}

bool recovery_note_failure(struct recovery *recovery, double uptime, struct error *cause)
{
    if (uptime >= STABLE_SECONDS)
        recovery_note_progress(recovery);
    if (++recovery->failures < FAILURES_TO_GIVE_UP)
        return true;
    return error_prefix(cause, "the workers failed %d times without progress", FAILURES_TO_GIVE_UP);
}

double recovery_delay(const struct recovery *recovery)
{
    return recovery->failures < 2 ? 0 : ldexp(FIRST_DELAY_SECONDS, (int)recovery->failures - 2);
}
