#include "runtime/ranks/placement/pool_plan.h"

#include <stdio.h>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "runtime/ranks/placement/byte_text.h"

enum {
    CARD_SLACK_BYTES = 768 << 20,
    PEER_SLACK_BYTES = 512 << 20,
    HOST_SLACK_BYTES = 256 << 20, /* For the front, and the workers' own code and buffers. */
    /* A shrunk context is a multiple of this, so that a little more or less free memory seldom
     * changes it, and the fingerprint with it. */
    CONTEXT_UNIT = 1024,
    AMPLE_POOL_TOKENS = 1 << 18,
    AMPLE_SLOT_STATES = 4, /* A sequence's own, and snapshots. */
};

static const uint64_t usual_host_pool_bytes = (uint64_t)4 << 30;

/* One card's memory, or the host's, with all the ranks that use it. */
struct memory {
    uint32_t first_rank;
    struct memory_plan plan;
    uint64_t allowed_bytes; /* Free, within --gpu-memory-utilization, less the slack. */
};

static uint64_t less(uint64_t bytes, uint64_t taken)
{
    return bytes > taken ? bytes - taken : 0;
}

static bool has_fixed_pool(const struct pool_question *question)
{
    return question->config->kv_cache_tokens != CONFIG_AUTO;
}

static uint64_t share_bytes(const struct pool_question *question, const struct memory_plan *plan)
{
    if (!question->on_cuda || has_fixed_pool(question))
        return UINT64_MAX;
    return (uint64_t)(question->config->gpu_memory_utilization * (double)plan->total_bytes);
}

uint64_t pool_card_slack(const struct config *config, uint32_t rank_count)
{
    /* Above two ranks, NCCL connects every pair of cards in the warm-up, when the pool is taken. */
    bool links_cards = rank_count > 2 && !config->ranks_share_card && !config->benchmark_one_rank;
    uint64_t peers = links_cards ? rank_count - 1 : 0;
    uint32_t stage_count = config->pipeline_parallel_size;
    if (stage_count > 1 && stage_count * rank_count > 2 && !config->ranks_share_card)
        peers += MIN(stage_count - 1, 2); /* The stages before and after. */
    return CARD_SLACK_BYTES + peers * PEER_SLACK_BYTES;
}

uint32_t pool_memory_sharers(const struct config *config, bool on_cuda)
{
    return !on_cuda || config->replicas_share_card ? config_replica_count(config) : 1;
}

static uint32_t ranks_of_a_stage(const struct pool_question *question)
{
    return question->rank_count / MAX(question->limits.stage_count, 1);
}

static struct memory sum_ranks(const struct pool_question *question, uint32_t first, uint32_t count)
{
    struct memory_plan sum = question->ranks[first];
    for (uint32_t rank = first + 1; rank < first + count; rank++) {
        const struct memory_plan *plan = &question->ranks[rank];
        sum.free_bytes = MIN(sum.free_bytes, plan->free_bytes);
        sum.weight_bytes += plan->weight_bytes;
        sum.scratch_bytes += plan->scratch_bytes;
        sum.page_bytes += plan->page_bytes;
    }
    uint64_t slack = HOST_SLACK_BYTES;
    if (question->on_cuda)
        slack = count * pool_card_slack(question->config, ranks_of_a_stage(question));
    uint64_t usable = MIN(sum.free_bytes, share_bytes(question, &sum)) /
                      pool_memory_sharers(question->config, question->on_cuda);
    return (struct memory){.first_rank = first, .plan = sum, .allowed_bytes = less(usable, slack)};
}

static uint64_t pages_that_fit(const struct memory *memory)
{
    const struct memory_plan *plan = &memory->plan;
    return less(memory->allowed_bytes, plan->weight_bytes + plan->scratch_bytes) / plan->page_bytes;
}

static uint32_t ranks_of_a_host(const struct pool_question *question)
{
    return question->rank_count / config_host_count(question->config);
}

