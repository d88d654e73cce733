/* A build step that writes what else comes from the option tables: the man page, shell
 * completion and the manual's list. */
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/file.h"
#include "config/help.h"
#include "config/vllm/flags.h"

#define FOR_EACH_COMMAND(command)                                                                  \
    for (const struct command *const *at = all_commands, *(command) = *at; (command);              \
         (command) = *++at)

/* An option's parts as text. */
struct entry {
    struct buffer synopsis;
    struct buffer explanation;
    struct buffer words; /* With spaces between them. */
    bool takes_path;
};

static struct entry entry_of(const struct option_spec *option)
{
    const char *placeholder = option->placeholder ? option->placeholder : "";
    struct entry entry = {
        .takes_path = strcmp(placeholder, "FILE") == 0 || strcmp(placeholder, "MODEL") == 0,
    };
    option_write_synopsis(&entry.synopsis, option);
    option_write_explanation(&entry.explanation, option);
    option_write_words(&entry.words, option, " ");
    return entry;
}

static void entry_release(struct entry *entry)
{
    buffer_release(&entry->synopsis);
    buffer_release(&entry->explanation);
    buffer_release(&entry->words);
}

#define SCOPED_ENTRY __attribute__((cleanup(entry_release))) struct entry

/* Puts a backslash before each of `special`. */
static void write_escaped(struct buffer *out, const char *text, const char *special)
{
    for (; *text; text++)
        buffer_printf(out, "%s%c", strchr(special, *text) ? "\\" : "", *text);
}

static void write_roff_line(struct buffer *out, const char *before, const char *text,
                            const char *after)
{
    buffer_append_string(out, before);
    write_escaped(out, text, "-");
    buffer_printf(out, "%s\n", after);
}

static void write_man_command(struct buffer *out, const struct command *command)
{
    buffer_printf(out, ".SH \"bulkhead %s\"\n", command->name);
    write_roff_line(out, "", command->description, "");
    for (const struct option_spec *option = command->options; option->name; option++) {
        SCOPED_ENTRY entry = entry_of(option);
        if (option->section)
            buffer_printf(out, ".SS %s\n", option->section);
        write_roff_line(out, ".TP\n\\fB", buffer_string(&entry.synopsis), "\\fR");
        write_roff_line(out, "", buffer_string(&entry.explanation), "");
    }
}

static void write_man(struct buffer *out)
{
    buffer_append_string(out, ".TH BULKHEAD 1 \"\" \"bulkhead " BULKHEAD_VERSION "\"\n"
                              ".nh\n.ad l\n.SH NAME\n"
                              "bulkhead \\- serve language models with exactly repeatable replies\n"
                              ".SH SYNOPSIS\n.nf\n");
    FOR_EACH_COMMAND (command) {
        help_write_usage(out, command);
        buffer_append_byte(out, '\n');
    }
    buffer_append_string(out, ".fi\n.SH DESCRIPTION\n"
                              "Bulkhead serves a model over the OpenAI API, on GPUs or the CPU. "
                              "The same request gets the same reply, whatever else is running.\n");
    FOR_EACH_COMMAND (command)
        write_man_command(out, command);
    buffer_append_string(
        out, ".SH ENVIRONMENT\n"
             "Each option is also a variable: \\-\\-max\\-num\\-seqs is BULKHEAD_MAX_NUM_SEQS. "
             "Those of chat begin with BULKHEAD_CHAT_, and those of bench with BULKHEAD_BENCH_.\n"
             ".SH FILES\n.TP\n/etc/bulkhead/bulkhead.yaml\nThe settings of bulkhead.service.\n"
             ".SH \"EXIT STATUS\"\n0 on success, 1 on failure, and 2 for wrong settings.\n");
}

static void write_bash_command(struct buffer *out, const struct command *command)
{
    SCOPED_BUFFER flags = {0};
    buffer_printf(out, "    %s)\n        case $previous in\n", command->name);
    for (const struct option_spec *option = command->options; option->name; option++) {
        SCOPED_ENTRY entry = entry_of(option);
        buffer_printf(&flags, " --%s", option->name);
        if (option->kind == OPTION_TOGGLE)
            buffer_printf(&flags, " --no-%s", option->name);
        if (option_is_switch(option))
            continue;
        buffer_printf(out, "        --%s%s%s) ", option->name, option->short_name ? " | -" : "",
                      option->short_name ? option->short_name : "");
        if (entry.takes_path)
            buffer_append_string(out, "compopt -o default ;;\n");
        else
            buffer_printf(out, "words='%s' ;;\n", buffer_string(&entry.words));
    }
    if (command->first_is_operand)
        buffer_append_string(out, "        \"${COMP_WORDS[1]}\") [[ $current == -* ]] || "
                                  "{ compopt -o default; return; } ;;&\n");
    buffer_printf(out, "        *) words='--help%s' ;;\n        esac\n        ;;\n",
                  buffer_string(&flags));
}

static void write_bash(struct buffer *out)
{
    buffer_append_string(out, "_bulkhead() {\n"
                              "    local current=$2 previous=$3 words=\n"
                              "    COMPREPLY=()\n"
                              "    case ${COMP_WORDS[1]} in\n");
    FOR_EACH_COMMAND (command)
        write_bash_command(out, command);
    buffer_append_string(out, "    esac\n    [[ $COMP_CWORD -eq 1 ]] && words='--help --version");
    FOR_EACH_COMMAND (command)
        buffer_printf(out, " %s", command->name);
    buffer_append_string(out,
                         "'\n"
                         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
                         "}\n"
                         "complete -F _bulkhead bulkhead\n");
}

