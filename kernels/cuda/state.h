/* The CUDA back end's state, shared by the files of this folder. */
#pragma once

#include "kernels/backend.h"
#include "kernels/cuda/activations.h"
#include "kernels/cuda/adapters/adapters.h"
#include "kernels/cuda/experts/routes.h"
#include "kernels/cuda/product/product.h"
#include "kernels/cuda/sampling/sample.h"
#include "kernels/cuda/step/slot_rows.h"
#include "kernels/cuda/step/upload.h"
#include "kernels/cuda/weights/fill.h"
#include "kernels/cuda/weights/offload.h"

enum {
    MAX_GRAPHS = 32,
    DEVICE_LANE_BYTES = 2 * LOAD_LANE_BYTES, /* For rows and their scales. */
};

struct matrix {
    struct matrix_spec spec;
    struct stored_matrix stored;
    enum fp8_form input_form;
    uint32_t depth; /* In blocks of the input. */
    struct offloaded offloaded;
    const struct matrix *follower; /* In the last pass. */
    struct matrix *next;
};

struct vector {
    size_t length;
    float *values;
    struct vector *next;
};

struct adapter_store {
    struct stored_adapters stored;
    struct adapter_store *next;
};

struct lane {
    struct queue queue;
    char *host;
    char *device;
};

struct weights {
    struct matrix *matrices;
    struct vector *vectors;
    struct adapter_store *adapter_stores;
    enum fp8_form fp8_form; /* What its FP8 matrices ask of their inputs. */
    struct lane lanes[LOAD_LANES];
};

/* Device memory that lives only within one operation. */
struct scratch {
    float *adjusted_logits;
    struct chain_draw *chain_draws;
    float *attention_parts;
    struct device_routes routes; /* These last from `route` to `combine`. */
    char *gathered;              /* What other ranks sent. */
    char *gathered_second;       /* Likewise, of a residual's second term. */
    char *own_share;
    float *adapter_sums;
    float *exported; /* Lasts until the pass has ended. */
};

struct region {
    char *bytes;
    size_t size;
};

struct memory {
    struct region weights;
    struct region host_weights;
    struct region scratch;  /* With the activations: all that no step leaves to the next. */
    struct region fixtures; /* Slots, counters and the targets of uploads. */
    struct region pinned;
    struct region pool; /* [stripe][page]: see struct layer_cache. */
};

/* What a step needs until it has been awaited. */
struct flight {
    struct upload batch;
    struct upload sampling;
    struct output_result *results; /* Pinned; the device writes them. */
    uint32_t output_count;
    float *exported;             /* Pinned. */
    struct routing_tally *tally; /* Pinned. */
    uint32_t tallied_rows;
    cudaEvent_t uploaded;
    cudaEvent_t done;
};

/* The recorded pass for batches of at most `row_count` rows, all in runs. */
struct graph {
    uint32_t row_count;
    cudaGraphExec_t executable;
};

struct cuda_backend {
    struct backend base;
    struct queue queue;
    struct queue side_queue; /* Uploads sampling requests while the forward pass runs. */
    struct collective *collective;
    struct weights weights;
    struct offload offload;
    struct memory memory;
    struct scratch scratch;
    struct slot_state *slots;
    uint32_t *slot_counts;
    uint32_t *arrivals;
    struct draft_places draft_places;
    struct row_fold *row_folds;

    struct flight flights[MAX_STEPS_IN_FLIGHT];
    uint32_t submitted;
    uint32_t awaited; /* Belongs to the thread that waits. */
    struct graph graphs[MAX_GRAPHS];
    uint32_t graph_count;

    /* The step that is being enqueued. */
    struct uploaded_batch uploaded;
    struct forward_pass pass;
    /* And its pass: the model's, or a drafter's. */
    struct device_batch batch;
    uint32_t row_count; /* The batch's, or its outputs' after keep_outputs. */
    struct matrix *last_multiplied;
    uint32_t ticket;       /* Of the pass's last project_adapters. */
    uint64_t adapters_end; /* The queue's count of launches just after that. */
    const float *scores;   /* Of the last route. */
    const float *expert_scales;
    float *exported_experts;
    bool preset; /* A test wrote activations for it. */
};

static inline struct cuda_backend *cuda_of(struct backend *backend)
{
    return (struct cuda_backend *)backend;
}

static inline const float *values_of(const struct vector *vector)
{
    return vector ? vector->values : NULL;
}

static inline struct addend addend_for(const struct activation *addend,
                                       const struct matrix *weights)
{
    if (!addend)
        return (struct addend){0};
    uint32_t columns = weights->spec.rows;
    return (struct addend){rows_to_read(addend, ACTIVATION_PLAIN, columns).bytes,
                           .columns = columns};
}

static inline struct device_norm norm_on_device(const struct norm *norm)
{
    return (struct device_norm){values_of(norm->gain), values_of(norm->bias), norm->epsilon,
                                norm->centered};
}

static inline struct flight *next_flight(struct cuda_backend *cuda)
{
    return &cuda->flights[cuda->submitted % MAX_STEPS_IN_FLIGHT];
}

static inline bool uses_half(const struct cuda_backend *cuda)
{
    return cuda->base.config.arithmetic.dtype == DTYPE_FLOAT16;
}

static inline bool matrix_is_packed(const struct matrix *matrix)
{
    return matrix->stored.packing.kind != NOT_PACKED;
}

static inline size_t expert_bytes(const struct matrix *matrix)
{
    return matrix->depth *
           weight_block_bytes(&matrix->stored.packing, matrix->stored.values.row_count);
}

static inline uint32_t expert_scales(const struct matrix *matrix)
{
    uint32_t rows = matrix->stored.values.row_count;
    if (matrix->input_form == FP8_BY_BLOCK)
        return rows / FP8_BLOCK_ROWS * matrix->depth;
    struct weight_format format = matrix->spec.format;
    return format.has_row_scale || weight_format_equal(format, row_scaled_fp8()) ? rows : 0;
}

static inline size_t matrix_bytes(const struct matrix *matrix)
{
    return matrix_copies(&matrix->spec) * expert_bytes(matrix);
}

/* The same stripe of all pages. */
static inline size_t stripe_stride(const struct backend_config *config)
{
    return config->limits.page_count * config->cache.stripe_bytes;
}

static inline float *logits_of(const struct cuda_backend *cuda)
{
    return (float *)cuda_activation_of(cuda->base.logits)->home;
}

/* For calls that may come from a thread other than the one that opened the back end. */
static inline bool select_card(const struct cuda_backend *cuda, struct error *err)
{
    return CUDA_CALL(err, cudaSetDevice, (int)cuda->base.config.device);
}
