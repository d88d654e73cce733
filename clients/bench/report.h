/* A sweep's figures as a table, as JSON and as a picture. */
#pragma once

#include "clients/bench/point.h"

void report_write_table_head(struct buffer *out, const struct target *target);
void report_write_table_row(struct buffer *out, const struct point *point);
/* These two give NULL when memory runs out. */
json_t *report_point_to_json(const struct point *point);
json_t *report_to_json(const struct target *target, const struct point *points, size_t count);
void report_write_svg(struct buffer *out, const struct target *target, const struct point *points,
                      size_t count);
