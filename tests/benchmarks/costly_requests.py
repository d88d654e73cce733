"""The costliest request of each kind, for request_costs.py.

A kind is a function of `share`, the part of the default limits that it may use. At 1 it reaches
whichever limit it meets first.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

BODY_BYTES = 32_000_000
JSON_VALUES = 1_990_000
CHOICES = TOOLS = 1024
CONTEXT = 1 << 17
WORD_CHARACTERS = 4_000_000
LONG_TOKEN, LONG_TOKEN_BYTES = 512, 128  # Real vocabularies have such runs of spaces or dashes.

COMPLETIONS = "/v1/completions"
CHAT = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "hello"}]

Json = dict[str, Any]


@dataclass(frozen=True)
class Request:
    path: str
    body: Json
    # It would keep the model busy for minutes, so its client leaves when the reply begins.
    leaves: bool = False

    def content(self) -> bytes:
        limit = "max_output_tokens" if self.path == "/v1/responses" else "max_tokens"
        body = {limit: 1, "stream": self.leaves} | self.body
        return json.dumps(body, separators=(",", ":"), ensure_ascii=False).encode()


Kind = Callable[[float], Request]
KINDS: dict[str, Kind] = {}


def kind(make: Kind) -> Kind:
    KINDS[make.__name__.replace("_", "-")] = make
    return make


def text(piece: str, size: float) -> str:
    """About `size` bytes once it is JSON."""
    return piece * int(size / (len(json.dumps(piece, ensure_ascii=False).encode()) - 2))


def items(item: Any, share: float) -> list[Any]:
    """As many copies as the limits on values and bytes admit."""
    written = json.dumps(item, separators=(",", ":"))
    values = 1 + sum(written.count(mark) for mark in "[{,")
    return [item] * int(share * min(JSON_VALUES / values, BODY_BYTES / (len(written) + 1)))


def chat(content: Any, **fields: Any) -> Request:
    return Request(CHAT, {"messages": [{"role": "user", "content": content}], **fields})


def past_calls(arguments: list[str]) -> Request:
    calls = [{"function": {"name": "f", "arguments": each}} for each in arguments]
    return Request(CHAT, {"messages": [*HELLO, {"role": "assistant", "tool_calls": calls}]})


def constrained(**constraint: Any) -> Request:
    return Request(COMPLETIONS, {"prompt": "hello", "structured_outputs": constraint})


def tools(count: float, **function: Any) -> list[Json]:
    return [
        {"type": "function", "function": {"name": f"f{i}", **function}} for i in range(int(count))
    ]


def many_prompts_with(share: float, **fields: Any) -> Request:
    return Request(COMPLETIONS, {"prompt": ["hello"] * int(share * CHOICES), **fields})


@kind
def long_prompt(share: float) -> Request:
    return Request(COMPLETIONS, {"prompt": text("the rain ", share * BODY_BYTES)})


@kind
def long_message(share: float) -> Request:
    return chat(text("the rain ", share * BODY_BYTES))


@kind
def long_word(share: float) -> Request:
    return Request(COMPLETIONS, {"prompt": text("a", share * WORD_CHARACTERS)})


@kind
def combining_marks(share: float) -> Request:
    return chat(text("\u0344\u0323", share * BODY_BYTES))


@kind
def mended_json(share: float) -> Request:
    return Request(COMPLETIONS, {"prompt": "hello", "unread": items(float("inf"), share)})


@kind
def empty_objects(share: float) -> Request:
    return Request(COMPLETIONS, {"prompt": "hello", "unread": items({}, share)})


@kind
def template_variables(share: float) -> Request:
    return chat("hello", chat_template_kwargs={f"k{i}": 1 for i in range(int(share * JSON_VALUES))})


@kind
def values_and_a_word(share: float) -> Request:
    """Each is within its limit, and both are in memory at once."""
    word = text("a", share * WORD_CHARACTERS / 2)
    return Request(COMPLETIONS, {"prompt": word, "unread": items({}, share * 0.4)}, leaves=True)


@kind
def call_arguments(share: float) -> Request:
    return past_calls([json.dumps({"a": items({}, share)})])


@kind
def many_calls(share: float) -> Request:
    return past_calls([json.dumps({"a": [1] * 16})] * int(share * JSON_VALUES / 22))


@kind
def many_messages(share: float) -> Request:
    return Request(CHAT, {"messages": items({"role": "user", "content": "the rain " * 2}, share)})


@kind
def many_parts(share: float) -> Request:
    return chat(items({"type": "text", "text": "the rain " * 2}, share))


@kind
def many_response_items(share: float) -> Request:
    history = items({"role": "user", "content": "the rain " * 2}, share)
    return Request("/v1/responses", {"input": history})


@kind
def many_tool_results(share: float) -> Request:
    """Each becomes a message, with a note."""
    results = items({"type": "tool_result", "tool_use_id": "a", "is_error": True}, share)
    return Request("/v1/messages", chat(results).body)


@kind
def many_tools(share: float) -> Request:
    properties = {f"p{i}": {"type": "string"} for i in range(JSON_VALUES // TOOLS // 2 - 10)}
    return chat("hello", tools=tools(share * TOOLS, parameters={"properties": properties}))


@kind
def required_tools(share: float) -> Request:
    schema = {"type": "object", "properties": {"a": {"type": "string", "maxLength": 1000}}}
    offered = {"tools": tools(share * TOOLS, parameters=schema), "tool_choice": "required"}
    return Request(CHAT, {"messages": HELLO, **offered}, leaves=True)


@kind
def loosened_patterns(share: float) -> Request:
    """Each is tried apart before it is left out."""
    schema = {"properties": {"a": {"type": "string", "pattern": "[ab]*a[ab]{30}$"}}}
    return chat("hello", tools=tools(share * TOOLS, parameters=schema), tool_choice="required")


@kind
def wide_schema(share: float) -> Request:
    properties = {f"p{i}": {"type": "integer"} for i in range(int(share * BODY_BYTES / 42))}
    return constrained(json=json.dumps({"type": "object", "properties": properties}))


@kind
def deep_schema(share: float) -> Request:
    """Each level doubles the branches."""
    branches = {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}
    schema: Json = {"type": "object"}
    for _ in range(int(share * 30)):
        schema = {"allOf": [branches, schema]}
    return constrained(json=schema)


@kind
def long_pattern(share: float) -> Request:
    return constrained(regex=text("(a|bc)?", share * BODY_BYTES))


@kind
def exploding_pattern(share: float) -> Request:
    """Its automaton doubles with each character. Both sizes meet the compiler's own limit."""
    return constrained(regex=f"[ab]*a[ab]{{{int(share * 200)}}}")


