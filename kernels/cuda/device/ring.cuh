/* A ring of slots in shared memory, which some warps fill from device memory and other warps read.
 * Each slot has two barriers: "full" opens when its bytes have landed, "empty" when every reader
 * has let go. Hopper fills a slot with bulk copies, older cards with cp.async. Addresses in shared
 * memory are 32-bit offsets. */
#pragma once

#include "kernels/cuda/arguments.h"
#include "kernels/cuda/device/cache_hints.cuh"

/* Slots must be aligned as the swizzle is, so a kernel with a ring has no static shared memory. */
extern __shared__ __align__(RING_HEADER_BYTES)
char shared_memory[];

DEVICE uint32_t shared_memory_bytes()
{
    uint32_t bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    return bytes;
}

DEVICE uint32_t shared_address(const void *pointer)
{
    return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

/* The header's first half holds the barriers, and its second words for the kernel's own use. */
constexpr uint32_t SPARE_WORDS = RING_HEADER_BYTES / 2 / sizeof(uint32_t);

DEVICE uint32_t &spare_word(uint32_t index)
{
    return reinterpret_cast<uint32_t *>(shared_memory + RING_HEADER_BYTES / 2)[index];
}

DEVICE void copy_chunk(uint32_t target, const char *source)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(source) : "memory");
}

/* A warp copies a multiple of CHUNK_BYTES. It names no cache policy: given one for cp.async, ptxas
 * before 13.4 can emit an illegal instruction. */
DEVICE void copy_chunks(uint32_t target, const char *source, uint32_t bytes)
{
    constexpr uint32_t STEP = WARP * CHUNK_BYTES;
    constexpr uint32_t STEPS_AT_ONCE = 8;
    const uint32_t own = lane_index() * CHUNK_BYTES;
    target += own;
    source += own;
    uint32_t at = 0;
#pragma unroll 1
    for (; at + STEPS_AT_ONCE * STEP <= bytes; at += STEPS_AT_ONCE * STEP) {
#pragma unroll
        for (uint32_t i = 0; i < STEPS_AT_ONCE; i++)
            copy_chunk(target + at + i * STEP, source + at + i * STEP);
    }
#pragma unroll 1
    for (; at + own < bytes; at += STEP)
        copy_chunk(target + at, source + at);
}

DEVICE void wait_for_chunks()
{
    asm volatile("cp.async.wait_all;" ::: "memory");
}

DEVICE void barrier_set_up(uint32_t barrier, uint32_t arrivals)
{
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

DEVICE void barrier_arrive(uint32_t barrier)
{
    asm volatile("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }" ::"r"(barrier)
                 : "memory");
}

/* Only until it opens a second time. */
DEVICE bool barrier_has_opened(uint32_t barrier)
{
    uint32_t open;
    asm volatile("{ .reg .pred open; mbarrier.test_wait.parity.shared.b64 open, [%1], 0;\n"
                 "selp.u32 %0, 1, 0, open; }"
                 : "=r"(open)
                 : "r"(barrier));
    return open;
}

DEVICE void barrier_wait(uint32_t barrier, uint32_t parity)
{
    uint32_t open;
    do {
#if COMPILING_FOR_HOPPER
#define BARRIER_TEST "mbarrier.try_wait"
#else
#define BARRIER_TEST "mbarrier.test_wait"
#endif
        asm volatile("{ .reg .pred open;\n" BARRIER_TEST ".parity.shared.b64 open, [%1], %2;\n"
                     "selp.u32 %0, 1, 0, open; }"
                     : "=r"(open)
                     : "r"(barrier), "r"(parity)
                     : "memory");
    } while (!open);
}

DEVICE void sync_cluster()
{
#if COMPILING_FOR_HOPPER
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
#endif
}

/* Brings one sector to L1, by a copy to the last spare word. A prefetch instruction would
 * come only as far as L2. */
DEVICE void prefetch_to_processor(const void *source)
{
    const uint32_t unused = shared_address(&spare_word(SPARE_WORDS - 1));
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(unused), "l"(source));
}

/* A place in the ring. Each filling warp and each reading warp walks its own copy. */
template <bool Hopper>
struct Ring {
    uint32_t slot_count;
    uint32_t slot_bytes;
    uint32_t cluster; /* Blocks whose rings move in step, because they fill each other's. */
    uint32_t slot = 0;
    uint32_t lap = 0;
    /* The shuffle keeps the compiler from deriving this again, slowly, at every use. */
    uint32_t base = __shfl_sync(ALL_LANES, shared_address(shared_memory), 0);

    /* All threads of the block call this once. Each reader must release every slot. */
    METHOD void open(uint32_t filling_warps, uint32_t readers) const
    {
        /* The lanes of one warp would set up their barriers one after another. */
        Ring place = *this;
        place.slot = warp_index();
        if (lane_index() == 0) {
#pragma unroll 1
            for (; place.slot < slot_count; place.slot += blockDim.x / WARP) {
                barrier_set_up(place.full(), filling_warps * (Hopper ? 1 : WARP));
                barrier_set_up(place.empty(), readers * cluster);
            }
#if COMPILING_FOR_HOPPER
            asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
#endif
        }
        __syncthreads();
        if (cluster > 1)
            sync_cluster();
    }

    METHOD uint32_t address() const
    {
        return base + RING_HEADER_BYTES + slot * slot_bytes;
    }

