#include "tests/kernels/compare.h"

#include <check.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"

enum {
    SHOWN_ELEMENTS = 4,
    SHOWN_RANGES = 8,
    /* Later failures of a check get one line, and then none. */
    DETAILED_FAILURES = 8,
    LISTED_FAILURES = 60,
    MAX_RECORDS = 256,
};

static struct {
    uint32_t failures;
    const char *first_twin; /* Its name. */
    bool replaying;
    size_t record_count;
    size_t next_record;
    struct table records[MAX_RECORDS];
} state;

/* The elements that are wrong. */
struct faults {
    size_t count;
    size_t not_finite;
    size_t zero;
    double largest;
    struct buffer rows; /* A flag for each. */
    struct buffer columns;
    struct buffer examples;
};

static bool begin_report(const struct rig *rig, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Returns false when this failure is only counted. */
static bool begin_report(const struct rig *rig, const char *format, va_list arguments)
{
    if (++state.failures > LISTED_FAILURES)
        return false;
    (void)fputs("FAIL ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fprintf(stderr, " [%s]", rig->label);
    return true;
}

void report_failure(const struct rig *rig, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (begin_report(rig, format, arguments))
        (void)fputc('\n', stderr);
    va_end(arguments);
}

static void flag(struct buffer *flags, size_t index)
{
    while (flags->length <= index && !flags->failed)
        buffer_append_byte(flags, 0);
    if (!flags->failed)
        flags->data[index] = 1;
}

static void note_fault(struct faults *faults, uint32_t row, uint32_t column, float got,
                       struct estimate want)
{
    if (faults->count++ < SHOWN_ELEMENTS)
        buffer_printf(&faults->examples, "    [%u, %u] got %.9g, want %.9g within %.2g\n", row,
                      column, got, want.value, want.error);
    faults->not_finite += !isfinite(got);
    faults->zero += got == 0;
    faults->largest = fmax(faults->largest, fabs(got - want.value));
    flag(&faults->rows, row);
    flag(&faults->columns, column);
}

static void print_ranges(const char *name, const struct buffer *flags)
{
    (void)fprintf(stderr, "    %s:", name);
    size_t ranges = 0;
    size_t flagged = 0;
    for (size_t i = 0; i < flags->length; i++) {
        if (!flags->data[i])
            continue;
        size_t first = i;
        while (flags->data[i + 1])
            i++;
        flagged += i - first + 1;
        if (ranges++ >= SHOWN_RANGES)
            continue;
        (void)fprintf(stderr, " %zu", first);
        if (i > first)
            (void)fprintf(stderr, "-%zu", i);
    }
    if (ranges > SHOWN_RANGES)
        (void)fprintf(stderr, " ... %zu", flags->length - 1);
    (void)fprintf(stderr, " (%zu in all)\n", flagged);
}

static void report_faults(const struct rig *rig, struct faults *faults, size_t compared,
                          const char *format, va_list arguments)
    __attribute__((format(printf, 4, 0)));

static void report_faults(const struct rig *rig, struct faults *faults, size_t compared,
                          const char *format, va_list arguments)
{
    if (faults->count > 0 && begin_report(rig, format, arguments)) {
        (void)fprintf(stderr, ": %zu of %zu wrong (%zu not finite, %zu zero), by up to %.3g\n",
                      faults->count, compared, faults->not_finite, faults->zero, faults->largest);
        if (state.failures <= DETAILED_FAILURES) {
            print_ranges("rows", &faults->rows);
            print_ranges("columns", &faults->columns);
            (void)fputs(buffer_string(&faults->examples), stderr);
        }
    }
    buffer_release(&faults->rows);
    buffer_release(&faults->columns);
    buffer_release(&faults->examples);
}

void expect_close(const struct rig *rig, struct table got, const struct expected *expected,
                  uint32_t first_row, const char *format, ...)
{
    struct faults faults = {0};
    size_t compared = 0;
    for (uint32_t row = 0; row < got.rows; row++) {
        const struct estimate *want = expected->rows[first_row + row];
        for (uint32_t column = 0; want && column < got.columns; column++) {
            float value = table_row(got, row)[column];
            bool close = fabs(value - want[column].value) <= want[column].error;
            if (!close)
                note_fault(&faults, row, column, value, want[column]);
            compared += isfinite(want[column].error) != 0;
        }
    }
    va_list arguments;
    va_start(arguments, format);
    report_faults(rig, &faults, compared, format, arguments);
    va_end(arguments);
}

static bool same_bytes(const void *left, const void *right, size_t size)
{
    return memcmp(left, right, size) == 0;
}

void expect_same_bits(const struct rig *rig, struct table got, struct table want,
                      const char *format, ...)
{
    struct faults faults = {0};
    for (uint32_t row = 0; row < got.rows; row++) {
        const float *values = table_row(got, row);
        const float *wanted = table_row(want, row);
        if (same_bytes(values, wanted, got.columns * sizeof(float)))
            continue;
        for (uint32_t column = 0; column < got.columns; column++) {
            if (!same_bytes(&values[column], &wanted[column], sizeof(float)))
                note_fault(&faults, row, column, values[column], exactly(wanted[column]));
        }
    }
    va_list arguments;
    va_start(arguments, format);
    report_faults(rig, &faults, (size_t)got.rows * got.columns, format, arguments);
    va_end(arguments);
}

void expect_same_as_twin(const struct rig *rig, struct table got, const char *what)
{
    if (state.replaying) {
        ck_assert_uint_lt(state.next_record, state.record_count);
        struct table want = state.records[state.next_record++];
        ck_assert(want.rows == got.rows && want.columns == got.columns);
        expect_same_bits(rig, got, want, "%s, %u rows, against the bits of %s", what, got.rows,
                         state.first_twin);
        return;
    }
    size_t bytes = sizeof(float) * got.rows * got.columns;
    float *copy = malloc(bytes + 1);
    ck_assert(copy && state.record_count < MAX_RECORDS);
    got.values = memcpy(copy, got.values, bytes);
    state.records[state.record_count++] = got;
    state.first_twin = rig->variant->name;
}

void comparisons_reset(void)
{
    for (size_t i = 0; i < state.record_count; i++)
        free(state.records[i].values);
    memset(&state, 0, sizeof state);
}

void comparisons_next_twin(void)
{
    state.replaying = true;
    state.next_record = 0;
}

uint32_t comparisons_failed(void)
{
    return state.failures;
}
