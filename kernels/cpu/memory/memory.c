#include "kernels/cpu/memory/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/arithmetic.h"
#include "base/host.h"
#include "kernels/cpu/calls.h"
#include "kernels/cpu/operations/attend.h"
#include "kernels/cpu/sampling/sample.h"

enum {
    HUGE_PAGE_BYTES = 2 << 20,
    STAGING_BYTES = LOAD_LANES * LOAD_LANE_BYTES,
};

/* One allocation of the heap. `owner` is the address of the pointer that holds it. */
struct region {
    void *owner;
    size_t bytes;
};

/* The first regions hold only numbers within one step. The rest describe steps. */
enum {
    REGION_LOGIT_SHARE,
    REGION_GATHERED,
    REGION_PRODUCT_INPUTS,
    REGION_INPUT_SCALES,
    REGION_THREAD_SCRATCH,
    SCRATCH_REGIONS,
    REGION_PLACES = SCRATCH_REGIONS,
    REGION_SPANS,
    REGION_OUTPUT_ROWS,
    REGION_FIRST_POSITIONS,
    REGION_TOKENS,
    REGION_KEPT_SEQUENCES,
    REGION_KEPT_PAGES,
    REGION_PAIRS,
    REGION_PAIR_ROWS,
    REGION_RESULTS,
    REGION_EXPORTS,
    REGION_SLOT_TOKENS,
    REGIONS,
};

static size_t widest(const struct cpu *cpu, enum activation_kind kind)
{
    return ROUND_UP((size_t)widest_activation(cpu->base.activations, kind), TILE_COLUMNS);
}

/* Sets the sizes that follow from what has been declared. */
static void measure(struct cpu *cpu)
{
    const struct backend_config *config = &cpu->base.config;
    if (config->arithmetic.rank_count > 1 && is_last_stage(config))
        cpu->logit_share.stride = ROUND_UP((size_t)longest_vocabulary_share(config), TILE_COLUMNS);

    /* A term and a position, or a product's input on its way to FP8. */
    size_t row_floats = MAX(2 * widest(cpu, ACTIVATION_RESIDUAL), widest(cpu, ACTIVATION_OPERAND));
    size_t largest = MAX(attend_scratch_bytes(config), sample_scratch_bytes(config));
    largest = MAX(largest, cpu->expanded_bytes);
    largest = MAX(largest, cpu->adapter_input_bytes);
    if (config->cache.state_cells > 0)
        largest = MAX(largest, STATE_CELL_BYTES);
    cpu->thread_scratch_bytes = ROUND_UP(MAX(largest, row_floats * sizeof(float)), CACHE_LINE);
}

static struct region region_of(struct rows *rows, size_t count)
{
    return (struct region){&rows->values, count * rows->stride * sizeof(float)};
}

static struct region activation_region(struct activation *activation,
                                       const struct step_limits *step)
{
    struct rows *rows = &((struct cpu_activation *)activation)->rows;
    return region_of(rows, activation_rows(&activation->spec, step));
}

static size_t gathered_bytes(const struct cpu *cpu, const struct step_limits *step)
{
    size_t rank_count = cpu->base.config.arithmetic.rank_count;
    size_t floats = rank_count * MAX(step->max_rows * widest(cpu, ACTIVATION_TERM),
                                     step->max_outputs * cpu->logit_share.stride);
    for (const struct activation *each = cpu->base.activations; each; each = each->next) {
        size_t block = (size_t)activation_rows(&each->spec, step) * each->spec.longest_share;
        floats = MAX(floats, (rank_count + 1) * block);
    }
    return rank_count > 1 ? floats * sizeof(float) : 0;
}

static size_t product_input_bytes(const struct cpu *cpu, size_t rows)
{
    size_t row_tiles = widest(cpu, ACTIVATION_OPERAND) / TILE_COLUMNS;
    return DIVIDE_UP(rows, TILE_ROWS) * row_tiles * sizeof(struct tile);
}

/* The regions besides the activations, as a step within these limits uses them. */
static void list_regions(struct cpu *cpu, const struct step_limits *step,
                         struct region regions[REGIONS])
{
    const struct backend_config *config = &cpu->base.config;
    size_t rows = step->max_rows;
    size_t outputs = step->max_outputs;
    regions[REGION_LOGIT_SHARE] = region_of(&cpu->logit_share, outputs);
    regions[REGION_GATHERED] = (struct region){&cpu->gathered, gathered_bytes(cpu, step)};
    regions[REGION_PRODUCT_INPUTS] =
        (struct region){&cpu->product_inputs, product_input_bytes(cpu, rows)};
    size_t scales = rows * DIVIDE_UP(widest(cpu, ACTIVATION_OPERAND), FP8_BLOCK_COLUMNS);
    regions[REGION_INPUT_SCALES] = (struct region){&cpu->input_scales, scales * sizeof(float)};
    regions[REGION_THREAD_SCRATCH] =
        (struct region){&cpu->thread_scratch, config->threads * cpu->thread_scratch_bytes};

