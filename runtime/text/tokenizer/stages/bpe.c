#include "runtime/text/tokenizer/stages/bpe.h"

#include <stdio.h>
#include <string.h>

#include "base/allowance.h"
#include "base/arithmetic.h"
#include "base/rng.h"
#include "base/utf8.h"
#include "runtime/text/tokenizer/file/part.h"
#include "runtime/text/tokenizer/tokens/whole_words.h"

enum {
    DIRECT_CHARACTERS = 0x180, /* Holds the byte-level alphabet. */
    JUNCTION_BITS = 1 << 18,
    MAX_SYMBOLS = 1 << 22, /* In one run that does not fall apart. */
    BYTES_PER_SYMBOL = 36, /* Itself, two entries in the heap, and a token. */
    STEPS_PER_CHECK = 1 << 12,
    NO_SYMBOL = -1,
};

struct merge {
    int32_t left;
    int32_t right;
    int32_t result;
    uint32_t rank; /* From 1. A free slot has 0. */
};

/* The first and last characters of a token's spelling, cut to 16 bits. */
struct token_ends {
    uint16_t first;
    uint16_t last;
};

struct bpe {
    const struct vocabulary *vocabulary;
    bool ignore_merges;
    bool fuse_unknown;
    int32_t unknown;
    int32_t byte_tokens[256]; /* All NO_TOKEN without byte fallback. */
    int32_t character_tokens[DIRECT_CHARACTERS];
    struct merge *merges; /* A hash table by pair, at most half full. */
    size_t slot_count;
    struct token_ends *ends;
    struct whole_words whole_words;
    /* A filter of the character pairs that some merge joins. A word falls apart between any other
     * two, so tokenizers that take a whole text as one word still merge only short runs. */
    uint64_t junctions[JUNCTION_BITS / 64];
};

struct bpe_symbol {
    int32_t token;
    int32_t previous;
    int32_t next;
    uint32_t merge; /* The slot for this and the next symbol, which may be a free one. */
};

static uint32_t find_merge(const struct bpe *bpe, int32_t left, int32_t right)
{
    for (size_t index = rng_mix((uint64_t)left << 32 | (uint32_t)right);; index++) {
        uint32_t slot = index & (bpe->slot_count - 1);
        const struct merge *merge = &bpe->merges[slot];
        if (merge->rank == 0 || (merge->left == left && merge->right == right))
            return slot;
    }
}

static uint32_t junction_bit(const struct bpe *bpe, int32_t left, int32_t right)
{
    return rng_mix((uint64_t)bpe->ends[left].last << 16 | bpe->ends[right].first) % JUNCTION_BITS;
}

static bool may_join(const struct bpe *bpe, int32_t left, int32_t right)
{
    uint32_t bit = junction_bit(bpe, left, right);
    return bpe->junctions[bit / 64] >> (bit % 64) & 1;
}

static int32_t find_text_token(const struct bpe *bpe, const char *spelling, size_t length)
{
    int32_t id = vocabulary_find(bpe->vocabulary, spelling, length);
    if (id == NO_TOKEN)
        return NO_TOKEN;
    const struct vocabulary_entry *entry = &bpe->vocabulary->entries[id];
    return entry->in_model && !entry->control ? id : NO_TOKEN;
}

static bool read_settings(struct bpe *bpe, const json_t *model, struct error *err)
{
    if (json_number_value(json_member(model, "dropout")) != 0)
        return error_set(err, ERROR_UNSUPPORTED, "the model's dropout is not supported");
    static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
    for (size_t i = 0; i < COUNT_OF(affixes); i++)
        if (json_string_length(json_member(model, affixes[i])) > 0)
            return error_set(err, ERROR_UNSUPPORTED, "the model's %s is not supported", affixes[i]);

    bpe->ignore_merges = part_flag(model, "ignore_merges", false);
    bpe->fuse_unknown = part_flag(model, "fuse_unk", false);
    bpe->unknown = NO_TOKEN;
    const json_t *unknown = json_member(model, "unk_token");
    if (json_is_string(unknown))
        bpe->unknown = vocabulary_find(bpe->vocabulary, json_string_value(unknown),
                                       json_string_length(unknown));

    bool byte_fallback = part_flag(model, "byte_fallback", false);
    char spelling[8];
    for (unsigned byte = 0; byte < 256; byte++) {
        size_t length = (size_t)snprintf(spelling, sizeof spelling, "<0x%02X>", byte);
        bpe->byte_tokens[byte] = byte_fallback ? find_text_token(bpe, spelling, length) : NO_TOKEN;
    }
    for (uint32_t character = 0; character < DIRECT_CHARACTERS; character++)
        bpe->character_tokens[character] =
            find_text_token(bpe, spelling, utf8_encode(character, spelling));
    return true;
}