static struct memory find_tightest(const struct pool_question *question)
{
    uint32_t sharers = ranks_of_a_host(question);
    if (question->on_cuda)
        sharers = question->config->ranks_share_card ? question->rank_count : 1;
    struct memory tightest = sum_ranks(question, 0, sharers);
    for (uint32_t rank = sharers; rank < question->rank_count; rank += sharers) {
        struct memory memory = sum_ranks(question, rank, sharers);
        if (pages_that_fit(&memory) < pages_that_fit(&tightest))
            tightest = memory;
    }
    return tightest;
}

static uint64_t context_pages(const struct pool_question *question, uint32_t context)
{
    return page_groups_least_pool(&question->limits.groups, context, question->limits.max_rows);
}

static uint64_t needed_pages(const struct pool_question *question)
{
    if (has_fixed_pool(question))
        return page_groups_pool_of(&question->limits.groups, question->config->kv_cache_tokens);
    return context_pages(question, question->limits.max_context);
}

static void advise(const struct pool_question *question, const struct memory *memory,
                   uint64_t missing_bytes, struct buffer *advice)
{
    const struct config *config = question->config;
    if (pages_that_fit(memory) >= question->limits.groups.count) {
        buffer_printf(advice, "a lower %s, ",
                      has_fixed_pool(question) ? "--kv-cache-tokens" : "--max-model-len");
        if (config->kv_cache_dtype != CONFIG_PAGES_FP8)
            buffer_append_string(advice, "--kv-cache-dtype fp8, ");
    }
    if (pool_memory_sharers(config, question->on_cuda) > 1)
        buffer_append_string(advice, "a lower --data-parallel-size, ");
    if (!question->on_cuda) {
        buffer_append_string(advice,
                             config->dtype == CONFIG_DTYPE_FLOAT32 ? "--dtype bfloat16, " : "");
        buffer_append_string(advice, "a smaller model or more memory");
        return;
    }
    if (share_bytes(question, &memory->plan) < memory->plan.free_bytes)
        buffer_append_string(advice, "a higher --gpu-memory-utilization, ");
    if (question->fp8_would_help)
        buffer_append_string(advice, "--quantization fp8, ");
    if (missing_bytes < memory->plan.weight_bytes) {
        /* One more, for the room on the card through which offloaded layers pass. */
        uint64_t offload = DIVIDE_UP(memory->plan.host_weight_bytes + missing_bytes, 1 << 30) + 1;
        buffer_printf(advice, "--cpu-offload-gb %lu, ", offload);
    }
    buffer_append_string(advice, "or more cards with --tensor-parallel-size");
}

static bool refuse(const struct pool_question *question, const struct memory *memory,
                   struct error *err)
{
    const struct memory_plan *plan = &memory->plan;
    uint32_t tokens =
        has_fixed_pool(question) ? question->config->kv_cache_tokens : question->limits.max_context;
    uint64_t pool_bytes = needed_pages(question) * plan->page_bytes;
    uint64_t needed = plan->weight_bytes + plan->scratch_bytes + pool_bytes;
    SCOPED_BUFFER advice = {0};
    advise(question, memory, less(needed, memory->allowed_bytes), &advice);

    char place[64] = "in the host's memory";
    uint32_t ranks = ranks_of_a_stage(question);
    if (question->on_cuda && has_stages(&question->limits))
        (void)snprintf(place, sizeof place, "on the card of stage %u, rank %u",
                       memory->first_rank / ranks, memory->first_rank % ranks);
    else if (question->on_cuda)
        (void)snprintf(place, sizeof place, "on rank %u's card", memory->first_rank);
    return error_set(err, ERROR_MEMORY,
                     "the model does not fit %s: it needs %s (weights %s, scratch %s, a pool of %u "
                     "tokens %s), and %s may be used of the %s that are free; try %s",
                     place, BYTE_TEXT(needed), BYTE_TEXT(plan->weight_bytes),
                     BYTE_TEXT(plan->scratch_bytes), tokens, BYTE_TEXT(pool_bytes),
                     BYTE_TEXT(memory->allowed_bytes), BYTE_TEXT(plan->free_bytes),
                     buffer_string(&advice));
}

