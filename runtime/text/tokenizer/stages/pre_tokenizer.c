#include "runtime/text/tokenizer/stages/pre_tokenizer.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/utf8.h"
#include "runtime/text/tokenizer/characters/byte_level.h"
#include "runtime/text/tokenizer/characters/pattern.h"
#include "runtime/text/tokenizer/file/part.h"

enum {
    MAX_STAGES = 16,
    MOST_STAGES_OF_A_PART = 3, /* ByteLevel's. */
};

static const char gpt2_pattern[] =
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";

/* Every pre-tokenizer is a chain of these. */
enum stage_kind {
    STAGE_SPLIT,
    STAGE_MARK_SPACES, /* Writes spaces as the pattern's string, and may put one in front. */
    STAGE_SPELL_BYTES,
};

/* What becomes of a match. */
enum behavior {
    REMOVED,
    ISOLATED,
    MERGED_WITH_PREVIOUS,
    MERGED_WITH_NEXT,
    CONTIGUOUS,
};

struct stage {
    enum stage_kind kind;
    struct pattern pattern;
    enum behavior behavior;
    bool invert;
    enum prepend_scheme prepend;
};

struct pre_tokenizer {
    struct stage stages[MAX_STAGES];
    size_t stage_count;
};

static struct stage *add_stage(struct pre_tokenizer *pre_tokenizer, struct stage stage)
{
    pre_tokenizer->stages[pre_tokenizer->stage_count] = stage;
    return &pre_tokenizer->stages[pre_tokenizer->stage_count++];
}

static bool add_split(struct pre_tokenizer *pre_tokenizer, const json_t *json, struct error *err)
{
    static const char *const names[] = {
        [REMOVED] = "Removed",
        [ISOLATED] = "Isolated",
        [MERGED_WITH_PREVIOUS] = "MergedWithPrevious",
        [MERGED_WITH_NEXT] = "MergedWithNext",
        [CONTIGUOUS] = "Contiguous",
    };
    struct stage split = {.kind = STAGE_SPLIT, .invert = part_flag(json, "invert", false)};
    for (split.behavior = 0; split.behavior < COUNT_OF(names); split.behavior++)
        if (json_string_is(json_member(json, "behavior"), names[split.behavior]))
            return pattern_read(&add_stage(pre_tokenizer, split)->pattern,
                                json_member(json, "pattern"), err);
    return error_set(err, ERROR_INVALID, "a Split pre-tokenizer has an unknown behavior");
}

static bool add_byte_level(struct pre_tokenizer *pre_tokenizer, const json_t *json,
                           struct error *err)
{
    if (part_flag(json, "add_prefix_space", true)) {
        struct stage prefix = {.kind = STAGE_MARK_SPACES, .prepend = PREPEND_ALWAYS};
        struct buffer *mark = &add_stage(pre_tokenizer, prefix)->pattern.string;
        buffer_append_byte(mark, ' ');
        if (!buffer_check(mark, err))
            return false;
    }
    if (part_flag(json, "use_regex", true)) {
        struct stage split = {.kind = STAGE_SPLIT, .behavior = ISOLATED};
        if (!pattern_set_regex(&add_stage(pre_tokenizer, split)->pattern, gpt2_pattern,
                               strlen(gpt2_pattern), err))
            return false;
    }
    add_stage(pre_tokenizer, (struct stage){.kind = STAGE_SPELL_BYTES});
    return true;
}

enum prepend_scheme metaspace_prepend_scheme(const json_t *metaspace)
{
    const json_t *scheme = json_member(metaspace, "prepend_scheme");
    if (!part_flag(metaspace, "add_prefix_space", true) || json_string_is(scheme, "never"))
        return PREPEND_NEVER;
    return json_string_is(scheme, "first") ? PREPEND_FIRST : PREPEND_ALWAYS;
}

