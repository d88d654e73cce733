/* bench_tokenizer FOLDER TEXT_FILE: the time to load a tokenizer, and to encode a text and runs of
 * one character at two lengths each. */
#include <stdio.h>

#include "base/file.h"
#include "runtime/text/tokenizer/tokenizer.h"
#include "tests/support/cpu_time.h"

enum {
    MAX_TEXT_BYTES = 64 << 20,
    RUN_BYTES = 300000,
};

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

static bool time_two_lengths(const struct tokenizer *tokenizer, const char *name, const char *unit,
                             size_t bytes, struct error *err)
{
    return time_encoding(tokenizer, name, unit, bytes, err) &&
           time_encoding(tokenizer, name, unit, 10 * bytes, err);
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
    if (!file_read(text_path, MAX_TEXT_BYTES, &text, err))
        return false;
    if (!text.data || !text.data[0])
        return error_set(err, ERROR_INVALID, "%s holds no text", text_path);
    return time_two_lengths(tokenizer, "text", text.data, text.length, err) &&
           time_two_lengths(tokenizer, "q", "q", RUN_BYTES, err) &&
           time_two_lengths(tokenizer, "newlines", "\n", RUN_BYTES, err) &&
           time_two_lengths(tokenizer, "ha", "ha", RUN_BYTES, err) &&
           time_two_lengths(tokenizer, "spaces", " ", RUN_BYTES, err);
}

int main(int argc, char **argv)
{
    struct error err = {.message = "usage: bench_tokenizer FOLDER TEXT_FILE"};
    if (argc == 3 && run(argv[1], argv[2], &err))
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "%s\n", err.message);
    return EXIT_FAILURE;
}
