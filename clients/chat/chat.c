/* `bulkhead chat`: a dialogue on a terminal, or one answer in a pipe. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/ascii.h"
#include "clients/chat/conversation.h"
#include "clients/chat/prompt.h"
#include "clients/clients.h"
#include "clients/terminal.h"

static volatile sig_atomic_t interrupted;

struct screen {
    bool shows_reasoning;
    bool takes_styles;
    bool in_mid_line;
    bool after_reasoning;
};

static void show(struct screen *screen, const char *text, size_t length, bool dim)
{
    SCOPED_BUFFER safe = {0};
    terminal_append_text(&safe, text, length);
    if (safe.length == 0)
        return;
    screen->in_mid_line = safe.data[safe.length - 1] != '\n';
    dim &= screen->takes_styles;
    printf("%s%s%s", dim ? "\033[2m" : "", safe.data, dim ? "\033[0m" : "");
    (void)fflush(stdout);
}

static void end_line(struct screen *screen)
{
    if (screen->in_mid_line)
        show(screen, "\n", 1, false);
}

static void show_reply_text(void *context, enum reply_part part, const char *text, size_t length)
{
    struct screen *screen = context;
    bool is_reasoning = part == REPLY_REASONING;
    if (is_reasoning && !screen->shows_reasoning)
        return;
    if (screen->after_reasoning && !is_reasoning) {
        end_line(screen);
        show(screen, "\n", 1, false);
    }
    screen->after_reasoning = is_reasoning;
    show(screen, text, length, is_reasoning);
}

static void show_remark(struct screen *screen, const char *remark)
{
    end_line(screen);
    show(screen, remark, strlen(remark), true);
    show(screen, "\n\n", 2, false);
}

static void show_summary(struct screen *screen, const struct reply_summary *summary)
{
    SCOPED_BUFFER line = {0};
    const char *ending = "";
    if (summary->stopped)
        ending = "stopped after ";
    else if (summary->cut_short)
        ending = "cut at ";
    buffer_printf(&line, "[%s%u token%s", ending, summary->tokens, summary->tokens == 1 ? "" : "s");
    if (summary->last_token > summary->first_token)
        buffer_printf(&line, ", %.1f tok/s",
                      (summary->tokens - 1) / (summary->last_token - summary->first_token));
    if (summary->first_token > 0)
        buffer_printf(&line, ", first in %.0f ms", summary->first_token * 1000);
    if (summary->seed != -1)
        buffer_printf(&line, ", seed %" PRId64, summary->seed);
    buffer_append_byte(&line, ']');
    show_remark(screen, buffer_string(&line));
}

static bool ask(struct conversation *conversation, const struct buffer *message,
                struct screen *screen, struct reply_summary *summary, struct error *err)
{
    struct reply_listener listener = {show_reply_text, screen, &interrupted};
    interrupted = false;
    screen->after_reasoning = false;
    bool answered =
        conversation_say(conversation, message->data, message->length, &listener, summary, err);
    end_line(screen);
    return answered;
}

static bool read_piped_message(struct buffer *message, struct error *err)
{
    char block[4096];
    for (size_t length; (length = fread(block, 1, sizeof block, stdin)) > 0;) {
        buffer_append(message, block, length);
        if (message->failed || message->length > MAX_EVENT_BYTES)
            return error_set(err, ERROR_TOO_LARGE, "standard input is too large");
    }
    if (ferror(stdin))
        return error_set_errno(err, "cannot read standard input");
    while (message->length > 0 && byte_is_one_of(message->data[message->length - 1], "\r\n"))
        buffer_truncate(message, message->length - 1);
    if (message->length == 0)
        return error_set(err, ERROR_INVALID, "standard input holds no message");
    return true;
}

static bool answer_pipe(struct client *client, const struct chat_config *config, struct error *err)
{
    SCOPED_BUFFER message = {0};
    if (!read_piped_message(&message, err))
        return false;
    SCOPED(conversation) *conversation = conversation_new(client, config, err);
    struct screen screen = {0};
    struct reply_summary summary;
    if (!conversation || !ask(conversation, &message, &screen, &summary, err))
        return false;
    return !ferror(stdout) || error_set(err, ERROR_SYSTEM, "cannot write standard output");
}

static void note_interrupt(int signal_number)
{
    (void)signal_number;
    interrupted = true;
}

/* Returns when the user leaves, or wants a new conversation. */
static bool talk(struct conversation *conversation, struct prompt *prompt, struct screen *screen,
                 bool *leaving, struct error *err)
{
    for (;;) {
        SCOPED_BUFFER message = {0};
        enum prompt_result result = prompt_read(prompt, &message);
        if (!buffer_check(&message, err))
            return false;
        if (result != PROMPT_LINE)
            show(screen, "\n", 1, false);
        *leaving = result == PROMPT_END || strcmp(buffer_string(&message), "/exit") == 0;
        if (*leaving || strcmp(buffer_string(&message), "/new") == 0)
            return true;
        if (result == PROMPT_INTERRUPTED || message.length == 0)
            continue;

        struct reply_summary summary;
        if (ask(conversation, &message, screen, &summary, err))
            show_summary(screen, &summary);
        else
            log_error("%s", err->message);
    }
}

static bool run_dialogue(struct client *client, const struct chat_config *config, struct error *err)
{
    struct screen screen = {
        .shows_reasoning = true,
        .takes_styles = terminal_takes_styles(STDOUT_FILENO),
    };
    SCOPED(prompt) *prompt = prompt_new(err);
    if (!prompt)
        return false;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interrupt}, NULL);

    for (bool leaving = false; !leaving;) {
        SCOPED_BUFFER greeting = {0};
        buffer_printf(&greeting,
                      "Talking to %s. Ctrl-C stops a reply, /new starts afresh, Ctrl-D leaves.",
                      client_model(client));
        show_remark(&screen, buffer_string(&greeting));
        SCOPED(conversation) *conversation = conversation_new(client, config, err);
        if (!conversation || !talk(conversation, prompt, &screen, &leaving, err))
            return false;
    }
    return true;
}

bool chat_run(const struct chat_config *config, struct error *err)
{
    SCOPED(client) *client = client_connect(&config->endpoint, 0, err);
    if (!client)
        return false;
    if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
        return run_dialogue(client, config, err);
    return answer_pipe(client, config, err);
}