static bool find_token_ends(struct bpe *bpe, struct error *err)
{
    bpe->ends = calloc(bpe->vocabulary->size + 1, sizeof *bpe->ends);
    if (!bpe->ends)
        return error_out_of_memory(err);
    for (uint32_t id = 0; id < bpe->vocabulary->size; id++) {
        struct token_bytes spelling = vocabulary_spelling(bpe->vocabulary, (int32_t)id);
        for (size_t at = 0; at < spelling.length;) {
            struct utf8_character character = utf8_decode(spelling.data + at, spelling.length - at);
            if (at == 0)
                bpe->ends[id].first = (uint16_t)character.code_point;
            bpe->ends[id].last = (uint16_t)character.code_point;
            at += character.length;
        }
    }
    return true;
}

static bool index_merges(struct bpe *bpe, const struct merge *merges, size_t count,
                         struct error *err)
{
    bpe->slot_count = 2;
    while (bpe->slot_count < 2 * count)
        bpe->slot_count *= 2;
    bpe->merges = calloc(bpe->slot_count, sizeof *bpe->merges);
    if (!bpe->merges)
        return error_out_of_memory(err);
    for (size_t i = 0; i < count; i++) {
        struct merge merge = merges[i];
        if (bpe->vocabulary->entries[merge.result].control)
            continue;
        bpe->merges[find_merge(bpe, merge.left, merge.right)] = merge;
        uint32_t bit = junction_bit(bpe, merge.left, merge.right);
        bpe->junctions[bit / 64] |= (uint64_t)1 << (bit % 64);
    }
    return true;
}

static bool read_merges(struct bpe *bpe, struct definition *definition, struct error *err)
{
    SCOPED_MEMORY struct merge *merges = NULL;
    size_t count = 0;
    size_t capacity = 0;
    SCOPED_BUFFER pair = {0};
    size_t split;
    while (definition_next_merge(definition, &pair, &split)) {
        struct merge merge = {
            .left = vocabulary_find(bpe->vocabulary, pair.data, split),
            .right = vocabulary_find(bpe->vocabulary, pair.data + split, pair.length - split),
            .result = vocabulary_find(bpe->vocabulary, pair.data, pair.length),
            .rank = (uint32_t)count + 1,
        };
        if (merge.left == NO_TOKEN || merge.right == NO_TOKEN || merge.result == NO_TOKEN)
            return error_set(err, ERROR_INVALID, "merge %zu names a token outside the vocabulary",
                             count);
        if (!ARRAY_RESERVE(merges, capacity, count + 1))
            return error_out_of_memory(err);
        merges[count++] = merge;
    }
    if (definition->merges.failed)
        return error_prefix(err, "model.merges");
    return index_merges(bpe, merges, count, err);
}

/* Not every token is what its own spelling merges to, so each is tried. */
static bool find_whole_words(struct bpe *bpe, struct error *err)
{
    __attribute__((cleanup(bpe_scratch_release))) struct bpe_scratch scratch = {0};
    SCOPED_TOKEN_LIST tokens = {0};
    for (int32_t id = 0; id < (int32_t)bpe->vocabulary->size; id++) {
        struct token_bytes spelling = vocabulary_spelling(bpe->vocabulary, id);
        if (spelling.length > MAX_WHOLE_WORD_BYTES)
            continue;
        tokens.count = 0;
        if (!bpe_encode(bpe, &scratch, spelling.data, spelling.length, SIZE_MAX, &tokens, err))
            return false;
        if (tokens.count == 1)
            whole_words_add(&bpe->whole_words, spelling, tokens.ids[0]);
    }
    return true;
}

