/* Stands in for libFuzzer: gives a target each seed in a folder, whole and cut short. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/file.h"
#include "base/log.h"
#include "base/scoped.h"
#include "tests/fuzz/target.h"

enum {
    MAX_SEED_BYTES = 1 << 20,
    CUTS = 16,
};

static bool replay_seed(const char *path, struct error *err)
{
    SCOPED_BUFFER seed = {0};
    if (!file_read(path, MAX_SEED_BYTES, &seed, err))
        return false;
    log_info("replaying %s", path);
    for (size_t cut = 0; cut <= CUTS; cut++) {
        /* A block of the exact size lets AddressSanitizer see a read past the end. */
        size_t length = seed.length * cut / CUTS;
        SCOPED_MEMORY uint8_t *input = malloc(MAX(length, 1));
        if (!input)
            return error_out_of_memory(err);
        memcpy(input, seed.data, length);
        LLVMFuzzerTestOneInput(input, length);
    }
    return true;
}

static bool replay_folder(const char *folder, struct error *err)
{
    SCOPED_MEMORY char *pattern = path_join(folder, "*", err);
    if (!pattern)
        return false;
    __attribute__((cleanup(globfree))) glob_t seeds = {0};
    if (glob(pattern, 0, NULL, &seeds) != 0)
        return error_set(err, ERROR_NOT_FOUND, "%s holds no seeds", folder);
    for (size_t i = 0; i < seeds.gl_pathc; i++) {
        if (!replay_seed(seeds.gl_pathv[i], err))
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    struct error err = {.message = "give one folder of seeds"};
    if (argc == 2 && replay_folder(argv[1], &err))
        return EXIT_SUCCESS;
    log_error("%s", err.message);
    return EXIT_FAILURE;
}
