/* A product of an activation with declared weights, wherever those live. */
#pragma once

#include "kernels/cuda/state.h"

void load_kernels_for(struct cuda_backend *cuda, const struct matrix *weights);
/* Makes the operand's FP8 copy current, in the form that the weights ask for. */
void quantize_for(struct cuda_backend *cuda, const struct matrix *weights,
                  struct cuda_activation *operand, uint32_t row_count, bool drops_input);
/* `product` has its bias, its output and any experts set. */
void multiply(struct cuda_backend *cuda, struct activation *input, const struct matrix *weights,
              struct product_launch product);
