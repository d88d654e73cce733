/* Norms heads, rotates those of q and k, keeps q, and writes k and v to their pages.
 *
 *   qkv    [rows, (query heads + 2 * kv heads) * size]  16-bit
 *   query  [rows, query heads * size]                   16-bit
 *
 * A block works on one row, and each of its lanes on a share of one head or of a few.
 *
 * Summation: head_share.cuh. */
#include "kernels/cuda/attention/head_share.cuh"

namespace
{

/* For each lane. With one, a large batch would spend its time on finding places. */
constexpr uint32_t HEADS_IN_LARGE_BATCH = 3;

/* Which head a lane has, and where it lies and goes. */
struct Head {
    enum Kind {
        QUERY,
        KEY,
        VALUE,
        NONE
    };

    Kind kind;
    uint32_t index; /* Among its kind. */
    const char *source;

    Head() = default;

    METHOD Head(const cache_launch &args, uint32_t row, uint32_t head)
    {
        const uint32_t queries = args.heads.query_count;
        const uint32_t keys = args.heads.kv_count;
        kind = Kind((head >= queries) + (head >= queries + keys) + (head >= queries + 2 * keys));
        index = kind == QUERY ? head : head - queries - (kind == VALUE ? keys : 0);
        const uint32_t gates = args.has_gates ? queries : 0;
        const size_t place = size_t(row) * (queries + gates + 2 * keys) + head + min(head, gates);
        source = args.qkv + place * args.heads.size * VALUE_BYTES;
    }

    METHOD device_norm norm(const cache_launch &args) const
    {
        if (kind == VALUE)
            return {nullptr, nullptr, args.key_norm.epsilon};
        return kind == QUERY ? args.query_norm : args.key_norm;
    }

    METHOD char *query(const cache_launch &args, uint32_t row) const
    {
        const size_t first = (size_t(row) * args.heads.query_count + index) * args.heads.size;
        return args.query + first * VALUE_BYTES;
    }

    METHOD char *tile(const cache_launch &args, int32_t page) const
    {
        const uint32_t tile_bytes = cache_tile_bytes(args.cache.padded_head_size, args.cache.fp8);
        return cache_keys(args.cache, page, index) + (kind == VALUE ? tile_bytes : 0);
    }
};

/* What a lane's heads have in common. All of it is there before the projection is. */
template <bool Half, uint32_t Width, bool Norms>
struct RowShare {
    const cache_launch &args;
    uint32_t row;
    HeadShare<Half, Width> share{args};
    row_place place = args.rows[row];
    int32_t page = NO_PAGE; /* As it stays for a row that only pads the batch. */
    float4 turns[OCTET / 2] = {};
    alignas(CHUNK_BYTES) float gains[LANE_VALUES];

    METHOD void prepare(const Head &first)
    {
        const uint32_t table = place.tables.first + args.cache.group * place.tables.length;
        if (place.tables.length)
            page = args.words[table + place.position / PAGE_TOKENS];
        share.read_turns(args.rotation + size_t(place.position) * args.rotary_size, turns);
        for (float &gain : gains)
            gain = 1;
        if (Norms && first.norm(args).gain)
            share.read(first.norm(args).gain, gains);
    }

    METHOD void transform(const Head &head, typename HeadShare<Half, Width>::Packed &packed)
    {
        if (head.kind == Head::VALUE && !(Norms && args.norms_values))
            return;
        const device_norm norm = head.norm(args);
        share.unpack(packed);
        if (Norms && (norm.gain || head.kind == Head::VALUE))
            share.normalize(norm, gains);
        if (head.kind != Head::VALUE)
            share.rotate(turns);
        packed = share.pack();
    }

    METHOD void store(const Head &head, typename HeadShare<Half, Width>::Packed packed) const
    {
        const uint32_t token = place.position % PAGE_TOKENS;
        if (head.kind == Head::QUERY) {
            share.store_query(head.query(args, row), packed);
        } else if (page != NO_PAGE && args.cache.fp8) {
            share.store_in_fp8_tile(head.tile(args, page), token, packed);
        } else if (page != NO_PAGE) {
            share.store_in_tile(head.tile(args, page), token, packed);
            if (head.kind == Head::VALUE && place.ends_chunk)
                share.clear_later_tokens(head.tile(args, page), token);
        }
    }
};

static HOST_AND_DEVICE uint32_t blocks_per_row(const cache_launch &args, uint32_t lane_heads)
{
    const uint32_t heads = args.heads.query_count + 2 * args.heads.kv_count;
    return DIVIDE_UP(heads * args.cache.padded_head_size, lane_heads * WARPGROUP * LANE_VALUES);
}

/* The bound is the most blocks whose registers do not spill. */
template <bool Half, uint32_t Width, bool Norms, uint32_t Heads = 1>
__global__ void __launch_bounds__(WARPGROUP, Norms ? 5 : 6)
    cache(const __grid_constant__ cache_launch args)
{
    static_assert(Heads == 1 || !Norms, "a lane holds the gains of one head");
    allow_next_kernel();
    const uint32_t row = blockIdx.x / blocks_per_row(args, Heads);
    const uint32_t first = blockIdx.x % blocks_per_row(args, Heads) * Heads * WARPGROUP;
    RowShare<Half, Width, Norms> own = {args, row};
    Head heads[Heads];
#pragma unroll
    for (uint32_t i = 0; i < Heads; i++)
        heads[i] = {args, row,
                    (first + i * WARPGROUP + threadIdx.x) >> exponent_of(own.share.lanes)};
    if (heads[0].kind == Head::NONE)
        return;
    own.prepare(heads[0]);
    wait_for_earlier_kernels();

    typename HeadShare<Half, Width>::Packed packed[Heads];
#pragma unroll
    for (uint32_t i = 0; i < Heads; i++)
        if (heads[i].kind != Head::NONE)
            packed[i] = own.share.load(heads[i].source);
#pragma unroll
    for (uint32_t i = 0; i < Heads; i++) {
        if (heads[i].kind == Head::NONE)
            return;
        own.transform(heads[i], packed[i]);
        own.store(heads[i], packed[i]);
        if (args.drops_heads)
            own.share.drop(heads[i].source);
    }
}

template <bool Half>
launch launch_for(const cache_launch &args, bool is_large)
{
    auto kernel = cache<Half, OCTET, false>;
    uint32_t lane_heads = 1;
    if (args.rotary_size % LANE_VALUES != 0 || args.rotary_gap % OCTET != 0) {
        kernel = cache<Half, 2, true>;
    } else if (args.query_norm.gain || args.key_norm.gain || args.norms_values) {
        kernel = cache<Half, OCTET, true>;
    } else if (is_large) {
        kernel = cache<Half, OCTET, false, HEADS_IN_LARGE_BATCH>;
        lane_heads = HEADS_IN_LARGE_BATCH;
    }
    return {"rotation and cache write", reinterpret_cast<const void *>(kernel),
            args.row_count * blocks_per_row(args, lane_heads), WARPGROUP,
            args.cache.fp8 ? WARPGROUP * LANE_VALUES * VALUE_BYTES : 0};
}

} // namespace

void launch_cache(queue *queue, const cache_launch *args)
{
    const auto choose = args->half ? launch_for<true> : launch_for<false>;
    const bool is_large = args->row_count > 2 * queue->card.processors;
    const launch write = choose(*args, is_large);
    const launch other = {write.name, choose(*args, !is_large).kernel};
    queue_launch(queue, &other, args); /* Only loads it, so that no step has to. */
    queue_launch(queue, &write, args);
}