struct bpe *bpe_new(struct definition *definition, const struct vocabulary *vocabulary,
                    struct error *err)
{
    SCOPED(bpe) *bpe = calloc(1, sizeof *bpe);
    if (!bpe) {
        error_out_of_memory(err);
        return NULL;
    }
    bpe->vocabulary = vocabulary;
    if (!read_settings(bpe, json_member(definition->settings, "model"), err) ||
        !find_token_ends(bpe, err) || !read_merges(bpe, definition, err) ||
        !whole_words_reserve(&bpe->whole_words, vocabulary->size, err) ||
        !find_whole_words(bpe, err))
        return NULL;
    return MOVE(bpe);
}

void bpe_free(struct bpe *bpe)
{
    if (!bpe)
        return;
    free(bpe->merges);
    free(bpe->ends);
    whole_words_release(&bpe->whole_words);
    free(bpe);
}

void bpe_scratch_release(struct bpe_scratch *scratch)
{
    allowance_release(&scratch->held_bytes);
    free(scratch->symbols);
    free(scratch->heap);
}

static void heap_push(struct bpe_scratch *scratch, uint64_t value)
{
    size_t at = scratch->heap_count++;
    for (; at > 0 && scratch->heap[(at - 1) / 2] > value; at = (at - 1) / 2)
        scratch->heap[at] = scratch->heap[(at - 1) / 2];
    scratch->heap[at] = value;
}

