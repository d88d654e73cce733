#include "clients/chat/prompt.h"

#include <errno.h>
#include <histedit.h>
#include <langinfo.h>
#include <locale.h>
#include <string.h>

enum {
    HISTORY_LINES = 1000,
};

/* The history stays in memory: what users ask is not written to disk. */
struct prompt {
    EditLine *editor;
    History *history;
    bool continuing;
};

static const char *prompt_text(EditLine *editor)
{
    const struct prompt *prompt;
    el_get(editor, EL_CLIENTDATA, &prompt);
    return prompt->continuing ? ". " : "> ";
}

/* In a locale of ASCII, libedit would drop all other letters. */
static void choose_utf8(void)
{
    if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
        (void)setlocale(LC_CTYPE, "C.UTF-8");
}

struct prompt *prompt_new(struct error *err)
{
    choose_utf8();
    SCOPED(prompt) *prompt = calloc(1, sizeof *prompt);
    if (prompt) {
        prompt->editor = el_init("bulkhead", stdin, stdout, stderr);
        prompt->history = history_init();
    }
    if (!prompt || !prompt->editor || !prompt->history) {
        error_out_of_memory(err);
        return NULL;
    }
    HistEvent event;
    history(prompt->history, &event, H_SETSIZE, HISTORY_LINES);
    history(prompt->history, &event, H_SETUNIQUE, 1);
    el_set(prompt->editor, EL_CLIENTDATA, prompt);
    el_set(prompt->editor, EL_PROMPT, prompt_text);
    el_set(prompt->editor, EL_EDITOR, "emacs");
    el_set(prompt->editor, EL_SIGNAL, 1);
    el_set(prompt->editor, EL_HIST, history, prompt->history);
    el_source(prompt->editor, NULL);
    return MOVE(prompt);
}

void prompt_free(struct prompt *prompt)
{
    if (!prompt)
        return;
    if (prompt->editor)
        el_end(prompt->editor);
    if (prompt->history)
        history_end(prompt->history);
    free(prompt);
}

enum prompt_result prompt_read(struct prompt *prompt, struct buffer *message)
{
    for (prompt->continuing = false;; prompt->continuing = true) {
        int count;
        const char *line = el_gets(prompt->editor, &count);
        if (!line)
            return count < 0 && errno == EINTR ? PROMPT_INTERRUPTED : PROMPT_END;
        size_t length = strcspn(line, "\n");
        bool goes_on = length > 0 && line[length - 1] == '\\';
        buffer_append(message, line, length - goes_on);
        if (!goes_on)
            break;
        buffer_append_byte(message, '\n');
    }
    HistEvent event;
    if (message->length > 0)
        history(prompt->history, &event, H_ENTER, message->data);
    return PROMPT_LINE;
}
