/* Giving back a hundred megabytes takes the kernel too long for the loop to wait. So these do what
 * their namesakes do, but on a helper thread if the bytes are many or lie in a file. */
#pragma once

#include <uv.h>

#include "base/rope.h"

void disposal_release(uv_loop_t *loop, struct rope *rope);
void disposal_let_go(uv_loop_t *loop, struct shared_buffer *shared);
