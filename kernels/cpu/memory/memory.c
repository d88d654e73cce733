#include "kernels/cpu/memory/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/arithmetic.h"
#include "base/host.h"
#include "kernels/cpu/calls.h"
#include "kernels/cpu/memory/pages.h"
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
    REGION_PROJECTED = ACTIVATION_COUNT, /* Before it, the activations. */
    REGION_LOGIT_SHARE,
    REGION_GATHERED,
    REGION_PRODUCT_INPUTS,
    REGION_INPUT_SCALES,
    REGION_THREAD_SCRATCH,
    SCRATCH_REGIONS,
    REGION_PLACES = SCRATCH_REGIONS,
    REGION_SPANS,
    REGION_RESULTS,
    REGION_SLOT_TOKENS,
    REGIONS,
};

static struct rows rows_of_width(size_t width)
{
    return (struct rows){.width = width, .stride = ROUND_UP(width, TILE_COLUMNS)};
}

void memory_measure(struct cpu *cpu)
{
    const struct backend_config *config = &cpu->base.config;
    const struct backend_shape *shape = &config->shape;
    size_t head_size = shape->head_size;
    cpu->activations[ACTIVATION_RESIDUAL] = rows_of_width(shape->hidden);
    cpu->activations[ACTIVATION_DELTA] = rows_of_width(shape->hidden);
    cpu->activations[ACTIVATION_NORMED] = rows_of_width(shape->hidden);
    cpu->activations[ACTIVATION_QUERY] = rows_of_width(shape->query_heads * head_size);
    cpu->activations[ACTIVATION_ATTENDED] = rows_of_width(shape->query_heads * head_size);
    cpu->activations[ACTIVATION_INNER] = rows_of_width(shape->inner);
    cpu->activations[ACTIVATION_LOGITS] = rows_of_width(config->limits.vocabulary);
    cpu->projected = rows_of_width((shape->query_heads + 2 * shape->kv_heads) * head_size);

    size_t widest_share = 0;
    for (uint32_t rank = 0;
         config->arithmetic.rank_count > 1 && rank < config->arithmetic.rank_count; rank++) {
        const uint32_t *starts = &shape->vocabulary_starts[rank];
        widest_share = MAX(widest_share, starts[1] - starts[0]);
    }
    cpu->logit_share = rows_of_width(widest_share);

    size_t residual_scratch =
        sizeof(float) * MAX(2 * shape->hidden, MAX(shape->inner, shape->query_heads * head_size));
    size_t largest = MAX(attend_scratch_bytes(config), sample_scratch_bytes(config));
    cpu->thread_scratch_bytes = ROUND_UP(MAX(largest, residual_scratch), CACHE_LINE);
}

static struct region region_of(struct rows *rows, size_t count)
{
    return (struct region){&rows->values, count * rows->stride * sizeof(float)};
}

static size_t gathered_bytes(const struct backend_config *config, const struct region *regions)
{
    size_t block = MAX(regions[ACTIVATION_DELTA].bytes, regions[REGION_LOGIT_SHARE].bytes);
    return config->arithmetic.rank_count > 1 ? config->arithmetic.rank_count * block : 0;
}

static size_t product_input_bytes(const struct cpu *cpu, size_t rows)
{
    const struct backend_shape *shape = &cpu->base.config.shape;
    size_t widest = MAX(shape->hidden, shape->inner);
    widest = MAX(widest, cpu->activations[ACTIVATION_ATTENDED].width);
    return DIVIDE_UP(rows, TILE_ROWS) * DIVIDE_UP(widest, TILE_COLUMNS) * sizeof(struct tile);
}

/* The regions, as a step of this size uses them. */
static void list_regions(struct cpu *cpu, size_t rows, size_t outputs,
                         struct region regions[REGIONS])
{
    const struct backend_config *config = &cpu->base.config;
    for (int activation = 0; activation < ACTIVATION_COUNT; activation++) {
        size_t count = activation == ACTIVATION_LOGITS ? outputs : rows;
        regions[activation] = region_of(&cpu->activations[activation], count);
    }
    regions[REGION_PROJECTED] = region_of(&cpu->projected, rows);
    regions[REGION_LOGIT_SHARE] = region_of(&cpu->logit_share, outputs);
    regions[REGION_GATHERED] = (struct region){&cpu->gathered, gathered_bytes(config, regions)};
    regions[REGION_PRODUCT_INPUTS] =
        (struct region){&cpu->product_inputs, product_input_bytes(cpu, rows)};
    regions[REGION_INPUT_SCALES] = (struct region){&cpu->input_scales, rows * sizeof(float)};
    regions[REGION_THREAD_SCRATCH] =
        (struct region){&cpu->thread_scratch, config->threads * cpu->thread_scratch_bytes};

