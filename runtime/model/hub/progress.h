/* What a waiting user sees of a download, and how they stop it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "runtime/model/hub/hub.h"

struct hub_meter {
    const struct hub_request *request;
    struct hub_progress progress;
    uint64_t first_bytes;
    double started_at;
    double reported_at;
    double logged_at;
    bool on_terminal;
};

struct hub_meter hub_meter_start(const struct hub_request *request, const char *file,
                                 uint64_t received_bytes, uint64_t total_bytes);
void hub_meter_update(struct hub_meter *meter, uint64_t received_bytes);
void hub_meter_stop(struct hub_meter *meter, bool finished);

/* Sleeps, and fails as soon as the request is cancelled. With 0 seconds it only checks. */
bool hub_pause(const struct hub_request *request, double seconds, struct error *err);