    METHOD char *bytes() const
    {
        return shared_memory + RING_HEADER_BYTES + slot * slot_bytes;
    }

    /* Shared memory past this is the kernel's own. */
    METHOD uint32_t end_offset() const
    {
        return RING_HEADER_BYTES + slot_count * slot_bytes;
    }

    /* Whether this lane of a filling warp makes the calls below: one does, or without bulk copies
     * all do. */
    DEVICE bool lane_fills()
    {
        uint32_t elected = true;
#if COMPILING_FOR_HOPPER
        if constexpr (Hopper)
            asm volatile("{ .reg .pred elected; elect.sync _|elected, 0xFFFFFFFF;\n"
                         "selp.u32 %0, 1, 0, elected; }"
                         : "=r"(elected));
#endif
        return elected;
    }

    /* `bytes` is all that this warp expects in the slot, from itself or from other blocks. */
    METHOD void begin_filling(uint32_t bytes) const
    {
        barrier_wait(empty(), lap ^ 1);
#if COMPILING_FOR_HOPPER
        if constexpr (Hopper)
            asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(full()),
                         "r"(bytes)
                         : "memory");
#endif
    }

    METHOD void copy(uint32_t target, const char *source, uint32_t bytes, uint64_t policy) const
    {
        if constexpr (Hopper) {
#if COMPILING_FOR_HOPPER
            asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                         ".L2::cache_hint [%0], [%1], %2, [%3], %4;" ::"r"(target),
                         "l"(source), "r"(bytes), "r"(full()), "l"(policy)
                         : "memory");
#endif
        } else {
            copy_chunks(target, source, bytes);
        }
    }

    /* Copies to the same place in each block of the cluster whose bit is set. */
    METHOD void multicast(uint32_t target, const char *source, uint32_t bytes, uint64_t policy,
                          uint16_t blocks) const
    {
#if COMPILING_FOR_HOPPER
        asm volatile(
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
            ".multicast::cluster.L2::cache_hint [%0], [%1], %2, [%3], %4, %5;" ::"r"(target),
            "l"(source), "r"(bytes), "r"(full()), "h"(blocks), "l"(policy)
            : "memory");
#endif
    }

    METHOD void end_filling()
    {
        if constexpr (!Hopper)
            asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(full())
                         : "memory");
        advance();
    }

    /* A filling warp must outlive its copies. In a cluster it also keeps its block alive until the
     * last signal from other blocks has landed: one that finds the block gone is a device fault. */
    METHOD void drain()
    {
        if constexpr (!Hopper)
            wait_for_chunks();
        for (uint32_t i = 0; cluster > 1 && i < slot_count; i++) {
            barrier_wait(empty(), lap ^ 1);
            advance();
        }
    }

    /* A warp may instead fill its part of a slot with ordinary stores, between these two. */
    METHOD void begin_storing() const
    {
        barrier_wait(empty(), lap ^ 1);
    }

    METHOD void end_storing()
    {
        order_with_bulk_units();
        __syncwarp();
        if (!Hopper || lane_index() == 0)
            barrier_arrive(full());
        advance();
    }

    /* It opens when that slot is full. */
    METHOD uint32_t barrier_of(uint32_t index) const
    {
        return base + index * 16;
    }

    /* And this when that slot is released. */
    METHOD uint32_t release_of(uint32_t index) const
    {
        return barrier_of(index) + 8;
    }

    /* For readers that take slots in turn. A slot's last lap must be known to have landed before
     * one waits for its next. */
    METHOD void skip(uint32_t count)
    {
        slot += count;
        if (slot >= slot_count) {
            slot -= slot_count;
            lap ^= 1;
        }
    }

    /* Waits for the next slot, and returns its place for reading and releasing. */
    METHOD Ring take()
    {
        barrier_wait(full(), lap);
        Ring taken = *this;
        advance();
        return taken;
    }

    /* Lane b tells block b of the cluster. Outside one, a warp may let go for several `readers`. */
    METHOD void release(uint32_t readers = 1) const
    {
        __syncwarp();
#if COMPILING_FOR_HOPPER
        if constexpr (Hopper) {
            asm volatile("{ .reg .pred tells; .reg .b32 remote; setp.lt.u32 tells, %1, %2;\n"
                         "@tells mapa.shared::cluster.u32 remote, %0, %1;\n"
                         "@tells mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(empty()),
                         "r"(lane_index()), "r"(cluster > 1 ? cluster : 0)
                         : "memory");
        }
#endif
        asm volatile("{ .reg .pred tells; .reg .b64 state; setp.ne.u32 tells, %1, 0;\n"
                     "@tells mbarrier.arrive.shared.b64 state, [%0]; }" ::"r"(empty()),
                     "r"(uint32_t(cluster == 1 && lane_index() < readers))
                     : "memory");
    }

    /* A bulk copy is not ordered behind ordinary loads, which may still be reading the slot. */
    METHOD void release_after_loads(uint32_t readers = 1) const
    {
        order_with_bulk_units();
        release(readers);
    }

  private:
    DEVICE void order_with_bulk_units()
    {
#if COMPILING_FOR_HOPPER
        if constexpr (Hopper)
            asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
    }

    METHOD void advance()
    {
        if (++slot == slot_count) {
            slot = 0;
            lap ^= 1;
        }
    }

    METHOD uint32_t full() const
    {
        return barrier_of(slot);
    }

    METHOD uint32_t empty() const
    {
        return release_of(slot);
    }
};
