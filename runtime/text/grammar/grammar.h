/* Structured output: a grammar is composed from parts and compiled once for a request, and each
 * choice follows it with a matcher that says which tokens may come next.
 *
 * A mask, and whether it fails, depends only on the grammar and the tokens so far. Requests share
 * nothing but the vocabulary. Every call is bounded in time and memory, but composing, compiling
 * and masking can take long enough that they belong on a helper thread.
 *
 * docs/developers/grammars.md maps this folder and those in it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"
#include "base/scoped.h"
#include "runtime/text/grammar/masks/vocabulary.h"
#include "runtime/text/grammar/schema/argument_tags.h"

/* Composes one grammar, on one thread at a time. Its first failure sticks and later calls do
 * nothing, so compose freely and let grammar_compile report it. Arguments are not kept. */
struct grammar_builder;

struct grammar_builder *grammar_builder_new(const struct grammar_vocabulary *vocabulary,
                                            struct error *err);
void grammar_builder_free(struct grammar_builder *builder); /* Accepts NULL. */
DEFINE_SCOPED(grammar_builder)
/* Reports the failure so far, for a caller who wants to say which schema caused it. A constraint
 * that we cannot enforce is ERROR_UNSUPPORTED; a wrong or oversized one is ERROR_INVALID. */
bool grammar_builder_check(const struct grammar_builder *builder, struct error *err);
void grammar_builder_fail_memory(struct grammar_builder *builder); /* The caller's ran out. */

/* A set of outputs. It belongs to its builder, and may be used any number of times. */
struct grammar_part {
    uint32_t index;
};

/* Text is matched by any tokens that spell it, added ones too, but never by a control token. */
struct grammar_part grammar_literal(struct grammar_builder *builder, const char *text,
                                    size_t length);
/* One of a JSON list of strings. */
struct grammar_part grammar_choice(struct grammar_builder *builder, const json_t *strings);
/* Text that the pattern matches from end to end. */
struct grammar_part grammar_regex(struct grammar_builder *builder, const char *pattern,
                                  size_t length);
/* One JSON value, with no space around it. `$ref` is resolved within `schema`. */
struct grammar_part grammar_json_schema(struct grammar_builder *builder, const json_t *schema);
struct grammar_part grammar_json_object(struct grammar_builder *builder);
/* The same with bare keys in alphabetical order, and strings unescaped between two `quote`s. */
struct grammar_part grammar_quoted_schema(struct grammar_builder *builder, const json_t *schema,
                                          const char *quote);
/* `opening`, which is not empty, and an object in tags. A string is bare text, but never one that
 * `property_types` (schema/property_types.h) would have read as another type. */
struct grammar_part grammar_tagged_schema(struct grammar_builder *builder, const json_t *schema,
                                          const char *opening, const struct argument_tags *tags,
                                          const json_t *property_types);
/* From now on, whether schemas go without what we cannot enforce, and are not refused for it. */
void grammar_builder_loosen(struct grammar_builder *builder, bool loosens);

/* This very token. */
struct grammar_part grammar_token(struct grammar_builder *builder, int32_t id);
/* The control token with this spelling if there is one, and else the text. */
struct grammar_part grammar_marker(struct grammar_builder *builder, const char *marker);
/* Any text, perhaps empty, that does not hold `marker`. With NULL, any text at all. */
struct grammar_part grammar_text_without(struct grammar_builder *builder, const char *marker);
/* Any text up to and with the first `marker`. Free text in which each trigger opens a call is
 * sequence(repeat(sequence(text_through(trigger), call)), text_without(trigger)). */
struct grammar_part grammar_text_through(struct grammar_builder *builder, const char *marker);

#define GRAMMAR_UNBOUNDED UINT32_MAX

struct grammar_part grammar_sequence(struct grammar_builder *builder,
                                     const struct grammar_part *parts, size_t count);
/* The alternatives may overlap: a matcher follows all that still fit. */
struct grammar_part grammar_alternatives(struct grammar_builder *builder,
                                         const struct grammar_part *parts, size_t count);
struct grammar_part grammar_repeat(struct grammar_builder *builder, struct grammar_part part,
                                   uint32_t least, uint32_t most);

#define GRAMMAR_PARTS(...)                                                                         \
    (const struct grammar_part[]){__VA_ARGS__},                                                    \
        sizeof((const struct grammar_part[]){__VA_ARGS__}) / sizeof(struct grammar_part)
#define GRAMMAR_SEQUENCE(builder, ...) grammar_sequence(builder, GRAMMAR_PARTS(__VA_ARGS__))
#define GRAMMAR_ALTERNATIVES(builder, ...) grammar_alternatives(builder, GRAMMAR_PARTS(__VA_ARGS__))

/* Never changes, so any thread may use it. Borrows the vocabulary, but not the builder. */
struct grammar;

/* Call it once for a builder. A grammar that no output satisfies is ERROR_INVALID. */
struct grammar *grammar_compile(struct grammar_builder *builder, struct grammar_part root,
                                struct error *err);
void grammar_free(struct grammar *grammar); /* Accepts NULL. */
DEFINE_SCOPED(grammar)
size_t grammar_memory_bytes(const struct grammar *grammar);

/* One output's place in a grammar, which it borrows. For one thread at a time, whichever. */
struct grammar_matcher;

struct grammar_matcher *grammar_matcher_new(const struct grammar *grammar, struct error *err);
void grammar_matcher_free(struct grammar_matcher *matcher); /* Accepts NULL. */
DEFINE_SCOPED(grammar_matcher)

/* Writes all mask_words(size) words of a mask as kernels/step.h has it. The EOS ids are allowed
 * exactly when the output is complete. Fails if the grammar is too ambiguous here to follow. */
bool grammar_matcher_fill_mask(struct grammar_matcher *matcher, uint32_t *mask, struct error *err);
/* A token that the mask forbids is ERROR_INVALID and changes nothing. So that `ignore_eos` works,
 * an allowed EOS changes nothing either. */
bool grammar_matcher_advance(struct grammar_matcher *matcher, int32_t token, struct error *err);
/* The output so far satisfies the grammar. */
bool grammar_matcher_is_complete(const struct grammar_matcher *matcher);
/* It is complete, and nothing but EOS can follow. */
bool grammar_matcher_is_finished(const struct grammar_matcher *matcher);

/* Neither of these moves the matcher or changes what it says later. */

struct grammar_lookahead {
    uint32_t count;    /* Of the drafts that were followed. */
    uint32_t finished; /* Bit i: nothing but EOS can follow draft i. */
};

/* Writes, one after another, the mask that follows each of at most 32 drafts. It stops before a
 * draft that is forbidden, or at which advancing or masking would fail. */
struct grammar_lookahead grammar_matcher_look_ahead(struct grammar_matcher *matcher,
                                                    const int32_t *drafts, uint32_t count,
                                                    uint32_t *masks);
/* The text that must come next, as the tokenizer would write it, and any tokens that must. Returns
 * how many there are. They are allowed, but other tokens may spell the same text. */
uint32_t grammar_matcher_forced_tokens(const struct grammar_matcher *matcher, int32_t *tokens,
                                       uint32_t most);
