/* The front's dealings with the other hosts of one server. For crew.c alone. */
#pragma once

#include "parallel/group.h"
#include "runtime/ranks/front/executor.h"
#include "runtime/ranks/placement/placement.h"
#include "runtime/ranks/wire/host_protocol.h"

struct hosts;

/* Begins to admit agents. `options` must outlive it, and has the description of each start.
 * `drafter` is the first choice, which only its own folder makes matter here. */
struct hosts *hosts_open(const struct executor_options *options, const struct placement *placement,
                         const struct drafter_choice *drafter, struct error *err);
void hosts_free(struct hosts *hosts); /* Accepts NULL. */
DEFINE_SCOPED(hosts)

/* The next start has other weights, and fails if a host lacks them. Any other start waits for a
 * host that has the right ones. */
void hosts_expect_update(struct hosts *hosts);
/* Begins an epoch: waits until every host has offered the front's model, then starts the group. */
struct group *hosts_start_group(struct hosts *hosts, const struct group_command *command,
                                struct error *err);
/* The latest of a host above 0. */
const struct offer_message *hosts_offer(const struct hosts *hosts, uint32_t host);
