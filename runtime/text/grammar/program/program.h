/* A compiled grammar: a graph of nodes that read bytes, in which a rule can call another.
 *
 * A rule is known by its first node. It reads a byte or a token before it calls or returns, which
 * lets the recognizer join all callers of a rule in one pass. Each call has a counter of its own,
 * for lengths. Nodes are made from the end to the beginning, each given its successor. */
#pragma once

#include "runtime/text/grammar/storage/words.h"

/* The first two are also the ids of the one node of their kind. */
enum node_kind {
    NODE_DEAD,
    NODE_RETURN, /* Ends the rule, or outside of any, the output. */
    NODE_BYTES,  /* Reads one byte from `low` to `high`. */
    NODE_TOKEN,  /* Reads the token `argument`. */
    NODE_FORK,   /* Goes on at both `next` and `argument`. */
    NODE_CALL,   /* Runs the rule `argument`. */
    NODE_COUNT,  /* Passes if the counter is below `argument`, and adds one to it. */
    /* A hint for masks: inside a JSON string, where any characters that need no escape may come
     * until the counter reaches `argument`. */
    NODE_OPEN_STRING,
};

struct node {
    uint8_t kind;
    uint8_t low;
    uint8_t high;
    bool is_join; /* It can be reached twice without reading a byte. */
    uint32_t next;
    uint32_t argument;
};

struct program {
    struct budget *budget;
    struct node *nodes;
    size_t count;
    size_t capacity;
};

void program_start(struct program *program, struct budget *budget);
void program_release(struct program *program);

/* Each gives the node to start at, which is NODE_DEAD if nothing could pass. */
uint32_t program_add(struct program *program, enum node_kind kind, uint32_t argument,
                     uint32_t next);
uint32_t program_bytes(struct program *program, uint8_t low, uint8_t high, uint32_t next);
uint32_t program_byte(struct program *program, char byte, uint32_t next);
uint32_t program_fork(struct program *program, uint32_t a, uint32_t b);
uint32_t program_call_any(struct program *program, const uint32_t *rules, size_t count,
                          uint32_t next);
/* Lets at most `limit` pass in one call. UINT32_MAX is no limit. */
uint32_t program_count(struct program *program, uint32_t limit, uint32_t next);

/* A node to be pointed at now and defined later, for loops and recursion. */
uint32_t program_declare(struct program *program);
void program_define(struct program *program, uint32_t declared, uint32_t node);

/* Marks the joins, and kills every node from which its rule cannot end, so that whatever can be
 * read can be finished. A counter never blocks the last way out: whoever places one sees to that.
 */
void program_finish(struct program *program, uint32_t start);
