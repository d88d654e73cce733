/* bench_grammar FOLDER CASES: for each case in a JSON file, the time to compile its `schema` or
 * `regex`, and to make each mask and advance while its `output` is written by a new matcher. */
#include <stdio.h>

#include "base/arithmetic.h"
#include "runtime/text/grammar/grammar.h"
#include "tests/support/cpu_time.h"

enum {
    ROUNDS = 20,
    MAX_TOKENS = 4096,
};

struct bench {
    struct tokenizer *tokenizer;
    struct grammar_vocabulary *vocabulary;
    uint32_t *mask;
    double compiles[ROUNDS];
    double masks[ROUNDS * MAX_TOKENS];
    double advances[ROUNDS * MAX_TOKENS];
    size_t step_count;
};

static int compare_times(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static double percentile(double *times, size_t count, size_t percent)
{
    qsort(times, count, sizeof *times, compare_times);
    return times[(count - 1) * percent / 100];
}

static struct grammar *compile(struct bench *bench, const json_t *sample, struct error *err)
{
    SCOPED(grammar_builder) *builder = grammar_builder_new(bench->vocabulary, err);
    if (!builder)
        return NULL;
    const json_t *regex = json_member(sample, "regex");
    struct grammar_part root =
        regex ? grammar_regex(builder, json_string_value(regex), json_string_length(regex))
              : grammar_json_schema(builder, json_member(sample, "schema"));
    return grammar_compile(builder, root, err);
}

static bool run_round(struct bench *bench, const json_t *sample, const struct token_list *tokens,
                      size_t round, struct error *err)
{
    double start = cpu_milliseconds();
    SCOPED(grammar) *grammar = compile(bench, sample, err);
    bench->compiles[round] = cpu_milliseconds() - start;
    SCOPED(grammar_matcher) *matcher = grammar ? grammar_matcher_new(grammar, err) : NULL;
    if (!matcher)
        return false;
    for (size_t i = 0; i < MIN(tokens->count, MAX_TOKENS); i++) {
        start = cpu_milliseconds();
        if (!grammar_matcher_fill_mask(matcher, bench->mask, err))
            return false;
        double middle = cpu_milliseconds();
        if (!grammar_matcher_advance(matcher, tokens->ids[i], err))
            return error_prefix(err, "at token %zu", i);
        bench->advances[bench->step_count] = cpu_milliseconds() - middle;
        bench->masks[bench->step_count++] = middle - start;
    }
    return true;
}

static bool run_case(struct bench *bench, const char *name, const json_t *sample, struct error *err)
{
    const json_t *output = json_member(sample, "output");
    SCOPED_TOKEN_LIST tokens = {0};
    if (!tokenizer_encode(bench->tokenizer, json_string_value(output), json_string_length(output),
                          NULL, &tokens, err))
        return false;
    bench->step_count = 0;
    for (size_t round = 0; round < ROUNDS; round++)
        if (!run_round(bench, sample, &tokens, round, err))
            return error_prefix(err, "%s", name);
    size_t steps = bench->step_count;
    printf("%-28s %6zu %8.2f %8.3f %8.3f %8.3f %8.3f\n", name, tokens.count,
           percentile(bench->compiles, ROUNDS, 50), percentile(bench->masks, steps, 50),
           percentile(bench->masks, steps, 90), percentile(bench->masks, steps, 99),
           percentile(bench->advances, steps, 50));
    return true;
}

static bool run(const char *folder, const char *cases_path, struct error *err)
{
    SCOPED(tokenizer) *tokenizer = tokenizer_load(folder, err);
    SCOPED_JSON *cases = tokenizer ? json_parse_file(cases_path, err) : NULL;
    if (!cases)
        return false;
    uint32_t size = tokenizer_size(tokenizer);
    double start = cpu_milliseconds();
    SCOPED(grammar_vocabulary) *vocabulary = grammar_vocabulary_new(tokenizer, size, NULL, 0, err);
    if (!vocabulary)
        return false;
    printf("Indexed %u tokens in %.0f ms. Times are in ms.\n", size, cpu_milliseconds() - start);
    SCOPED_MEMORY uint32_t *mask = calloc(DIVIDE_UP(size, 32), sizeof *mask);
    SCOPED_MEMORY struct bench *bench = calloc(1, sizeof *bench);
    if (!mask || !bench)
        return error_out_of_memory(err);
    bench->tokenizer = tokenizer;
    bench->vocabulary = vocabulary;
    bench->mask = mask;

    printf("%-28s tokens  compile mask p50      p90      p99  advance\n", "case");
    const char *name;
    json_t *sample;
    json_object_foreach (cases, name, sample)
        if (!run_case(bench, name, sample, err))
            return false;
    return true;
}

int main(int argc, char **argv)
{
    struct error err = {.message = "usage: bench_grammar FOLDER CASES"};
    if (argc == 3 && run(argv[1], argv[2], &err))
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "%s\n", err.message);
    return EXIT_FAILURE;
}
