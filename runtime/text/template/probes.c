#include "runtime/text/template/probes.h"

#include <stdio.h>

#include "base/arithmetic.h"
#include "base/json.h"
#include "runtime/text/template/history/adapt.h"
#include "runtime/text/template/jinja/values/string_operations.h"

enum {
    PROBE_STEPS = 200000, /* So that an endless template does not hold up the start. */
    MAX_CHATS_PER_RULE = 3,
};

/* A probe is JSON with ' for ". Each @ becomes a word of its own, which must reach the prompt. */
#define MARK "probe"
#define TURN(role, members) "{'role': '" role "', " members "},"
#define TEXT_IN(role) TURN(role, "'content': '@'")
#define PARTS_IN(role) TURN(role, "'content': [{'text': '@'}, {'text': '@'}]")
#define CALL_OF(id, arguments)                                                                     \
    "{'id': '" id "', 'function': {'name': 'look_up', 'arguments': " arguments "}}"
#define ONE_CALL CALL_OF("call00001", "{'key': '@'}")
#define CALLS_WITH(members, calls) TURN("assistant", members "'tool_calls': [" calls "]")
#define RESULT_OF(id) TURN("tool", "'content': '@', 'name': 'look_up', 'tool_call_id': '" id "'")

#define SYSTEM TEXT_IN("system")
#define DEVELOPER TEXT_IN("developer")
#define USER TEXT_IN("user")
#define ANSWER TEXT_IN("assistant")
#define CALL CALLS_WITH("", ONE_CALL)
#define RESULT RESULT_OF("call00001")
#define EXCHANGE SYSTEM USER ANSWER USER
#define TOOL_ROUND SYSTEM USER CALL RESULT ANSWER USER
#define TOOL_WITH(members) "{'type': 'function', 'function': {" members "}},"
#define TOOL_NAMED(name)                                                                           \
    TOOL_WITH("'name': '" name "', 'description': 'Looks up a key.', 'parameters': {'type': "      \
              "'object', 'properties': {'key': {'type': 'string', 'description': 'A key.'}}, "     \
              "'required': ['key']}")
#define TOOL_TAKING(property)                                                                      \
    TOOL_WITH("'name': 'look_up', 'description': 'Looks up a key.', 'parameters': {'type': "       \
              "'object', 'properties': {" property "}}")

struct rule {
    uint64_t adaptations;
    const char *chats[MAX_CHATS_PER_RULE];
    const char *tools; /* If set, the rule is only for chats with tools. */
    bool is_preferred; /* Taken whenever it works, not only where the chats fail without it. */
};

/* A rule is taken if its chats fail without it and pass with it, given the rules taken before. So
 * a chat that the template renders whole is left as it is. */