@kind
def long_choices(share: float) -> Request:
    return constrained(choice=[f"{i:012}" for i in range(int(share * JSON_VALUES))])


@kind
def values_and_a_grammar(share: float) -> Request:
    choices = [f"{i:012}" for i in range(int(share * 60_000))]
    return Request(COMPLETIONS, constrained(choice=choices).body | {"unread": items({}, share / 3)})


@kind
def constrained_choices(share: float) -> Request:
    """Each choice follows every branch."""
    branches = [{"type": "array", "minItems": 1, "maxItems": i + 1} for i in range(500)]
    fields = {"n": int(share * CHOICES), "max_tokens": 2}
    return Request(COMPLETIONS, constrained(json={"anyOf": branches}).body | fields)


@kind
def many_prompts(share: float) -> Request:
    prompts = [text("the rain ", BODY_BYTES / CHOICES)] * int(share * CHOICES)
    return Request(COMPLETIONS, {"prompt": prompts}, leaves=True)


@kind
def token_lists(share: float) -> Request:
    prompts = [[9] * (JSON_VALUES // CHOICES)] * int(share * CHOICES)
    return Request(COMPLETIONS, {"prompt": prompts, "echo": True}, leaves=True)


@kind
def echo_of_long_tokens(share: float) -> Request:
    prompts = [[LONG_TOKEN] * (JSON_VALUES // CHOICES)] * int(share * CHOICES)
    return Request(COMPLETIONS, {"prompt": prompts, "echo": True}, leaves=True)


@kind
def echo_with_n(share: float) -> Request:
    return Request(
        COMPLETIONS, {"prompt": [LONG_TOKEN] * 8000, "echo": True, "n": int(share * CHOICES)}
    )


@kind
def scored_echo_with_n(share: float) -> Request:
    fields = {"echo": True, "logprobs": 20, "n": int(share * CHOICES)}
    return Request(COMPLETIONS, {"prompt": [9] * 1000, **fields})


@kind
def scored_echo_streamed(share: float) -> Request:
    return Request(COMPLETIONS, scored_echo_with_n(share).body | {"stream": True})


@kind
def scored_prompts_streamed(share: float) -> Request:
    """Together their scores are more than a reply may hold."""
    prompts = [[9] * 500] * int(share * CHOICES)
    return Request(COMPLETIONS, {"prompt": prompts, "echo": True, "logprobs": 20, "stream": True})


@kind
def scored_prompts(share: float) -> Request:
    """Nearly as many scores as a reply may hold."""
    prompts = [[9] * 480] * int(share * CHOICES)
    return Request(COMPLETIONS, {"prompt": prompts, "echo": True, "logprobs": 20})


@kind
def scored_prompts_refused(share: float) -> Request:
    return Request(
        COMPLETIONS, scored_prompts(share).body | {"prompt": [[9] * 600] * int(share * CHOICES)}
    )


@kind
def scored_choices(share: float) -> Request:
    fields = {"n": int(share * CHOICES), "max_tokens": 500, "logprobs": 20, "ignore_eos": True}
    return Request(COMPLETIONS, {"prompt": "hello", **fields})


@kind
def scored_chat_choices(share: float) -> Request:
    fields = {"n": int(share * CHOICES), "max_tokens": 180, "ignore_eos": True}
    return chat("hello", logprobs=True, top_logprobs=20, **fields)


@kind
def long_tokens_with_n(share: float) -> Request:
    """Half of the text that a reply may hold, since all of it takes the model too long."""
    fields = {"n": int(share * CHOICES), "max_tokens": 1000, "logit_bias": {str(LONG_TOKEN): 100}}
    return chat("hello", **fields)


@kind
def prompt_ids_with_n(share: float) -> Request:
    fields = {"return_token_ids": True, "n": int(share * CHOICES)}
    return Request(COMPLETIONS, {"prompt": [LONG_TOKEN] * 32_000, **fields})


@kind
def stop_strings(share: float) -> Request:
    return many_prompts_with(share, stop=[f"{i:0256}" for i in range(64)])


@kind
def logit_bias(share: float) -> Request:
    biases = {str(token): 1 for token in range(1024)}
    return many_prompts_with(share, logit_bias=biases, stop_token_ids=list(range(512)))


@kind
def response_arguments(share: float) -> Request:
    arguments = json.dumps({"a": items({}, share)})
    call = {"type": "function_call", "call_id": "a", "name": "f", "arguments": arguments}
    return Request("/v1/responses", {"input": [*HELLO, call]})


@kind
def namespaced_tools(share: float) -> Request:
    functions = [{"type": "function", "name": f"f{i}"} for i in range(int(share * JSON_VALUES / 3))]
    namespace = {"type": "namespace", "name": "n" * 32, "tools": functions}
    return Request("/v1/responses", {"input": "hello", "tools": [namespace]})


@kind
def count_tokens(share: float) -> Request:
    return Request("/v1/messages/count_tokens", chat(text("~1", share * BODY_BYTES / 2)).body)


@kind
def tokenize(share: float) -> Request:
    return Request("/tokenize", {"prompt": text("~1", share * BODY_BYTES)})


@kind
def tokenize_chat(share: float) -> Request:
    return Request("/tokenize", chat(text("~1", share * BODY_BYTES / 2)).body)


@kind
def tokenize_words(share: float) -> Request:
    word = text("a", share * WORD_CHARACTERS / 4)
    return Request("/tokenize", {"prompt": " ".join([word] * 16)})


@kind
def values_and_tokenize(share: float) -> Request:
    prompt = text("~1", share * BODY_BYTES / 2)
    return Request("/tokenize", {"prompt": prompt, "unread": items({}, share * 0.7)})


@kind
def detokenize(share: float) -> Request:
    return Request("/detokenize", {"tokens": items(9, share)})


@kind
def detokenize_long_tokens(share: float) -> Request:
    return Request("/detokenize", {"tokens": items(LONG_TOKEN, share)})
