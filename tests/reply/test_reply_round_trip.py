"""What a template writes for an assistant's turn, a scripted model says. The server must read it as
that turn, its grammar must allow it, and the reply must render to the same prompt again.

BULKHEAD_TEST_TEMPLATES names a folder of further templates."""

import json
import os
from pathlib import Path

import pytest
from replies import FORMATS, template_path
from support.scripted import scripted_model, scripted_server
from tokenizers import Tokenizer
from transformers.utils.chat_template_utils import render_jinja_template

FURTHER = os.environ.get("BULKHEAD_TEST_TEMPLATES")
TEMPLATES = [
    *map(template_path, FORMATS),
    *(sorted(Path(FURTHER).glob("*.jinja")) if FURTHER else []),
]

ARGUMENTS = {
    "code": 'if a < b:\n    print("é\\n")\n',
    "digits": "0017",
    "force": True,
    "limit": 12,
    "places": [{"bay": 1.5, "name": "x"}],
}
TYPES = dict(zip(ARGUMENTS, ["string", "string", "boolean", "integer", "array"], strict=True))
SCHEMA = {
    "type": "object",
    "properties": {key: {"type": kind, "description": key} for key, kind in TYPES.items()},
    "required": list(TYPES),
}
TOOLS = [
    {
        "type": "function",
        "function": {"name": "store", "description": "Stores.", "parameters": SCHEMA},
    }
]
QUESTION = {"role": "user", "content": "Store it."}
RESULT = {"role": "tool", "tool_call_id": "abcdefghi", "content": "Stored."}
# Where each format's call begins and ends, in a rendered prompt.
EDGES = {
    "hermes": ("<tool_call>", "</tool_call>"),
    "llama3_json": ('{"name": "store", "parameters"', "}]}}"),
    "mistral_list": ("[TOOL_CALLS]", "}]"),
    "mistral_named": ("[TOOL_CALLS]", "}]}"),
    "gemma4": ("<|tool_call>", "<tool_call|>"),
    "harmony": ("<|start|>assistant", "}]}"),
}


def turn(arguments):
    call = {
        "id": "abcdefghi",
        "type": "function",
        "function": {"name": "store", "arguments": arguments},
    }
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def call_as_written(template, form):
    """By transformers' renderer."""
    [prompt], _ = render_jinja_template(
        [[QUESTION, turn(ARGUMENTS)]], TOOLS, chat_template=template, bos_token="", eos_token=""
    )
    opening, closing = EDGES.get(form, EDGES["hermes"])
    text = prompt[prompt.rindex(opening) : prompt.rindex(closing) + len(closing)]
    return text.removeprefix("<|start|>assistant")


@pytest.mark.parametrize("path", TEMPLATES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_the_servers_own_reply_renders_back(replies, tmp_path, path):
    template = path.read_text()
    found = replies.ask(template=template)
    if not found["recognized"]:
        pytest.skip("the template writes calls in none of our formats")
    form = FORMATS[found["tools"]]
    written = call_as_written(template, form)
    if form != "mistral_list":  # Its templates add the id, which the model need not write.
        assert replies.allows(form, written, template=template, tools=TOOLS, tool_choice="required")

    with scripted_server(scripted_model(tmp_path, written), path) as server:
        options = {"tools": TOOLS, "chat_template_kwargs": {"enable_thinking": False}}
        [choice] = server.chat([QUESTION], **options)["choices"]
        [call] = choice["message"]["tool_calls"]
        assert (choice["finish_reason"], choice["message"]["content"]) == ("tool_calls", None)
        assert json.loads(call["function"]["arguments"]) == ARGUMENTS

        call["id"] = RESULT["tool_call_id"]
        history = {"messages": [QUESTION, choice["message"], RESULT], **options}
        tokens = server.post("/tokenize", history).json()["tokens"]
    assert written in Tokenizer.from_file(str(tmp_path / "tokenizer.json")).decode(tokens)
