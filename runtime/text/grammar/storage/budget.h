/* Bounds the work of one compilation or one mask. Steps are counted rather than timed, so the same
 * input always fares the same. The first failure sticks: later calls give harmless values, and
 * loops end early.
 *
 * A step is about one look-up in a table. The numbers given to budget_spend weigh other work
 * against that, and stand in for memory that budget_grow does not see, such as Jansson's. To change
 * one is to change which constraints fit. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define NO_ID UINT32_MAX

enum {
    BUDGET_STEPS_PER_CHECK = 1 << 12
};

struct budget {
    size_t steps_left;
    size_t bytes_left;
    size_t held_bytes; /* Of the thread's allowance, until budget_release. */
    unsigned depth;
    const char *when_spent; /* The message for running out. */
    bool failed;
    struct error error;
};

void budget_release(struct budget *budget); /* Once all that it grew is freed. */

void budget_fail(struct budget *budget, enum error_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void budget_fail_spent(struct budget *budget);
void budget_fail_memory(struct budget *budget);     /* An allocation failed. */
void budget_check_allowance(struct budget *budget); /* Fails if the thread's request has ended. */
bool budget_check(const struct budget *budget, struct error *err);

static inline bool budget_spend(struct budget *budget, size_t steps)
{
    if (steps > budget->steps_left % BUDGET_STEPS_PER_CHECK)
        budget_check_allowance(budget);
    if (steps > budget->steps_left)
        budget_fail_spent(budget);
    else
        budget->steps_left -= steps;
    return !budget->failed;
}

/* Every recursive function enters, and if that succeeds, leaves. */
bool budget_enter(struct budget *budget);
void budget_leave(struct budget *budget);

bool budget_grow(struct budget *budget, void *items_address, size_t *capacity, size_t needed,
                 size_t item_size);
/* ARRAY_RESERVE, paid for. */
#define BUDGET_RESERVE(budget, items, capacity, needed)                                            \
    ((needed) <= (capacity) ||                                                                     \
     budget_grow(budget, &(items), &(capacity), needed, sizeof(__typeof__(*(items)))))
