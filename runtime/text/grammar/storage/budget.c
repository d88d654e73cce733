#include "runtime/text/grammar/storage/budget.h"

#include "base/allowance.h"
#include "base/buffer.h"

enum {
    MAX_DEPTH = 400,
    FREE_BYTES = 256, /* Short-lived lists are many and small, and nothing is ever refunded. */
};

void budget_release(struct budget *budget)
{
    allowance_release(&budget->held_bytes);
}

void budget_fail(struct budget *budget, enum error_code code, const char *format, ...)
{
    if (budget->failed)
        return;
    budget->failed = true;
    SCOPED_BUFFER message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    if (buffer_check(&message, &budget->error))
        error_write(&budget->error, code, "%s", buffer_string(&message));
}

void budget_fail_spent(struct budget *budget)
{
    budget_fail(budget, ERROR_INVALID, "%s", budget->when_spent);
}

void budget_fail_memory(struct budget *budget)
{
    budget_fail(budget, ERROR_MEMORY, "out of memory");
}

void budget_check_allowance(struct budget *budget)
{
    if (!budget->failed)
        budget->failed = !allowance_check(&budget->error);
}

bool budget_check(const struct budget *budget, struct error *err)
{
    if (budget->failed)
        *err = budget->error;
    return !budget->failed;
}

bool budget_enter(struct budget *budget)
{
    if (budget->depth == MAX_DEPTH)
        budget_fail(budget, ERROR_INVALID, "the constraint is nested too deeply");
    if (!budget_spend(budget, 1))
        return false;
    budget->depth++;
    return true;
}

void budget_leave(struct budget *budget)
{
    budget->depth--;
}

bool budget_grow(struct budget *budget, void *items_address, size_t *capacity, size_t needed,
                 size_t item_size)
{
    size_t old_capacity = *capacity;
    /* An array doubles, or grows to what is needed if that is more. */
    size_t most_added = needed > 2 * old_capacity ? needed - old_capacity : old_capacity;
    if (most_added > budget->bytes_left / item_size) {
        budget_fail_spent(budget);
        return false;
    }
    if (!array_reserve(items_address, capacity, needed, item_size)) {
        budget_fail_memory(budget);
        return false;
    }
    if (needed * item_size <= FREE_BYTES)
        return true;
    budget->bytes_left -= most_added * item_size;
    /* Only part of a doubled array is ever touched. The next check sees if this is too much. */
    size_t touched = most_added * item_size / 3 * 2;
    budget->held_bytes += touched;
    allowance_count_memory((int64_t)touched);
    return true;
}
