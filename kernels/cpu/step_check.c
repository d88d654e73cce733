#include "kernels/cpu/step_check.h"

#include <inttypes.h>

#include "base/arithmetic.h"

static bool within(const char *what, int64_t value, int64_t lowest, int64_t highest,
                   struct error *err)
{
    if (value < lowest || value > highest)
        return error_set(err, ERROR_INVALID,
                         "a step's %s is %" PRId64 ", outside %" PRId64 " to %" PRId64, what, value,
                         lowest, highest);
    return true;
}

static bool is_index(const char *what, int64_t value, int64_t count, struct error *err)
{
    return within(what, value, 0, count - 1, err);
}

static bool check_sequence(const struct backend_config *config, uint32_t page_count,
                           const struct batch *batch, const struct batch_sequence *sequence,
                           struct error *err)
{
    int64_t length = (int64_t)sequence->first_position + sequence->row_count;
    int64_t table_size = DIVIDE_UP(length, PAGE_TOKENS);
    int64_t entry_count = table_size * config->shape.page_groups;
    if (!is_index("slot", sequence->slot, config->max_sequences, err) ||
        !within("sequence length", length, 0, config->max_context, err) ||
        !within("first page", sequence->first_page, 0, batch->page_count - entry_count, err))
        return false;
    for (int64_t entry = 0; entry < entry_count; entry++) {
        bool written = entry % table_size >= sequence->first_position / PAGE_TOKENS;
        int32_t page = batch->pages[sequence->first_page + entry];
        if ((written || page != NO_PAGE) && !is_index("page", page, page_count, err))
            return false;
    }
    return true;
}

static bool check_rows(const struct backend_config *config, uint32_t page_count,
                       const struct batch *batch, struct error *err)
{
    int64_t row = 0;
    for (uint32_t i = 0; i < batch->sequence_count; i++) {
        const struct batch_sequence *sequence = &batch->sequences[i];
        if (!within("first row", sequence->first_row, row, row, err) ||
            !check_sequence(config, page_count, batch, sequence, err))
            return false;
        row += sequence->row_count;
    }
    if (!within("row count", batch->row_count, row, row, err))
        return false;
    for (uint32_t i = 0; i < batch->row_count; i++) {
        if (batch->tokens[i] != TOKEN_FROM_SLOT &&
            !is_index("token", batch->tokens[i], backend_vocabulary(config), err))
            return false;
    }
    for (uint32_t i = 0; i < batch->output_count; i++) {
        int64_t lowest = i > 0 ? batch->output_rows[i - 1] + 1 : 0;
        if (!within("output row", batch->output_rows[i], lowest, row - 1, err))
            return false;
    }
    return true;
}

bool check_batch(const struct backend_config *config, uint32_t page_count,
                 const struct batch *batch, struct error *err)
{
    if (!within("row count", batch->row_count, 0, config->max_rows, err) ||
        !within("output count", batch->output_count, 0, config->max_outputs, err))
        return false;
    for (uint32_t i = 0; i < batch->wipe_count; i++) {
        if (!is_index("wiped page", batch->wipes[i], page_count, err))
            return false;
    }
    for (uint32_t i = 0; i < batch->copy_count; i++) {
        if (!is_index("copied page", MAX(batch->copies[i].from, batch->copies[i].to), page_count,
                      err))
            return false;
    }
    return check_rows(config, page_count, batch, err);
}

static bool check_request(const struct backend_config *config, const struct sampling *sampling,
                          const struct output_request *request, struct error *err)
{
    if (request->kind == OUTPUT_SKIP)
        return true;
    if (!within("count of alternatives", request->params.top_logprobs, NO_LOGPROBS,
                MAX_TOP_LOGPROBS, err))
        return false;
    if (request->kind == OUTPUT_SCORE)
        return is_index("target", request->target, backend_vocabulary(config), err);
    int64_t edits_end = (int64_t)request->first_edit + request->edit_count;
    return within("kind of output", request->kind, OUTPUT_DRAW, OUTPUT_DRAW, err) &&
           is_index("slot", request->slot, config->max_sequences, err) &&
           within("mask", request->mask, NO_MASK, (int64_t)sampling->mask_count - 1, err) &&
           within("end of edits", edits_end, 0, sampling->edit_count, err);
}

bool check_sampling(const struct backend_config *config, uint32_t output_count,
                    const struct sampling *sampling, struct error *err)
{
    uint32_t vocabulary = backend_vocabulary(config);
    if (!within("request count", sampling->output_count, output_count, output_count, err))
        return false;
    for (uint32_t i = 0; i < sampling->reset_count; i++) {
        const struct slot_reset *reset = &sampling->resets[i];
        int64_t end = (int64_t)reset->first_token + reset->prompt_count + reset->generated_count;
        if (!is_index("slot", reset->slot, config->max_sequences, err) ||
            !within("end of history", end, 0, sampling->history_count, err))
            return false;
    }
    for (uint32_t i = 0; i < sampling->history_count; i++) {
        if (!is_index("token of history", sampling->history[i], vocabulary, err))
            return false;
    }
    for (uint32_t i = 0; i < sampling->edit_count; i++) {
        if (!is_index("edited token", sampling->edits[i].token, vocabulary, err))
            return false;
    }
    for (uint32_t i = 0; i < sampling->output_count; i++) {
        if (!check_request(config, sampling, &sampling->outputs[i], err))
            return false;
    }
    return true;
}
