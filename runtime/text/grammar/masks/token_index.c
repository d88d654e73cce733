#include "runtime/text/grammar/masks/token_index.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/utf8.h"
#include "kernels/step.h"

enum {
    MAX_VOCABULARY = 1 << 23 /* Keeps a count of tokens within a trie node's `child_count`. */
};

struct spelt_token {
    struct token_bytes text;
    int32_t id;
};

bool is_eos(const struct grammar_vocabulary *vocabulary, int32_t token)
{
    for (size_t i = 0; i < vocabulary->eos_ids.count; i++)
        if (vocabulary->eos_ids.ids[i] == token)
            return true;
    return false;
}

struct token_bytes text_of_token(const struct grammar_vocabulary *vocabulary, int32_t token)
{
    struct token_bytes text = tokenizer_token_bytes(vocabulary->tokenizer, token);
    if ((uint32_t)token >= vocabulary->size || text.length > MAX_TOKEN_BYTES ||
        tokenizer_is_control(vocabulary->tokenizer, token) || is_eos(vocabulary, token))
        text.length = 0;
    return text;
}

static int compare_texts(const void *left, const void *right)
{
    struct token_bytes a = ((const struct spelt_token *)left)->text;
    struct token_bytes b = ((const struct spelt_token *)right)->text;
    int order = memcmp(a.data, b.data, MIN(a.length, b.length));
    return order != 0 ? order : (a.length > b.length) - (a.length < b.length);
}

/* How many of the sorted tokens belong to the same child at `depth` as the first. */
static size_t child_size(const struct spelt_token *tokens, size_t count, size_t depth)
{
    size_t size = 1;
    while (size < count && tokens[size].text.data[depth] == tokens[0].text.data[depth] &&
           tokens[size].text.length > depth + 1)
        size++;
    return size;
}

/* The tokens are sorted, longer than `depth`, and alike before it. */
static bool add_children(struct trie *trie, size_t parent, const struct spelt_token *tokens,
                         size_t count, size_t depth)
{
    size_t child = trie->count;
    for (size_t at = 0; at < count; at += child_size(tokens + at, count - at, depth))
        trie->count++;
    if (!ARRAY_RESERVE(trie->nodes, trie->capacity, trie->count))
        return false;
    trie->nodes[parent].first_child = (uint32_t)child;
    trie->nodes[parent].child_count = (uint32_t)(trie->count - child);

    for (size_t at = 0; at < count; child++) {
        size_t size = child_size(tokens + at, count - at, depth);
        bool ends_here = tokens[at].text.length == depth + 1;
        trie->nodes[child] = (struct trie_node){.token = ends_here ? tokens[at].id : NO_TOKEN,
                                                .byte = (uint8_t)tokens[at].text.data[depth]};
        if (!add_children(trie, child, tokens + at + ends_here, size - ends_here, depth + 1))
            return false;
        at += size;
    }
    return true;
}

static bool build_trie(struct trie *trie, const struct spelt_token *tokens, size_t count)
{
    trie->count = 1;
    return ARRAY_RESERVE(trie->nodes, trie->capacity, 1) && add_children(trie, 0, tokens, count, 0);
}

/* Returns the bytes of plain text that open the token, and counts their characters. */
static size_t measure_plain_start(struct token_bytes text, size_t *characters)
{
    size_t at = 0;
    for (*characters = 0; at < text.length; ++*characters) {
        struct utf8_character character = utf8_decode(text.data + at, text.length - at);
        uint32_t code_point = character.code_point;
        if (character.status == UTF8_INVALID || code_point < ' ' || code_point == '"' ||
            code_point == '\\')
            break;
        at += character.length;
    }
    return at;
}

static bool fill_plain_masks(struct grammar_vocabulary *vocabulary,
                             const struct spelt_token *tokens, size_t count)
{
    size_t characters;
    for (size_t i = 0; i < count; i++)
        if (measure_plain_start(tokens[i].text, &characters) == tokens[i].text.length)
            vocabulary->longest_plain = MAX(vocabulary->longest_plain, characters);
    size_t words = vocabulary->mask_words;
    size_t all_words = (vocabulary->longest_plain + 1) * words;
    uint32_t *masks = calloc(all_words, sizeof *masks);
    if (!masks)
        return false;
    vocabulary->plain_masks = masks;
    for (size_t i = 0; i < count; i++)
        if (measure_plain_start(tokens[i].text, &characters) == tokens[i].text.length)
            mask_allow(masks + characters * words, tokens[i].id);
    for (size_t i = words; i < all_words; i++)
        masks[i] |= masks[i - words];
    return true;
}

static bool ends_plain_text(struct token_bytes text)
{
    size_t characters;
    size_t at = measure_plain_start(text, &characters);
    return at < text.length && (text.data[at] == '"' || text.data[at] == '\\');
}

static bool index_tokens(struct grammar_vocabulary *vocabulary)
{
    SCOPED_MEMORY struct spelt_token *tokens = calloc(vocabulary->size, sizeof *tokens);
    if (!tokens)
        return false;
    size_t count = 0;
    for (int32_t id = 0; (uint32_t)id < vocabulary->size; id++) {
        struct token_bytes text = text_of_token(vocabulary, id);
        if (text.length > 0)
            tokens[count++] = (struct spelt_token){text, id};
    }
    qsort(tokens, count, sizeof *tokens, compare_texts);
    if (!build_trie(&vocabulary->all_text, tokens, count) ||
        !fill_plain_masks(vocabulary, tokens, count))
        return false;

    size_t ender_count = 0;
    for (size_t i = 0; i < count; i++)
        if (ends_plain_text(tokens[i].text))
            tokens[ender_count++] = tokens[i];
    return build_trie(&vocabulary->string_enders, tokens, ender_count);
}

static bool fill_vocabulary(struct grammar_vocabulary *vocabulary, const int32_t *eos_ids,
                            size_t eos_count, struct error *err)
{
    if (vocabulary->size == 0 || vocabulary->size > MAX_VOCABULARY)
        return error_set(err, ERROR_INVALID, "cannot mask a vocabulary of %u", vocabulary->size);
    for (size_t i = 0; i < eos_count; i++)
        if ((uint32_t)eos_ids[i] < vocabulary->size &&
            !token_list_append(&vocabulary->eos_ids, eos_ids[i], err))
            return false;
    return index_tokens(vocabulary) || error_out_of_memory(err);
}

struct grammar_vocabulary *grammar_vocabulary_new(const struct tokenizer *tokenizer, uint32_t size,
                                                  const int32_t *eos_ids, size_t eos_count,
                                                  struct error *err)
{
    SCOPED(grammar_vocabulary) *vocabulary = calloc(1, sizeof *vocabulary);
    if (!vocabulary) {
        error_out_of_memory(err);
        return NULL;
    }
    vocabulary->tokenizer = tokenizer;
    vocabulary->size = size;
    vocabulary->mask_words = mask_words(size);
    return fill_vocabulary(vocabulary, eos_ids, eos_count, err) ? MOVE(vocabulary) : NULL;
}

void grammar_vocabulary_free(struct grammar_vocabulary *vocabulary)
{
    if (!vocabulary)
        return;
    token_list_release(&vocabulary->eos_ids);
    free(vocabulary->all_text.nodes);
    free(vocabulary->plain_masks);
    free(vocabulary->string_enders.nodes);
    free(vocabulary);
}
