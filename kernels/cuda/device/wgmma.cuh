/* Hopper's tensor cores, driven by four warps at once: 64 rows by N outputs, 32 bytes deep.
 * The instruction names each register of its sums, hence the lists. */
#pragma once

#include "kernels/cuda/device/mma.cuh"
#include "kernels/cuda/product/product.h"

/* Describes a tiled matrix in shared memory. `block_bytes` matters only for a transposed one. */
DEVICE uint64_t describe_tiled(uint32_t address, uint32_t block_bytes = CHUNK_BYTES)
{
    constexpr uint64_t SWIZZLE_128_BYTES = 1ULL << 62;
    constexpr uint64_t ROW_GROUP_STRIDE = uint64_t(SWIZZLE_ROWS * BLOCK_BYTES / 16) << 32;
    return SWIZZLE_128_BYTES | ROW_GROUP_STRIDE | (block_bytes / 16) << 16 |
           address % (1 << 18) / 16;
}

DEVICE uint64_t skip_bytes(uint64_t description, uint32_t bytes)
{
    return description + bytes / 16;
}

/* Keeps the compiler from moving uses of registers that a running wgmma owns. */
template <uint32_t Count>
DEVICE void pin(float (&sums)[Count])
{
#pragma unroll
    for (uint32_t i = 0; i < Count; i++)
        asm volatile("" : "+f"(sums[i])::"memory");
}

template <uint32_t Count>
DEVICE void pin(uint32_t (&sums)[Count])
{
#pragma unroll
    for (uint32_t &sum : sums)
        asm volatile("" : "+r"(sum)::"memory");
}

#if COMPILING_FOR_HOPPER
#define HOPPER_ASM(...) asm volatile(__VA_ARGS__)
#else
#define HOPPER_ASM(...) __trap()
#endif

DEVICE void wgmma_begin()
{
    HOPPER_ASM("wgmma.fence.sync.aligned;" ::: "memory");
}

