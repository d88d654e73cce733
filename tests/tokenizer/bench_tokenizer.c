/* bench_tokenizer FOLDER TEXT_FILE: the time to load a tokenizer, and to encode a text and runs of
 * one character at two lengths each. */
#include <stdio.h>

#include "base/arithmetic.h"
#include "base/file.h"
#include "runtime/text/tokenizer/tokenizer.h"
#include "tests/support/cpu_time.h"

static bool time_encoding(const struct tokenizer *tokenizer, const char *name, const char *unit,
                          size_t least_bytes, struct error *err)
{
    SCOPED_BUFFER text = {0};
    while (text.length < least_bytes && !text.failed)
        buffer_append_string(&text, unit);
    SCOPED_TOKEN_LIST tokens = {0};
    double start = cpu_milliseconds();
    if (!buffer_check(&text, err) ||
        !tokenizer_encode(tokenizer, text.data, text.length, NULL, &tokens, err))
        return false;
    printf("%-9s %9zu bytes %9zu tokens %8.1f ms\n", name, text.length, tokens.count,
           cpu_milliseconds() - start);
    return true;
}

static bool run(const char *folder, const char *text_path, struct error *err)
{
    double start = cpu_milliseconds();
    SCOPED(tokenizer) *tokenizer = tokenizer_load(folder, err);
    if (!tokenizer)
        return false;
    printf("load      %9u entries %24.1f ms\n", tokenizer_size(tokenizer),
           cpu_milliseconds() - start);

    SCOPED_BUFFER text = {0};
    if (!file_read(text_path, 1 << 26, &text, err))
        return false;
    if (!text.data || !text.data[0])
        return error_set(err, ERROR_INVALID, "%s holds no text", text_path);
    const char *const cases[][2] = {
        {"text", text.data}, {"q", "q"}, {"newlines", "\n"}, {"ha", "ha"}, {"spaces", " "}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t bytes = i == 0 ? text.length : 300000;
        if (!time_encoding(tokenizer, cases[i][0], cases[i][1], bytes, err) ||
            !time_encoding(tokenizer, cases[i][0], cases[i][1], 10 * bytes, err))
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    struct error err = {.message = "usage: bench_tokenizer FOLDER TEXT_FILE"};
    if (argc == 3 && run(argv[1], argv[2], &err))
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "%s\n", err.message);
    return EXIT_FAILURE;
}
