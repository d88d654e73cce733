/* Draws a drafter's tokens.
 *
 *   logits  [sequences, rows_each, stride]  FP32
 *   blocks  [sequences, count, slices]
 *
 * Nothing is summed. Each block finds its slice's winner, and the last to finish names the row's.
 */
#include "kernels/chain.h"
#include "kernels/cuda/sampling/race.cuh"
#include "kernels/cuda/sampling/slices.cuh"

struct sliced_drafts {
    draw_drafts_launch launch;
    Slicing slices;
};

/* The key of the winner's id and of logit + temperature * noise, which compares across slices.
 * It is 0 if there is no winner. */
DEVICE Key best_of_slice(Logits slice, uint32_t first_token, float temperature, uint64_t noise_key)
{
    bool finite;
    Key best = fold_block(slice.own_best(finite), Maximum());
    float peak = logit_of(best);
    if (temperature == 0)
        return key_of(peak, first_token + token_of(best));
    const Race race = {slice, first_token, peak, sharpness_of(temperature), noise_key};
    Key winner = race.run(0, [](float) { return true; });
    if (!winner)
        return 0;
    return key_of(peak + logit_of(winner) / race.sharpness, first_token + token_of(winner));
}

static __global__ void __launch_bounds__(SAMPLING_THREADS)
    draw_drafts(const __grid_constant__ sliced_drafts sliced)
{
    const draw_drafts_launch &args = sliced.launch;
    uint32_t drawn_row = sliced.slices.row();
    uint32_t sequence = drawn_row / args.drafts.count;
    uint32_t index = drawn_row % args.drafts.count;
    uint32_t row = (sequence + 1) * args.drafts.rows_each - args.drafts.count + index;
    uint32_t draft = args.drafts.first + index;
    const Logits slice =
        sliced.slices.own_part({args.logits + size_t(row) * args.stride, args.vocabulary});
    allow_next_kernel();
    wait_for_earlier_kernels();

    int32_t slot_index = args.sequence_slots[sequence];
    if (slot_index < 0 || args.slots[slot_index].drawn == 0)
        return;
    slot_state *slot = args.slots + slot_index;
    uint32_t output = slot->output;
    Key best[] = {best_of_slice(slice, sliced.slices.first_token(), slot->temperature,
                                draft_noise_key(slot, draft))};
    if (threadIdx.x != 0 || !sliced.slices.meet(args.folds, best))
        return;
    int32_t token = best[0] ? int32_t(token_of(best[0])) : 0;
    slot->drafts[draft] = token;
    args.results[output].drafts[draft] = token;
}

void launch_draw_drafts(queue *queue, const draw_drafts_launch *args)
{
    uint32_t rows = args->sequence_count * args->drafts.count;
    sliced_drafts sliced = {*args, Slicing(queue->card, rows, args->vocabulary)};
    launch draw = {"drawing drafts", reinterpret_cast<const void *>(draw_drafts),
                   rows * sliced.slices.count, SAMPLING_THREADS};
    queue_launch(queue, &draw, &sliced);
}