    size_t results = MAX_STEPS_IN_FLIGHT * outputs;
    regions[REGION_PLACES] = (struct region){&cpu->step.places, rows * sizeof(struct row_place)};
    regions[REGION_SPANS] = (struct region){&cpu->step.spans, rows * sizeof(struct row_span)};
    regions[REGION_OUTPUT_ROWS] = (struct region){&cpu->step.output_rows, rows * sizeof(uint32_t)};
    size_t slots = config->limits.max_sequences;
    regions[REGION_FIRST_POSITIONS] =
        (struct region){&cpu->step.first_positions, slots * sizeof(uint32_t)};
    regions[REGION_TOKENS] = (struct region){&cpu->step.tokens, rows * sizeof(int32_t)};
    struct kept_batch *kept = &cpu->step.kept;
    size_t kept_slots = step->max_drafts > 0 ? slots : 0;
    regions[REGION_KEPT_SEQUENCES] =
        (struct region){&kept->sequences, kept_slots * sizeof *kept->sequences};
    regions[REGION_KEPT_PAGES] =
        (struct region){&kept->pages, kept_slots * most_sequence_pages(step) * sizeof *kept->pages};
    size_t pairs = rows * row_pairs(largest_routing(cpu->base.activations));
    regions[REGION_PAIRS] = (struct region){&cpu->routes.pairs, pairs * sizeof(struct pair)};
    regions[REGION_PAIR_ROWS] = (struct region){&cpu->routes.pair_rows, pairs * sizeof(uint32_t)};
    regions[REGION_RESULTS] =
        (struct region){&cpu->queue.results, results * sizeof(struct output_result)};
    size_t exports = MAX_STEPS_IN_FLIGHT * rows * step->export_width;
    regions[REGION_EXPORTS] = (struct region){&cpu->queue.exports, exports * sizeof(float)};
    regions[REGION_SLOT_TOKENS] = (struct region){&cpu->slots, slots * sizeof *cpu->slots};
}

typedef bool region_visitor(struct region, void *context);

/* Visits the activations and the first `count` other regions, until a visit returns false. */
static bool visit_regions(struct cpu *cpu, const struct step_limits *step, int count,
                          region_visitor *visit, void *context)
{
    for (struct activation *each = cpu->base.activations; each; each = each->next) {
        if (!visit(activation_region(each, step), context))
            return false;
    }
    struct region regions[REGIONS];
    list_regions(cpu, step, regions);
    for (int i = 0; i < count; i++) {
        if (!visit(regions[i], context))
            return false;
    }
    return true;
}

static bool count_region(struct region region, void *total_bytes)
{
    *(uint64_t *)total_bytes += region.bytes;
    return true;
}

static void *region_memory(struct region region)
{
    void *memory;
    memcpy(&memory, region.owner, sizeof memory);
    return memory;
}

static size_t penalty_bytes(const struct backend_config *config)
{
    return sizeof(uint32_t) * config->limits.max_sequences * sampled_vocabulary(config);
}

bool cpu_plan(struct backend *backend, struct memory_plan *plan, struct error *err)
{
    struct cpu *cpu = cpu_of(backend);
    struct host_memory host;
    if (!host_memory(&host, err))
        return false;
    *plan = (struct memory_plan){
        .total_bytes = host.total_bytes,
        .free_bytes = host.available_bytes,
        .weight_bytes = cpu->matrix_bytes + cpu->vector_bytes,
        .scratch_bytes = STAGING_BYTES + penalty_bytes(&backend->config),
        .page_bytes = cache_page_bytes(&backend->config.cache),
        .state_pages = cache_state_pages(&backend->config.cache),
    };
    measure(cpu);
    return visit_regions(cpu, &backend->config.limits, REGIONS, count_region, &plan->scratch_bytes);
}

/* `advice` says whether huge pages are wanted: they speed up reading, but commit 2 MB at a time. */
static bool map(struct mapping *mapping, size_t size, int advice, const char *purpose,
                struct error *err)
{
    size = MAX(size, 1);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (bytes == MAP_FAILED)
        return error_set(err, ERROR_MEMORY, "cannot reserve %zu bytes for %s", size, purpose);
    (void)madvise(bytes, size, advice);
    *mapping = (struct mapping){.bytes = bytes, .size = size};
    return true;
}

static bool allocate_region(struct region region, void *err)
{
    void *memory = aligned_alloc(CACHE_LINE, ROUND_UP(MAX(region.bytes, 1), CACHE_LINE));
    if (!memory)
        return error_set(err, ERROR_MEMORY, "cannot allocate %zu bytes of scratch memory",
                         region.bytes);
    memcpy(region.owner, &memory, sizeof memory);
    return true;
}

