/* bench_chat FOLDER [TEMPLATE]: the time from a request's bytes to its tokens, for chats of about
 * 100,000 and 1,000,000 tokens with 50 tools. The words are drawn at random. */
#include <stdio.h>

#include "base/arithmetic.h"
#include "base/rng.h"
#include "runtime/text/template/chat_template.h"
#include "tests/support/cpu_time.h"

enum {
    TOOL_COUNT = 50,
    PARAMETER_COUNT = 4,
    RUNS = 5,
};

struct writer {
    const struct tokenizer *tokenizer;
    struct rng rng;
    struct buffer body;
};

/* Words from the vocabulary, so that each is about one token and few repeat. */
static void write_words(struct writer *writer, size_t count)
{
    SCOPED_BUFFER text = {0};
    while (count > 0) {
        int32_t id = (int32_t)rng_below(&writer->rng, tokenizer_size(writer->tokenizer));
        struct token_bytes word = tokenizer_token_bytes(writer->tokenizer, id);
        if (word.length > 0 && word.data[0] == ' ') {
            buffer_append(&text, word.data, word.length);
            count--;
        }
    }
    writer->body.failed |= text.failed;
    json_write_string(&writer->body, buffer_string(&text), text.length);
}

static void write_tool(struct writer *writer, size_t index)
{
    struct buffer *body = &writer->body;
    buffer_printf(body, "{\"type\":\"function\",\"function\":{\"name\":\"tool%zu\",", index);
    buffer_append_string(body, "\"description\":");
    write_words(writer, 50);
    buffer_append_string(body, ",\"parameters\":{\"type\":\"object\",\"properties\":{");
    for (size_t i = 0; i < PARAMETER_COUNT; i++) {
        buffer_printf(body, "%s\"key%zu\":{\"type\":\"string\",\"description\":", i ? "," : "", i);
        write_words(writer, 10);
        buffer_append_byte(body, '}');
    }
    buffer_append_string(body, "}}}}");
}

/* A question, a call, its result and an answer, over and over. */
static void write_message(struct writer *writer, size_t index, size_t words)
{
    static const char *const openings[] = {
        "{\"role\":\"user\",",
        ("{\"role\":\"assistant\",\"tool_calls\":[{\"id\":\"call00001\",\"type\":\"function\","
         "\"function\":{\"name\":\"tool7\",\"arguments\":\"{\\\"key0\\\":\\\"a\\\"}\"}}],"),
        "{\"role\":\"tool\",\"tool_call_id\":\"call00001\",",
        "{\"role\":\"assistant\",",
    };
    buffer_printf(&writer->body, "%s\"content\":", openings[index % COUNT_OF(openings)]);
    write_words(writer, words);
    buffer_append_byte(&writer->body, '}');
}

static void write_request(struct writer *writer, size_t message_count, size_t words_each)
{
    for (size_t i = 0; i < TOOL_COUNT; i++) {
        buffer_append_string(&writer->body, i == 0 ? "{\"tools\":[" : ",");
        write_tool(writer, i);
    }
    for (size_t i = 0; i < message_count; i++) {
        buffer_append_string(&writer->body, i == 0 ? "],\"messages\":[" : ",");
        write_message(writer, i, words_each);
    }
    buffer_append_string(&writer->body, "]}");
}

/* Returns the number of tokens, or 0. */
static size_t read_request(const struct chat_template *template, const struct buffer *body,
                           struct error *err)
{
    SCOPED_JSON *request = json_parse(body->data, body->length, err);
    struct chat chat = {.messages = json_member(request, "messages"),
                        .tools = json_member(request, "tools"),
                        .add_generation_prompt = true};
    struct chat_prompt prompt = {0};
    bool applied = request && chat_template_apply(template, &chat, &prompt, err);
    size_t count = applied ? prompt.tokens.count : 0;
    token_list_release(&prompt.tokens);
    return count;
}

static int compare_times(const void *first, const void *second)
{
    double a = *(const double *)first;
    double b = *(const double *)second;
    return (a > b) - (a < b);
}

static bool time_chat(const struct chat_template *template, const struct tokenizer *tokenizer,
                      size_t message_count, size_t words_each, struct error *err)
{
    struct writer writer = {.tokenizer = tokenizer, .rng = {1}};
    write_request(&writer, message_count, words_each);
    SCOPED_BUFFER body = writer.body;
    double times[RUNS];
    size_t tokens = 0;
    for (size_t i = 0; i < RUNS; i++) {
        double start = cpu_milliseconds();
        tokens = buffer_check(&body, err) ? read_request(template, &body, err) : 0;
        if (tokens == 0)
            return false;
        times[i] = cpu_milliseconds() - start;
    }
    qsort(times, RUNS, sizeof *times, compare_times);
    printf("%6zu messages %8zu tokens %8.1f ms\n", message_count, tokens, times[RUNS / 2]);
    return true;
}

static bool run(const char *folder, const char *override, struct error *err)
{
    static const size_t shapes[][2] = {{91, 1000}, {2999, 15}, {991, 1000}, {32999, 15}};
    SCOPED(tokenizer) *tokenizer = tokenizer_load(folder, err);
    SCOPED(chat_template) *template =
        tokenizer ? chat_template_load(folder, override, tokenizer, err) : NULL;
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        if (!template || !time_chat(template, tokenizer, shapes[i][0], shapes[i][1], err))
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    struct error err = {.message = "usage: bench_chat FOLDER [TEMPLATE]"};
    if ((argc == 2 || argc == 3) && run(argv[1], argv[2], &err))
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "%s\n", err.message);
    return EXIT_FAILURE;
}
