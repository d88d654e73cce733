#include "server/metrics/exposition.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/arithmetic.h"
#include "base/log_queue.h"
#include "config/config.h"
#include "runtime/ranks/front/executor.h"

struct page {
    struct buffer *out;
    const char *prefix;
    struct buffer model_label;
    const char *family; /* The metric being written. */
};

static void write_label_value(struct buffer *out, const char *text)
{
    SCOPED_BUFFER valid = {0};
    buffer_append_as_utf8(&valid, text, strlen(text));
    out->failed |= valid.failed;
    for (const char *at = buffer_string(&valid); *at; at++) {
        if (*at == '\\' || *at == '"' || *at == '\n')
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, *at == '\n' ? 'n' : *at);
    }
}

static void begin_family(struct page *page, const char *type, const char *name, const char *help)
{
    page->family = name;
    buffer_printf(page->out, "# HELP %s%s %s\n# TYPE %s%s %s\n", page->prefix, name, help,
                  page->prefix, name, type);
}

/* `labels` prints further labels, each after a comma. Their values must need no escaping. */
__attribute__((format(printf, 4, 5))) static void
write_sample(const struct page *page, const char *suffix, double value, const char *labels, ...)
{
    buffer_printf(page->out, "%s%s%s{model_name=\"%s\"", page->prefix, page->family, suffix,
                  buffer_string(&page->model_label));
    va_list arguments;
    va_start(arguments, labels);
    buffer_vprintf(page->out, labels, arguments);
    va_end(arguments);
    buffer_printf(page->out, "} %.16g\n", value);
}

static void write_unlabelled(const struct page *page, const char *suffix, double value)
{
    write_sample(page, suffix, value, "%s", "");
}

static void write_single(struct page *page, const char *type, const char *name, const char *help,
                         double value)
{
    begin_family(page, type, name, help);
    write_unlabelled(page, "", value);
}

static void write_buckets(const struct page *page, const struct histogram_kind *kind,
                          const uint64_t *counts, double sum)
{
    double total = 0;
    for (size_t i = 0; i < kind->bound_count; i++) {
        total += (double)counts[i];
        write_sample(page, "_bucket", total, ",le=\"%g\"", kind->bounds[i]);
    }
    total += (double)counts[kind->bound_count];
    write_sample(page, "_bucket", total, ",le=\"+Inf\"");
    write_unlabelled(page, "_sum", sum);
    write_unlabelled(page, "_count", total);
}

/* vLLM's name ends in _total, which promtool forbids a histogram. So its series go untyped. */
static void write_step_sizes(struct page *page, const struct engine_statistics *engine)
{
    static const char *const suffixes[] = {"_bucket", "_sum", "_count"};
    double bounds[STEP_ROW_BUCKETS - 1];
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        bounds[i] = 1U << i;
    struct histogram_kind kind = {"iteration_tokens_total", "Tokens computed in one step.", bounds,
                                  COUNT_OF(bounds)};
    page->family = kind.name;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        buffer_printf(page->out, "# HELP %s%s%s %s\n", page->prefix, kind.name, suffixes[i],
                      kind.help);
    write_buckets(page, &kind, engine->steps_by_rows, (double)engine->step_rows);
}

static void write_engine(struct page *page, const struct engine_statistics *engine, bool ready)
{
    double pages = MAX(engine->page_count, 1);
    write_single(page, "gauge", "ready", "1 while /health is 200.", ready);
    write_single(page, "gauge", "num_requests_running", "Requests in the batch.",
                 engine->running_requests);
    write_single(page, "gauge", "num_requests_waiting", "Requests waiting for a place in it.",
                 engine->waiting_requests);
    write_single(page, "gauge", "num_requests_paused",
                 "Requests of either kind that wait for their client to read.",
                 engine->paused_requests);
    write_single(page, "gauge", "kv_cache_usage_perc",
                 "Share of the KV pages held by live requests, from 0 to 1.",
                 engine->live_pages / pages);
    write_single(page, "gauge", "prefix_cache_usage_ratio",
                 "Share of the KV pages kept only for reuse.", engine->cached_pages / pages);
    write_single(page, "counter", "prompt_tokens_total", "Prompt tokens read.",
                 (double)engine->prompt_tokens);
    write_single(page, "counter", "generation_tokens_total", "Tokens generated.",
                 (double)engine->generated_tokens);
    write_single(page, "counter", "prefix_cache_queries_total",
                 "Prompt tokens looked up in the prefix cache.",
                 (double)engine->prefix_queried_tokens);
    write_single(page, "counter", "prefix_cache_hits_total",
                 "Prompt tokens found in the prefix cache.", (double)engine->prefix_hit_tokens);
    write_single(page, "counter", "num_preemptions_total",
                 "Sequences that gave up their pages, to be recomputed.",
                 (double)engine->preemptions);
    write_single(page, "counter", "late_masks_total",
                 "Rows that were computed again because their grammar's mask came late.",
                 (double)engine->late_masks);
    write_single(page, "counter", "worker_restarts_total", "Times that the workers were replaced.",
                 (double)engine->worker_restarts);
    write_single(page, "counter", "requests_moved_total",
                 "Times that a request left a failed or crowded replica for another.",
                 (double)engine->moved_requests);
    write_step_sizes(page, engine);
}

