#include "clients/chat/conversation.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "base/clock.h"
#include "clients/api/reply.h"

/* A signal that lands just before a wait is noticed this much later. */
static const double longest_wait = 0.1;

struct conversation {
    struct client *client;
    json_t *request;
    json_t *messages; /* The request's. */
};

struct turn {
    const struct reply_listener *listener;
    struct reply_summary *summary;
    double began;
    struct buffer answer;
    struct error failure;
};

static bool add_message(struct conversation *conversation, const char *role, const char *text,
                        size_t length, struct error *err)
{
    SCOPED_BUFFER valid = {0};
    buffer_append_as_utf8(&valid, text, length);
    if (!buffer_check(&valid, err))
        return false;
    json_t *message =
        json_pack("{s:s, s:s%}", "role", role, "content", buffer_string(&valid), valid.length);
    return json_array_append_new(conversation->messages, message) == 0 || error_out_of_memory(err);
}

static bool set_sampling(json_t *request, const struct chat_config *config)
{
    int failed = 0;
    if (config->temperature >= 0)
        failed |= json_object_set_new(request, "temperature", json_real(config->temperature));
    if (config->seed != -1)
        failed |= json_object_set_new(request, "seed", json_integer(config->seed));
    if (config->max_tokens != CONFIG_AUTO)
        failed |= json_object_set_new(request, "max_tokens", json_integer(config->max_tokens));
    return !failed;
}

static bool begin(struct conversation *conversation, const struct chat_config *config,
                  struct error *err)
{
    uint64_t random[2];
    if (getentropy(random, sizeof random) != 0)
        return error_set_errno(err, "cannot draw a salt");
    char salt[2 * sizeof random + 1];
    (void)snprintf(salt, sizeof salt, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);

    conversation->request = json_pack("{s:s, s:[], s:s, s:b, s:{s:b}}", "model",
                                      client_model(conversation->client), "messages", "cache_salt",
                                      salt, "stream", 1, "stream_options", "include_usage", 1);
    conversation->messages = json_member(conversation->request, "messages");
    if (!conversation->request || !set_sampling(conversation->request, config))
        return error_out_of_memory(err);
    return !config->system ||
           add_message(conversation, "system", config->system, strlen(config->system), err);
}

struct conversation *conversation_new(struct client *client, const struct chat_config *config,
                                      struct error *err)
{
    SCOPED(conversation) *conversation = calloc(1, sizeof *conversation);
    if (!conversation) {
        error_out_of_memory(err);
        return NULL;
    }
    conversation->client = client;
    return begin(conversation, config, err) ? MOVE(conversation) : NULL;
}

void conversation_free(struct conversation *conversation)
{
    if (conversation)
        json_decref(conversation->request);
    free(conversation);
}

static void pass_on(struct turn *turn, enum reply_part part, const json_t *text)
{
    if (json_string_length(text) == 0)
        return;
    struct reply_summary *summary = turn->summary;
    summary->last_token = clock_now() - turn->began;
    if (summary->tokens++ == 0)
        summary->first_token = summary->last_token;
    if (part == REPLY_CONTENT)
        buffer_append(&turn->answer, json_string_value(text), json_string_length(text));
    turn->listener->text(turn->listener->context, part, json_string_value(text),
                         json_string_length(text));
}

static bool read_event(void *context, const char *data, size_t length, struct error *err)
{
    struct turn *turn = context;
    SCOPED_JSON *event = reply_parse(data, length, err);
    if (!event)
        return false;
    const json_t *choice = reply_choice(event);
    pass_on(turn, REPLY_REASONING, choice_reasoning(choice));
    pass_on(turn, REPLY_CONTENT, choice_content(choice));

    struct reply_summary *summary = turn->summary;
    summary->cut_short |= json_string_is(json_member(choice, "finish_reason"), "length");
    json_to_integer(json_member(event, "seed"), &summary->seed);
    int64_t tokens;
    if (json_to_integer(json_member(json_member(event, "usage"), "completion_tokens"), &tokens))
        summary->tokens = (uint32_t)tokens;
    return buffer_check(&turn->answer, err);
}

static void end_reply(void *context, const struct error *failure)
{
    struct turn *turn = context;
    if (failure)
        turn->failure = *failure;
}

static bool stream_reply(struct conversation *conversation, struct turn *turn)
{
    static const struct call_handlers handlers = {read_event, end_reply};
    struct client *client = conversation->client;
    bool working = client_start(client, "/chat/completions", conversation->request, &handlers, turn,
                                &turn->failure);
    while (working && client_open_calls(client) > 0 && !*turn->listener->interrupted)
        working = client_wait(client, longest_wait, &turn->failure);
    turn->summary->stopped = client_open_calls(client) > 0;
    client_abandon_calls(client);
    return turn->failure.code == ERROR_NONE;
}

bool conversation_say(struct conversation *conversation, const char *text, size_t length,
                      const struct reply_listener *listener, struct reply_summary *summary,
                      struct error *err)
{
    *summary = (struct reply_summary){.seed = -1};
    size_t question = json_array_size(conversation->messages);
    if (!add_message(conversation, "user", text, length, err))
        return false;

    struct turn turn = {.listener = listener, .summary = summary, .began = clock_now()};
    bool answered =
        stream_reply(conversation, &turn) && turn.answer.length > 0 &&
        add_message(conversation, "assistant", turn.answer.data, turn.answer.length, &turn.failure);
    if (!answered)
        json_array_remove(conversation->messages, question);
    buffer_release(&turn.answer);
    *err = turn.failure;
    return err->code == ERROR_NONE;
}
