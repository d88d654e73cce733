/* A second ring, behind prefill attention's own, to which FP8 tiles are copied ahead of their
 * widening. The warps that widen have too few registers for the loads that would hide L2's latency.
 * Only Hopper has it. */
#pragma once

#include "kernels/cuda/attention/prefill_job.cuh"

namespace prefilling
{

constexpr HOST_AND_DEVICE uint32_t staged_tiles(uint32_t size)
{
    return size <= 128 ? 8 : 2;
}

static HOST_AND_DEVICE uint32_t staging_bytes(bool hopper, layer_cache cache)
{
    const uint32_t size = cache.padded_head_size;
    if (!hopper || !cache.fp8)
        return 0;
    return RING_HEADER_BYTES + staged_tiles(size) * cache_tile_bytes(size, true);
}

template <uint32_t Size>
struct Staging {
    /* Short of a whole lap, so that a request seldom waits for the slowest warp. */
    static constexpr uint32_t AHEAD = staged_tiles(Size) * 5 / 8;

    uint32_t offset;
    Ring<true> ring{staged_tiles(Size), cache_tile_bytes(Size, true), 1};

    METHOD explicit Staging(uint32_t in_shared_memory) : offset(in_shared_memory)
    {
        ring.base += offset;
    }

    /* For the tile that comes `distance` after the next one. The warps take turns. */
    METHOD void request(const JobTiles<Size, true> &tiles, uint32_t next, uint32_t distance,
                        uint32_t warp) const
    {
        const uint32_t tile = next + distance;
        if (tile < tiles.end && tile % feeding_warps(true) == warp && ring.lane_fills()) {
            Ring<true> slot = ring;
            slot.skip(distance);
            slot.begin_filling(slot.slot_bytes);
            slot.copy(slot.address(), tiles.at(tile), slot.slot_bytes, cache_policy(false));
        }
        __syncwarp();
    }

    /* Calls read(bytes), which must end by ordering its loads with bulk copies. */
    template <typename Read>
    METHOD void take(const JobTiles<Size, true> &tiles, uint32_t tile, uint32_t warp, Read read)
    {
#pragma unroll 1
        for (uint32_t distance = tile == tiles.first ? 0 : AHEAD; distance <= AHEAD; distance++)
            request(tiles, tile, distance, warp);
        const Ring<true> slot = ring.take();
        read(slot.bytes() + offset);
        slot.release();
    }
};

} // namespace prefilling
