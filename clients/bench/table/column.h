/* What one server did on the table's rows, as --json writes it and --beside reads it:
 *
 *   {format, version, server, model, ..., rows: {NAME: {outcome, reason, titles, figures,
 * details}}}
 */
#pragma once

#include "clients/bench/table/rows.h"

/* As yet without rows. `server` is the kind of server, such as "vllm". */
json_t *column_new(const struct target *target, const char *server, struct error *err);
json_t *column_load(const char *path, struct error *err);

/* Takes over `result`, which row_measure gave, or else is NULL for the reason in `failure`. */
bool column_add(json_t *column, const struct row *row, json_t *result, const struct error *failure,
                struct error *err);

/* A figure, why there is none in a word, or nothing for a row that was not asked for. */
void column_write_cell(struct buffer *out, const json_t *column, const struct row *row,
                       size_t figure);
/* NULL unless the row was skipped or failed. */
const char *column_reason(const json_t *column, const struct row *row);
