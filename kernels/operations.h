/* The operations of a forward pass. Each reads and writes the activations that it names, for all
 * rows of the current batch. Its sizes are those of its weights, or of its cache group's heads.
 * An optional stage is off when its pointer is NULL. An input that is consumed holds nothing
 * afterwards, which lets a card drop it from its cache unwritten.
 *
 * Arithmetic is FP32. Values are rounded to the model's dtype at these points and no others:
 *   - weights, as they are loaded (vectors stay FP32);
 *   - every activation that is in the dtype, as it is written;
 *   - in project_qkv: the product with its bias and addend, then K and V as they enter their pages
 *     (FP8 pages round those once more, under the scales of cache.h);
 *   - in attend, on CUDA: the probabilities, before they weigh V;
 *   - in update_residual: the sum over ranks.
 * A product with FP8 weights also rounds its input to FP8, under a scale for each row, or for each
 * row's 128 values if the weights have blocks. It multiplies the sums that share their two scales
 * by the product of those.
 * A product with nibbles expands each weight as it goes: the group's scale is rounded to the dtype,
 * and so is its product with the element. A row's scale multiplies the finished sum. Cards without
 * FP8 products treat FP8 weights in the same way, and leave the input as it is.
 * With `half_sums`, a product with unscaled weights rounds its sums to FP16 after every 16 terms.
 * A product's `addend` joins its finished FP32 sum just after any bias, before any nonlinearity.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "kernels/activation.h"
#include "kernels/backend_config.h"
#include "kernels/cache.h"
#include "kernels/recurrence.h"

struct matrix;        /* [outputs, inputs], in a layout that only its back end knows. */
struct vector;        /* FP32. */
struct adapter_store; /* Every slot's adapter of one matrix, likewise in its back end's layout. */

/* y = x / sqrt(mean(x^2) + epsilon) * gain + bias. Off when `gain` is NULL. */
struct norm {
    const struct vector *gain;
    const struct vector *bias;
    float epsilon;
    bool centered; /* Subtract the mean from x first: LayerNorm. */
};

/* output = the table's row for the token, or 0 if another rank holds that row. */
struct embed_args {
    const struct matrix *table; /* [this rank's tokens, hidden] */
    struct activation *output;  /* A term. */
};

/* output = the ranks' columns of `input`, side by side in rank order. It only moves bytes, and an
 * operand is quantized after it. Both are operands or both are terms, with room for all columns,
 * and they may be one activation. It needs several ranks. */
struct gather_args {
    struct activation *input;
    struct activation *output;
    /* Rank r has the columns from starts[r] up to starts[r + 1]: at least 8, and a multiple. */
    uint32_t starts[MAX_RANKS + 1];
};

enum {
    MAX_FURTHER_NORMS = 2
};

/* The residual's norm again, with another gain. Off when `output` is NULL. */
struct further_norm {
    struct activation *output; /* An operand. */
    const struct vector *gain;
};

/* x = `term` added over the ranks, in rank order, + bias
 * x = branch_norms[0](x) + branch_norms[1](`second_term` added likewise), if there is one
 * sum = post_norm(x) * scale + positions[position]
 * residual = (residual + sum) * residual_scale, or = sum if `first`
 * normed = norm(residual)
 *
 * Without a term, the residual stays as it is and only the norms are written, with the bits that
 * the update which left that residual would have given them. A later stage begins so. */
struct residual_args {
    struct activation *term; /* It is consumed. May be NULL. */
    struct activation *residual;
    struct activation *normed; /* An operand. */
    bool first;
    bool terms_are_whole; /* Every rank has all of both, so nothing is added over the ranks. */
    float scale;
    const struct vector *bias;
    struct norm post_norm;
    const struct matrix *positions;
    struct norm norm;
    struct activation *second_term; /* Optional. It is consumed. */
    struct norm branch_norms[2];
    const struct vector *residual_scale; /* [1] */
    struct further_norm further_norms[MAX_FURTHER_NORMS];
    const struct matrix *sole_reader; /* Optional: only products with it will read `normed`. */
};

/* For each part of the store, with the adapter that the row's sequence names:
 *
 *   low = input x A;  addend = scale * (low x B)
 *
 * The addend is 0 for a row without an adapter, and in a part that its adapter leaves alone. The
 * input is read in the dtype, and the sums are FP32, whatever the matrix's format and `half_sums`.
 * Neither the batch, the slot nor the store's rank changes a bit, and no row is touched by another
 * slot's values, even if those are not finite. It may follow keep_outputs; no drafter calls it. */
struct adapters_args {
    struct activation *input;  /* An operand. */
    struct activation *low;    /* Plain. Room for [parts * rank], which nothing else reads. */
    struct activation *addend; /* Plain. A column for each row of the matrix. */
    const struct adapter_store *store;
};

/* q, k, v = input x weights + bias. Each head of q and k is normed, then rotated: element i, below
 * rotary_size / 2, pairs with i + rotary_size / 2 + rotary_gap. query = q; k and v go to the pages.
 */
