"""--chat-template, given the files in which models keep their templates."""

import json

import pytest

USUAL = "{% for message in messages %}<{{ message.content }}>\n{% endfor %}"
FOR_TOOLS = "{{ tools | tojson }}" + USUAL
NAMED = [{"name": "tool_use", "template": FOR_TOOLS}, {"name": "default", "template": USUAL}]
FORMS = {
    "chat_template.json": json.dumps({"chat_template": USUAL}),
    "tokenizer_config.json": "\ufeff" + json.dumps({"chat_template": NAMED}, indent=2),
    "copied string": json.dumps(USUAL) + "\n",
}


@pytest.mark.parametrize("name", FORMS)
def test_a_template_is_taken_out_of_its_json(serve, tmp_path, name):
    (tmp_path / name).write_text(FORMS[name], encoding="utf-8")
    with serve("--chat-template", tmp_path / name) as server:
        messages = [{"role": "user", "content": "hi"}]
        tokens = server.post("/tokenize", {"messages": messages}).json()["tokens"]
        assert server.post("/detokenize", {"tokens": tokens}).json()["prompt"] == "<hi>\n"
