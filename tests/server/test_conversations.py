"""What the server adds to a template: tools that it ignores, and default variables."""

import json

import pytest
from support.command import bulkhead
from support.scripted import scripted_model, scripted_server

NO_TOOLS = "{% for m in messages %}{{ m.role + ': ' + m.content + '\n' }}{% endfor %}[TOOL_CALLS]"
VARIABLES = "{{ messages[0].content }} {{ enable_thinking }} {{ style | default(0) | tojson }}"
TOOL = {"type": "function", "function": {"name": "ring_bell"}}


def prompt_of(server, messages, **fields):
    tokens = server.post("/tokenize", {"messages": messages, **fields}).json()["tokens"]
    return server.post("/detokenize", {"tokens": tokens}).json()["prompt"]


def test_a_tool_round_under_a_template_that_ignores_tools(tmp_path):
    call = '<tool_call>\n{"name": "ring_bell", "arguments": {"times": 2}}\n</tool_call>'
    with scripted_server(scripted_model(tmp_path, call), NO_TOOLS) as server:
        assert "the chat template ignores tools" in server.log
        history = [{"role": "user", "content": "Ring"}]
        history.append(server.chat(history, tools=[TOOL])["choices"][0]["message"])
        [made] = history[1]["tool_calls"]
        assert json.loads(made["function"]["arguments"]) == {"times": 2}

        history.append({"role": "tool", "tool_call_id": made["id"], "content": "rung"})
        prompt = prompt_of(server, history, tools=[TOOL])
        assert json.dumps(TOOL) in prompt
        assert f"assistant: {call}\nuser: <tool_response>\nrung\n</tool_response>" in prompt


def test_default_variables_yield_to_a_request_and_join_the_fingerprint(serve, tmp_path):
    settings = tmp_path / "settings.yaml"
    settings.write_text(
        "default-chat-template-kwargs:\n"
        "  enable_thinking: False\n"
        "  style: [1.5, '2', a, ~, {3: on}]"
    )
    as_json = '{"enable_thinking":false,"style":[1.5,"2","a",null,{"3":true}]}'
    hello = [{"role": "user", "content": "Hi"}]
    fingerprints = []
    for flags in [[], ["--default-chat-template-kwargs", as_json], ["--config", settings]]:
        with serve("--chat-template", VARIABLES, *flags) as server:
            fingerprints.append(server.chat(hello, max_tokens=1)["system_fingerprint"])
            if flags:
                assert prompt_of(server, hello) == 'Hi False [1.5, "2", "a", null, {"3": true}]'
                own = {"reasoning_effort": "low", "chat_template_kwargs": {"style": 7}}
                assert prompt_of(server, hello, **own) == "Hi True 7"
    assert fingerprints[0] != fingerprints[1] == fingerprints[2]


@pytest.mark.parametrize(
    ("value", "cause"), [("[1]", "must be an object"), ("{a}", "invalid JSON")]
)
def test_default_variables_must_be_a_json_object(value, cause):
    flags = ["m", "--check-config", "--default-chat-template-kwargs", value]
    message = bulkhead("serve", *flags, status=2).stderr
    assert "--default-chat-template-kwargs" in message
    assert cause in message
