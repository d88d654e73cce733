/* Carries steps between the batcher and the workers, each frame at its time. */
#pragma once

#include "runtime/engine/thread/state.h"

#define HEARTBEAT_SECONDS 1.0 /* The longest that an idle replica sleeps. */

void steps_take_masks(struct driver *driver);
/* Sends every frame that is due, and returns the time of the next. */
double steps_send(struct driver *driver);
/* Waits for one event, or until `alarm`, and handles it. False if the workers have failed. */
bool steps_await(struct driver *driver, double alarm, struct error *err);
/* The same without workers, when only the other threads have news. */
void steps_doze(struct driver *driver, double seconds);
