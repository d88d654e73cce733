/* Include this for `assert`. Assertions stay on in every build, even where a packager defines
 * NDEBUG, because stopping is better than leaking one request's state into another.
 *
 * Assert only what a bug alone can break. Whatever input can cause gets a `struct error`. */
#pragma once

#undef NDEBUG
#include <assert.h>
