#include "runtime/text/grammar/masks/mask.h"

#include <string.h>

#include "base/arithmetic.h"

struct walk {
    const struct grammar_vocabulary *vocabulary;
    struct recognizer *recognizer;
    const struct trie_node *nodes;
    uint32_t *mask;
    size_t visited;
};

/* The program has no dead ends, so a token fits if its bytes can be read at all. */
static void walk_children(struct walk *walk, const struct trie_node *parent, uint32_t state)
{
    struct recognizer *recognizer = walk->recognizer;
    const struct trie_node *child = &walk->nodes[parent->first_child];
    const struct trie_node *end = child + parent->child_count;
    walk->visited += parent->child_count;
    for (; child < end; child++) {
        uint32_t next = recognizer->states[state].next[child->byte];
        if (next == STATE_DEAD)
            continue;
        if (child->token != NO_TOKEN)
            mask_allow(walk->mask, child->token);
        if (child->child_count == 0)
            continue;
        if (next == STATE_UNKNOWN)
            next = recognizer_follow(recognizer, state, child->byte);
        if (next != STATE_DEAD)
            walk_children(walk, child, next);
    }
}

static void walk_trie(struct walk *walk, const struct trie *trie, uint32_t state)
{
    walk->nodes = trie->nodes;
    if (state != STATE_DEAD)
        walk_children(walk, &trie->nodes[0], state);
}

/* Begins the mask with what threads inside open strings allow: with none, nothing. */
static void start_with_strings(struct walk *walk, const struct words *threads)
{
    const struct grammar_vocabulary *vocabulary = walk->vocabulary;
    size_t room = 0;
    for (size_t at = 0; at < threads->count; at += THREAD_WORDS) {
        struct thread thread = thread_at(threads->items + at);
        room = MAX(room, walk->recognizer->nodes[thread.node].argument - thread.counter);
    }
    size_t words = vocabulary->mask_words;
    memcpy(walk->mask, vocabulary->plain_masks + MIN(room, vocabulary->longest_plain) * words,
           words * sizeof *walk->mask);
    if (threads->count == 0)
        return;
    SCOPED_FINDINGS ignored = {0};
    walk_trie(walk, &vocabulary->string_enders,
              recognizer_add_state(walk->recognizer, threads, &ignored));
}

static void allow_whole_tokens(struct walk *walk, const struct words *readers)
{
    for (size_t at = 0; at < readers->count; at += THREAD_WORDS) {
        struct thread thread = thread_at(readers->items + at);
        int32_t token = (int32_t)walk->recognizer->nodes[thread.node].argument;
        if (!is_eos(walk->vocabulary, token))
            mask_allow(walk->mask, token);
    }
}

size_t mask_fill(uint32_t *mask, const struct grammar_vocabulary *vocabulary,
                 struct recognizer *recognizer, const struct words *threads, bool is_complete)
{
    SCOPED_FINDINGS findings = {.holds_back_strings = true};
    uint32_t state = recognizer_add_state(recognizer, threads, &findings);

    struct walk walk = {.vocabulary = vocabulary, .recognizer = recognizer, .mask = mask};
    start_with_strings(&walk, &findings.open_strings);
    walk_trie(&walk, &vocabulary->all_text, state);
    allow_whole_tokens(&walk, &findings.token_readers);
    for (size_t i = 0; i < vocabulary->eos_ids.count && is_complete; i++)
        mask_allow(mask, vocabulary->eos_ids.ids[i]);
    return walk.visited;
}