    size_t results = MAX_STEPS_IN_FLIGHT * outputs;
    regions[REGION_PLACES] = (struct region){&cpu->step.places, rows * sizeof(struct row_place)};
    regions[REGION_SPANS] = (struct region){&cpu->step.spans, rows * sizeof(struct row_span)};
    regions[REGION_RESULTS] =
        (struct region){&cpu->queue.results, results * sizeof(struct output_result)};
    regions[REGION_SLOT_TOKENS] =
        (struct region){&cpu->slot_tokens, config->limits.max_sequences * sizeof(int32_t)};
}

static void list_whole_regions(struct cpu *cpu, struct region regions[REGIONS])
{
    list_regions(cpu, cpu->base.config.limits.max_rows, cpu->base.config.limits.max_outputs,
                 regions);
}

static void *region_memory(struct region region)
{
    void *memory;
    memcpy(&memory, region.owner, sizeof memory);
    return memory;
}

static size_t penalty_bytes(const struct backend_config *config)
{
    return sizeof(uint32_t) * config->limits.max_sequences * config->limits.vocabulary;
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
        .page_bytes = page_bytes(cpu),
    };
    struct region regions[REGIONS];
    list_whole_regions(cpu, regions);
    for (int i = 0; i < REGIONS; i++)
        plan->scratch_bytes += regions[i].bytes;
    return true;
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

static bool allocate_regions(struct cpu *cpu, struct error *err)
{
    struct region regions[REGIONS];
    list_whole_regions(cpu, regions);
    for (int i = 0; i < REGIONS; i++) {
        void *memory = aligned_alloc(CACHE_LINE, ROUND_UP(MAX(regions[i].bytes, 1), CACHE_LINE));
        if (!memory)
            return error_set(err, ERROR_MEMORY, "cannot allocate %zu bytes of scratch memory",
                             regions[i].bytes);
        memcpy(regions[i].owner, &memory, sizeof memory);
    }
    memset(cpu->slot_tokens, 0, cpu->base.config.limits.max_sequences * sizeof(int32_t));
    return true;
}

bool cpu_allocate(struct backend *backend, uint32_t page_count, struct collective *collective,
                  struct error *err)
{
    struct cpu *cpu = cpu_of(backend);
    const struct backend_config *config = &backend->config;
    if (config->arithmetic.rank_count > 1 && !collective)
        return error_set(err, ERROR_INVALID, "%u ranks need a collective",
                         config->arithmetic.rank_count);
    size_t pool_bytes;
    if (__builtin_mul_overflow(page_count, page_bytes(cpu), &pool_bytes))
        return error_set(err, ERROR_MEMORY, "%u KV pages cannot be addressed", page_count);
    cpu->collective = config->arithmetic.rank_count > 1 ? collective : NULL;
    cpu->base.config.limits.page_count = page_count;
    cpu->page_written = calloc(MAX(page_count, 1), sizeof(bool));
    if (!cpu->page_written)
        return error_out_of_memory(err);
    /* Huge pages would commit many small KV pages for each one touched. */
    int pool_advice = page_bytes(cpu) >= HUGE_PAGE_BYTES / 2 ? MADV_HUGEPAGE : MADV_NOHUGEPAGE;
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

void memory_poison_scratch(struct cpu *cpu)
{
    struct region regions[REGIONS];
    size_t rows = MIN(cpu->step.row_count + TILE_ROWS, cpu->base.config.limits.max_rows);
    size_t outputs = MIN(cpu->step.output_count + 1, cpu->base.config.limits.max_outputs);
    list_regions(cpu, rows, outputs, regions);
    for (int i = 0; i < SCRATCH_REGIONS; i++)
        memset(region_memory(regions[i]), POISON_BYTE, regions[i].bytes);
}

void memory_free(struct cpu *cpu)
{
    struct region regions[REGIONS];
    list_whole_regions(cpu, regions);
    for (int i = 0; i < REGIONS; i++)
        free(region_memory(regions[i]));
    free(cpu->page_written);
    const struct mapping mappings[] = {cpu->weights, cpu->staging, cpu->pages, cpu->penalty_counts};
    for (size_t i = 0; i < COUNT_OF(mappings); i++) {
        if (mappings[i].bytes)
            munmap(mappings[i].bytes, mappings[i].size);
    }
}
