/* A tokenizer's parts, in the order in which a text meets them. For this folder only. */
#pragma once

#include "runtime/text/tokenizer/stages/added_tokens.h"
#include "runtime/text/tokenizer/stages/bpe.h"
#include "runtime/text/tokenizer/stages/decoder.h"
#include "runtime/text/tokenizer/stages/normalizer.h"
#include "runtime/text/tokenizer/stages/post_processor.h"
#include "runtime/text/tokenizer/stages/pre_tokenizer.h"
#include "runtime/text/tokenizer/tokenizer.h"

struct tokenizer {
    struct vocabulary vocabulary;
    json_t *named_tokens;

    struct added_tokens raw_added;
    struct normalizer *normalizer;
    struct added_tokens normalized_added;
    struct pre_tokenizer *pre_tokenizer;
    struct bpe *bpe;
    struct post_processor post_processor;

    struct decoded_tokens decoded;
};

/* Gathers the added and the named tokens, once the vocabulary and the normalizer are there. */
bool read_special_tokens(struct tokenizer *tokenizer, const json_t *settings, const json_t *config,
                         struct error *err);
