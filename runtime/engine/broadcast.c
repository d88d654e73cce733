#include "runtime/engine/broadcast.h"

static void tell(struct broadcast *broadcast, uint32_t replica, struct engine_command command)
{
    struct driver_link *link = &broadcast->fleet->links[replica];
    if (link->is_retired)
        return;
    broadcast->owes_report[replica] = true;
    link->command = command;
    fleet_raise(link, &link->has_command);
}

static void tell_all(struct broadcast *broadcast, enum broadcast_stage stage,
                     struct engine_command command)
{
    broadcast->stage = stage;
    for (uint32_t replica = 0; replica < broadcast->fleet->count; replica++)
        tell(broadcast, replica, command);
}

static void begin_holding(struct broadcast *broadcast)
{
    broadcast->passed_on = broadcast->fleet->passed_on;
    tell_all(broadcast, BROADCAST_HOLDING,
             (struct engine_command){.hold = broadcast->command.hold});
}

static void begin_changing(struct broadcast *broadcast)
{
    struct engine_command change = broadcast->command;
    change.releases &= broadcast->fleet->count == 1 || change.hold == HOLD_NOBODY;
    broadcast->command.releases &= !change.releases;
    tell_all(broadcast, BROADCAST_CHANGING, change);
}

void broadcast_begin(struct broadcast *broadcast, const struct engine_command *command)
{
    broadcast->command = *command;
    broadcast->failure.code = ERROR_NONE;
    broadcast->fleet->holds_given += command->hold != HOLD_NOBODY;
    if (broadcast->fleet->count > 1 && command->hold != HOLD_NOBODY)
        begin_holding(broadcast);
    else
        begin_changing(broadcast);
}

/* Returns whether all are in. */
static bool collect_reports(struct broadcast *broadcast)
{
    bool complete = true;
    for (uint32_t replica = 0; replica < broadcast->fleet->count; replica++) {
        struct driver_link *link = &broadcast->fleet->links[replica];
        if (atomic_exchange(&link->has_report, false)) {
            broadcast->reports[replica] = link->report;
            broadcast->owes_report[replica] = false;
        }
        complete &= !broadcast->owes_report[replica] || link->is_retired;
    }
    return complete;
}

/* What the replicas that have not retired say, taken together. */
struct tally {
    uint32_t count;
    uint32_t with_workers;
    bool weights_differ;
    uint64_t weights;
    struct error failure; /* The first. */
};

static struct tally take_tally(const struct broadcast *broadcast)
{
    struct tally tally = {0};
    for (uint32_t replica = 0; replica < broadcast->fleet->count; replica++) {
        const struct command_report *report = &broadcast->reports[replica];
        if (broadcast->fleet->links[replica].is_retired)
            continue;
        tally.weights_differ |= tally.count > 0 && report->weights != tally.weights;
        tally.weights = report->weights;
        tally.with_workers += report->has_workers;
        tally.count++;
        if (tally.failure.code == ERROR_NONE)
            tally.failure = report->failure;
    }
    return tally;
}

/* A request that has moved may have reached a replica after that had settled. */
static void follow_holding(struct broadcast *broadcast)
{
    uint64_t returned = broadcast->fleet->returned;
    if (returned == broadcast->passed_on)
        begin_changing(broadcast);
    else if (returned == broadcast->fleet->passed_on)
        begin_holding(broadcast);
}

static void begin_reverting(struct broadcast *broadcast)
{
    broadcast->stage = BROADCAST_REVERTING;
    for (uint32_t replica = 0; replica < broadcast->fleet->count; replica++) {
        if (broadcast->reports[replica].failure.code == ERROR_NONE)
            tell(broadcast, replica, (struct engine_command){HOLD_ALL, .workers = WORKERS_REVERT});
    }
}

static void follow_change(struct broadcast *broadcast, const struct tally *tally)
{
    if (broadcast->failure.code == ERROR_NONE)
        broadcast->failure = tally->failure;
    if (broadcast->failure.code == ERROR_NONE && tally->weights_differ)
        error_write(&broadcast->failure, ERROR_INVALID,
                    "the replicas have loaded different weights; are the files being written?");

    bool reverts = broadcast->stage == BROADCAST_CHANGING &&
                   broadcast->failure.code != ERROR_NONE &&
                   broadcast->command.workers == WORKERS_REPLACE;
    bool differ = tally->weights_differ || tally->with_workers < tally->count;
    if (reverts)
        begin_reverting(broadcast);
    else if (differ && tally->with_workers > 0)
        tell_all(broadcast, BROADCAST_STOPPING,
                 (struct engine_command){HOLD_ALL, .workers = WORKERS_STOP});
    else if (broadcast->command.releases && broadcast->stage != BROADCAST_RELEASING)
        tell_all(broadcast, BROADCAST_RELEASING, (struct engine_command){.releases = true});
    else
        broadcast->stage = BROADCAST_IDLE;
}

bool broadcast_advance(struct broadcast *broadcast, struct command_report *report)
{
    while (broadcast->stage != BROADCAST_IDLE && collect_reports(broadcast)) {
        struct tally tally = take_tally(broadcast);
        if (tally.count == 0)
            return false;
        if (broadcast->stage == BROADCAST_HOLDING) {
            follow_holding(broadcast);
            return false;
        }
        follow_change(broadcast, &tally);
        if (broadcast->stage == BROADCAST_IDLE) {
            *report = (struct command_report){
                .failure = broadcast->failure,
                .has_workers = tally.with_workers > 0,
                .weights = tally.weights,
            };
            return true;
        }
    }
    return false;
}