static bool add_metaspace(struct pre_tokenizer *pre_tokenizer, const json_t *json,
                          struct error *err)
{
    const json_t *mark = json_member(json, "replacement");
    struct stage marking = {.kind = STAGE_MARK_SPACES, .prepend = metaspace_prepend_scheme(json)};
    if (!pattern_set_string(&add_stage(pre_tokenizer, marking)->pattern, mark, err))
        return false;
    struct stage split = {.kind = STAGE_SPLIT, .behavior = MERGED_WITH_NEXT};
    return !part_flag(json, "split", true) ||
           pattern_set_string(&add_stage(pre_tokenizer, split)->pattern, mark, err);
}

static bool add_part(void *target, const json_t *json, struct error *err)
{
    struct pre_tokenizer *pre_tokenizer = target;
    if (pre_tokenizer->stage_count + MOST_STAGES_OF_A_PART > MAX_STAGES)
        return error_set(err, ERROR_UNSUPPORTED, "there are too many pre-tokenizers");
    if (part_is(json, "Split"))
        return add_split(pre_tokenizer, json, err);
    if (part_is(json, "ByteLevel"))
        return add_byte_level(pre_tokenizer, json, err);
    if (part_is(json, "Metaspace"))
        return add_metaspace(pre_tokenizer, json, err);
    if (!part_is(json, "Digits"))
        return part_refuse(json, "pre-tokenizer", err);
    struct stage digits = {.kind = STAGE_SPLIT, .pattern.kind = PATTERN_DIGIT};
    digits.behavior = part_flag(json, "individual_digits", false) ? ISOLATED : CONTIGUOUS;
    add_stage(pre_tokenizer, digits);
    return true;
}

struct pre_tokenizer *pre_tokenizer_new(const json_t *json, struct error *err)
{
    SCOPED(pre_tokenizer) *pre_tokenizer = calloc(1, sizeof *pre_tokenizer);
    if (!pre_tokenizer) {
        error_out_of_memory(err);
        return NULL;
    }
    if (!part_for_each(json, "pretokenizers", add_part, pre_tokenizer, err))
        return NULL;
    return MOVE(pre_tokenizer);
}

void pre_tokenizer_free(struct pre_tokenizer *pre_tokenizer)
{
    if (!pre_tokenizer)
        return;
    for (size_t i = 0; i < pre_tokenizer->stage_count; i++)
        pattern_release(&pre_tokenizer->stages[i].pattern);
    free(pre_tokenizer);
}

struct pipeline {
    const struct pre_tokenizer *pre_tokenizer;
    struct buffer outputs[MAX_STAGES];
    struct word_sink sink;
    struct error *err;
};

struct piece {
    const char *text;
    size_t length;
    bool opens_text;
};

static bool run_stage(struct pipeline *pipeline, size_t index, struct piece piece);

/* Cuts one piece. A part is held back until it is known whether the next one joins it. */
struct splitter {
    struct pipeline *pipeline;
    size_t stage_index;
    struct piece whole;
    struct text_range held;
    bool after_match;
};

static bool pass_on_held(struct splitter *splitter, enum behavior behavior)
{
    struct text_range held = splitter->held;
    splitter->held.start = held.end;
    if (behavior == REMOVED && splitter->after_match)
        return true;
    struct piece part = {splitter->whole.text + held.start, held.end - held.start,
                         splitter->whole.opens_text && held.start == 0};
    return run_stage(splitter->pipeline, splitter->stage_index + 1, part);
}

static bool add_cut(struct splitter *splitter, const struct stage *stage, size_t end, bool matched)
{
    bool is_match = matched != stage->invert;
    bool after_match = splitter->after_match;
    bool joins = (stage->behavior == CONTIGUOUS && is_match == after_match) ||
                 (stage->behavior == MERGED_WITH_PREVIOUS && is_match && !after_match) ||
                 (stage->behavior == MERGED_WITH_NEXT && !is_match && after_match);
    if (!joins && !pass_on_held(splitter, stage->behavior))
        return false;
    splitter->held.end = end;
    splitter->after_match = is_match;
    return true;
}