static uint64_t heap_pop(struct bpe_scratch *scratch)
{
    uint64_t *heap = scratch->heap;
    uint64_t least = heap[0];
    uint64_t last = heap[--scratch->heap_count];
    size_t at = 0;
    for (size_t child = 1; child < scratch->heap_count; child = 2 * at + 1) {
        bool right_is_less = child + 1 < scratch->heap_count && heap[child + 1] < heap[child];
        child += right_is_less;
        if (heap[child] >= last)
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = last;
    return least;
}

/* Queues the merge of a symbol with the next: by rank, and then from the left. */
static void offer_merge(const struct bpe *bpe, struct bpe_scratch *scratch, int32_t position)
{
    struct bpe_symbol *symbol = &scratch->symbols[position];
    if (symbol->next == NO_SYMBOL)
        return;
    symbol->merge = find_merge(bpe, symbol->token, scratch->symbols[symbol->next].token);
    uint64_t rank = bpe->merges[symbol->merge].rank;
    if (rank > 0)
        heap_push(scratch, rank << 32 | (uint32_t)position);
}

static bool merge_symbols(const struct bpe *bpe, struct bpe_scratch *scratch, struct error *err)
{
    struct bpe_symbol *symbols = scratch->symbols;
    for (size_t i = 0; i < scratch->symbol_count; i++)
        offer_merge(bpe, scratch, (int32_t)i);

    for (size_t step = 1; scratch->heap_count > 0; step++) {
        if (step % STEPS_PER_CHECK == 0 && !allowance_check(err))
            return false;
        uint64_t queued = heap_pop(scratch);
        int32_t position = (int32_t)(queued & UINT32_MAX);
        struct bpe_symbol *symbol = &symbols[position];
        if (symbol->next == NO_SYMBOL || bpe->merges[symbol->merge].rank != queued >> 32)
            continue; /* One of the two has changed since. */

        struct bpe_symbol *absorbed = &symbols[symbol->next];
        symbol->token = bpe->merges[symbol->merge].result;
        symbol->next = absorbed->next;
        absorbed->next = NO_SYMBOL;
        if (symbol->next != NO_SYMBOL)
            symbols[symbol->next].previous = position;
        if (symbol->previous != NO_SYMBOL)
            offer_merge(bpe, scratch, symbol->previous);
        offer_merge(bpe, scratch, position);
    }
    return true;
}

/* Merges the symbols gathered so far, and moves them to `tokens`. */
static bool flush_symbols(const struct bpe *bpe, struct bpe_scratch *scratch,
                          struct token_list *tokens, struct error *err)
{
    size_t count = scratch->symbol_count;
    if (count == 0)
        return true;
    /* Each merge takes one entry from the heap and adds at most two. */
    if (!ARRAY_RESERVE(scratch->heap, scratch->heap_capacity, 2 * count) ||
        !ARRAY_RESERVE(tokens->ids, tokens->capacity, tokens->count + count))
        return error_out_of_memory(err);
    scratch->symbols[count - 1].next = NO_SYMBOL;
    if (!merge_symbols(bpe, scratch, err))
        return false;
    for (int32_t at = 0; at != NO_SYMBOL; at = scratch->symbols[at].next)
        tokens->ids[tokens->count++] = scratch->symbols[at].token;
    scratch->symbol_count = 0;
    return true;
}

static bool add_symbol(const struct bpe *bpe, struct bpe_scratch *scratch, int32_t token,
                       struct token_list *tokens, struct error *err)
{
    size_t count = scratch->symbol_count;
    if (count > 0 && !may_join(bpe, scratch->symbols[count - 1].token, token) &&
        !flush_symbols(bpe, scratch, tokens, err))
        return false;
    if (!ARRAY_RESERVE(scratch->symbols, scratch->symbol_capacity, scratch->symbol_count + 1))
        return error_out_of_memory(err);
    int32_t position = (int32_t)scratch->symbol_count++;
    scratch->symbols[position] =
        (struct bpe_symbol){.token = token, .previous = position - 1, .next = position + 1};
    return true;
}

/* Finds the token of a character, or else those of its bytes. Returns how many. */
static size_t find_symbols(const struct bpe *bpe, const char *text, struct utf8_character character,
                           int32_t symbols[4])
{
    symbols[0] = character.code_point < DIRECT_CHARACTERS
                     ? bpe->character_tokens[character.code_point]
                     : find_text_token(bpe, text, character.length);
    if (symbols[0] != NO_TOKEN)
        return 1;
    for (size_t i = 0; i < character.length; i++) {
        symbols[i] = bpe->byte_tokens[(uint8_t)text[i]];
        if (symbols[i] == NO_TOKEN)
            return 0;
    }
    return character.length;
}

/* The scratch never shrinks, and the tokens of a long word are counted by nobody else yet. */
static bool may_go_on(struct bpe_scratch *scratch, size_t new_tokens, struct error *err)
{
    if (scratch->symbol_count > MAX_SYMBOLS)
        return error_set(err, ERROR_INVALID, "the text has a word too long to tokenize");
    size_t bytes = scratch->symbol_count * BYTES_PER_SYMBOL + new_tokens * sizeof(int32_t);
    return allowance_hold(&scratch->held_bytes, MAX(bytes, scratch->held_bytes), err);
}

bool bpe_encode(const struct bpe *bpe, struct bpe_scratch *scratch, const char *word, size_t length,
                size_t enough_tokens, struct token_list *tokens, struct error *err)
{
    int32_t whole = whole_words_find(&bpe->whole_words, (struct token_bytes){word, length});
    if (whole == NO_TOKEN && bpe->ignore_merges)
        whole = find_text_token(bpe, word, length);
    if (whole != NO_TOKEN)
        return token_list_append(tokens, whole, err);

    bool after_unknown = false;
    size_t old_count = tokens->count;
    for (size_t at = 0, step = 1; at < length; step++) {
        if (step % STEPS_PER_CHECK == 0 && !may_go_on(scratch, tokens->count - old_count, err))
            return false;
        if (tokens->count >= enough_tokens) {
            scratch->symbol_count = 0;
            return true;
        }
        struct utf8_character character = utf8_decode(word + at, length - at);
        int32_t symbols[4];
        size_t count = find_symbols(bpe, word + at, character, symbols);
        bool unknown = count == 0;
        if (unknown && bpe->unknown != NO_TOKEN && !(after_unknown && bpe->fuse_unknown))
            symbols[count++] = bpe->unknown;
        for (size_t i = 0; i < count; i++)
            if (!add_symbol(bpe, scratch, symbols[i], tokens, err))
                return false;
        after_unknown = unknown;
        at += character.length;
    }
    return flush_symbols(bpe, scratch, tokens, err);
}
