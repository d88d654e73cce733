/* Keeps the log from waiting for whoever reads standard error. A thread writes the lines, and those
 * that find its queue full are dropped and counted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Call it once, before a second thread starts. Until then, each line is written by its caller. So
 * it stays if standard error is a file, which waits for no reader and keeps a crash's last line. */
bool log_queue_start(struct error *err);
/* `line` ends with a line feed. */
void log_queue_add(const char *line, size_t length);
/* Waits until all is written, but for a second at most. `exit` calls it. */
void log_queue_flush(void);
uint64_t log_queue_dropped_lines(void);
