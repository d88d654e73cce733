/* Wipes or copies whole pages: one block for each page and stripe. Nothing is summed. */
#include "kernels/cuda/attention/attention.h"
#include "kernels/cuda/device/threads.cuh"

static constexpr uint32_t THREADS = 512;

static __global__ void __launch_bounds__(THREADS) change_pages(const pages_launch args)
{
    wait_for_earlier_kernels();
    uint32_t index = blockIdx.x / args.stripe_count;
    char *stripe = args.pool + blockIdx.x % args.stripe_count * args.stripe_stride;
    auto chunks_of = [&](uint32_t page) {
        return reinterpret_cast<uint4 *>(stripe + size_t(page) * args.bytes);
    };
    uint4 filler = make_uint4(args.filler, args.filler, args.filler, args.filler);
    const uint4 *source = args.wipes ? nullptr : chunks_of(args.copies[index].from);
    uint4 *target = chunks_of(args.wipes ? args.wipes[index] : args.copies[index].to);
    for (uint32_t i = threadIdx.x; i < args.bytes / CHUNK_BYTES; i += THREADS)
        target[i] = source ? source[i] : filler;
}

void launch_pages(queue *queue, const pages_launch *args)
{
    launch pages = {"page wipe or copy", reinterpret_cast<const void *>(change_pages),
                    args->count * args->stripe_count, THREADS};
    queue_launch(queue, &pages, args);
}
