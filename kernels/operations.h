/* The operations of a forward pass. Each reads and writes the back end's activations, for all rows
 * of the current batch. An optional stage is off when its pointer is NULL.
 *
 * Arithmetic is FP32. Values are rounded to the model's dtype at these points and no others:
 *   - weights, as they are loaded (vectors stay FP32);
 *   - every activation but RESIDUAL and LOGITS, as it is written;
 *   - in project_qkv: the product with its bias, then K and V as they enter their pages;
 *   - in attend, on CUDA: the probabilities, before they weigh V;
 *   - in update_residual: the sum over ranks.
 * A product with FP8 weights also rounds each input row to FP8, under that row's own scale, and
 * multiplies its sums by the product of the two scales. With `half_sums`, any other product rounds
 * its sums to FP16 after every 16 terms. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct matrix; /* [outputs, inputs], in a layout that only its back end knows. */
struct vector; /* FP32. */

enum activation {
    ACTIVATION_RESIDUAL, /* [rows, hidden] */
    ACTIVATION_DELTA,    /* [rows, hidden], this rank's part of the residual's next term */
    ACTIVATION_NORMED,   /* [rows, hidden] */
    ACTIVATION_QUERY,    /* [rows, query_heads * head_size] */
    ACTIVATION_ATTENDED, /* [rows, query_heads * head_size] */
    ACTIVATION_INNER,    /* [rows, inner] */
    ACTIVATION_LOGITS,   /* [outputs, vocabulary] */
};

/* y = x / sqrt(mean(x^2) + epsilon) * gain + bias. Off when `gain` is NULL. */
struct norm {
    const struct vector *gain;
    const struct vector *bias;
    float epsilon;
    bool centered; /* Subtract the mean from x first: LayerNorm. */
};

/* Where a layer keeps its keys and values. */
struct cache_place {
    uint32_t group; /* Whose page table to follow. */
    uint32_t layer; /* Within a page; below page_layers. */
};

/* DELTA = the table's row for the token, or 0 if another rank holds that row. */
struct embed_args {
    const struct matrix *table; /* [vocabulary_count, hidden] */
};

/* term = post_norm(sum of DELTA over ranks, in rank order, + bias) * scale + positions[position]
 * RESIDUAL += term, or = term if `first`
 * NORMED = norm(RESIDUAL) */
struct residual_args {
    bool first;
    float scale;
    const struct vector *bias;
    struct norm post_norm;
    const struct matrix *positions;
    struct norm norm;
};

/* q, k, v = NORMED x weights + bias. Each head of q and k is normed, then rotated: element i pairs
 * with i + rotary_size / 2. QUERY = q; k and v go to the pages. */
struct qkv_args {
    const struct matrix *weights; /* [(query_heads + 2 * kv_heads) * head_size, hidden] */
    const struct vector *bias;
    struct norm query_norm;
    struct norm key_norm;
    const struct vector *rotation; /* [max_context, rotary_size / 2, (cosine, sine)] */
    uint32_t rotary_size;
    struct cache_place cache;
};

/* ATTENDED = softmax(QUERY . K * scale) x V, over the row's own position and those before it. */
struct attend_args {
    struct cache_place cache;
    float scale;
    uint32_t window; /* How many positions a row sees, its own included. 0 is all. */
};

enum nonlinearity {
    NONLINEARITY_SILU,
    NONLINEARITY_GELU_TANH,
};

/* INNER = f(NORMED x weights + bias), or f(gate) * up for a gated matrix. */
struct inner_args {
    const struct matrix *weights; /* [inner, hidden]; gated, [2 * inner, hidden]: gate, then up */
    const struct vector *bias;    /* One for each row of the weights. */
    enum nonlinearity nonlinearity;
};

/* DELTA = input x weights. */
struct delta_args {
    enum activation input; /* ATTENDED or INNER. */
    const struct matrix *weights;
};

/* LOGITS = NORMED x weights, gathered from all ranks. */
struct logits_args {
    const struct matrix *weights; /* [vocabulary_count, hidden] */
};

struct backend;

/* These enqueue and never allocate. A failure surfaces when the step is submitted or awaited. */
struct operations {
    void (*embed)(struct backend *, const struct embed_args *);
    void (*update_residual)(struct backend *, const struct residual_args *);
    void (*project_qkv)(struct backend *, const struct qkv_args *);
    void (*attend)(struct backend *, const struct attend_args *);
    /* Keeps only the output rows of RESIDUAL and ATTENDED, after the last layer's attention.
     * The later operations of the step see only those, which may be none. */
    void (*keep_outputs)(struct backend *);
    void (*project_inner)(struct backend *, const struct inner_args *);
    void (*project_delta)(struct backend *, const struct delta_args *);
    void (*project_logits)(struct backend *, const struct logits_args *);
};