static const struct rule rules[] = {
    {ADAPT_ONLY_PARTS, .chats = {USER ANSWER USER}},
    {ADAPT_SYSTEM_AS_USER, .chats = {EXCHANGE}},
    {ADAPT_TOOLS_AS_TEXT | ADAPT_CALLS_AS_TEXT, .chats = {EXCHANGE}, .tools = TOOL_NAMED("@")},
    {ADAPT_DESCRIBE_TOOLS, .chats = {EXCHANGE}, .tools = TOOL_WITH("'name': '@'")},
    {ADAPT_DEFAULTS_AS_TEXT, .chats = {EXCHANGE},
     .tools = TOOL_TAKING("'@': {'type': 'integer', 'enum': [1, 2], 'default': 1}")},
    {ADAPT_DESCRIBE_KEYWORD_PARAMETERS, .chats = {EXCHANGE},
     .tools = TOOL_TAKING("'description': {'type': 'string', 'description': '@'}")},
    {ADAPT_PART_QUOTED_HEADERS,
     .chats = {SYSTEM USER TURN("assistant", "'content': '@ <|channel|>final<|message|>'") USER}},
    {ADAPT_JOIN_USERS, .chats = {SYSTEM USER USER ANSWER USER}},
    {ADAPT_JOIN_ASSISTANTS, .chats = {SYSTEM USER ANSWER ANSWER USER}},
    {ADAPT_JOIN_LEADING_SYSTEM, .chats = {SYSTEM DEVELOPER EXCHANGE, DEVELOPER EXCHANGE}},
    {ADAPT_FOLD_SYSTEM_AFTER_USER,
     .chats = {SYSTEM USER SYSTEM ANSWER USER SYSTEM SYSTEM, SYSTEM USER DEVELOPER ANSWER USER}},
    {ADAPT_FOLD_SYSTEM_AFTER_ANSWER,
     .chats = {SYSTEM USER ANSWER SYSTEM USER ANSWER SYSTEM, SYSTEM USER ANSWER DEVELOPER USER}},
    {ADAPT_FOLD_SYSTEM_WITHIN_TURN, .chats = {SYSTEM USER SYSTEM USER ANSWER SYSTEM ANSWER USER}},
    {ADAPT_DROP_EMPTY_ANSWERS, .chats = {EXCHANGE TURN("assistant", "'content': ''") USER}},

    {ADAPT_STRING_ARGUMENTS, .chats = {TOOL_ROUND}},
    {ADAPT_NULL_CONTENT, .chats = {TOOL_ROUND}},
    {ADAPT_NULL_CONTENT | ADAPT_STRING_ARGUMENTS, .chats = {TOOL_ROUND}},
    {ADAPT_CALLS_AS_TEXT, .chats = {TOOL_ROUND}},
    {ADAPT_SHORT_IDS, .chats = {SYSTEM USER CALLS_WITH("", CALL_OF("1", "{}")) RESULT_OF("1")}},
    {ADAPT_NAME_RESULTS,
     .chats = {SYSTEM USER CALL TURN("tool", "'content': '@', 'tool_call_id': 'call00001'")}},
    {ADAPT_NAME_RESULTS,
     .chats = {SYSTEM USER CALL TURN("tool", "'content': '@', 'tool_call_id': 'call00002'")}},
    {ADAPT_WRAP_TEXT_ARGUMENTS,
     .chats = {SYSTEM USER CALLS_WITH("", CALL_OF("call00001", "'@'")) RESULT}},
    {ADAPT_WRAP_OTHER_ARGUMENTS,
     .chats = {SYSTEM USER CALLS_WITH("", CALL_OF("call00001", "['@']")) RESULT}},
    {ADAPT_ONE_CALL_A_TURN,
     .chats = {SYSTEM USER CALLS_WITH("", ONE_CALL "," CALL_OF("call00002", "{'key': '@'}"))
                   RESULT RESULT_OF("call00002")}},
    /* Some templates take content beside calls for reasoning, and drop it once it is old. */
    {ADAPT_CONTENT_BEFORE_CALLS,
     .chats = {SYSTEM USER CALLS_WITH("'content': '@', ", ONE_CALL) RESULT,
               SYSTEM USER CALLS_WITH("'content': 'So.', ", ONE_CALL) RESULT ANSWER USER}},
    {ADAPT_LATER_CONTENT_BEFORE_CALLS,
     .chats = {SYSTEM USER CALL RESULT CALLS_WITH("'content': '@', ", ONE_CALL) RESULT,
               SYSTEM USER CALL RESULT CALLS_WITH("'content': 'So.', ", ONE_CALL)
                   RESULT ANSWER USER}},
    {ADAPT_CONTENT_IN_RESULT,
     .chats = {SYSTEM USER CALL RESULT CALLS_WITH("'content': '@', ", ONE_CALL) RESULT}},
    {ADAPT_STRAY_RESULTS_AS_TEXT,
     .chats = {SYSTEM USER RESULT, SYSTEM USER ANSWER RESULT ANSWER USER}},
    {ADAPT_ANSWER_BEFORE_USER, .chats = {SYSTEM USER CALL RESULT USER, SYSTEM USER CALL USER}},
    {ADAPT_START_WITH_USER, .chats = {SYSTEM ANSWER USER, SYSTEM CALL RESULT ANSWER USER}},
    {ADAPT_START_WITH_USER_OR_SYSTEM, .chats = {ANSWER USER}},
    {ADAPT_HAVE_A_USER, .chats = {SYSTEM}},
    {ADAPT_HAVE_A_USER, .chats = {ANSWER}},
    {ADAPT_HAVE_A_USER, .chats = {SYSTEM}, .tools = TOOL_NAMED("@")},
    {ADAPT_FOLD_SYSTEM_AFTER_RESULT,
     .chats = {SYSTEM USER CALL RESULT SYSTEM ANSWER USER, SYSTEM USER CALL RESULT DEVELOPER,
               SYSTEM USER RESULT SYSTEM ANSWER USER}},

    {ADAPT_THINKING_MEMBER,
     .chats = {SYSTEM USER CALLS_WITH("'reasoning': '@', ", ONE_CALL) RESULT}},
    {ADAPT_THINKING_PART,
     .chats = {SYSTEM USER CALLS_WITH("'reasoning': '@', 'content': '@', ", ONE_CALL) RESULT}},
    {ADAPT_CONTENT_AS_THINKING,
     .chats = {SYSTEM USER CALLS_WITH("'reasoning': '@', 'content': '@', ", ONE_CALL) RESULT}},

    {ADAPT_LEADING_SYSTEM_PARTS, .chats = {PARTS_IN("system") USER}, .is_preferred = true},
    {ADAPT_LATER_SYSTEM_PARTS, .chats = {SYSTEM USER PARTS_IN("system") ANSWER USER},
     .is_preferred = true},
    {ADAPT_USER_PARTS, .chats = {SYSTEM PARTS_IN("user") ANSWER PARTS_IN("user")},
     .is_preferred = true},
    {ADAPT_ASSISTANT_PARTS, .chats = {SYSTEM USER PARTS_IN("assistant") USER},
     .is_preferred = true},
};