static bool allocate_regions(struct cpu *cpu, struct error *err)
{
    measure(cpu);
    if (!visit_regions(cpu, &cpu->base.config.limits, REGIONS, allocate_region, err))
        return false;
    memset(cpu->slots, 0, cpu->base.config.limits.max_sequences * sizeof *cpu->slots);
    return true;
}

bool cpu_allocate(struct backend *backend, struct pool_size pool, struct collective *collective,
                  struct error *err)
{
    struct cpu *cpu = cpu_of(backend);
    const struct backend_config *config = &backend->config;
    if (config->arithmetic.rank_count > 1 && !collective)
        return error_set(err, ERROR_INVALID, "%u ranks need a collective",
                         config->arithmetic.rank_count);
    if (has_stages(&config->limits) && !collective)
        return error_set(err, ERROR_INVALID, "%u stages need a collective",
                         config->limits.stage_count);
    if (!backend_take_pool_size(backend, pool, err))
        return false;
    uint32_t page_count = pool.page_count;
    size_t page_bytes = cache_page_bytes(&config->cache);
    size_t pool_bytes;
    if (__builtin_mul_overflow(page_count, page_bytes, &pool_bytes))
        return error_set(err, ERROR_MEMORY, "%u KV pages cannot be addressed", page_count);
    cpu->collective = config->arithmetic.rank_count > 1 ? collective : NULL;
    cpu->pipeline = has_stages(&config->limits) ? collective : NULL;
    cpu->page_written = calloc(MAX(page_count, 1), sizeof(bool));
    if (!cpu->page_written)
        return error_out_of_memory(err);
    /* Huge pages would commit many small KV pages for each one touched. */
    int pool_advice = page_bytes >= HUGE_PAGE_BYTES / 2 ? MADV_HUGEPAGE : MADV_NOHUGEPAGE;
    return map(&cpu->weights, cpu->matrix_bytes, MADV_HUGEPAGE, "weights", err) &&
           map(&cpu->staging, STAGING_BYTES, MADV_NOHUGEPAGE, "loading", err) &&
           map(&cpu->pages, pool_bytes, pool_advice, "KV pages", err) &&
           map(&cpu->penalty_counts, penalty_bytes(config), MADV_NOHUGEPAGE, "penalties", err) &&
           allocate_regions(cpu, err);
}

/* There is nothing to record, but loading is over and its memory can go back. */
bool cpu_warm_up(struct backend *backend, const struct forward_pass *pass, struct error *err)
{
    (void)pass;
    const struct mapping *staging = &cpu_of(backend)->staging;
    if (madvise(staging->bytes, staging->size, MADV_DONTNEED) != 0)
        return error_set_errno(err, "cannot release the staging memory");
    return true;
}

static bool poison_region(struct region region, void *unused)
{
    (void)unused;
    memset(region_memory(region), POISON_BYTE, region.bytes);
    return true;
}

/* A little more than the step's rows take. */
static struct step_limits poisoned_limits(const struct cpu *cpu)
{
    struct step_limits step = cpu->base.config.limits;
    step.max_rows = MIN(cpu->step.row_count + TILE_ROWS, step.max_rows);
    step.max_outputs = MIN(cpu->step.output_count + 1, step.max_outputs);
    return step;
}

void memory_poison_scratch(struct cpu *cpu)
{
    struct step_limits step = poisoned_limits(cpu);
    visit_regions(cpu, &step, SCRATCH_REGIONS, poison_region, NULL);
}

void memory_poison_all_but_plain(struct cpu *cpu)
{
    struct step_limits step = poisoned_limits(cpu);
    for (struct activation *each = cpu->base.activations; each; each = each->next) {
        if (each->spec.kind != ACTIVATION_PLAIN)
            poison_region(activation_region(each, &step), NULL);
    }
}

void memory_consume(struct cpu *cpu, struct activation *input)
{
    struct step_limits step = poisoned_limits(cpu);
    if (input && cpu->base.config.poison)
        poison_region(activation_region(input, &step), NULL);
}

static bool free_region(struct region region, void *unused)
{
    (void)unused;
    free(region_memory(region));
    return true;
}

void memory_free(struct cpu *cpu)
{
    visit_regions(cpu, &cpu->base.config.limits, REGIONS, free_region, NULL);
    activations_free(cpu->base.activations);
    free(cpu->page_written);
    const struct mapping mappings[] = {cpu->weights, cpu->staging, cpu->pages, cpu->penalty_counts};
    for (size_t i = 0; i < COUNT_OF(mappings); i++) {
        if (mappings[i].bytes)
            munmap(mappings[i].bytes, mappings[i].size);
    }
}
