#include "kernels/cuda/product/multiply.h"

#include "kernels/cuda/packed/few_rows.h"
#include "kernels/cuda/product/tiling.h"

static enum product_format format_of_product(const struct cuda_backend *cuda,
                                             const struct matrix *weights)
{
    if (weights->input_form != NO_FP8)
        return weights->input_form == FP8_BY_BLOCK ? PRODUCT_FP8_BLOCKS : PRODUCT_FP8;
    if (!uses_half(cuda))
        return PRODUCT_BF16;
    return cuda->base.config.arithmetic.half_sums ? PRODUCT_FP16_SUMS : PRODUCT_FP16;
}

static void describe_weights(const struct cuda_backend *cuda, const struct matrix *weights,
                             struct product_launch *product)
{
    product->format = format_of_product(cuda, weights);
    product->half = uses_half(cuda);
    product->depth = weights->depth;
    product->weights = weights->stored.values;
    product->packing = weights->stored.packing;
    product->weight_scales = weights->stored.scales;
    product->output_count = matrix_outputs(&weights->spec);
    product->experts.expert_bytes = expert_bytes(weights);
    product->experts.expert_scales = expert_scales(weights);
    product->experts.expert_biases = weights->spec.rows;
}

void load_kernels_for(struct cuda_backend *cuda, const struct matrix *weights)
{
    struct product_launch product = {0};
    describe_weights(cuda, weights, &product);
    load_product_kernels(&cuda->queue, &product, weights->spec.expert_count > 0);
}

void quantize_for(struct cuda_backend *cuda, const struct matrix *weights,
                  struct cuda_activation *operand, uint32_t row_count, bool drops_input)
{
    enum fp8_form form = weights->input_form;
    if (form == NO_FP8 || form == operand->fp8_current)
        return;
    struct quantize_launch quantize = {
        .row_count = row_count,
        .columns = operand->base.columns,
        .half = uses_half(cuda),
        .in_blocks = form == FP8_BY_BLOCK,
        .drops_input = drops_input,
        .input = operand->rows,
        .output = fp8_rows_to_write(operand, form),
        .scales = operand->fp8_scales,
    };
    launch_quantize(&cuda->queue, &quantize);
}

/* Passes repeat themselves, so a matrix is followed by the one that followed it last time. A wrong
 * guess only wastes a fetch. */
static struct follower guess_follower(struct cuda_backend *cuda, const struct matrix *weights)
{
    if (cuda->last_multiplied)
        cuda->last_multiplied->follower = weights;
    cuda->last_multiplied = (struct matrix *)weights;
    const struct matrix *next = weights->follower;
    if (!next || next->spec.expert_count > 0 || matrix_is_packed(next) || next->offloaded.berth)
        return (struct follower){0};
    return (struct follower){next->stored.values.bytes, matrix_bytes(next)};
}

/* With few rows, the adapters' kernels take about as long as the product, and leave it room. */
static bool runs_beside_adapters(const struct cuda_backend *cuda)
{
    return cuda->queue.card.hopper && cuda->row_count <= MEMORY_BOUND_ROWS && cuda->ticket > 0 &&
           cuda->adapters_end == cuda->queue.launch_count;
}

void multiply(struct cuda_backend *cuda, struct activation *input, const struct matrix *weights,
              struct product_launch product)
{
    if (!product.is_companion)
        product.follower = guess_follower(cuda, weights);
    if (!cuda->row_count)
        return;
    describe_weights(cuda, weights, &product);
    product.row_count = cuda->row_count;
    product.input = rows_to_read(input, ACTIVATION_OPERAND, weights->spec.columns);
    if (weights->input_form != NO_FP8) {
        struct cuda_activation *operand = cuda_activation_of(input);
        bool has_pairs = weights->spec.expert_count > 0;
        uint32_t rows = has_pairs ? operand->rows.row_count : cuda->row_count;
        quantize_for(cuda, weights, operand, rows, product.drops_input);
        product.input = operand->fp8_rows;
        product.input_scales = operand->fp8_scales;
    }
    if (product.addend.bytes && runs_beside_adapters(cuda)) {
        product.addend.signal = cuda->batch.signal;
        product.addend.ticket = cuda->ticket;
    }

    const struct offloaded *offloaded = &weights->offloaded;
    if (offloaded->berth)
        product.weights.bytes = offload_acquire(&cuda->offload, &cuda->queue, offloaded);
    if (!matrix_is_packed(weights) || !launch_packed_few_rows(&cuda->queue, &product)) {
        struct tiling_choice choice = choose_tiling(&cuda->queue.card, &product);
        launch_product(&cuda->queue, &product, &choice);
    }
    if (offloaded->berth)
        offload_release(&cuda->offload, &cuda->queue, offloaded);
}
