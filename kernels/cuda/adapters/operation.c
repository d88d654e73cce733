/* The stores of adapters, and project_adapters. */
#include "kernels/cuda/calls.h"

struct adapter_store *cuda_declare_adapter_store(struct backend *backend,
                                                 const struct adapter_store_spec *spec,
                                                 struct error *err)
{
    struct weights *weights = &cuda_of(backend)->weights;
    struct adapter_store *store = malloc(sizeof *store);
    if (!store) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    *store = (struct adapter_store){.stored.spec = *spec, .next = weights->adapter_stores};
    weights->adapter_stores = store;
    return store;
}

/* In the steps' own stream. The driver has taken pageable bytes by the time that it returns. */
static void write_slot(struct queue *queue, void *slots, uint32_t slot, const void *values,
                       size_t bytes)
{
    QUEUE_CALL(queue, cudaMemcpyAsync, (char *)slots + (slot - 1) * bytes, values, bytes,
               cudaMemcpyHostToDevice, queue->stream);
}

bool cuda_write_adapter(struct backend *backend, struct adapter_store *store, uint32_t slot,
                        const struct adapter_weights *weights, struct error *err)
{
    struct queue *queue = &cuda_of(backend)->queue;
    const struct stored_adapters *stored = &store->stored;
    if (!adapter_check_slot(slot, backend->config.limits.adapter_slots, err) ||
        !select_card(cuda_of(backend), err))
        return false;
    struct adapter_part parts[MAX_ADAPTER_PARTS];
    for (uint32_t i = 0; i < MAX_ADAPTER_PARTS; i++)
        parts[i] = (struct adapter_part){weights->scales[i], weights->ranks[i]};
    write_slot(queue, stored->a, slot, weights->a, adapter_a_length(&stored->spec) * VALUE_BYTES);
    write_slot(queue, stored->b, slot, weights->b, adapter_b_length(&stored->spec) * VALUE_BYTES);
    write_slot(queue, stored->parts, slot, parts, sizeof parts);
    return queue_check(queue, err);
}

void cuda_project_adapters(struct backend *backend, const struct adapters_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    const struct stored_adapters *stored = &args->store->stored;
    uint32_t columns = adapter_store_rows(&stored->spec);
    struct adapters_launch launch = {
        .tile_count = most_adapter_tiles(&backend->config.limits, cuda->row_count),
        .tiles = cuda->batch.adapter_tiles,
        .half = uses_half(cuda),
        .store = *stored,
        .input = rows_to_read(args->input, ACTIVATION_OPERAND, stored->spec.columns),
        .sums = cuda->scratch.adapter_sums,
        .addend = rows_to_write(args->addend, ACTIVATION_PLAIN, cuda->row_count, columns).bytes,
        .addend_columns = columns,
        .signal = cuda->batch.signal,
        .ticket = ++cuda->ticket,
    };
    launch_adapters(&cuda->queue, &launch);
    cuda->adapters_end = cuda->queue.launch_count;
}
