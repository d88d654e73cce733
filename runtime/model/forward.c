/* The forward pass. A module that a family lacks has NULL weights, which turns its stage off.
 * Each block leaves a term; the update that adds it to the residual also sums the ranks' parts and
 * norms the input of whatever comes next. */
#include "runtime/model/forward.h"

/* The block whose input the update after `block` makes. After the last it is NULL. */
static const struct block *block_after(const struct decoder *decoder, const struct block *block)
{
    const struct block *next = (block->beside ? block->beside : block) + 1;
    return next < decoder->blocks + decoder->block_count ? next : NULL;
}

/* The update that comes before the block `next`, or with NULL before the output matrix or the next
 * stage, which norms for itself. */
static struct residual_args update_before(const struct decoder *decoder, const struct block *next)
{
    const struct residual_stream *stream = &decoder->stream;
    struct residual_args update = {
        .term = stream->term,
        .residual = stream->residual,
        .normed = stream->normed,
        .norm = norm_of(stream->architecture, next ? next->norm : decoder->final_norm),
    };
    if (next && next->beside) {
        const struct block *experts = next->beside;
        update.further_norms[0] =
            (struct further_norm){stream->experts_normed, experts->norm->gain};
        update.further_norms[1] =
            (struct further_norm){stream->router_normed, experts->router_norm->gain};
    }
    return update;
}

static struct residual_args first_update(const struct decoder *decoder, const struct module *norm)
{
    struct residual_args update = update_before(decoder, decoder->blocks);
    update.first = true;
    update.scale = 1;
    update.positions = decoder->positions->matrix;
    if (norm)
        update.norm = norm_of(decoder->stream.architecture, norm);
    return update;
}

void forward_begin(struct backend *backend, const struct decoder *decoder,
                   const struct module *norm)
{
    struct residual_args update = first_update(decoder, norm);
    update.terms_are_whole = true;
    backend->operations->update_residual(backend, &update);
}

void forward_embed(struct backend *backend, const struct decoder *decoder,
                   const struct module *norm)
{
    struct embed_args tokens = {decoder->embedding->matrix, decoder->stream.term};
    struct residual_args update = first_update(decoder, norm);
    update.scale = decoder->stream.architecture->embedding_scale;
    backend->operations->embed(backend, &tokens);
    backend->operations->update_residual(backend, &update);
}

static void add_block(struct backend *backend, const struct decoder *decoder,
                      const struct block *block)
{
    const struct residual_stream *stream = &decoder->stream;
    const struct architecture *model = stream->architecture;
    const struct block *next = block_after(decoder, block);
    struct residual_args update = update_before(decoder, next);
    if (next && next->sole_reader && !next->sole_reader->adapters)
        update.sole_reader = next->sole_reader->matrix;
    update.terms_are_whole = block->ending.gathers;
    update.scale = model->residual_scale;
    update.bias = block->output ? block->output->bias : NULL;
    update.post_norm = norm_of(model, block->post_norm);
    update.residual_scale = block->layer_scale ? block->layer_scale->gain : NULL;
    update.second_term = block->has_second_term ? stream->second_term : NULL;
    block->kind->run(block, stream, backend);
    if (block->beside) {
        block->beside->kind->run(block->beside, stream, backend);
        update.branch_norms[0] = norm_of(model, block->branch_norm);
        update.branch_norms[1] = norm_of(model, block->beside->branch_norm);
    }
    backend->operations->update_residual(backend, &update);
}

static void tap_layer(struct backend *backend, const struct decoder *decoder, uint32_t layer)
{
    const struct residual_stream *stream = &decoder->stream;
    bool is_last = layer + 1 == stream->architecture->layer_count;
    for (uint32_t i = 0; i < decoder->taps.count; i++) {
        struct place_args result = {
            .input = is_last ? stream->normed : stream->residual,
            .output = decoder->tapped,
            .first_column = i * stream->architecture->hidden,
        };
        if (decoder->taps.layers[i] == layer)
            backend->operations->place(backend, &result);
    }
}

void forward_layers(struct backend *backend, const struct decoder *decoder)
{
    for (const struct block *block = decoder->blocks; block; block = block_after(decoder, block)) {
        add_block(backend, decoder, block);
        const struct block *next = block_after(decoder, block);
        if (!next || next->layer != block->layer)
            tap_layer(backend, decoder, block->layer);
    }
    if (decoder->keeps_all_rows && decoder->stream.architecture->exports != EXPORT_ALL_STATES)
        backend->operations->keep_outputs(backend,
                                          &(struct keep_args){1, {decoder->stream.normed}});
}

void forward_caches(struct backend *backend, const struct decoder *decoder)
{
    const struct block *block = decoder->blocks;
    for (; !block->is_last_mixer; block = block_after(decoder, block))
        add_block(backend, decoder, block);
    attention_write_cache(block, &decoder->stream, backend);
}

void forward_logits(struct backend *backend, const struct decoder *decoder)
{
    struct logits_args logits = {
        .input = decoder->stream.normed,
        .weights = decoder->output->matrix,
        .cap = decoder->stream.architecture->logit_cap,
    };
    backend->operations->project_logits(backend, &logits);
}

static void take_over(struct backend *backend, const struct decoder *decoder)
{
    backend->operations->receive_rows(backend, &(struct handover_args){decoder->stream.residual});
    struct residual_args norms = update_before(decoder, decoder->blocks);
    norms.term = NULL;
    backend->operations->update_residual(backend, &norms);
}

void forward_run(struct backend *backend, const struct decoder *decoder)
{
    const struct architecture *model = decoder->stream.architecture;
    if (model->earlier_layers > 0)
        take_over(backend, decoder);
    else
        forward_embed(backend, decoder, NULL);
    forward_layers(backend, decoder);
    if (model->later_layers > 0)
        backend->operations->send_rows(backend, &(struct handover_args){decoder->stream.residual});
    else if (exports_states(model->exports))
        backend->operations->export_rows(backend, &(struct export_args){decoder->stream.normed, 0});
    else
        forward_logits(backend, decoder);
}
