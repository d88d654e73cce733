"""POST /v1/messages. Anthropic's SDK judges the shape of every reply, event and error."""

import json

import pytest
from anthropic.types import ErrorResponse, Message, RawMessageStreamEvent
from pydantic import TypeAdapter
from script import (
    ARGUMENTS,
    ASK_WEATHER,
    CHAT_TOOL,
    FUNCTION,
    GREETING,
    MESSAGES_TOOL,
    PREAMBLE,
    SCHEMA,
    THOUGHT,
    say,
)
from support.chat_routes import COUNT_TOKENS, MESSAGES, named_events
from support.server import succeeded

EVENT = TypeAdapter(RawMessageStreamEvent)


HI = say("user", "Hi")
WEATHER = {"messages": [say("user", ASK_WEATHER)], "tools": [MESSAGES_TOOL]}


def join_block(events):
    start, *deltas, stop = events
    assert (start["type"], stop["type"]) == ("content_block_start", "content_block_stop")
    block = dict(start["content_block"])
    for event in deltas:
        [(key, piece)] = [item for item in event["delta"].items() if item[0] != "type"]
        block[key] = block.get(key, "") + piece
    if block["type"] == "tool_use":
        arguments = block.pop("partial_json", "{}")
        try:
            block["input"] = json.loads(arguments)
        except json.JSONDecodeError:
            block["input"] = {"invalid_json": arguments}
    return block


def without_ids(message):
    return message | {"id": None, "content": [block | {"id": None} for block in message["content"]]}


def create(server, **body):
    """Returns the plain reply, having checked that the stream's events add up to the same."""
    body = {"seed": 1, "max_tokens": 32000} | body
    plain = succeeded(server.post(MESSAGES, body))
    Message.model_validate_json(json.dumps(plain), strict=True)

    events = [event for event in named_events(server, MESSAGES, body) if event["type"] != "ping"]
    for event in events:
        EVENT.validate_json(json.dumps(event), strict=True)
    start, *middle, delta, stop = events
    assert stop["type"] == "message_stop"
    assert start["message"]["usage"]["input_tokens"] == delta["usage"]["input_tokens"]
    indices = [event["index"] for event in middle]
    assert indices == sorted(indices)
    blocks = [[event for event in middle if event["index"] == i] for i in range(len(set(indices)))]
    joined = {"content": [join_block(block) for block in blocks], "usage": delta["usage"]}
    assert without_ids(start["message"] | delta["delta"] | joined) == without_ids(plain)
    return plain


def count(server, **body):
    return succeeded(server.post(COUNT_TOKENS, body))["input_tokens"]


def text(*texts):
    return [{"type": "text", "text": each} for each in texts]


def test_text(server):
    reply = create(server, messages=[HI])
    assert (reply["content"], reply["stop_reason"]) == (text(GREETING), "end_turn")


def test_thinking_text_and_a_call(server):
    reply = create(server, **WEATHER)
    thinking, preamble, call = reply["content"]
    assert (thinking["thinking"], preamble["text"]) == (THOUGHT, PREAMBLE)
    assert (call["name"], call["input"], reply["stop_reason"]) == ("weather", ARGUMENTS, "tool_use")


def test_arguments_stream_as_they_are_written(server):
    deltas = [event.get("delta", {}) for event in named_events(server, MESSAGES, WEATHER)]
    assert sum("partial_json" in delta for delta in deltas) > 2


def test_the_budget_ends_the_thinking(server):
    def thought(budget):
        thinking = {"type": "enabled", "budget_tokens": budget}
        return create(server, **WEATHER, thinking=thinking, max_tokens=40)["content"][0]["thinking"]

    assert THOUGHT in thought(1000)
    assert THOUGHT not in thought(3)


def test_omitted_thinking_comes_back_in_its_signature(server):
    def next_turn(thinking_block):
        call = shown[-1]
        history = [say("assistant", [thinking_block, call]), say("user", [result(call["id"], "x")])]
        return count(server, messages=WEATHER["messages"] + history)

    shown, omitted = (
        create(server, **WEATHER, thinking={"type": "adaptive", "display": display})["content"]
        for display in ["summarized", "omitted"]
    )
    assert THOUGHT in shown[0]["thinking"]
    assert omitted[0]["thinking"] == ""
    foreign = omitted[0] | {"signature": "another provider's"}
    assert next_turn(omitted[0]) == next_turn(shown[0]) > next_turn(foreign)