static bool split(struct pipeline *pipeline, size_t index, struct piece piece)
{
    const struct stage *stage = &pipeline->pre_tokenizer->stages[index];
    struct splitter splitter = {.pipeline = pipeline, .stage_index = index, .whole = piece};
    SCOPED_SEARCH search =
        pattern_search_start(&stage->pattern, piece.text, piece.length, pipeline->err);
    for (struct text_range match; pattern_search_next(&search, &match);) {
        if (match.start > splitter.held.end && !add_cut(&splitter, stage, match.start, false))
            return false;
        if (!add_cut(&splitter, stage, match.end, true))
            return false;
    }
    if (search.failed)
        return false;
    if (piece.length > splitter.held.end && !add_cut(&splitter, stage, piece.length, false))
        return false;
    return pass_on_held(&splitter, stage->behavior);
}

static void mark_spaces(const struct stage *stage, struct piece piece, struct buffer *out)
{
    const struct buffer *mark = &stage->pattern.string;
    bool has_mark = piece.text[0] == ' ' || (piece.length >= mark->length &&
                                             memcmp(piece.text, mark->data, mark->length) == 0);
    bool wants_mark =
        stage->prepend == PREPEND_ALWAYS || (stage->prepend == PREPEND_FIRST && piece.opens_text);
    if (wants_mark && !has_mark)
        buffer_append(out, mark->data, mark->length);

    const char *end = piece.text + piece.length;
    const char *rest = piece.text;
    for (const char *space; (space = memchr(rest, ' ', (size_t)(end - rest))); rest = space + 1) {
        buffer_append(out, rest, (size_t)(space - rest));
        buffer_append(out, mark->data, mark->length);
    }
    buffer_append(out, rest, (size_t)(end - rest));
}

static void spell_bytes(struct piece piece, struct buffer *out)
{
    /* Two bytes are enough for each, but utf8_encode asks for room for four. */
    char *spelling = buffer_extend(out, 2 * piece.length + 2);
    if (!spelling)
        return;
    size_t length = 0;
    for (size_t i = 0; i < piece.length; i++) {
        uint32_t character = byte_level_character((uint8_t)piece.text[i]);
        if (character < 0x80)
            spelling[length++] = (char)character;
        else
            length += utf8_encode(character, spelling + length);
    }
    buffer_truncate(out, length);
}

static bool run_stage(struct pipeline *pipeline, size_t index, struct piece piece)
{
    if (piece.length == 0)
        return true;
    if (index == pipeline->pre_tokenizer->stage_count)
        return pipeline->sink.take(pipeline->sink.context, piece.text, piece.length, pipeline->err);

    const struct stage *stage = &pipeline->pre_tokenizer->stages[index];
    if (stage->kind == STAGE_SPLIT)
        return split(pipeline, index, piece);
    struct buffer *out = &pipeline->outputs[index];
    buffer_truncate(out, 0);
    if (stage->kind == STAGE_MARK_SPACES)
        mark_spaces(stage, piece, out);
    else
        spell_bytes(piece, out);
    return buffer_check(out, pipeline->err) &&
           run_stage(pipeline, index + 1, (struct piece){out->data, out->length, piece.opens_text});
}

bool pre_tokenizer_split(const struct pre_tokenizer *pre_tokenizer, const char *text, size_t length,
                         bool opens_text, struct word_sink sink, struct error *err)
{
    struct pipeline pipeline = {.pre_tokenizer = pre_tokenizer, .sink = sink, .err = err};
    bool done = run_stage(&pipeline, 0, (struct piece){text, length, opens_text});
    for (size_t i = 0; i < pre_tokenizer->stage_count; i++)
        buffer_release(&pipeline.outputs[i]);
    return done;
}
