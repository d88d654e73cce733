/* Three depths of the template code, chosen by what a request holds:
 *   template and variables   Jinja alone
 *   template and messages    a chat, to text
 *   folder and messages      a chat, to tokens; the template is optional */
#include "runtime/text/template/probes.h"
#include "tests/support/driver_main.h"

static const char *const thinking_names[] = {"undecided", "open", "over"};

static struct chat read_chat(const json_t *request)
{
    return (struct chat){
        .messages = json_member(request, "messages"),
        .tools = json_member(request, "tools"),
        .variables = json_member(request, "variables"),
        .reasoning_effort = json_member(request, "reasoning_effort"),
        .add_generation_prompt = json_is_true(json_member(request, "add_generation_prompt")),
        .continue_final_message = json_is_true(json_member(request, "continue_final_message")),
        .add_special_tokens = json_is_true(json_member(request, "add_special_tokens")),
    };
}

/* The text in pieces, each with whether it is the client's. */
static json_t *describe(struct text text)
{
    json_t *pieces = json_array();
    for (size_t start = 0, end; start < text.length; start = end) {
        end = text_origin_end(text, start);
        json_array_append_new(pieces, json_pack("[s%b]", text.bytes + start, end - start,
                                                text_is_from_client(text, start)));
    }
    return pieces;
}

/* Tests ask about one template many times in a row, so the last one's probes are kept. */
static bool learn(struct prompt_style *style, const json_t *source, bool with_tools,
                  struct error *err)
{
    static struct {
        json_t *source;
        struct prompt_style style;
    } known[2];
    if (!json_equal(known[with_tools].source, source)) {
        if (!probes_learn(style, with_tools, err))
            return error_prefix(err, "at load");
        json_decref(known[with_tools].source);
        known[with_tools].source = json_incref((json_t *)source);
        known[with_tools].style = *style;
    }
    style->adaptations = known[with_tools].style.adaptations;
    style->effort = known[with_tools].style.effort;
    return true;
}

static json_t *render(const json_t *request, struct error *err)
{
    const json_t *source = json_member(request, "template");
    SCOPED(jinja) *jinja = jinja_new(json_string_value(source), json_string_length(source), err);
    if (!jinja) {
        error_prefix(err, "at load");
        return NULL;
    }
    SCOPED_WORKSPACE space = {0};
    struct chat chat = read_chat(request);
    struct prompt_text prompt = {0};
    if (json_object_get(request, "messages")) {
        struct prompt_style style = {.jinja = jinja,
                                     .named_tokens = json_member(request, "named_tokens")};
        if (!learn(&style, source, json_array_size(chat.tools) > 0, err))
            return NULL;
        if (json_is_true(json_member(request, "unadapted")))
            style.adaptations = 0;
        prompt = prompt_render(&space, &style, &chat);
    } else {
        struct value variables = value_from_json(&space, chat.variables, true);
        prompt.text = jinja_render(
            jinja, &space, variables.kind == VALUE_DICT ? *variables.dict : (struct dict){0});
    }
    if (!workspace_check(&space, err))
        return NULL;
    return json_pack("{so ss sI sI}", "pieces", describe(prompt.text), "thinking",
                     thinking_names[prompt.thinking], "steps", (json_int_t)space.steps, "memory",
                     (json_int_t)space.memory_bytes);
}

static json_t *tokenize(const json_t *request, const char *folder, struct error *err)
{
    SCOPED(tokenizer) *tokenizer = tokenizer_load(folder, err);
    const char *override = json_string_value(json_member(request, "template"));
    SCOPED(chat_template) *template =
        tokenizer ? chat_template_load(folder, override, tokenizer, err) : NULL;
    struct chat chat = read_chat(request);
    struct chat_prompt prompt = {0};
    bool applied = template && chat_template_apply(template, &chat, &prompt, err);
    json_t *ids = applied ? json_array() : NULL;
    for (size_t i = 0; ids && i < prompt.tokens.count; i++)
        json_array_append_new(ids, json_integer(prompt.tokens.ids[i]));
    token_list_release(&prompt.tokens);
    return ids;
}

json_t *driver_answer(const json_t *request, struct error *err)
{
    const char *folder = json_string_value(json_member(request, "folder"));
    return folder ? tokenize(request, folder, err) : render(request, err);
}
