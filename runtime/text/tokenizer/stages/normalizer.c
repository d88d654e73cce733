#include "runtime/text/tokenizer/stages/normalizer.h"

#include <string.h>

#include "base/allowance.h"
#include "base/arithmetic.h"
#include "runtime/text/tokenizer/characters/normal_form.h"
#include "runtime/text/tokenizer/characters/pattern.h"
#include "runtime/text/tokenizer/file/part.h"

enum {
    MAX_STEPS = 8
};

enum step_kind {
    STEP_NORMAL_FORM,
    STEP_PREPEND,
    STEP_REPLACE,
};

struct step {
    enum step_kind kind;
    struct normal_form form;
    struct pattern pattern;
    struct buffer content;
};

struct normalizer {
    struct step steps[MAX_STEPS];
    size_t step_count;
};

static bool read_content(struct step *step, const json_t *string, struct error *err)
{
    if (!json_is_string(string))
        return error_set(err, ERROR_INVALID, "a normalizer lacks the text to put in");
    buffer_append(&step->content, json_string_value(string), json_string_length(string));
    return buffer_check(&step->content, err);
}

static bool add_step(void *target, const json_t *json, struct error *err)
{
    struct normalizer *normalizer = target;
    if (normalizer->step_count == MAX_STEPS)
        return error_set(err, ERROR_UNSUPPORTED, "there are over %d normalizers", MAX_STEPS);
    struct step *step = &normalizer->steps[normalizer->step_count++];
    if (part_is(json, "Prepend")) {
        step->kind = STEP_PREPEND;
        return read_content(step, json_member(json, "prepend"), err);
    }
    if (part_is(json, "Replace")) {
        step->kind = STEP_REPLACE;
        return pattern_read(&step->pattern, json_member(json, "pattern"), err) &&
               read_content(step, json_member(json, "content"), err);
    }
    step->kind = STEP_NORMAL_FORM;
    step->form.compose = part_is(json, "NFC") || part_is(json, "NFKC");
    step->form.compatibility = part_is(json, "NFKC") || part_is(json, "NFKD");
    return step->form.compose || step->form.compatibility || part_is(json, "NFD") ||
           part_refuse(json, "normalizer", err);
}

struct normalizer *normalizer_new(const json_t *json, struct error *err)
{
    SCOPED(normalizer) *normalizer = calloc(1, sizeof *normalizer);
    if (!normalizer) {
        error_out_of_memory(err);
        return NULL;
    }
    return part_for_each(json, "normalizers", add_step, normalizer, err) ? MOVE(normalizer) : NULL;
}

void normalizer_free(struct normalizer *normalizer)
{
    if (!normalizer)
        return;
    for (size_t i = 0; i < normalizer->step_count; i++) {
        pattern_release(&normalizer->steps[i].pattern);
        buffer_release(&normalizer->steps[i].content);
    }
    free(normalizer);
}

/* One pass from an old text to a new one. */
struct rewriter {
    const struct buffer *old;
    size_t read_to;
    struct buffer *new;
    struct text_range *ranges;
    size_t edge_count; /* Two for each range. */
    size_t moved_edges;
};

static bool next_edge_is_start(const struct rewriter *rewriter)
{
    return rewriter->moved_edges % 2 == 0;
}

static size_t *next_edge(const struct rewriter *rewriter)
{
    if (rewriter->moved_edges == rewriter->edge_count)
        return NULL;
    struct text_range *range = &rewriter->ranges[rewriter->moved_edges / 2];
    return next_edge_is_start(rewriter) ? &range->start : &range->end;
}

static void keep_up_to(struct rewriter *rewriter, size_t end)
{
    for (size_t *edge; (edge = next_edge(rewriter)) && *edge <= end; rewriter->moved_edges++)
        *edge = rewriter->new->length + (*edge - rewriter->read_to);
    buffer_append(rewriter->new, rewriter->old->data + rewriter->read_to, end - rewriter->read_to);
    rewriter->read_to = end;
}

static void replace(struct rewriter *rewriter, struct text_range old, const char *bytes,
                    size_t length)
{
    keep_up_to(rewriter, old.start);
    for (size_t *edge; (edge = next_edge(rewriter)) && *edge < old.end; rewriter->moved_edges++)
        *edge = rewriter->new->length + (next_edge_is_start(rewriter) ? 0 : length);
    buffer_append(rewriter->new, bytes, length);
    rewriter->read_to = old.end;
}

static bool replace_matches(struct rewriter *rewriter, const struct step *step, struct error *err)
{
    SCOPED_SEARCH search =
        pattern_search_start(&step->pattern, rewriter->old->data, rewriter->old->length, err);
    for (struct text_range match; pattern_search_next(&search, &match);)
        replace(rewriter, match, step->content.data, step->content.length);
    return !search.failed;
}

static bool apply_form(struct rewriter *rewriter, struct normal_form form, struct error *err)
{
    const struct buffer *text = rewriter->old;
    SCOPED_BUFFER normal = {0};
    struct text_range run = {0};
    SCOPED_HOLD held = 0;
    while (normal_form_next_run(text->data, text->length, &run)) {
        buffer_truncate(&normal, 0);
        if (!allowance_hold(&held, rewriter->new->length, err) ||
            !normal_form_apply(form, text->data + run.start, run.end - run.start, &normal, err))
            return false;
        /* The ASCII character that opens a run may close a template's control token. */
        size_t same = 0;
        while (same < MIN(normal.length, run.end - run.start) &&
               normal.data[same] == text->data[run.start + same])
            same++;
        replace(rewriter, (struct text_range){run.start + same, run.end}, normal.data + same,
                normal.length - same);
    }
    return true;
}

static bool apply_step(struct rewriter *rewriter, const struct step *step, struct error *err)
{
    if (step->kind == STEP_NORMAL_FORM)
        return apply_form(rewriter, step->form, err);
    if (step->kind == STEP_REPLACE)
        return replace_matches(rewriter, step, err);
    buffer_append(rewriter->new, step->content.data, step->content.length);
    return true;
}

bool normalizer_apply(const struct normalizer *normalizer, struct buffer *text,
                      struct text_range *ranges, size_t range_count, struct error *err)
{
    for (size_t i = 0; i < normalizer->step_count && text->length > 0; i++) {
        SCOPED_BUFFER old = *text;
        *text = (struct buffer){0};
        struct rewriter rewriter = {
            .old = &old, .new = text, .ranges = ranges, .edge_count = 2 * range_count};
        if (!apply_step(&rewriter, &normalizer->steps[i], err))
            return false;
        keep_up_to(&rewriter, old.length);
        if (!buffer_check(text, err))
            return false;
    }
    return true;
}