def test_a_reply_that_is_cut_off_anywhere_says_so(server):
    whole = create(server, **WEATHER)["usage"]["output_tokens"]
    for limit in range(1, whole):
        assert create(server, **WEATHER, max_tokens=limit)["stop_reason"] == "max_tokens"


def test_the_end_of_the_context_has_its_own_reason(server):
    room = 2048 - count(server, messages=[say("user", "#")])
    reply = create(server, messages=[say("user", "#" * (room - 1))])
    assert reply["stop_reason"] == "model_context_window_exceeded"


def test_the_stop_sequence_is_named(server):
    reply = create(server, messages=[HI], stop_sequences=["", "never", "\nHow", "help"])
    assert reply["content"] == text(GREETING.split("\n")[0])
    assert (reply["stop_reason"], reply["stop_sequence"]) == ("stop_sequence", "\nHow")


@pytest.mark.parametrize("choice", [{"type": "any"}, {"type": "tool", "name": "ring"}])
def test_a_chosen_tool_is_enforced(server, choice):
    nothing = {"type": "object", "properties": {}, "additionalProperties": False}
    reply = create(
        server,
        messages=[HI],
        tools=[{"name": "ring", "input_schema": nothing}],
        tool_choice=choice | {"disable_parallel_tool_use": True},
        thinking={"type": "disabled"},
    )
    assert [(block["name"], block["input"]) for block in reply["content"]] == [("ring", {})]


def test_a_schema_is_enforced(server):
    config = {"format": {"type": "json_schema", "schema": {"const": [7]}}}
    reply = create(server, messages=[HI], output_config=config, thinking={"type": "disabled"})
    assert json.loads(reply["content"][0]["text"]) == [7]


def test_count_tokens_agrees_with_usage_and_counts_beyond_the_context(server):
    body = WEATHER | {"system": "Be kind.", "thinking": {"type": "disabled"}}
    assert count(server, **body) == create(server, **body)["usage"]["input_tokens"]
    short, long = (count(server, messages=[say("user", "#" * size)]) for size in [1, 200_001])
    assert long - short == 200_000


def test_a_last_assistant_message_is_continued(server):
    messages = [HI, say("assistant", "Well,")]
    chat = server.post("/tokenize", {"messages": messages, "continue_final_message": True})
    assert count(server, messages=messages) == succeeded(chat)["count"]


def use(id):
    return {"type": "tool_use", "id": id, "name": "weather", "input": ARGUMENTS}


def chat_call(id):
    function = {"name": "weather", "arguments": json.dumps(ARGUMENTS)}
    return {"id": id, "type": "function", "function": function}


def result(id, content, **members):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **members}


IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
PDF = {
    "type": "document",
    "source": {"type": "base64", "media_type": "application/pdf", "data": ""},
}
EXAMPLES = 'Examples of its input: [{"city":"Lisboa"}]'
BILLING = "x-anthropic-billing-header: cc_version=1;"
TRANSLATIONS = {
    "system messages, without the billing line": (
        {
            "system": text(BILLING, "One.", "Two."),
            "messages": [
                HI,
                say("system", "Passing.", clear_at="next_user_message"),
                say("system", text("Lasting.")),
                HI,
            ],
            "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
        },
        {"messages": [say("system", text("One.", "Two.")), HI, say("system", "Lasting."), HI]},
    ),
    "the billing line in a string": (
        {"system": f"{BILLING}\nOne.", "messages": [HI]},
        {"messages": [say("system", "One."), HI]},
    ),
    "each result is a message": (
        {
            "messages": [
                HI,
                say(
                    "assistant",
                    [
                        {"type": "thinking", "thinking": "Hm.", "signature": "s"},
                        {"type": "redacted_thinking", "data": "x"},
                    ],
                ),
                say("assistant", [*text("Wait."), use("a"), use("b")]),
                say(
                    "user",
                    [result("a", "wet"), result("b", text("No."), is_error=True)],
                ),
            ]
        },
        {
            "messages": [
                HI,
                say(
                    "assistant",
                    "Wait.",
                    reasoning="Hm.",
                    tool_calls=[chat_call("a"), chat_call("b")],
                ),
                say("tool", "wet", tool_call_id="a"),
                say("tool", text("[The tool failed.]", "No."), tool_call_id="b"),
            ]
        },
    ),
    "what a result may hold": (
        {
            "messages": [
                HI,
                say("assistant", [use("a")]),
                say(
                    "user",
                    [
                        result("a", [IMAGE, PDF, {"type": "tool_reference", "tool_name": "f"}]),
                        *text("And?", "Well?"),
                    ],
                ),
            ]
        },
        {
            "messages": [
                HI,
                say("assistant", None, tool_calls=[chat_call("a")]),
                say(
                    "tool",
                    [
                        {"type": "image_url", "image_url": {"url": "data:"}},
                        *text("[A file is left out here, because this model cannot read files.]"),
                        *text("[You can call the tool f.]"),
                    ],
                    tool_call_id="a",
                ),
                say("user", text("And?", "Well?")),
            ]
        },
    ),
    "documents of text": (
        {
            "messages": [
                say(
                    "user",
                    [
                        {"type": "document", "title": "T", "source": {"type": "text", "data": "D"}},
                        {
                            "type": "search_result",
                            "title": "U",
                            "source": "S",
                            "content": text("C"),
                        },
                    ],
                )
            ]
        },
        {"messages": [say("user", text("T", "D", "U", "S", "C"))]},
    ),
    "tools and thinking": (
        {
            "messages": [HI],
            "tools": [MESSAGES_TOOL, MESSAGES_TOOL | {"name": "f", "input_examples": [ARGUMENTS]}],
            "thinking": {"type": "disabled"},
        },
        {
            "messages": [HI],
            "tools": [
                CHAT_TOOL,
                {
                    "type": "function",
                    "function": FUNCTION
                    | {
                        "name": "f",
                        "description": f"Looks outside.\n\n{EXAMPLES}",
                    },
                },
            ],
            "chat_template_kwargs": {"enable_thinking": False},
        },
    ),
}