struct prober {
    struct workspace *space; /* Holds the probes' JSON, and a lack of memory in any of them. */
    struct prompt_style style;
    const char *tools;
};

static const json_t *parse_list(const struct prober *prober, const char *items, size_t *marks)
{
    SCOPED_BUFFER text = {0};
    buffer_append_byte(&text, '[');
    for (; items[1]; items++) { /* Without the last comma. */
        if (*items == '@')
            buffer_printf(&text, MARK "%02zu", (*marks)++);
        else
            buffer_append(&text, *items == '\'' ? "\"" : items, 1);
    }
    buffer_append_byte(&text, ']');
    struct error err;
    json_t *list = buffer_check(&text, &err) ? json_parse(text.data, text.length, &err) : NULL;
    if (!list)
        workspace_fail_with(prober->space, &err);
    return list ? workspace_keep_json(prober->space, list) : NULL;
}

static struct chat make_chat(const struct prober *prober, const char *messages, size_t *marks)
{
    struct chat chat = {.messages = parse_list(prober, messages, marks),
                        .add_generation_prompt = true};
    chat.tools = prober->tools ? parse_list(prober, prober->tools, marks) : NULL;
    return chat;
}

/* Any other failure is an answer, but this one would teach something false. */
static void check_memory(const struct prober *prober, const struct workspace *space)
{
    if (space->failed && space->error.code == ERROR_MEMORY)
        workspace_fail_with(prober->space, &space->error);
}

static struct text render(const struct prober *prober, struct workspace *space,
                          const struct chat *chat)
{
    space->steps = JINJA_MAX_STEPS - PROBE_STEPS;
    struct text text = prompt_render(space, &prober->style, chat).text;
    check_memory(prober, space);
    return text;
}

/* A template that does not read parts may print their list, as Python or JSON spell it. */
static bool shows(struct workspace *space, struct text prompt, size_t mark)
{
    char spelling[sizeof MARK + 20];
    (void)snprintf(spelling, sizeof spelling, MARK "%02zu", mark);
    size_t at = text_find(space, prompt, text_of_string(spelling));
    if (at == TEXT_NOT_FOUND)
        return false;
    struct text before =
        text_strip(space, text_slice(prompt, 0, at), TEXT_END, value_string(TEXT("'\": ")));
    return !text_ends_with(before, TEXT("'text")) && !text_ends_with(before, TEXT("\"text"));
}

static bool passes(const struct prober *prober, const char *messages)
{
    size_t marks = 0;
    struct chat chat = make_chat(prober, messages, &marks);
    SCOPED_WORKSPACE space = {0};
    struct text prompt = render(prober, &space, &chat);
    for (size_t mark = 0; mark < marks; mark++) {
        if (!shows(&space, prompt, mark))
            return false;
    }
    return !space.failed;
}

static bool all_pass(const struct prober *prober, const struct rule *rule, uint64_t added)
{
    struct prober trial = *prober;
    trial.style.adaptations |= added;
    trial.tools = rule->tools ? rule->tools : prober->tools;
    for (size_t i = 0; i < MAX_CHATS_PER_RULE && rule->chats[i]; i++) {
        if (!passes(&trial, rule->chats[i]))
            return false;
    }
    return true;
}

static void learn_adaptations(struct prober *prober)
{
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        if (rule->tools && !prober->tools)
            continue;
        if ((rule->is_preferred || !all_pass(prober, rule, 0)) &&
            all_pass(prober, rule, rule->adaptations))
            prober->style.adaptations |= rule->adaptations;
    }
}

