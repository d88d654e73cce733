#include "runtime/engine/request/token_filter.h"

#include <string.h>

#include "kernels/step.h"

struct token_filter {
    struct token_list runs; /* Of several tokens: each one's length, and then its ids. */
    uint32_t word_count;
    uint32_t allowed[]; /* A mask. */
};

struct token_filter *token_filter_new(uint32_t vocabulary, const struct token_list *allowed,
                                      struct error *err)
{
    uint32_t word_count = mask_words(vocabulary);
    struct token_filter *filter = calloc(1, sizeof *filter + word_count * sizeof(uint32_t));
    if (!filter) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    filter->word_count = word_count;
    if (allowed->count == 0)
        memset(filter->allowed, 0xFF, word_count * sizeof(uint32_t));
    for (size_t i = 0; i < allowed->count; i++)
        filter->allowed[allowed->ids[i] / 32] |= 1U << allowed->ids[i] % 32;
    return filter;
}

void token_filter_free(struct token_filter *filter)
{
    if (filter)
        token_list_release(&filter->runs);
    free(filter);
}

static void rule_out(uint32_t *mask, int32_t token)
{
    mask[token / 32] &= ~(1U << token % 32);
}

bool token_filter_ban(struct token_filter *filter, const struct token_list *run, struct error *err)
{
    if (run->count == 1) {
        rule_out(filter->allowed, run->ids[0]);
        return true;
    }
    return token_list_append(&filter->runs, (int32_t)run->count, err) &&
           token_list_extend(&filter->runs, run->ids, run->count, err);
}

size_t token_filter_bytes(const struct token_filter *filter)
{
    return filter ? sizeof *filter + (filter->word_count + filter->runs.count) * sizeof(uint32_t)
                  : 0;
}

bool token_filter_follows_tokens(const struct token_filter *filter)
{
    return filter && filter->runs.count > 0;
}

static bool ends_with(const struct token_list *tokens, const int32_t *ids, size_t count)
{
    return count <= tokens->count &&
           memcmp(&tokens->ids[tokens->count - count], ids, count * sizeof *ids) == 0;
}

void token_filter_apply(const struct token_filter *filter, const struct token_list *generated,
                        uint32_t *mask)
{
    for (uint32_t i = 0; i < filter->word_count; i++)
        mask[i] &= filter->allowed[i];
    for (size_t at = 0; at < filter->runs.count;) {
        size_t length = (size_t)filter->runs.ids[at];
        const int32_t *run = &filter->runs.ids[at + 1];
        if (ends_with(generated, run, length - 1))
            rule_out(mask, run[length - 1]);
        at += 1 + length;
    }
}