@pytest.mark.parametrize("name", TRANSLATIONS)
def test_it_makes_the_prompt_of_the_same_chat(assert_same_prompt, name):
    assert_same_prompt(MESSAGES, *TRANSLATIONS[name])


BAD_SCHEMA = SCHEMA | {"properties": {"city": {"type": "colour"}}}
REFUSALS = [
    ({"messages": None}, "messages is missing"),
    ({"messages": []}, "messages must have at least one"),
    ({"messages": [say("user", "#" * 3000)]}, " tokens > 2047 maximum"),
    ({"messages": [say("tool", "x")]}, "messages[0].role must be"),
    ({"messages": [say("user", 5)]}, "messages[0].content must be a string or a list"),
    (
        {"system": "x", "messages": [say("user", [IMAGE])]},
        "messages[0].content[0] has the type image",
    ),
    ({"messages": [say("user", [result("a", "x"), IMAGE])]}, "content[1] has the type image"),
    ({"messages": [say("user", [PDF])]}, "messages[0].content[0].source has the type base64"),
    ({"messages": [say("assistant", [use("a") | {"input": "{}"}])]}, "input must be an object"),
    ({"system": [IMAGE]}, "system[0] has the type image"),
    ({"stop": ["x"]}, "stop is called stop_sequences"),
    ({"stop_sequences": [5]}, "stop_sequences must be"),
    ({"mcp_servers": [{"name": "x"}]}, "mcp_servers is not supported"),
    ({"context_management": {"edits": [{"type": "compact_20260112"}]}}, "edits[0] has the type"),
    ({"thinking": {"type": "deep"}}, "thinking has the type deep"),
    ({"tools": [{"type": "web_search_20250305", "name": "w"}]}, "tools[0] has the type web_search"),
    ({"tools": [MESSAGES_TOOL | {"name": "a b"}]}, "tools[0]: name must be"),
    (
        {"tools": [MESSAGES_TOOL | {"strict": True, "input_schema": BAD_SCHEMA}]},
        "tools[0].input_schema",
    ),
    ({"tool_choice": {"type": "any"}}, "tool_choice of the type any needs tools"),
    ({"tool_choice": "auto"}, "tool_choice must be an object"),
    (
        {"output_config": {"format": {"type": "json_schema", "schema": BAD_SCHEMA}}},
        "output_config.format: ",
    ),
]


@pytest.mark.parametrize(("fields", "words"), REFUSALS, ids=[row[1] for row in REFUSALS])
def test_a_refusal_names_the_clients_own_field(server, fields, words):
    response = server.post(MESSAGES, {"messages": [HI], "max_tokens": 5, "stream": True} | fields)
    assert response.status_code == 400
    error = ErrorResponse.model_validate_json(response.content, strict=True).error
    assert error.type == "invalid_request_error"
    assert words in error.message
