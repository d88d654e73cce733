/* How far a seated sequence has come, with the steps in flight. Only these functions write it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/invariant.h"

struct progress {
    uint32_t computed;      /* Positions whose step has returned. */
    uint32_t planned;       /* Those, and the positions in flight. */
    uint32_t open_steps;    /* In flight, with rows of this sequence. */
    uint32_t pending_draws; /* Tokens that those steps will bring. */
    bool needs_reset;       /* The slot does not hold its penalty counts yet. */
    bool awaits_redo;       /* Its last draw was skipped for want of a mask. */
};

static inline void progress_begin(struct progress *progress, uint32_t start, bool needs_reset)
{
    *progress = (struct progress){.computed = start, .planned = start, .needs_reset = needs_reset};
}

/* The sequence loses its slot, or the workers are gone with its steps. */
static inline void progress_forget(struct progress *progress)
{
    *progress = (struct progress){0};
}

static inline void progress_open_step(struct progress *progress, uint32_t end, bool draws)
{
    progress->planned = end;
    progress->open_steps++;
    progress->pending_draws += draws;
    progress->awaits_redo = false;
}

static inline void progress_note_reset(struct progress *progress)
{
    progress->needs_reset = false;
}

/* Takes back the newest row, which is then to be redone. */
static inline void progress_skip_draw(struct progress *progress)
{
    assert(progress->pending_draws > 0);
    progress->planned--;
    progress->pending_draws--;
    progress->awaits_redo = true;
}

static inline void progress_close_step(struct progress *progress, uint32_t end, bool drew)
{
    assert(progress->open_steps > 0);
    progress->computed = end;
    progress->open_steps--;
    progress->pending_draws -= drew;
}
