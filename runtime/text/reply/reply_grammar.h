/* The grammar of a whole chat reply: reasoning, then tool calls or content. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "runtime/text/grammar/grammar.h"
#include "runtime/text/reply/reply_rules.h"

/* Whether the tools alone call for a grammar: `required`, a named function, or a strict one. */
bool reply_needs_grammar(const struct reply_rules *rules);

/* Takes the place of grammar_compile in a chat. `content` is what the response format allows, made
 * with the same builder, or NULL for any text. It applies to what follows the reasoning. */
struct grammar *reply_grammar_compile(struct grammar_builder *builder,
                                      const struct reply_rules *rules,
                                      const struct grammar_part *content, struct error *err);
