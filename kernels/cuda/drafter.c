/* The operations that only a drafter uses. Its passes are launched kernel by kernel, while the card
 * is still busy with the step's own. */
#include "kernels/cuda/calls.h"
#include "kernels/cuda/rows/place.h"
#include "kernels/cuda/sizes.h"

static struct placed_rows placed(const struct activation *activation, struct tiled rows)
{
    enum row_layout layout = ROWS_DENSE;
    if (activation->spec.kind == ACTIVATION_RESIDUAL)
        layout = ROWS_RESIDUAL;
    else if (activation->spec.kind == ACTIVATION_OPERAND)
        layout = ROWS_TILED;
    return (struct placed_rows){layout, rows, activation->columns};
}

void cuda_place(struct backend *backend, const struct place_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    const struct activation_spec *spec = &args->output->spec;
    assert(args->first_column + args->input->columns <= spec->width);
    struct tiled output = rows_to_write(args->output, spec->kind, cuda->row_count, spec->width);
    struct place_launch launch = {
        .row_count = cuda->row_count,
        .half = uses_half(cuda),
        .input = placed(args->input, cuda_activation_of(args->input)->rows),
        .output = placed(args->output, output),
        .first_column = args->first_column,
        .norm = norm_on_device(&args->norm),
    };
    launch_place(&cuda->queue, &launch);
}

static struct device_batch new_rows(const struct cuda_backend *cuda, uint32_t row_count)
{
    return (struct device_batch){
        .words = cuda->uploaded.pass.words,
        .decode_task_count = cuda->draft_places.decode_task_count,
        .decode_tasks = cuda->draft_places.decode_tasks,
        .row_count = row_count,
        .output_count = row_count,
        .has_runs = true,
    };
}

static struct device_batch step_rows(const struct cuda_backend *cuda)
{
    struct device_batch batch = cuda->uploaded.pass;
    batch.row_count = cuda->uploaded.unpadded_rows;
    batch.output_rows = cuda->draft_places.output_rows;
    batch.output_count = cuda->uploaded.sequence_count;
    return batch;
}

void cuda_set_draft_rows(struct backend *backend, const struct draft_rows_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    const struct uploaded_batch *step = &cuda->uploaded;
    bool are_new = args->kind == DRAFT_NEW_ROWS;
    assert(!are_new || args->ahead + args->row_count <= step->draft_depth + 1);
    struct draft_rows_launch launch = {
        .wanted = *args,
        .sequence_count = step->sequence_count,
        .sequences = step->sequences,
        .slots = cuda->slots,
        .step_row_count = step->unpadded_rows,
        .step_rows = step->pass.rows,
        .reach_task_count = step->reach_task_count,
        .reach_tasks = step->reach_tasks,
        .places = cuda->draft_places,
    };
    launch_draft_rows(&cuda->queue, &launch);
    queue_fence(&cuda->queue);
    cuda->batch =
        are_new ? new_rows(cuda, step->sequence_count * args->row_count) : step_rows(cuda);
    cuda->batch.rows = cuda->draft_places.rows;
    cuda->row_count = cuda->batch.row_count;
    activations_go_home(backend->activations);
}

void cuda_draw_drafts(struct backend *backend, const struct draw_drafts_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct draw_drafts_launch launch = {
        .vocabulary = backend->config.limits.vocabulary,
        .stride = logits_stride(&backend->config),
        .logits = logits_of(cuda),
        .slots = cuda->slots,
        .results = next_flight(cuda)->results,
        .folds = cuda->row_folds,
        .sequence_count = cuda->uploaded.sequence_count,
        .sequence_slots = cuda->uploaded.reaching_slots,
        .drafts = *args,
    };
    launch_draw_drafts(&cuda->queue, &launch);
}
