#include "runtime/text/tokenizer/tokens/tokens.h"

#include <stdlib.h>

#include "base/buffer.h"

bool token_list_append(struct token_list *list, int32_t id, struct error *err)
{
    if (!ARRAY_RESERVE(list->ids, list->capacity, list->count + 1))
        return error_out_of_memory(err);
    list->ids[list->count++] = id;
    return true;
}

void token_list_release(struct token_list *list)
{
    free(list->ids);
    *list = (struct token_list){0};
}
