/* route, project_experts and combine. The host never learns the routes, so graphs can hold them. */
#include <math.h>

#include "kernels/cuda/calls.h"
#include "kernels/cuda/product/multiply.h"
#include "kernels/cuda/sizes.h"

/* The choice waits for project_experts, whose sorting it can share a kernel with. */
void cuda_route(struct backend *backend, const struct route_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    assert(routing_fits(args->routing, largest_routing(backend->activations)));
    uint32_t width = all_experts(args->routing);
    char *scores = rows_to_write(args->scores, ACTIVATION_FLOATS, cuda->row_count, width).bytes;
    multiply(cuda, args->input, args->weights,
             (struct product_launch){
                 .bias = values_of(args->bias),
                 .output_kind = OUTPUT_FLOATS,
                 .output = scores,
                 .output_stride = padded_floats(width),
             });
    cuda->scores = (const float *)scores;
    cuda->expert_scales = values_of(args->expert_scales);
    cuda->exported_experts = args->exports ? cuda->scratch.exported + args->export_column : NULL;
}

/* The least that both products have kernels for, and that an expert seldom overflows. */
static uint32_t choose_tile_rows(const struct card *card, const struct experts_args *args,
                                 double usual_rows)
{
    uint32_t packed = matrix_is_packed(args->gate_and_up) + matrix_is_packed(args->down);
    uint32_t rows = packed == 2 ? FEWEST_EXPERT_TILE_ROWS : 64;
    uint32_t most = packed > 0 && !card->hopper ? 64 : 128;
    while (rows < most && usual_rows > 0.75 * rows)
        rows = card->hopper ? 2 * rows : most;
    return rows;
}

/* The tiles are chosen for rows that pick their experts at random. Any routes give the same bits.
 */
static struct expert_work plan_work(const struct cuda_backend *cuda,
                                    const struct experts_args *args)
{
    struct routing routing = args->routing;
    double share = (double)routing.chosen_count / routing.expert_count;
    double touched =
        routing.expert_count ? routing.expert_count * (1 - pow(1 - share, cuda->row_count)) : 1;
    double usual_rows = cuda->row_count * routing.chosen_count / touched;
    uint32_t tile_rows = choose_tile_rows(&cuda->queue.card, args, usual_rows);
    uint32_t most_touched = MIN(cuda->row_count * routing.chosen_count, routing.expert_count);
    uint32_t shared_tiles = routing.has_shared * DIVIDE_UP(cuda->row_count, tile_rows);
    return (struct expert_work){
        .tile_count = cuda->scratch.routes.tile_count,
        .tiles = cuda->scratch.routes.tiles,
        .tile_rows = tile_rows,
        .most_tiles = cuda->row_count <= FEW_ROUTED_ROWS ? most_touched + routing.has_shared : 0,
        .usual_experts = (uint32_t)lround(touched) + routing.has_shared,
        .usual_tiles = (uint32_t)lround(touched * ceil(usual_rows / tile_rows)) + shared_tiles,
    };
}

/* With FP8 weights only the FP8 copy is sorted, since nothing reads the other. */
static void route_rows(struct cuda_backend *cuda, const struct experts_args *args,
                       uint32_t tile_rows)
{
    const struct matrix_spec *spec = &args->gate_and_up->spec;
    uint32_t room = pair_room(args->routing, cuda->row_count);
    struct route_launch launch = {
        .row_count = cuda->row_count,
        .rows = cuda->batch.rows,
        .scores = cuda->scores,
        .score_stride = padded_floats(all_experts(args->routing)),
        .routing = args->routing,
        .routes = cuda->scratch.routes,
        .tile_rows = tile_rows,
        .exported = cuda->exported_experts,
        .export_stride = cuda->base.config.limits.export_width,
        .input = rows_to_read(args->input, ACTIVATION_OPERAND, spec->columns),
        .sorted = rows_to_write(args->sorted, ACTIVATION_OPERAND, room, spec->columns),
        .row_bytes = args->gate_and_up->depth * BLOCK_BYTES,
    };
    if (args->gate_and_up->input_form != NO_FP8) {
        struct cuda_activation *input = cuda_activation_of(args->input);
        struct cuda_activation *sorted = cuda_activation_of(args->sorted);
        quantize_for(cuda, args->gate_and_up, input, cuda->row_count, false);
        launch.scale_count = row_scale_count(spec->format, spec->columns);
        launch.input = input->fp8_rows;
        launch.input_scales = input->fp8_scales;
        launch.sorted = fp8_rows_to_write(sorted, args->gate_and_up->input_form);
        launch.sorted_scales = sorted->fp8_scales;
    }
    /* The way that is not taken gets no work, which only loads its kernels. */
    const struct route_launch idle = {.routing = args->routing};
    bool few = cuda->row_count <= FEW_ROUTED_ROWS;
    launch_routes_of_few(&cuda->queue, few ? &launch : &idle);
    launch_routes_of_many(&cuda->queue, few ? &idle : &launch);
}

void cuda_project_experts(struct backend *backend, const struct experts_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    const struct matrix_spec *down = &args->down->spec;
    uint32_t room = pair_room(args->routing, cuda->row_count);
    struct tiled inner = rows_to_write(args->inner, ACTIVATION_OPERAND, room,
                                       matrix_outputs(&args->gate_and_up->spec));
    struct tiled output = rows_to_write(args->output, ACTIVATION_PLAIN, room, down->rows);
    if (!cuda->row_count)
        return;

    struct expert_work work = plan_work(cuda, args);
    route_rows(cuda, args, work.tile_rows);
    multiply(cuda, args->sorted, args->gate_and_up,
             (struct product_launch){
                 .bias = values_of(args->gate_and_up_bias),
                 .nonlinearity = args->nonlinearity,
                 .limit = args->limit,
                 .output_kind = OUTPUT_GATED,
                 .output = inner.bytes,
                 .output_stride = inner.row_count,
                 .experts = work,
             });
    if (args->gather)
        cuda_gather_columns(cuda, args->gather, &args->routing);
    work.listed_earlier = true;
    multiply(cuda, args->gather ? args->gather->output : args->inner, args->down,
             (struct product_launch){
                 .bias = values_of(args->down_bias),
                 .output_kind = OUTPUT_DENSE,
                 .output = output.bytes,
                 .output_stride = down->rows,
                 .experts = work,
             });
}

void cuda_combine(struct backend *backend, const struct combine_args *args)
{
    struct cuda_backend *cuda = cuda_of(backend);
    uint32_t hidden = args->input->columns;
    struct combine_launch launch = {
        .row_count = cuda->row_count,
        .hidden = hidden,
        .half = uses_half(cuda),
        .routing = args->routing,
        .routes = cuda->scratch.routes,
        .expert_scales = cuda->expert_scales,
        .input = rows_to_read(args->input, ACTIVATION_PLAIN, hidden).bytes,
        .output = rows_to_write(args->output, ACTIVATION_TERM, cuda->row_count, hidden).bytes,
    };
    launch_combine(&cuda->queue, &launch);
}
