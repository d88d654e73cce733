#include "runtime/ranks/front/start_report.h"

#include "base/log.h"
#include "runtime/ranks/placement/byte_text.h"

static void report_precision(const struct crew *crew)
{
    static const char *const names[] = {
        [DTYPE_FLOAT32] = "float32",
        [DTYPE_BFLOAT16] = "bfloat16",
        [DTYPE_FLOAT16] = "float16",
    };
    const struct placement *placement = &crew->placement;
    SCOPED_BUFFER line = {0};
    buffer_append_string(&line, names[placement->arithmetic.dtype]);
    if (placement->dtype_reason)
        buffer_printf(&line, ", %s", placement->dtype_reason);
    bool has_fp8 = placement->arithmetic.fp8_weights;
    if (crew->options.description->stored_in_4_bits)
        buffer_printf(&line, "; matrices in 4 bits%s, as stored", has_fp8 ? " and FP8" : "");
    else if (has_fp8)
        buffer_append_string(&line, "; the layers' matrices in FP8");
    if (placement->arithmetic.fp8_pages)
        buffer_append_string(&line, "; KV pages in FP8");
    if (placement->arithmetic.half_sums)
        buffer_append_string(&line, "; products sum in FP16");
    log_info("precision: %s", buffer_string(&line));
}

static void report_cut(const struct crew *crew)
{
    const struct arithmetic_settings *arithmetic = &crew->placement.arithmetic;
    if (arithmetic->rank_count == 1 ||
        !model_equals_one_rank(crew->options.description, arithmetic))
        return;
    log_info("the ranks give the replies of one rank%s",
             arithmetic->rank_invariant
                 ? ""
                 : ", as with --rank-invariant: the usual cut would split groups of scales");
}

static void report_rank(const struct crew *crew, uint32_t rank)
{
    const struct rank_facts *facts = &crew->facts.ranks[rank];
    const struct memory_plan *memory = &facts->memory;
    SCOPED_BUFFER line = {0};
    buffer_printf(&line, "%s on %s", crew_name_worker(crew, rank).text, facts->place);
    const struct offer_message *offer = crew_offer_for(crew, rank);
    if (!crew->facts.on_cuda)
        buffer_printf(&line, " (%s, threads: %u)", crew->plans[rank].device_name,
                      offer ? offer->threads : crew->threads);
    buffer_append_string(&line, ": ");
    const struct placement *placement = &crew->placement;
    struct range layers = placement->stage_layers[rank / placement->arithmetic.rank_count];
    if (placement->stage_count > 1)
        buffer_printf(&line, "layers %u to %u, ", layers.first, layers.first + layers.count - 1);
    buffer_printf(&line, "weights %s, KV pool %s, scratch %s, of %s free",
                  BYTE_TEXT(memory->weight_bytes), BYTE_TEXT(facts->pool_bytes),
                  BYTE_TEXT(memory->scratch_bytes), BYTE_TEXT(memory->free_bytes));
    if (memory->host_weight_bytes > 0)
        buffer_printf(&line, "; %s of weights in host memory",
                      BYTE_TEXT(memory->host_weight_bytes));
    log_info("%s", buffer_string(&line));
}

static void report_limits(const struct crew *crew)
{
    const struct config *config = crew->options.config;
    const struct executor_facts *facts = &crew->facts;
    uint64_t pool_tokens =
        (uint64_t)facts->limits.page_count / facts->limits.groups.count * PAGE_TOKENS;
    const char *windows =
        pool_tokens < facts->limits.max_context ? ", since sliding layers forget" : "";
    log_info("the KV pool holds %lu tokens; a context holds %u%s; a step takes up to %u tokens of "
             "%u sequences",
             pool_tokens, facts->limits.max_context, windows, facts->limits.max_rows,
             facts->limits.max_sequences);
    const struct page_groups *groups = &facts->limits.groups;
    if (groups->state_pages > 0)
        log_info("a sequence's recurrent state, or a snapshot of it, takes the room of %u tokens",
                 groups->state_pages * PAGE_TOKENS / groups->count);

    uint32_t model_context = crew->options.description->max_context;
    if (config->max_model_len == CONFIG_AUTO && facts->limits.max_context < model_context)
        log_warning("the context shrank from the model's %u tokens to %u, to fit %s", model_context,
                    facts->limits.max_context,
                    config->kv_cache_tokens == CONFIG_AUTO ? "in memory" : "--kv-cache-tokens");
}

static void report_drafting(const struct crew *crew)
{
    static const char *const drafters[] = {
        [DRAFTER_NONE] = "",
        [DRAFTER_MTP] = "the model's MTP head",
        [DRAFTER_MODEL] = "the model in ",
        [DRAFTER_DFLASH] = "the DFlash drafter in ",
    };
    const struct speculation *speculation = &crew->facts.speculation;
    if (speculation->max_drafts == 0) {
        log_info("speculation: off");
        return;
    }
    SCOPED_BUFFER sources = {0};
    buffer_printf(&sources, "%s%s", drafters[crew->drafter.method], crew->drafter.folder);
    if (speculation->uses_ngrams)
        buffer_printf(&sources, "%sn-grams of %u to %u tokens", sources.length ? " and " : "",
                      speculation->shortest_ngram, speculation->longest_ngram);
    log_info("speculation: %s%u drafts a step%s, from %s", speculation->is_fixed ? "" : "up to ",
             speculation->max_drafts, speculation->is_fixed ? "" : ", by acceptance and load",
             buffer_string(&sources));
}

static void report_advice(const struct crew *crew)
{
    const struct replica_advice *advice = &crew->placement.advice;
    if (advice->replica_count == 0 || crew->options.replica > 0)
        return;
    log_info("the model fits on %u card%s: `-dp %u -tp %u` would serve more requests at once, and "
             "keep serving when a card fails",
             advice->rank_count, advice->rank_count == 1 ? "" : "s", advice->replica_count,
             advice->rank_count);
}

void report_start(const struct crew *crew)
{
    const struct config *config = crew->options.config;
    const struct error *cpu_reason = &crew->placement.cpu_reason;
    if (cpu_reason->code == ERROR_DEVICE)
        log_warning("NO GPU IS USED, and the CPU is far slower: %s", cpu_reason->message);
    else if (cpu_reason->code != ERROR_NONE)
        log_info("running on the CPU: %s", cpu_reason->message);
    if (config->ranks_share_card)
        log_warning("--ranks-share-card is for tests: the ranks take turns, and are very slow");
    if (config->benchmark_one_rank)
        log_warning("--benchmark-one-rank runs 1 of %u ranks: replies are meaningless",
                    crew->placement.arithmetic.rank_count);
    report_precision(crew);
    report_cut(crew);
    for (uint32_t rank = 0; rank < crew->worker_count; rank++)
        report_rank(crew, rank);
    report_limits(crew);
    report_drafting(crew);
    report_advice(crew);
}
