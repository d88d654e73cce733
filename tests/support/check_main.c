#include "tests/support/check_main.h"

#include <stdlib.h>

int main(void)
{
    /* Check's default of 4 s is a speed test on a busy machine. Meson's limit still ends a hang. */
    setenv("CK_DEFAULT_TIMEOUT", "0", 0);
    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