static void write_zsh_option(struct buffer *out, const struct option_spec *option,
                             const char *negation)
{
    SCOPED_ENTRY entry = entry_of(option);
    buffer_printf(out, " \\\n        \"--%s%s[", negation, option->name);
    write_escaped(out, option->help, "\"$`[]");
    buffer_append_byte(out, ']');
    if (entry.takes_path)
        buffer_append_string(out, ":path:_files");
    else if (!option_is_switch(option))
        buffer_printf(out, ":value:(%s)", buffer_string(&entry.words));
    buffer_append_byte(out, '"');
}

static void write_zsh(struct buffer *out)
{
    buffer_append_string(out,
                         "#compdef bulkhead\n\nif ((CURRENT == 2)); then\n    _values command");
    FOR_EACH_COMMAND (command)
        buffer_printf(out, " \\\n        \"%s[%s]\"", command->name, command->summary);
    buffer_append_string(out, "\n    return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in\n");
    FOR_EACH_COMMAND (command) {
        buffer_printf(out, "%s)\n    _arguments%s", command->name,
                      command->first_is_operand ? " '1:model:_files -/'" : "");
        for (const struct option_spec *option = command->options; option->name; option++) {
            write_zsh_option(out, option, "");
            if (option->kind == OPTION_TOGGLE)
                write_zsh_option(out, option, "no-");
        }
        buffer_append_string(out, "\n    ;;\n");
    }
    buffer_append_string(out, "esac\n");
}

static void write_markdown_command(struct buffer *out, const struct command *command)
{
    buffer_append_string(out, "\n## ");
    help_write_usage(out, command);
    buffer_append_string(out, "\n\n");
    write_escaped(out, command->description, "*");
    buffer_append_byte(out, '\n');
    for (const struct option_spec *option = command->options; option->name; option++) {
        SCOPED_ENTRY entry = entry_of(option);
        if (option->section)
            buffer_printf(out, "\n| %s | |\n|---|---|\n", option->section);
        buffer_append_string(out, "| `");
        write_escaped(out, buffer_string(&entry.synopsis), "|");
        buffer_append_string(out, "` | ");
        write_escaped(out, buffer_string(&entry.explanation), "|*<");
        buffer_append_string(out, " |\n");
    }
}

static void write_vllm_flag(struct buffer *out, const struct vllm_flag *flag)
{
    buffer_printf(out, "`--%s`", flag->name);
    if (flag->exception.word)
        buffer_printf(out, " (refused with `%s`)", flag->exception.word);
    if (!flag->neutral)
        return;
    for (size_t i = 0; flag->neutral[i]; i++)
        buffer_printf(out, "%s`%s`", i == 0 ? " (unless " : " or ", flag->neutral[i]);
    buffer_append_byte(out, ')');
}

static void write_vllm_group(struct buffer *out, const struct vllm_group *group)
{
    for (const struct vllm_flag *flag = group->flags; flag->name; flag++) {
        buffer_append_string(out, flag == group->flags ? "| " : ", ");
        write_vllm_flag(out, flag);
    }
    buffer_append_string(out, " | ");
    if (group->verdict == VLLM_ALIAS)
        buffer_printf(out, "`--%s`", group->option);
    else
        write_escaped(out, group->reason, "*<");
    buffer_append_string(out, " |\n");
}

static void write_vllm_table(struct buffer *out, const char *heading, enum vllm_verdict verdict)
{
    buffer_printf(out, "\n| %s | |\n|---|---|\n", heading);
    for (const struct vllm_group *const *table = vllm_tables; *table; table++) {
        for (const struct vllm_group *group = *table; group->flags; group++) {
            if (group->verdict == verdict)
                write_vllm_group(out, group);
        }
    }
}

static void write_markdown(struct buffer *out)
{
    buffer_append_string(out, "<!-- Written by `ninja -C build update-docs` from config/. -->\n"
                              "# Options\n\n"
                              "[Configuration](configuration.md) tells how to give them.\n");
    FOR_EACH_COMMAND (command)
        write_markdown_command(out, command);
    buffer_append_string(out, "\n## vLLM's other flags\n");
    write_vllm_table(out, "Another name for an option", VLLM_ALIAS);
    write_vllm_table(out, "Accepted with a notice", VLLM_NOTED);
    write_vllm_table(out, "Refused", VLLM_REFUSED);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*write)(struct buffer *);
    } formats[] = {
        {"man", write_man},
        {"bash", write_bash},
        {"zsh", write_zsh},
        {"markdown", write_markdown},
    };
    struct error err = {.message = "usage: reference man|bash|zsh|markdown FILE"};
    for (size_t i = 0; argc == 3 && i < COUNT_OF(formats); i++) {
        if (strcmp(argv[1], formats[i].name) != 0)
            continue;
        SCOPED_BUFFER text = {0};
        formats[i].write(&text);
        if (file_write(argv[2], &text, &err))
            return EXIT_SUCCESS;
    }
    log_error("%s", err.message);
    return EXIT_FAILURE;
}
