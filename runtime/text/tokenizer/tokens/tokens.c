#include "runtime/text/tokenizer/tokens/tokens.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

bool token_list_append(struct token_list *list, int32_t id, struct error *err)
{
    if (!ARRAY_RESERVE(list->ids, list->capacity, list->count + 1))
        return error_out_of_memory(err);
    list->ids[list->count++] = id;
    return true;
}

bool token_list_extend(struct token_list *list, const int32_t *ids, size_t count, struct error *err)
{
    if (count == 0)
        return true;
    if (!ARRAY_RESERVE(list->ids, list->capacity, list->count + count))
        return error_out_of_memory(err);
    memcpy(&list->ids[list->count], ids, count * sizeof *ids);
    list->count += count;
    return true;
}

void token_list_release(struct token_list *list)
{
    free(list->ids);
    *list = (struct token_list){0};
}
