/* bench_chat FOLDER [TEMPLATE]: the time to render and tokenize chats of about 100,000 and
 * 1,000,000 tokens, made of long messages and of short ones. The words are drawn at random. */
#include <stdio.h>

#include "base/arithmetic.h"
#include "base/rng.h"
#include "runtime/text/template/chat_template.h"
#include "tests/support/cpu_time.h"

/* Words from the vocabulary, so that each is about one token and few repeat. */
static void append_words(struct buffer *text, const struct tokenizer *tokenizer, size_t count,
                         struct rng *rng)
{
    while (count > 0) {
        struct token_bytes word =
            tokenizer_token_bytes(tokenizer, (int32_t)rng_below(rng, tokenizer_size(tokenizer)));
        if (word.length > 0 && word.data[0] == ' ') {
            buffer_append_as_utf8(text, word.data, word.length);
            count--;
        }
    }
}

static bool time_chat(const struct chat_template *template, const struct tokenizer *tokenizer,
                      size_t message_count, size_t words_each, struct error *err)
{
    struct rng rng = {1};
    SCOPED_JSON *messages = json_array();
    for (size_t i = 0; i < message_count; i++) {
        SCOPED_BUFFER text = {0};
        append_words(&text, tokenizer, words_each, &rng);
        json_t *message = json_pack("{ss ss}", "role", i % 2 ? "assistant" : "user", "content",
                                    buffer_string(&text));
        if (text.failed || json_array_append_new(messages, message) != 0)
            return error_out_of_memory(err);
    }

    struct chat chat = {.messages = messages, .add_generation_prompt = true};
    struct chat_prompt prompt = {0};
    double start = cpu_milliseconds();
    bool applied = chat_template_apply(template, &chat, &prompt, err);
    if (applied)
        printf("%6zu messages %8zu tokens %8.1f ms\n", message_count, prompt.tokens.count,
               cpu_milliseconds() - start);
    token_list_release(&prompt.tokens);
    return applied;
}

static bool run(const char *folder, const char *override, struct error *err)
{
    static const size_t shapes[][2] = {{101, 1000}, {1001, 1000}, {5001, 15}, {50001, 15}};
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
