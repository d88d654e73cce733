#include "runtime/engine/request/repetition.h"

/* A size's run counts the last tokens that each equal the one which came that many earlier. */
bool repetition_follow(const struct repetition_spec *spec, uint32_t *runs,
                       const struct token_list *tokens)
{
    size_t last = tokens->count - 1;
    bool has_loop = false;
    for (uint32_t i = 0; i < repetition_size_count(spec) && spec->shortest + i <= last; i++) {
        uint64_t size = spec->shortest + i;
        runs[i] = tokens->ids[last] == tokens->ids[last - size] ? runs[i] + 1 : 0;
        has_loop |= runs[i] >= size * (spec->copies - 1);
    }
    return has_loop;
}