/* Like vLLM, this has a series for each position that a draft can have. */
static void write_drafts(struct page *page, const struct engine_statistics *engine,
                         const struct executor_facts *facts)
{
    write_single(page, "counter", "spec_decode_num_drafts_total",
                 "Times that a step checked drafts of a sequence.", (double)engine->draft_chains);
    write_single(page, "counter", "spec_decode_num_draft_tokens_total", "Draft tokens checked.",
                 (double)engine->draft_tokens);
    write_single(page, "counter", "spec_decode_num_accepted_tokens_total", "Draft tokens accepted.",
                 (double)engine->accepted_tokens);
    begin_family(page, "counter", "spec_decode_num_accepted_tokens_per_pos_total",
                 "Draft tokens accepted, by their position in the draft.");
    for (uint32_t i = 0; facts && i < facts->limits.max_drafts; i++)
        write_sample(page, "", (double)engine->accepted_by_place[i], ",position=\"%u\"", i);
}

static void write_requests(struct page *page, const struct request_metrics *metrics)
{
    begin_family(page, "counter", "request_success_total", "Choices that have ended, by reason.");
    write_sample(page, "", (double)metrics->finished[FINISH_STOP], ",finished_reason=\"stop\"");
    write_sample(page, "", (double)metrics->finished[FINISH_LENGTH], ",finished_reason=\"length\"");
    write_sample(page, "", (double)(metrics->aborted + metrics->finished[FINISH_ABORT]),
                 ",finished_reason=\"abort\"");
    write_sample(page, "", (double)metrics->finished[FINISH_REPETITION],
                 ",finished_reason=\"repetition\"");

    for (size_t i = 0; i < REQUEST_METRIC_COUNT; i++) {
        const struct histogram_kind *kind = &request_metric_kinds[i];
        begin_family(page, "histogram", kind->name, kind->help);
        write_buckets(page, kind, metrics->histograms[i].counts, metrics->histograms[i].sum);
    }

    begin_family(page, "counter", "http_responses_total",
                 "Replies by status, without probes and scrapes. 499 is a client that left.");
    for (unsigned status = 0; status < HTTP_STATUS_LIMIT; status++) {
        /* An alert sees a counter's first step only if it was there before, as 0. */
        if (metrics->replies[status] > 0 || status == 200 || status == 500 || status == 503)
            write_sample(page, "", (double)metrics->replies[status], ",status=\"%u\"", status);
    }
}

static void write_tenants(struct page *page, const struct tenant_list *tenants)
{
    begin_family(page, "counter", "api_key_tokens_total", "Tokens by the name of the API key.");
    const struct tenant *tenant;
    SLIST_FOREACH (tenant, tenants, link) {
        if (!tenant_has_key(tenant))
            continue;
        write_sample(page, "", (double)tenant->prompt_tokens, ",key=\"%s\",kind=\"prompt\"",
                     tenant->name);
        write_sample(page, "", (double)tenant->completion_tokens, ",key=\"%s\",kind=\"generation\"",
                     tenant->name);
    }
}

/* Routers size their guess at the prefix cache by it. A block is a page in every cache group. */
static void write_cache_shape(struct page *page, const struct engine_statistics *engine,
                              const struct executor_facts *facts)
{
    begin_family(page, "gauge", "cache_config_info",
                 "Always 1. The KV pools hold num_gpu_blocks blocks of block_size tokens.");
    if (facts)
        write_sample(page, "", 1, ",block_size=\"%d\",num_gpu_blocks=\"%u\"", PAGE_TOKENS,
                     engine->page_count / facts->limits.groups.count);
}

