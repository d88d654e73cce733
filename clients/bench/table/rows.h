/* The rows on which servers are compared, and the measurement of one. */
#pragma once

#include "clients/bench/target.h"

enum {
    MOST_ROW_FIGURES = 2,
};

enum figure_kind {
    FIGURE_STEADY_RATE,
    FIGURE_OUTPUT_RATE,
    FIGURE_FIRST_TOKEN, /* The median. */
    FIGURE_WORST_GAPS,  /* The 99th percentile. */
    FIGURE_DIFFERING,
};

struct row_figure {
    const char *title;
    enum figure_kind kind;
};

struct row {
    const char *name;
    uint32_t streams; /* Or else a rate. */
    double rate;
    uint32_t requests;
    uint32_t prompt_tokens;
    uint32_t output_tokens;
    struct row_figure figures[MOST_ROW_FIGURES]; /* A NULL title ends them early. */
};

extern const struct row table_rows[]; /* Ends with a NULL name. */

static inline size_t row_figure_count(const struct row *row)
{
    return row->figures[1].title ? 2 : 1;
}

/* Gives {figures, details}. With ERROR_UNSUPPORTED, the row is more than the server can take.
 * A `context` of 0 is unknown. */
json_t *row_measure(const struct row *row, const struct target *target, uint32_t context,
                    struct error *err);
