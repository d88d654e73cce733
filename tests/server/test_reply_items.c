/* What any wire format may rely on, seen through one that writes its items down. */
#include "server/api/reply/reply.h"
#include "tests/support/check_main.h"

static bool begin(struct reply *reply, struct buffer *out)
{
    buffer_printf(out, "begin(%zu) ", reply->answer_count);
    return true;
}

static void add(struct reply *reply, const struct reply_item *item, struct buffer *out)
{
    static const char *const blocks[] = {[BLOCK_TEXT] = "text", [BLOCK_REASONING] = "reasoning"};
    const char *name = item->block == BLOCK_CALL ? item->call_name : blocks[item->block];
    switch (item->kind) {
    case REPLY_OPEN:
        buffer_printf(out, "<%s>", name);
        break;
    case REPLY_EXTEND:
        buffer_append(out, item->text, item->length);
        break;
    case REPLY_CLOSE:
        buffer_printf(out, "</%s>", name);
        break;
    case REPLY_TOKEN:
        rope_append_rope(reply->output, &item->answer->openings[0].recent);
        buffer_append_string(out, item->answer->finish ? "." : "|");
        break;
    case REPLY_SCORE:
        buffer_printf(&item->answer->parts[0].recent.bytes, "[%d]", item->token);
        break;
    case REPLY_VECTOR:
        ck_abort_msg("a reply of text has a vector");
    }
}

static const struct wire_format recorder = {.begin = begin, .add = add};

static const struct config config;
static struct model_description description;
static const struct served_model model = {.config = &config, .description = &description};

static struct prompt prompt;
static struct generation_request request;
static struct reply *reply;
static struct rope stream;

static void start(void)
{
    ck_assert(token_list_append(&prompt.tokens, 7, &(struct error){0}));
    ck_assert(token_list_append(&prompt.tokens, 8, &(struct error){0}));
    ck_assert(prompt_spell(&prompt, true, &(struct error){0}));
    request.format = &recorder;
    request.prompts = &prompt;
    request.prompt_count = 1;
    reply = reply_new(&model, &request, "id", &stream.bytes, &(struct error){0});
    ck_assert_ptr_nonnull(reply);
}

static void tear_down(void)
{
    reply_free(reply);
    rope_release(&stream);
    prompt_release(&prompt);
    request = (struct generation_request){0};
}

static bool send_token(uint32_t choice, const char *text, enum finish_reason finish)
{
    struct event event = {
        .kind = EVENT_TOKEN,
        .cached_tokens = 1,
        .choice = choice,
        .finish = finish,
        .text = text,
        .text_length = strlen(text),
    };
    return reply_add(reply, 0, &event, &stream, &(struct error){0});
}

START_TEST(each_block_is_closed_before_the_next_opens)
{
    request.spec.choice_count = 1;
    request.is_chat = true;
    request.reply_rules.choice = TOOL_CHOICE_AUTO;
    start();
    ck_assert(send_token(0, "<think>a", FINISH_NONE));
    ck_assert(send_token(0, "b</think>c", FINISH_NONE));
    ck_assert(send_token(0, "<tool_call>{\"name\": \"f\", ", FINISH_NONE));
    ck_assert(send_token(0, "\"arguments\": {", FINISH_NONE));
    ck_assert(send_token(0, "}}</tool_call>d", FINISH_STOP));
    ck_assert_str_eq(stream.bytes.data, "begin(1) <reasoning>a|b</reasoning><text>c||</text>"
                                        "<f>{|}</f><text>d</text>.");
    ck_assert_uint_eq(reply->answers[0].call_count, 1);
}
END_TEST

static void score_prompt_for_two_answers(void)
{
    request.spec.choice_count = 2;
    request.spec.score_prompt = true;
    start();
    struct event score = {.kind = EVENT_SCORE, .position = 1, .cached_tokens = 1};
    ck_assert(reply_add(reply, 0, &score, &stream, &(struct error){0}));
}

START_TEST(a_prompt_opens_each_of_its_answers_and_counts_once)
{
    score_prompt_for_two_answers();
    ck_assert(send_token(1, "<think>", FINISH_LENGTH));
    ck_assert(send_token(0, "", FINISH_LENGTH));
    ck_assert_str_eq(stream.bytes.data, "begin(2) <text><think></text>[7][8].[7][8].");
    ck_assert_uint_eq(reply_held_bytes(reply), strlen("[7][8]") + strlen("[7,8]"));
    ck_assert_uint_eq(reply->usage.prompt_tokens, 2);
    ck_assert_uint_eq(reply->usage.cached_tokens, 1);
    ck_assert_uint_eq(reply->usage.completion_tokens, 2);
}
END_TEST

START_TEST(a_stream_holds_a_prompt_until_its_last_answer_begins)
{
    request.stream = true;
    score_prompt_for_two_answers();
    ck_assert(send_token(1, "", FINISH_NONE));
    ck_assert(send_token(1, "", FINISH_LENGTH));
    ck_assert_uint_eq(reply_held_bytes(reply), strlen("[7][8]") + strlen("[7,8]"));
    ck_assert(send_token(0, "", FINISH_NONE));
    ck_assert_uint_eq(reply_held_bytes(reply), 0);
}
END_TEST

START_TEST(a_token_that_fails_writes_nothing)
{
    request.spec.choice_count = 1;
    start();
    ck_assert(send_token(0, "a", FINISH_NONE));
    reply->answers[0].parts[0].recent.bytes.failed = true;
    ck_assert(!send_token(0, "b", FINISH_NONE));
    ck_assert_str_eq(stream.bytes.data, "begin(1) <text>a|");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("reply items");
    TCase *order = tcase_create("order");
    tcase_add_checked_fixture(order, NULL, tear_down);
    tcase_add_test(order, each_block_is_closed_before_the_next_opens);
    tcase_add_test(order, a_prompt_opens_each_of_its_answers_and_counts_once);
    tcase_add_test(order, a_stream_holds_a_prompt_until_its_last_answer_begins);
    tcase_add_test(order, a_token_that_fails_writes_nothing);
    suite_add_tcase(suite, order);
    return suite;
}