static void write_rank_memory(const struct page *page, const struct executor_facts *facts,
                              const char *replica_label)
{
    for (uint32_t i = 0; facts && i < facts->rank_count; i++) {
        const struct rank_facts *rank = &facts->ranks[i];
        const struct {
            const char *use;
            uint64_t bytes;
        } parts[] = {
            {"weights", rank->memory.weight_bytes},
            {"kv_cache", rank->pool_bytes},
            {"scratch", rank->memory.scratch_bytes},
            {"capacity", rank->memory.total_bytes},
        };
        for (size_t part = 0; part < COUNT_OF(parts); part++)
            write_sample(page, "", (double)parts[part].bytes, "%s,rank=\"%u\",use=\"%s\"",
                         replica_label, i, parts[part].use);
    }
}

#define REPLICA_LABEL ",replica=\"%u\""

static void write_memory(struct page *page, const struct replica_report *replicas, uint32_t count)
{
    begin_family(page, "gauge", "device_memory_bytes", "Each rank's memory, as planned at start.");
    for (uint32_t i = 0; i < count; i++) {
        char label[32] = "";
        if (count > 1)
            (void)snprintf(label, sizeof label, REPLICA_LABEL, i);
        write_rank_memory(page, replicas[i].facts, label);
    }
}

/* All other series are sums, since a router takes the server for one. */
static void write_replicas(struct page *page, struct engine *engine)
{
    struct replica_report replicas[MAX_REPLICAS];
    uint32_t count = engine ? engine_replica_count(engine) : 0;
    for (uint32_t i = 0; i < count; i++)
        engine_read_replica(engine, i, &replicas[i]);

    begin_family(page, "gauge", "replica_ready", "1 while the replica serves.");
    for (uint32_t i = 0; i < count; i++)
        write_sample(page, "", replicas[i].is_ready, REPLICA_LABEL, i);
    begin_family(page, "gauge", "replica_requests", "Requests that run or wait in the replica.");
    for (uint32_t i = 0; i < count; i++) {
        const struct engine_statistics *own = &replicas[i].statistics;
        write_sample(page, "", own->running_requests + own->waiting_requests, REPLICA_LABEL, i);
    }
    begin_family(page, "counter", "replica_generation_tokens_total",
                 "Tokens that the replica has generated.");
    for (uint32_t i = 0; i < count; i++)
        write_sample(page, "", (double)replicas[i].statistics.generated_tokens, REPLICA_LABEL, i);
    write_memory(page, replicas, count);
}

static void write_adapter_names(struct buffer *out, const struct adapter_use *use, bool running)
{
    SCOPED_BUFFER names = {0};
    adapter_use_list(use, running, &names);
    write_label_value(out, buffer_string(&names));
    out->failed |= names.failed;
}

static void write_adapters(struct page *page, const struct adapter_use *use)
{
    SCOPED_BUFFER running = {0};
    SCOPED_BUFFER waiting = {0};
    write_adapter_names(&running, use, true);
    write_adapter_names(&waiting, use, false);
    page->out->failed |= running.failed || waiting.failed;
    begin_family(page, "gauge", "lora_requests_info",
                 "The adapters of open requests, in its labels. Its value is the Unix time.");
    write_sample(page, "", (double)time(NULL),
                 ",max_lora=\"%u\",running_lora_adapters=\"%s\",waiting_lora_adapters=\"%s\"",
                 use->slot_count, buffer_string(&running), buffer_string(&waiting));
}

void exposition_write(const struct metric_sources *sources, struct buffer *out)
{
    struct engine_statistics statistics = {0};
    struct engine_health health = {.state = ENGINE_STARTING};
    if (sources->engine) {
        engine_read_statistics(sources->engine, &statistics);
        engine_read_health(sources->engine, &health);
    }
    const struct executor_facts *facts = sources->engine ? engine_facts(sources->engine) : NULL;
    struct page page = {.out = out, .prefix = sources->prefix};
    write_label_value(&page.model_label, sources->model_name);

    write_engine(&page, &statistics, sources->serving && health.state == ENGINE_READY);
    write_drafts(&page, &statistics, facts);
    write_requests(&page, sources->requests);
    write_tenants(&page, sources->tenants);
    write_cache_shape(&page, &statistics, facts);
    write_replicas(&page, sources->engine);
    if (sources->adapters)
        write_adapters(&page, sources->adapters);
    write_single(&page, "counter", "log_lines_dropped_total",
                 "Lines that standard error did not take in time.",
                 (double)log_queue_dropped_lines());
    out->failed |= page.model_label.failed;
    buffer_release(&page.model_label);
}
