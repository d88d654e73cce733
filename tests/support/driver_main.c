#include "tests/support/driver_main.h"

#include <stdio.h>

#include "base/scoped.h"

int main(void)
{
    SCOPED_MEMORY char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, stdin)) > 0;) {
        struct error err = {0};
        SCOPED_JSON *request = json_parse(line, (size_t)length, &err);
        SCOPED_JSON *answer = request ? driver_answer(request, &err) : NULL;
        if (!answer)
            answer = json_pack("{s:s, s:i}", "error", err.message, "code", err.code);
        if (json_dumpf(answer, stdout, JSON_COMPACT | JSON_ENCODE_ANY) != 0 || puts("") < 0 ||
            fflush(stdout) != 0)
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
