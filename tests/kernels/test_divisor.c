/* The division that CUDA kernels use, against the processor's own. */
#include "base/arithmetic.h"
#include "base/rng.h"
#include "kernels/cuda/divisor.h"
#include "tests/support/check_main.h"

enum {
    LARGEST = INT32_MAX,
    SMALL_DIVISORS = 5000,
};

/* An error would show first beside a multiple, and beside a large one. */
static void check_beside_multiples(uint32_t value, struct rng *rng)
{
    struct divisor divisor = divisor_of(value);
    uint32_t last = LARGEST / value * value;
    uint32_t some = (1 + rng_below(rng, LARGEST / value)) * value;
    const uint32_t numbers[] = {0, value - 1, value, some - 1, some, last - 1, last, LARGEST};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (quotient_by(numbers[i], divisor) != numbers[i] / value ||
            remainder_by(numbers[i], divisor) != numbers[i] % value)
            ck_abort_msg("%u by %u", numbers[i], value);
    }
}

START_TEST(quotients_and_remainders_are_exact)
{
    struct rng rng = {1};
    for (uint32_t value = 1; value <= SMALL_DIVISORS; value++) {
        check_beside_multiples(value, &rng);
        check_beside_multiples(1 + rng_below(&rng, LARGEST >> value % 31), &rng);
    }
    for (uint32_t power = 2; power <= LARGEST; power *= 2) {
        for (uint32_t value = power - 1; value <= power + 1; value++)
            check_beside_multiples(value, &rng);
    }
    check_beside_multiples(LARGEST, &rng);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("divisor");
    tcase_add_test(cases, quotients_and_remainders_are_exact);
    Suite *suite = suite_create("divisor");
    suite_add_tcase(suite, cases);
    return suite;
}
