/* The edges of the CPU's conversions and exponentials, for each set of instructions. */
#include <float.h>

#include "base/arithmetic.h"
#include "kernels/cpu/simd/processor.h"
#include "tests/kernels/rounding.h"
#include "tests/support/check_main.h"

enum {
    SIGN_BIT = 0x8000
};

static const struct routines *routines_for(int instructions)
{
    return processor_routines((enum cpu_instructions)instructions);
}

static uint16_t narrowed(const struct routines *routines, float value, enum dtype dtype)
{
    uint16_t bits;
    routines->narrow(&bits, &value, 1, dtype);
    return bits;
}

static float widened(const struct routines *routines, uint32_t bits, enum dtype dtype)
{
    float value;
    routines->widen(&value, &(uint16_t){(uint16_t)bits}, 1, dtype);
    return value;
}

/* Every finite value, and the three FP32 values around the tie above it. */
static void check_format(const struct routines *routines, enum dtype dtype, uint32_t infinity)
{
    for (uint32_t bits = 0; bits < infinity; bits++) {
        float value = widened(routines, bits, dtype);
        float tie = (float)(value + spacing(dtype, value) / 2);
        bool right = encode_as(dtype, value) == bits && round_as(dtype, value) == value &&
                     widened(routines, bits | SIGN_BIT, dtype) == -value &&
                     narrowed(routines, -value, dtype) == (bits | SIGN_BIT) &&
                     narrowed(routines, nextafterf(tie, 0), dtype) == bits &&
                     narrowed(routines, tie, dtype) == bits + bits % 2 &&
                     narrowed(routines, nextafterf(tie, INFINITY), dtype) == bits + 1;
        if (!right)
            ck_abort_msg("%s, dtype %d: wrong around 0x%04X", routines->name, dtype, bits);
    }
    ck_assert(widened(routines, infinity, dtype) == INFINITY);
    ck_assert_uint_eq(narrowed(routines, FLT_MAX, dtype), infinity);
    ck_assert_uint_eq(narrowed(routines, -INFINITY, dtype), infinity | SIGN_BIT);

    static const uint32_t nans[] = {0x7F800001, 0x7FC00000, 0x7FFFFFFF, 0xFFFFFFFF};
    for (size_t i = 0; i < COUNT_OF(nans); i++) {
        float value;
        memcpy(&value, &nans[i], sizeof value);
        ck_assert(isnan(widened(routines, narrowed(routines, value, dtype), dtype)));
    }
}

START_TEST(every_16_bit_value_converts_and_ties_go_to_even)
{
    check_format(routines_for(_i), DTYPE_BFLOAT16, 0x7F80);
    check_format(routines_for(_i), DTYPE_FLOAT16, 0x7C00);
}
END_TEST

START_TEST(exponentials_agree_with_the_c_library)
{
    /* 2^17 evenly spaced powers from -80 to 88, near the ends of FP32's range. */
    double worst = 0;
    for (int run = 0; run < 4096; run++) {
        float powers[TILE_COLUMNS];
        float values[TILE_COLUMNS];
        for (int i = 0; i < TILE_COLUMNS; i++)
            values[i] = powers[i] = (float)(run * TILE_COLUMNS + i) * (168 / 0x1p17F) - 80;
        routines_for(_i)->exponentiate((struct runs){values, 1, TILE_COLUMNS}, 0, 1);
        for (int i = 0; i < TILE_COLUMNS; i++) {
            double error = fabs(values[i] / exp((double)powers[i]) - 1);
            worst = isnan(error) || error > worst ? error : worst; /* A NaN stays. */
        }
    }
    ck_assert_double_lt(worst, 2e-7);

    float edges[TILE_COLUMNS] = {0, -INFINITY, -FLT_MAX, FLT_MAX, NAN};
    routines_for(_i)->exponentiate((struct runs){edges, 1, TILE_COLUMNS}, 0, 1);
    ck_assert(edges[0] == 1 && edges[1] == 0 && edges[2] == 0);
    ck_assert(edges[3] == INFINITY && isnan(edges[4]));
}
END_TEST

START_TEST(nonlinearities_stay_finite_far_from_zero)
{
    for (int kind = NONLINEARITY_SILU; kind <= NONLINEARITY_GELU_TANH; kind++) {
        struct tile tile = {{{100, -100, 1e30F, -1e30F}}};
        routines_for(_i)->activate(&tile, 1, (enum nonlinearity)kind, false);
        const float *values = tile.values[0];
        ck_assert(values[0] == 100 && values[1] == 0 && values[2] == 1e30F && values[3] == 0);
    }
}
END_TEST

Suite *test_suite(void)
{
    int sets = (int)cpu_best_instructions() + 1;
    TCase *cases = tcase_create("routines");
    tcase_add_loop_test(cases, every_16_bit_value_converts_and_ties_go_to_even, 0, sets);
    tcase_add_loop_test(cases, exponentials_agree_with_the_c_library, 0, sets);
    tcase_add_loop_test(cases, nonlinearities_stay_finite_far_from_zero, 0, sets);
    Suite *suite = suite_create("cpu_routines");
    suite_add_tcase(suite, cases);
    return suite;
}
