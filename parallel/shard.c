#include "parallel/shard.h"

#include "base/arithmetic.h"
#include "kernels/backend_config.h"

enum {
    TILE_UNIT = 64,  /* Kernels are fastest on whole tiles. */
    VECTOR_UNIT = 8, /* 16 bytes of 16-bit values. */
};

/* Where part `index` of `parts` begins: the multiple of `unit` nearest to an even cut. */
static uint32_t cut(uint32_t total, uint32_t unit, uint32_t index, uint32_t parts)
{
    if (index >= parts)
        return total;
    uint64_t step = (uint64_t)unit * parts;
    return (uint32_t)(((uint64_t)total * index + step / 2) / step) * unit;
}

static struct range part_of(uint32_t total, uint32_t unit, uint32_t index, uint32_t parts)
{
    uint32_t first = cut(total, unit, index, parts);
    return (struct range){first, cut(total, unit, index + 1, parts) - first};
}

static struct range aligned_part_of(uint32_t total, uint32_t index, uint32_t parts)
{
    if (total / parts >= TILE_UNIT)
        return part_of(total, TILE_UNIT, index, parts);
    return part_of(total, total / parts >= VECTOR_UNIT ? VECTOR_UNIT : 1, index, parts);
}

static struct range kv_heads_read_by(const struct shard_sizes *sizes, struct range query_heads)
{
    uint32_t heads_per_kv = sizes->query_heads / sizes->kv_heads;
    uint32_t first = query_heads.first / heads_per_kv;
    uint32_t end = DIVIDE_UP(query_heads.first + query_heads.count, heads_per_kv);
    return (struct range){first, end - first};
}

/* The rank with the most KV heads bounds the pool, so even cuts must not add to its count. */
static bool even_cuts_spare_the_pool(const struct shard_sizes *sizes, uint32_t rank_count)
{
    for (uint32_t rank = 0; rank < rank_count; rank++) {
        struct range query_heads = part_of(sizes->query_heads, 1, rank, rank_count);
        if (kv_heads_read_by(sizes, query_heads).count > DIVIDE_UP(sizes->kv_heads, rank_count))
            return false;
    }
    return true;
}

static struct range query_heads_of(const struct shard_sizes *sizes, uint32_t rank,
                                   uint32_t rank_count)
{
    uint32_t heads_per_kv = sizes->query_heads / sizes->kv_heads;
    if (even_cuts_spare_the_pool(sizes, rank_count))
        return part_of(sizes->query_heads, 1, rank, rank_count);
    if (rank_count <= sizes->kv_heads)
        return part_of(sizes->query_heads, heads_per_kv, rank, rank_count);

    /* Each KV head gets a run of ranks, which divide its query heads. */
    uint32_t kv_head = 0;
    while (cut(rank_count, 1, kv_head + 1, sizes->kv_heads) <= rank)
        kv_head++;
    struct range ranks = part_of(rank_count, 1, kv_head, sizes->kv_heads);
    struct range heads = part_of(heads_per_kv, 1, rank - ranks.first, ranks.count);
    heads.first += kv_head * heads_per_kv;
    return heads;
}

bool shard_check(const struct shard_sizes *sizes, uint32_t rank_count, struct error *err)
{
    if (rank_count < 1 || rank_count > MAX_RANKS)
        return error_set(err, ERROR_INVALID, "the number of ranks must be 1 to %d, not %u",
                         MAX_RANKS, rank_count);
    if (rank_count > sizes->query_heads)
        return error_set(err, ERROR_INVALID,
                         "--tensor-parallel-size %u is more than the model's %u query heads",
                         rank_count, sizes->query_heads);
    if (rank_count > MIN(sizes->inner, sizes->vocabulary))
        return error_set(err, ERROR_INVALID,
                         "--tensor-parallel-size %u is more than the model's MLP width (%u) or "
                         "vocabulary (%u)",
                         rank_count, sizes->inner, sizes->vocabulary);
    return true;
}

struct shard shard_plan(const struct shard_sizes *sizes, uint32_t rank, uint32_t rank_count)
{
    struct range query_heads = query_heads_of(sizes, rank, rank_count);
    return (struct shard){
        .query_heads = query_heads,
        .kv_heads = kv_heads_read_by(sizes, query_heads),
        .inner = aligned_part_of(sizes->inner, rank, rank_count),
        .vocabulary = aligned_part_of(sizes->vocabulary, rank, rank_count),
    };
}