struct qkv_args {
    struct activation *input;     /* An operand. */
    struct activation *projected; /* Plain. Room for the product, which nothing else reads. */
    struct activation *query;     /* Plain. */
    const struct matrix *weights; /* [(query heads + 2 * KV heads) * head size, inputs] */
    const struct vector *bias;
    struct norm query_norm;
    struct norm key_norm;
    const struct vector *rotation; /* [max_context, rotary_size / 2, (cosine, sine)] */
    uint32_t rotary_size;
    uint32_t rotary_gap;
    struct cache_place cache;
    bool norms_values; /* Each head of v is normed too, with key_norm's epsilon and no gain. */
    bool has_gates;    /* In the weights, each query head is followed by its gate. */
    bool queries_only; /* The weights have no k and v: an earlier layer has written the pages. */
    const struct activation *addend; /* Optional, here and below: from project_adapters. */
};

/* For back ends: the heads that `outputs` rows of weights make. */
static inline struct heads projected_heads(const struct cache_layout *layout,
                                           const struct qkv_args *args, uint32_t outputs)
{
    struct heads heads = layout->groups[args->cache.group].heads;
    if (args->queries_only)
        heads.kv_count = 0;
    assert(outputs ==
           ((1 + args->has_gates) * heads.query_count + 2 * heads.kv_count) * heads.size);
    return heads;
}

/* output = softmax(query . K * scale) x V, over the row's own position and those before it that
 * the group's window shows. */
struct attend_args {
    struct activation *query;  /* Plain. */
    struct activation *output; /* An operand. */
    struct cache_place cache;
    float scale;
    /* Optional: what project_qkv projected, with gates. The rounded output is multiplied by their
     * sigmoids, and rounded again. */
    struct activation *gates;
    /* [query heads]. One more score in each softmax, unscaled, whose value is 0. */
    const struct vector *sinks;
    bool only_outputs; /* keep_outputs follows, so the other rows may be left as they are. */
};

/* A gated delta net. q, k, v, z = input x weights, and b, a = input x gate_weights, in FP32.
 * Each channel of q, k and v is convolved over four positions and passed through SiLU. Heads of q
 * and k are scaled to length 1, and q then by 1 / sqrt(128). Token by token, for each value head:
 *
 *   decay = exp(-exp(decay_log) * softplus(a + step_bias))
 *   S = decay * S;  S += k (v - S'k)' * sigmoid(b);  output = norm(S'q) * SiLU(z)
 *
 * Only q, k, v, z and the output are rounded. Prompts and decoding take the same steps. */
struct delta_args {
    struct activation *input;          /* An operand. */
    struct activation *projected;      /* Plain. */
    struct activation *gates;          /* Floats. */
    struct activation *work;           /* Floats of delta_row_floats, which replay. */
    struct activation *output;         /* An operand. */
    const struct matrix *weights;      /* [channels + value heads * 128, inputs] */
    const struct matrix *gate_weights; /* [2 * value heads, inputs] */
    const struct vector *convolution;  /* [channels, 4]; the last tap is the row's own. */
    const struct vector *decay_logs;
    const struct vector *step_biases;
    struct norm norm;
    struct heads heads;
    uint32_t first_cell;
    const struct activation *addend;
    const struct activation *gate_addend;
};

enum {
    MAX_KEPT_ACTIVATIONS = 4
};

/* Keeps only the output rows of these, once no later operation needs the others. The later
 * operations of the step see only those rows, which may be none. */
struct keep_args {
    uint32_t count;
    struct activation *activations[MAX_KEPT_ACTIVATIONS];
};

enum nonlinearity {
    NONLINEARITY_SILU,
    NONLINEARITY_GELU_TANH,
    /* Only for experts. With gate = min(gate, limit) and up kept within the limit on both sides,
     * it gives gate * sigmoid(CLAMPED_GATE_SLOPE * gate) * (up + 1). */
    NONLINEARITY_CLAMPED,
};

#define CLAMPED_GATE_SLOPE 1.702F

/* output = f(input x weights + bias), or f(gate) * up for a gated matrix. Both are operands. */
struct inner_args {
    struct activation *input;
    struct activation *output;
    const struct matrix *weights; /* [inner, inputs]; gated, [2 * inner, inputs]: gate, then up */
    const struct vector *bias;    /* One for each row of the weights. */
    enum nonlinearity nonlinearity;
    const struct activation *addend;
};

/* output = input x weights. */
struct term_args {
    struct activation *input;  /* An operand. It is consumed. */
    struct activation *output; /* A term. */
    const struct matrix *weights;
    const struct activation *addend;
};

/* scores = input x weights + bias, in FP32. Each row chooses the experts with its highest scores,
 * ties to the lower, and weighs them by a softmax. The next two operations follow that choice. */
struct route_args {
    struct activation *input;     /* An operand. */
    struct activation *scores;    /* Floats. */
    const struct matrix *weights; /* [all experts, inputs] */
    struct routing routing;
    const struct vector *bias;
    const struct vector *expert_scales; /* [all experts]. Each multiplies its pairs' weights. */
    /* The ids of each row's chosen experts, ascending and as floats, also go to the same row of the
     * export area, from `export_column` on, by the end of project_experts. A shared expert is not
     * among them. */
    bool exports;
    uint32_t export_column;
};

