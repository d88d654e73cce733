/* Giving back a hundred megabytes takes the kernel too long for the loop to wait. */
#pragma once

#include <uv.h>

#include "base/buffer.h"

/* Like buffer_release, but large bytes are freed on a helper thread. */
void disposal_release(uv_loop_t *loop, struct buffer *buffer);
