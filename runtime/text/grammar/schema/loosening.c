#include "runtime/text/grammar/schema/loosening.h"

#include "runtime/text/grammar/terms/automaton.h"
#include "runtime/text/grammar/terms/regex.h"

enum {
    TRIAL_STEPS = 2 * 1000 * 1000,
    TRIAL_BYTES = 16 << 20,
};

bool pattern_is_dropped(struct terms *terms, const char *pattern, size_t length)
{
    if (!terms->loosens || terms->budget->failed)
        return false;
    struct budget trial = {.steps_left = TRIAL_STEPS, .bytes_left = TRIAL_BYTES, .when_spent = ""};
    struct terms apart = {0};
    terms_start(&apart, &trial);
    struct automaton automaton = automaton_build(&apart, regex_found(&apart, pattern, length));
    automaton_release(&automaton);
    terms_release(&apart);
    budget_release(&trial);
    if (trial.error.code == ERROR_MEMORY)
        budget_fail_memory(terms->budget);
    budget_spend(terms->budget, TRIAL_STEPS - trial.steps_left);
    return trial.failed;
}
