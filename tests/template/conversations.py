"""Chats as a client sends them, and the same in the shape that transformers takes."""

import json
from pathlib import Path

TEMPLATES = Path(__file__).parent / "templates"


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def call(number, name, arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": f"call0000{number}", "type": "function", "function": function}


def result(number, content):
    return {"role": "tool", "tool_call_id": f"call0000{number}", "content": content}


TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "find_crate",
            "description": 'Finds a crate in the "Süd" depot <quickly> & 安全に.',
            "parameters": {
                "type": "object",
                "properties": {
                    "rack": {
                        "type": "object",
                        "properties": {"bay": {"type": "integer", "minimum": 0}},
                        "required": ["bay"],
                    },
                    "weight": {"type": "number", "description": "In kg.", "default": 0.7},
                    "kind": {"type": "string", "enum": ["wood", "tôle"], "default": "wood"},
                    "labels": {"type": "array", "items": {"type": "string"}},
                    "anything": {"type": "array"},
                    "note": {"type": ["string", "null"]},
                    "where": {"oneOf": [{"type": "string"}, {"type": "boolean", "default": True}]},
                },
                "required": ["rack"],
            },
        },
    },
    {"type": "function", "function": {"name": "ring_bell", "description": "Rings."}},
]

SYSTEM = {"role": "system", "content": " Be brief.\n"}
FIND = call(1, "find_crate", {"rack": {"bay": 7}, "weight": 0.1, "labels": ["é\n", None, True]})
RING = call(2, "ring_bell", {})

CONVERSATIONS = {
    "one question": [user("Hello")],
    "turns": [user("One"), assistant(" Two \n"), user("\tThree {{ x }} \\n")],
    "scripts": [user("\u3000ꙮ𓃠龘 e\u0301 \x00 שלום\xa0"), assistant("\u2028ça\r\n"), user("")],
    "ends with an answer": [user("Sum?"), assistant("Four.")],
    "one call": [user("Find it"), assistant(None, tool_calls=[FIND]), result(1, '{"at": "Süd"}')],
    "two calls": [
        user("Do both"),
        assistant("On it.", tool_calls=[FIND, RING]),
        result(1, "found"),
        result(2, "rung"),
        assistant("Done."),
        user("Thanks"),
    ],
    "reasoning in a field": [
        user("Why?"),
        assistant("Because.", reasoning_content="\nLet me see.\n"),
        user("Ring"),
        assistant("", reasoning="I should ring.", tool_calls=[RING]),
        result(2, "rung"),
    ],
    "reasoning in the content": [
        user("Why?"),
        assistant("<think>\nHm.\n</think>\n\nBecause."),
        user("Sure?"),
        assistant("<think>Yes.</think>Yes."),
    ],
    "two questions in a row": [user("One"), user("Two")],
}


def for_transformers(messages, parse_arguments=True):
    messages = json.loads(json.dumps(messages))
    for message in messages:
        message["content"] = message["content"] or ""
        if reasoning := message.get("reasoning", message.get("reasoning_content")):
            message["reasoning"] = message["reasoning_content"] = reasoning
        for tool_call in message.get("tool_calls", []) if parse_arguments else []:
            tool_call["function"]["arguments"] = json.loads(tool_call["function"]["arguments"])
    return messages
