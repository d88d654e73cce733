/* The `bulkhead` command: picks a subcommand and hands it the remaining arguments. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

enum {
    EXIT_USAGE = 2
};

struct subcommand {
    const char *name;
    int (*run)(int argc, char **argv); /* argv[0] is the subcommand's name. */
    const char *summary;               /* NULL hides it: the server starts those itself. */
};

static int help_main(int argc, char **argv);
static int version_main(int argc, char **argv);

static const struct subcommand subcommands[] = {
    {"version", version_main, "Print the version"},
    {"help", help_main, "Print this list"},
    {"--version", version_main, NULL},
    {"--help", help_main, NULL},
    {"-h", help_main, NULL},
    {NULL, NULL, NULL},
};

static void print_usage(FILE *out)
{
    (void)fputs("Usage: bulkhead COMMAND [OPTION]...\n\nCommands:\n", out);
    for (const struct subcommand *subcommand = subcommands; subcommand->name; subcommand++) {
        if (subcommand->summary)
            (void)fprintf(out, "  %-9s%s\n", subcommand->name, subcommand->summary);
    }
    (void)fputs("\n`bulkhead COMMAND --help` lists a command's options.\n", out);
}

static int help_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    print_usage(stdout);
    return EXIT_SUCCESS;
}

static int version_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    (void)puts("bulkhead " BULKHEAD_VERSION);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    for (const struct subcommand *subcommand = subcommands; subcommand->name; subcommand++) {
        if (strcmp(argv[1], subcommand->name) == 0)
            return subcommand->run(argc - 1, argv + 1);
    }
    log_error("there is no command \"%s\"; `bulkhead help` lists them", argv[1]);
    return EXIT_USAGE;
}
