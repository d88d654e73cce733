#include "server/api/reply/routed_experts.h"

#include <stdio.h>
#include <string.h>

#include "kernels/routing.h"

enum {
    /* NumPy aligns the data to 64 bytes, and base64 can be joined at multiples of 3. */
    HEADER_BYTES = 192,
    PREAMBLE_BYTES = 10,
};

static size_t id_bytes(const struct expert_layout *layout)
{
    return layout->expert_count > 256 ? 2 : 1;
}

/* A layer without experts has zeros. Returns the next row. */
static const float *gather_row(struct answer *answer, const struct expert_layout *layout,
                               const float *ids)
{
    uint8_t row[MAX_LAYERS * MAX_ROW_PAIRS * 2];
    size_t length = 0;
    for (uint32_t layer = 0; layer < layout->layer_count; layer++) {
        for (uint32_t i = 0; i < layout->most_chosen; i++) {
            uint32_t id = i < layout->chosen_counts[layer] ? (uint32_t)*ids++ : 0;
            for (size_t byte = 0; byte < id_bytes(layout); byte++)
                row[length++] = (uint8_t)(id >> 8 * byte);
        }
    }
    base64_stream_add(&answer->experts.text, row, length,
                      &answer->parts[ANSWER_EXPERTS].recent.bytes);
    answer->experts.row_count++;
    return ids;
}

void routed_experts_gather(struct answer *answer, const struct expert_layout *layout,
                           const struct event *event)
{
    for (size_t done = 0; done < event->export_count;)
        done = (size_t)(gather_row(answer, layout, event->exports + done) - event->exports);
}

static void write_header(const struct expert_layout *layout, uint32_t row_count, struct buffer *out)
{
    char header[HEADER_BYTES] = "\x93NUMPY\x01";
    header[8] = (char)(HEADER_BYTES - PREAMBLE_BYTES);
    char *text = header + PREAMBLE_BYTES;
    int length = snprintf(text, HEADER_BYTES - PREAMBLE_BYTES,
                          "{'descr': '%s', 'fortran_order': False, 'shape': (%u, %u, %u), }",
                          id_bytes(layout) == 1 ? "|u1" : "<u2", row_count, layout->layer_count,
                          layout->most_chosen);
    memset(text + length, ' ', (size_t)(HEADER_BYTES - PREAMBLE_BYTES - length));
    header[HEADER_BYTES - 1] = '\n';
    base64_append(out, header, HEADER_BYTES);
}

static void write_ids(struct answer *answer, struct rope *out)
{
    answer_write_joined(answer, ANSWER_EXPERTS, out);
    base64_stream_finish(&answer->experts.text, &out->bytes);
    answer_clear_part(answer, ANSWER_EXPERTS);
}

void routed_experts_write_file(struct answer *answer, const struct expert_layout *layout,
                               struct rope *out)
{
    buffer_append_byte(&out->bytes, '"');
    write_header(layout, answer->experts.row_count, &out->bytes);
    write_ids(answer, out);
    buffer_append_byte(&out->bytes, '"');
}

/* prime-rl looks for these first bytes, to cut the data out before it parses the rest. */
void routed_experts_write_object(struct answer *answer, const struct expert_layout *layout,
                                 uint32_t first_row, struct rope *out)
{
    buffer_append_string(&out->bytes, "{\"data\":\"");
    write_ids(answer, out);
    buffer_printf(&out->bytes, "\",\"shape\":[%u,%u,%u],\"start\":%u,\"dtype\":\"%s\"}",
                  answer->experts.row_count, layout->layer_count, layout->most_chosen, first_row,
                  id_bytes(layout) == 1 ? "uint8" : "uint16");
}
