/* Runs a program on bytes, following all ways through it at once.
 *
 * A thread is one such way. Threads that call a rule at the same byte share one frame, which lists
 * them all, so ambiguity at every level of nesting adds up instead of multiplying. A set of
 * threads is a state, and states are numbered as they are met: a deterministic automaton, built
 * just as far as one mask needs it.
 *
 * A recognizer lives for one mask or one token. So its work, and whether that exceeds the budget,
 * depend on nothing but the place where it starts. */
#pragma once

#include "runtime/text/grammar/program/program.h"
#include "runtime/text/grammar/storage/intern.h"

/* Lists of threads are lists of words, three for each. */
struct thread {
    uint32_t node;
    uint32_t frame; /* NO_ID outside of any rule. */
    uint32_t counter;
};

enum {
    THREAD_WORDS = sizeof(struct thread) / sizeof(uint32_t)
};

static inline struct thread thread_at(const uint32_t *words)
{
    return (struct thread){words[0], words[1], words[2]};
}

void thread_push(struct budget *budget, struct words *threads, struct thread thread);

enum {
    STATE_DEAD,
    STATE_UNKNOWN, /* Not dead, but not made yet. */
    FIRST_STATE,
};

struct state {
    uint16_t next[256];
    uint32_t first_reader; /* In `readers`. */
    uint32_t reader_words;
};

/* What the threads of a state reach beside bytes. Starts as {0}. */
struct findings {
    bool is_complete;
    struct words token_readers;
    /* If set, threads stop at NODE_OPEN_STRING and are put in `open_strings` instead. */
    bool holds_back_strings;
    struct words open_strings;
};

void findings_release(struct findings *findings);
#define SCOPED_FINDINGS __attribute__((cleanup(findings_release))) struct findings

struct recognizer {
    const struct node *nodes;
    struct budget budget;
    struct intern_table frames; /* A frame is the threads that go on when the rule returns. */
    struct intern_table known;  /* From the threads that have just read a byte to their state. */
    struct state *states;
    size_t state_count;
    size_t state_capacity;
    struct words readers; /* The threads at NODE_BYTES of every state. */

    struct intern_table visited;
    struct words pending;
    struct words callers;
};

/* The recognizer must then stay where it is. */
void recognizer_start(struct recognizer *recognizer, const struct node *nodes);
void recognizer_release(struct recognizer *recognizer);
#define SCOPED_RECOGNIZER __attribute__((cleanup(recognizer_release))) struct recognizer

/* Makes the state of these threads. STATE_DEAD if the budget fails. */
uint32_t recognizer_add_state(struct recognizer *recognizer, const struct words *threads,
                              struct findings *findings);
/* Appends the threads that read `byte` in a state, as they stand after it. */
void recognizer_read(struct recognizer *recognizer, uint32_t state, uint8_t byte,
                     struct words *threads);
/* Fills in a step that is STATE_UNKNOWN, and returns it. */
uint32_t recognizer_follow(struct recognizer *recognizer, uint32_t state, uint8_t byte);

/* A place is a list of threads with all their frames, which outlasts the recognizer. Only one that
 * has just started can load it. */
void recognizer_save(struct recognizer *recognizer, const struct words *threads,
                     struct words *place);
void recognizer_load(struct recognizer *recognizer, const struct words *place,
                     struct words *threads);
