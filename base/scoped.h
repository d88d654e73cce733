/* Ties a destructor to a variable, so that early returns cannot leak. */
#pragma once

#include <stdlib.h>

/* Follows the declaration of `void name_free(struct name *)`, which must accept NULL. */
#define DEFINE_SCOPED(name)                                                                        \
    static inline void name##_cleanup(struct name **owner)                                         \
    {                                                                                              \
        name##_free(*owner);                                                                       \
    }

/* SCOPED(model) *model = model_new(...); */
#define SCOPED(name) __attribute__((cleanup(name##_cleanup))) struct name

static inline void memory_cleanup(void *owner)
{
    free(*(void **)owner);
}

/* SCOPED_MEMORY float *values = calloc(...); */
#define SCOPED_MEMORY __attribute__((cleanup(memory_cleanup)))

/* Hands a scoped pointer to a new owner. */
#define MOVE(pointer)                                                                              \
    __extension__({                                                                                \
        __typeof__(pointer) moved_ = (pointer);                                                    \
        (pointer) = NULL;                                                                          \
        moved_;                                                                                    \
    })
