/* Where the delta net's kernels find a sequence's states and its rows of work. */
#pragma once

#include "kernels/cuda/delta/delta.h"
#include "kernels/cuda/device/numbers.cuh"

/* State 0 is the sequence's own, and the others are its snapshots. `offset` is from the layer's
 * first cell. */
DEVICE float *state_at(const delta_launch &args, const recurrent_task &task, uint32_t state,
                       uint32_t offset)
{
    const state_view &view = args.state;
    uint32_t cell = view.first_cell + offset / STATE_CELL_BYTES;
    uint32_t stripe = cell / view.stripe_cells;
    int32_t page =
        args.words[task.first_word + state * view.state_pages + stripe / view.stripe_count];
    char *first = view.pool + stripe % view.stripe_count * view.stripe_stride +
                  size_t(page) * view.stripe_bytes;
    return reinterpret_cast<float *>(first + cell % view.stripe_cells * STATE_CELL_BYTES +
                                     offset % STATE_CELL_BYTES);
}

DEVICE uint32_t end_of(const recurrent_task &task)
{
    return task.first_position + task.row_count;
}

/* Each sequence's rows are preceded by one for the position that its log replays. */
DEVICE float *work_row(const delta_launch &args, uint32_t sequence, uint32_t position)
{
    const recurrent_task &task = args.tasks[sequence];
    uint32_t row = task.first_row + sequence + 1 + position - task.first_position;
    return args.work + size_t(row) * delta_row_floats(args.heads);
}