/* Straight through Jinja, which takes any role. Words are in lower case, and the role is "role". */
static struct text render_role(const struct prober *prober, struct workspace *space,
                               const char *role)
{
    size_t marks = 0;
    const json_t *chat = parse_list(prober, DEVELOPER USER, &marks);
    struct value messages = value_from_json(space, chat, true);
    if (space->failed || messages.kind != VALUE_LIST)
        return TEXT("");
    members_set(space, messages.list.items[0].dict, "role", value_string(text_of_string(role)));
    struct value named = value_from_json(space, prober->style.named_tokens, false);
    struct dict variables = named.kind == VALUE_DICT ? *named.dict : (struct dict){0};
    members_set(space, &variables, "messages", messages);
    members_set(space, &variables, "tools", value_none());
    struct text text =
        text_change_case(space, jinja_render(prober->style.jinja, space, variables), CASE_LOWER);
    return text_replace(space, text, text_of_string(role), TEXT("role"), TEXT_NO_LIMIT);
}

/* Many templates print whatever role they are given, though their model has never seen it. */
static bool knows_developer(const struct prober *prober)
{
    SCOPED_WORKSPACE space = {.steps = JINJA_MAX_STEPS - PROBE_STEPS};
    SCOPED_WORKSPACE other = {.steps = JINJA_MAX_STEPS - PROBE_STEPS};
    struct text developer = render_role(prober, &space, "developer");
    struct text stranger = text_replace(&other, render_role(prober, &other, "stranger"),
                                        TEXT("developer"), TEXT("role"), TEXT_NO_LIMIT);
    check_memory(prober, &space);
    check_memory(prober, &other);
    return shows(&space, developer, 0) && (other.failed || !text_equal(developer, stranger));
}

/* Takes over `value`. */
static struct text render_with(const struct prober *prober, struct workspace *space,
                               const char *variable, json_t *value)
{
    size_t marks = 0;
    struct chat chat = make_chat(prober, SYSTEM USER, &marks);
    chat.variables = workspace_keep_json(prober->space, json_pack("{so}", variable, value));
    return render(prober, space, &chat);
}

static bool is_a_switch(const struct prober *prober, const char *variable)
{
    SCOPED_WORKSPACE on = {0};
    SCOPED_WORKSPACE off = {0};
    struct text with = render_with(prober, &on, variable, json_true());
    struct text without = render_with(prober, &off, variable, json_false());
    return !on.failed && !off.failed && !text_equal(with, without);
}

static struct effort_style learn_efforts(const struct prober *prober)
{
    static const char *const switches[] = {"enable_thinking", "thinking"};
    struct effort_style style = {0};
    for (size_t i = 0; i < COUNT_OF(switches) && !style.thinking_switch; i++)
        style.thinking_switch = is_a_switch(prober, switches[i]) ? switches[i] : NULL;

    /* A template that prints any word tells nothing. Its model knows the original three. */
    SCOPED_WORKSPACE space = {0};
    bool prints_any =
        shows(&space, render_with(prober, &space, "reasoning_effort", json_string(MARK "99")), 99);
    for (enum effort effort = EFFORT_NONE; effort < EFFORT_COUNT; effort++) {
        workspace_release(&space);
        render_with(prober, &space, "reasoning_effort", json_string(effort_name(effort)));
        style.lacks[effort] =
            space.failed || (prints_any && (effort < EFFORT_LOW || effort > EFFORT_HIGH));
    }
    return style;
}

static void check_simplest_chat(const struct prober *prober)
{
    size_t marks = 0;
    struct chat chat = make_chat(prober, USER, &marks);
    SCOPED_WORKSPACE space = {0};
    render(prober, &space, &chat);
    if (space.failed && space.error.code == ERROR_UNSUPPORTED)
        workspace_fail_with(prober->space, &space.error);
}

bool probes_learn(struct prompt_style *style, bool with_tools, struct error *err)
{
    SCOPED_WORKSPACE space = {0};
    struct prober prober = {&space, *style, with_tools ? TOOL_NAMED("look_up") : NULL};
    if (!with_tools)
        check_simplest_chat(&prober);
    if (!knows_developer(&prober))
        prober.style.adaptations |= ADAPT_DEVELOPER_AS_SYSTEM;
    learn_adaptations(&prober);
    prober.style.effort = learn_efforts(&prober);
    *style = prober.style;
    return workspace_check(&space, err);
}
