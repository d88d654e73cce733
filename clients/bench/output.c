#include "clients/bench/output.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/scoped.h"

void bench_print(const struct bench_config *config, struct buffer *text)
{
    FILE *out = config->json_file && strcmp(config->json_file, "-") == 0 ? stderr : stdout;
    (void)fputs(buffer_string(text), out);
    (void)fflush(out);
    buffer_release(text);
}

bool bench_write_json(const char *path, const json_t *document, size_t flags, struct error *err)
{
    SCOPED_MEMORY char *dumped = json_dumps(document, flags);
    if (!dumped)
        return error_out_of_memory(err);
    SCOPED_BUFFER text = {0};
    buffer_printf(&text, "%s\n", dumped);
    return file_write(path, &text, err);
}

bool bench_write_figures(const char *path, const json_t *document, struct error *err)
{
    return bench_write_json(path, document, JSON_INDENT(2) | JSON_REAL_PRECISION(7), err);
}
