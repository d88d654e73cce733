#include "kernels/cpu/simd/processor.h"

#include <stdio.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

static const struct routines *const routine_tables[] = {
    [CPU_PORTABLE] = &portable_routines,
#ifdef __x86_64__
    [CPU_AVX2] = &avx2_routines,
    [CPU_AVX512] = &avx512_routines,
    [CPU_AVX512_BF16] = &avx512_bf16_routines,
#endif
};

const struct routines *processor_routines(enum cpu_instructions instructions)
{
    return routine_tables[instructions];
}

enum cpu_instructions cpu_best_instructions(void)
{
#ifdef __x86_64__
    /* Every processor with these two has F16C as well. */
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return CPU_PORTABLE;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
        return CPU_AVX2;
    return __builtin_cpu_supports("avx512bf16") ? CPU_AVX512_BF16 : CPU_AVX512;
#else
    return CPU_PORTABLE;
#endif
}

void processor_name(char *name, size_t size)
{
    char brand[49] = "";
#ifdef __x86_64__
    for (size_t part = 0; part < 3; part++) {
        unsigned words[4] = {0};
        __get_cpuid(0x80000002 + (unsigned)part, &words[0], &words[1], &words[2], &words[3]);
        memcpy(brand + part * sizeof words, words, sizeof words);
    }
#endif
    size_t length = strlen(brand);
    while (length > 0 && brand[length - 1] == ' ')
        brand[--length] = '\0';
    (void)snprintf(name, size, "%s", length > 0 ? brand + strspn(brand, " ") : "CPU");
}