static bool check_offloaded(const struct pool_question *question, struct error *err)
{
    uint64_t needed = 0;
    for (uint32_t first = 0; first < question->rank_count; first += ranks_of_a_host(question)) {
        uint64_t on_host = 0;
        for (uint32_t rank = first; rank < first + ranks_of_a_host(question); rank++)
            on_host += question->ranks[rank].host_weight_bytes;
        needed = MAX(needed, on_host);
    }
    needed *= config_replica_count(question->config);
    if (needed <= less(question->host_free_bytes, HOST_SLACK_BYTES))
        return true;
    return error_set(err, ERROR_MEMORY,
                     "--cpu-offload-gb needs %s of the host's memory, and %s are free",
                     BYTE_TEXT(needed), BYTE_TEXT(question->host_free_bytes));
}

/* A card is there to be filled, but the host has other uses for its memory. Neither gets more than
 * its sequences could fill, unless that would leave little for the prefix cache. */
static uint64_t default_pages(const struct pool_question *question, const struct memory *memory)
{
    uint64_t context = question->limits.max_context;
    uint64_t fitting = pages_that_fit(memory);
    uint64_t wanted = page_groups_pool_of(
        &question->limits.groups, MAX(context * question->limits.max_sequences, AMPLE_POOL_TOKENS));
    wanted += (uint64_t)AMPLE_SLOT_STATES * question->limits.max_sequences *
              question->limits.groups.state_pages;
    if (!question->on_cuda)
        wanted = MIN(wanted, MIN(usual_host_pool_bytes / memory->plan.page_bytes, fitting / 2));
    return MIN(MAX(wanted, needed_pages(question)), fitting);
}

/* A shorter context has less scratch memory and smaller rotation tables, which frees pages. So it
 * shrinks by at most half at a time, lest it overshoot. */
static uint32_t shorter_context(const struct pool_question *question, uint64_t pages)
{
    uint32_t shortest = MAX(question->limits.max_context / 2 / CONTEXT_UNIT, 1) * CONTEXT_UNIT;
    uint32_t context = (question->limits.max_context - 1) / CONTEXT_UNIT * CONTEXT_UNIT;
    while (context > shortest && context_pages(question, context) > pages)
        context -= CONTEXT_UNIT;
    return context;
}

bool pool_plan(const struct pool_question *question, struct pool_plan *plan, struct error *err)
{
    if (!check_offloaded(question, err))
        return false;
    const struct config *config = question->config;
    struct memory memory = find_tightest(question);
    uint32_t context = question->limits.max_context;
    *plan = (struct pool_plan){.max_context = context};

    uint64_t pages = needed_pages(question);
    if (pages <= pages_that_fit(&memory)) {
        if (!has_fixed_pool(question))
            pages = default_pages(question, &memory);
        plan->page_count = (uint32_t)MIN(pages, INT32_MAX);
        return true;
    }

    if (has_fixed_pool(question) || config->max_model_len != CONFIG_AUTO || context <= CONTEXT_UNIT)
        return refuse(question, &memory, err);
    plan->max_context = shorter_context(question, pages_that_fit(&memory));
    return true;
}

bool pool_first_context(const struct config *config, uint32_t model_context, uint32_t *max_context,
                        struct error *err)
{
    uint32_t pool_tokens =
        config->kv_cache_tokens == CONFIG_AUTO ? UINT32_MAX : config->kv_cache_tokens;
    *max_context = config->max_model_len;
    if (*max_context == CONFIG_AUTO)
        *max_context = MIN(model_context, pool_tokens);
    if (*max_context > model_context)
        return error_set(err, ERROR_INVALID,
                         "--max-model-len is %u, but the model is made for at most %u tokens; "
                         "--hf-overrides can add a rotary scaling or raise max_position_embeddings",
                         *max_context, model_context);
    if (*max_context > pool_tokens)
        return error_set(err, ERROR_INVALID,
                         "--kv-cache-tokens %u cannot hold one sequence of --max-model-len %u",
                         pool_tokens, *max_context);
    return true;
}
