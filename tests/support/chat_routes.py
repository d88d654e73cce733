"""The three routes that hold conversations, behind one interface."""

import json
from dataclasses import dataclass, field

from support.server import succeeded

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
CHAT_ROUTES = [CHAT, RESPONSES, MESSAGES]
COUNT_TOKENS = "/v1/messages/count_tokens"
SESSION_HEADERS = {RESPONSES: "session-id", MESSAGES: "X-Claude-Code-Session-Id"}


@dataclass(frozen=True)
class Turn:
    text: str
    prompt_tokens: int
    reply_tokens: int
    fingerprint: str
    cached_tokens: int = field(compare=False)


def body_for(path, messages, max_tokens, **fields):
    """`messages` have only text. A string is a user's message."""
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    if path == RESPONSES:
        return {"input": messages, "max_output_tokens": max_tokens} | fields
    return {"messages": messages, "max_tokens": max_tokens} | fields


def take_turn(server, path, body, headers=None):
    reply = succeeded(server.http.post(path, json=body, headers=headers))
    usage = reply["usage"]
    if path == CHAT:
        text = reply["choices"][0]["message"]["content"]
        prompt, cached = usage["prompt_tokens"], usage["prompt_tokens_details"]["cached_tokens"]
        return Turn(text, prompt, usage["completion_tokens"], reply["system_fingerprint"], cached)
    if path == RESPONSES:
        items = [item for item in reply["output"] if item["type"] == "message"]
        blocks = [part for item in items for part in item["content"]]
        prompt, cached = usage["input_tokens"], usage["input_tokens_details"]["cached_tokens"]
    else:
        blocks = [block for block in reply["content"] if block["type"] == "text"]
        cached = usage["cache_read_input_tokens"]
        prompt = usage["input_tokens"] + cached
    text = "".join(block["text"] for block in blocks)
    return Turn(text, prompt, usage["output_tokens"], reply["system_fingerprint"], cached)


def named_events(server, path, body):
    """The JSON of each event of a stream, having checked that its name is its type."""
    response = server.post(path, body | {"stream": True})
    assert response.status_code == 200, response.text
    assert response.headers["Content-Type"].startswith("text/event-stream")
    *events, rest = response.content.split(b"\n\n")
    assert rest == b""
    parsed = []
    for event in events:
        if not event.startswith(b":"):
            name, data = event.split(b"\n")
            parsed.append(json.loads(data.removeprefix(b"data: ")))
            assert name.decode() == f"event: {parsed[-1]['type']}"
    return parsed