DEVICE void wgmma_end()
{
    HOPPER_ASM("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* Waits until at most `Running` runs from wgmma_begin to wgmma_end are unfinished. */
template <uint32_t Running = 0>
DEVICE void wgmma_wait()
{
    HOPPER_ASM("wgmma.wait_group.sync.aligned %0;" ::"n"(Running) : "memory");
}

/* In a block of three warpgroups, the one that copies lends registers to the two that multiply. */
DEVICE void lend_registers()
{
    HOPPER_ASM("setmaxnreg.dec.sync.aligned.u32 40;");
}

DEVICE void borrow_registers()
{
    HOPPER_ASM("setmaxnreg.inc.sync.aligned.u32 232;");
}

/* clang-format off */
#define NAMES_4 "%0, %1, %2, %3"
#define NAMES_8 NAMES_4 ", %4, %5, %6, %7"
#define NAMES_12 NAMES_8 ", %8, %9, %10, %11"
#define NAMES_16 NAMES_12 ", %12, %13, %14, %15"
#define NAMES_20 NAMES_16 ", %16, %17, %18, %19"
#define NAMES_24 NAMES_20 ", %20, %21, %22, %23"
#define NAMES_28 NAMES_24 ", %24, %25, %26, %27"
#define NAMES_32 NAMES_28 ", %28, %29, %30, %31"
#define NAMES_40 NAMES_32 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define NAMES_48 NAMES_40 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define NAMES_52 NAMES_48 ", %48, %49, %50, %51"
#define NAMES_56 NAMES_52 ", %52, %53, %54, %55"
#define NAMES_64 NAMES_56 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define NAMES_80 NAMES_64 \
    ", %64, %65, %66, %67, %68, %69, %70, %71" \
    ", %72, %73, %74, %75, %76, %77, %78, %79"
#define NAMES_96 NAMES_80 \
    ", %80, %81, %82, %83, %84, %85, %86, %87" \
    ", %88, %89, %90, %91, %92, %93, %94, %95"
#define NAMES_104 NAMES_96 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define NAMES_112 NAMES_104 ", %104, %105, %106, %107, %108, %109, %110, %111"
#define NAMES_128 NAMES_112 \
    ", %112, %113, %114, %115, %116, %117, %118, %119" \
    ", %120, %121, %122, %123, %124, %125, %126, %127"

#define FOUR(kind, i) kind(sums[i]), kind(sums[i + 1]), kind(sums[i + 2]), kind(sums[i + 3])
#define EIGHT(kind, i) FOUR(kind, i), FOUR(kind, i + 4)
#define SIXTEEN(kind, i) EIGHT(kind, i), EIGHT(kind, i + 8)
#define SUMS_4(kind) FOUR(kind, 0)
#define SUMS_8(kind) SUMS_4(kind), FOUR(kind, 4)
#define SUMS_12(kind) SUMS_8(kind), FOUR(kind, 8)
#define SUMS_16(kind) SUMS_12(kind), FOUR(kind, 12)
#define SUMS_20(kind) SUMS_16(kind), FOUR(kind, 16)
#define SUMS_24(kind) SUMS_20(kind), FOUR(kind, 20)
#define SUMS_28(kind) SUMS_24(kind), FOUR(kind, 24)
#define SUMS_32(kind) SUMS_28(kind), FOUR(kind, 28)
#define SUMS_40(kind) SUMS_32(kind), EIGHT(kind, 32)
#define SUMS_48(kind) SUMS_40(kind), EIGHT(kind, 40)
#define SUMS_52(kind) SUMS_48(kind), FOUR(kind, 48)
#define SUMS_56(kind) SUMS_52(kind), FOUR(kind, 52)
#define SUMS_64(kind) SUMS_56(kind), EIGHT(kind, 56)
#define SUMS_80(kind) SUMS_64(kind), SIXTEEN(kind, 64)
#define SUMS_96(kind) SUMS_80(kind), SIXTEEN(kind, 80)
#define SUMS_104(kind) SUMS_96(kind), EIGHT(kind, 96)
#define SUMS_112(kind) SUMS_104(kind), EIGHT(kind, 104)
#define SUMS_128(kind) SUMS_112(kind), SIXTEEN(kind, 112)

/* `a`, `b` and `c` number the operands that follow the sums. */
#define WGMMA(shape, count, kind, a, b, c, ending)                                                 \
    HOPPER_ASM("{ .reg .pred add; setp.ne.u32 add, %" #c ", 0;\n"                                  \
               "wgmma.mma_async.sync.aligned." shape " {" NAMES_##count "}, %" #a ", %" #b         \
               ", add, 1, 1" ending "; }"                                                          \
               : SUMS_##count(kind) : "l"(left), "l"(right), "r"(uint32_t(add)))

/* sums = left x right, plus the sums themselves if `add`. Both operands are in shared memory. */
#define DEFINE_WGMMA(outputs, count, b, c)                                                         \
    template <product_format Format>                                                               \
    DEVICE void wgmma(float (&sums)[count], uint64_t left, uint64_t right, bool add)               \
    {                                                                                              \
        if constexpr (Format == PRODUCT_BF16)                                                      \
            WGMMA("m64n" #outputs "k16.f32.bf16.bf16", count, "+f", count, b, c, ", 0, 0");        \
        else if constexpr (Format == PRODUCT_FP16)                                                 \
            WGMMA("m64n" #outputs "k16.f32.f16.f16", count, "+f", count, b, c, ", 0, 0");          \
        else                                                                                       \
            WGMMA("m64n" #outputs "k32.f32.e4m3.e4m3", count, "+f", count, b, c, "");              \
    }

#define DEFINE_WGMMA_FP16_SUMS(outputs, count, b, c)                                               \
    template <product_format Format>                                                               \
    DEVICE void wgmma(uint32_t (&sums)[count], uint64_t left, uint64_t right, bool add)            \
    {                                                                                              \
        WGMMA("m64n" #outputs "k16.f16.f16.f16", count, "+r", count, b, c, ", 0, 0");              \
    }

#define WGMMA_FROM_REGISTERS(shape, count, operands, c, transposed)                                \
    HOPPER_ASM("{ .reg .pred add; setp.ne.u32 add, %" #c ", 0;\n"                                  \
               "wgmma.mma_async.sync.aligned." shape " {" NAMES_##count "}, " operands             \
               ", add, 1, 1, %" #transposed "; }"                                                  \
               : SUMS_##count("+f")                                                                \
               : "r"(left.at[0]), "r"(left.at[1]), "r"(left.at[2]), "r"(left.at[3]), "l"(right),   \
                 "r"(uint32_t(add)), "n"(int(Transposed)))

/* The same with the left operand in registers. */
#define DEFINE_WGMMA_FROM_REGISTERS(outputs, count, operands, c, d)                                \
    template <bool Half, bool Transposed>                                                          \
    DEVICE void wgmma(float (&sums)[count], const Fragment &left, uint64_t right, bool add)        \
    {                                                                                              \
        if constexpr (Half)                                                                        \
            WGMMA_FROM_REGISTERS("m64n" #outputs "k16.f32.f16.f16", count, operands, c, d);        \
        else                                                                                       \
            WGMMA_FROM_REGISTERS("m64n" #outputs "k16.f32.bf16.bf16", count, operands, c, d);      \
    }

DEFINE_WGMMA(16, 8, 9, 10)
DEFINE_WGMMA(32, 16, 17, 18)
DEFINE_WGMMA(48, 24, 25, 26)
DEFINE_WGMMA(64, 32, 33, 34)
DEFINE_WGMMA(80, 40, 41, 42)
DEFINE_WGMMA(96, 48, 49, 50)
DEFINE_WGMMA(112, 56, 57, 58)
DEFINE_WGMMA(128, 64, 65, 66)
DEFINE_WGMMA(160, 80, 81, 82)
DEFINE_WGMMA(192, 96, 97, 98)
DEFINE_WGMMA(208, 104, 105, 106)
DEFINE_WGMMA(224, 112, 113, 114)
DEFINE_WGMMA(256, 128, 129, 130)

DEFINE_WGMMA_FP16_SUMS(16, 4, 5, 6)
DEFINE_WGMMA_FP16_SUMS(32, 8, 9, 10)
DEFINE_WGMMA_FP16_SUMS(48, 12, 13, 14)
DEFINE_WGMMA_FP16_SUMS(64, 16, 17, 18)
DEFINE_WGMMA_FP16_SUMS(80, 20, 21, 22)
DEFINE_WGMMA_FP16_SUMS(96, 24, 25, 26)
DEFINE_WGMMA_FP16_SUMS(112, 28, 29, 30)
DEFINE_WGMMA_FP16_SUMS(128, 32, 33, 34)
DEFINE_WGMMA_FP16_SUMS(160, 40, 41, 42)
DEFINE_WGMMA_FP16_SUMS(192, 48, 49, 50)
DEFINE_WGMMA_FP16_SUMS(208, 52, 53, 54)
DEFINE_WGMMA_FP16_SUMS(224, 56, 57, 58)
DEFINE_WGMMA_FP16_SUMS(256, 64, 65, 66)

DEFINE_WGMMA_FROM_REGISTERS(16, 8, "{%8, %9, %10, %11}, %12", 13, 14)
DEFINE_WGMMA_FROM_REGISTERS(32, 16, "{%16, %17, %18, %19}, %20", 21, 22)
DEFINE_WGMMA_FROM_REGISTERS(48, 24, "{%24, %25, %26, %27}, %28", 29, 30)
DEFINE_WGMMA_FROM_REGISTERS(64, 32, "{%32, %33, %34, %35}, %36", 37, 38)
DEFINE_WGMMA_FROM_REGISTERS(128, 64, "{%64, %65, %66, %67}, %68", 69, 70)
/* clang-format on */
