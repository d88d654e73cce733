#include "runtime/engine/batcher/exports.h"

#include <math.h>
#include <stdlib.h>

/* With steps in flight it may count rows that one of those brings too. */
static uint32_t count_rows(const struct step_part *part)
{
    const struct request *request = part->sequence->request;
    uint32_t first = request_first_needed_export(request);
    if (request->input.reports_experts && part->draws)
        first = MIN(first, step_part_plain_end(part) - 1);
    return part->end > first ? part->end - MAX(first, part->start) : 0;
}

void exports_choose(struct scheduled_step *step)
{
    for (uint32_t i = 0; i < step->part_count; i++)
        step->parts[i].export_count = count_rows(&step->parts[i]);
}

static uint32_t first_position(const struct step_part *part)
{
    return part->end - part->export_count;
}

static const float *row_at(const struct step_part *part, struct part_exports exports,
                           uint32_t position)
{
    assert(position >= first_position(part) && position < part->end);
    return exports.rows + (size_t)(position - first_position(part)) * exports.width;
}

bool exports_take_prompt_experts(const struct step_part *part, struct part_exports exports,
                                 struct event *event)
{
    struct request *request = part->sequence->request;
    uint32_t first = request_first_needed_export(request);
    uint32_t end = MIN(part->end, request_shared_tokens(request));
    if (first >= end)
        return false;
    event->position = first;
    event->exports = row_at(part, exports, first);
    event->export_count = (size_t)(end - first) * exports.width;
    request->exports.routed = end;
    return true;
}

void exports_take_token_experts(const struct step_part *part, struct part_exports exports,
                                struct event *event)
{
    const struct request_input *input = &part->sequence->request->input;
    if (!input->reports_experts || event->position <= input->first_exported)
        return;
    event->exports = row_at(part, exports, event->position - 1);
    event->export_count = exports.width;
}

/* The floats of the vector follow the sums. */
static float *vector_of(const struct request *request, uint32_t width)
{
    return (float *)(request->exports.sums + width);
}

static bool finish_mean(const struct request *request, uint32_t width, struct error *err)
{
    uint32_t count = request->input.prompt_count - request->input.first_exported;
    float *vector = vector_of(request, width);
    bool is_finite = true;
    for (uint32_t i = 0; i < width; i++) {
        vector[i] = (float)(request->exports.sums[i] / count);
        is_finite = is_finite && isfinite(vector[i]);
    }
    return is_finite || error_set(err, ERROR_DEVICE,
                                  "the model's vector is not finite; its weights may be damaged, "
                                  "or it may need a wider --dtype");
}

/* Each column is summed in double, in ascending order of position. */
bool exports_pool(const struct step_part *part, struct part_exports exports, struct event *event,
                  struct error *err)
{
    struct request *request = part->sequence->request;
    if (part->export_count == 0)
        return true;
    if (!request->exports.sums)
        request->exports.sums = calloc(exports.width, sizeof(double) + sizeof(float));
    double *sums = request->exports.sums;
    if (!sums)
        return error_out_of_memory(err);
    for (uint32_t position = first_position(part); position < part->end; position++) {
        const float *row = row_at(part, exports, position);
        bool is_first = position == request->input.first_exported;
        for (uint32_t i = 0; i < exports.width; i++)
            sums[i] = is_first ? row[i] : sums[i] + row[i];
    }
    if (part->end < request->input.prompt_count)
        return true;
    event->exports = vector_of(request, exports.width);
    event->export_count = exports.width;
    return finish_mean(request, exports.width, err);
}