/* For each pair: inner = f(gate) * up of its row, and output = inner x down, with its expert's
 * weights. */
struct experts_args {
    struct activation *input; /* An operand. */
    /* These have a row for each pair. A back end may use the first to sort the input. */
    struct activation *sorted; /* An operand. */
    struct activation *inner;  /* An operand. */
    struct activation *output; /* Plain. */
    const struct matrix *gate_and_up;
    const struct matrix *down;
    enum nonlinearity nonlinearity;
    struct routing routing;
    float limit; /* Of NONLINEARITY_CLAMPED. */
    /* [all experts, rows of the matrix]. Of ranks that add their terms, one has the second. */
    const struct vector *gate_and_up_bias;
    const struct vector *down_bias;
    /* Between the two products: its input is `inner`, and `down` reads its output. It moves a row
     * for each pair, so every rank must give a pair the same place. */
    const struct gather_args *gather;
};

/* output = the sum of a row's pairs, each times its weight, in ascending order of expert. */
struct combine_args {
    struct activation *input;  /* The experts' output. */
    struct activation *output; /* A term. */
    struct routing routing;
};

/* The back end's logits = input x weights, gathered from all ranks. With a cap other than 0, each
 * then becomes cap * tanh(logit / cap). */
struct logits_args {
    struct activation *input;     /* An operand. */
    const struct matrix *weights; /* [this rank's tokens, inputs] */
    float cap;
};

/* A stage that is not the last ends with send_rows, and the next begins with receive_rows: its
 * residual becomes the sender's, bit for bit, in all rows. */
struct handover_args {
    struct activation *residual;
};

/* From `first_column` on, row i of the step's export area = row i of the input, widened to FP32.
 * After keep_outputs those are the outputs. The area's other columns stay as they are. */
struct export_args {
    struct activation *input; /* An operand. */
    uint32_t first_column;
};

/* The rest serve drafters, which can change no reply. Their arithmetic need not be exact. */

/* From `first_column` on, output = norm(input), rounded. Its other columns stay as they are, and it
 * counts as written with all its width. Both widths and the column are multiples of 8. */
struct place_args {
    struct activation *input;  /* A residual, an operand or plain. */
    struct activation *output; /* An operand or plain. A plain one lasts into the drafter's pass. */
    uint32_t first_column;
    struct norm norm; /* Optional, and never centered. */
};

enum draft_rows {
    /* The step's rows again. The outputs are one for each sequence: its last row that counts. */
    DRAFT_STEP_ROWS,
    /* Likewise, but each row that counts has the token that follows it. */
    DRAFT_SHIFTED_ROWS,
    /* `row_count` for each sequence, which are all outputs and all see each other. The first has
     * the token `ahead` positions after the one last drawn, so with 0 that one and otherwise a
     * draft. The others have `filler`. Those of a sequence without a reach only pad the batch. */
    DRAFT_NEW_ROWS,
};

/* Sets the rows of the operations that follow, and undoes keep_outputs. Activations keep no values
 * but those that `place` left in plain ones. */
struct draft_rows_args {
    enum draft_rows kind;
    uint32_t ahead;
    uint32_t row_count; /* The same throughout a step. With `ahead`, at most draft_depth + 1. */
    int32_t filler;
    bool is_shifted; /* A new row lies one position before its token's. */
};

/* The logits have `rows_each` rows for each sequence. From the last `count` of them, each sequence
 * that has a reach and has drawn gets its drafts `first` to `first + count - 1`: the token that its
 * temperature and noise would draw at that position, with no penalty, mask or cut. */
struct draw_drafts_args {
    uint32_t rows_each;
    uint32_t first;
    uint32_t count;
};

struct backend;

/* These enqueue and never allocate. A failure surfaces when the step is submitted or awaited. */
struct operations {
    void (*embed)(struct backend *, const struct embed_args *);
    void (*gather)(struct backend *, const struct gather_args *);
    void (*update_residual)(struct backend *, const struct residual_args *);
    void (*project_adapters)(struct backend *, const struct adapters_args *);
    void (*project_qkv)(struct backend *, const struct qkv_args *);
    void (*attend)(struct backend *, const struct attend_args *);
    void (*apply_delta_net)(struct backend *, const struct delta_args *);
    void (*keep_outputs)(struct backend *, const struct keep_args *);
    void (*project_inner)(struct backend *, const struct inner_args *);
    void (*project_term)(struct backend *, const struct term_args *);
    void (*route)(struct backend *, const struct route_args *);
    void (*project_experts)(struct backend *, const struct experts_args *);
    void (*combine)(struct backend *, const struct combine_args *);
    void (*project_logits)(struct backend *, const struct logits_args *);
    void (*send_rows)(struct backend *, const struct handover_args *);
    void (*receive_rows)(struct backend *, const struct handover_args *);
    void (*export_rows)(struct backend *, const struct export_args *);
    void (*place)(struct backend *, const struct place_args *);
    void (*set_draft_rows)(struct backend *, const struct draft_rows_args *);
    void (*draw_drafts)(struct backend *, const struct draw_drafts_args *);
};
