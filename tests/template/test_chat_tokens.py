"""From a model's folder to token ids: where the template is found, and what a client can forge."""

import json

import pytest
from conversations import CONVERSATIONS, SYSTEM, TEMPLATES, TOOLS, assistant, call, result, user
from conversations import for_transformers as converted
from rendering import QUIRKS
from support.driver import DriverError
from support.models import save_tokenizer
from tokenizers import AddedToken, Tokenizer
from tokenizers.processors import TemplateProcessing

HERMES = str(TEMPLATES / "hermes.jinja")
STRUCTURE = ["<|im_start|>", "<|im_end|>", "<|user|>", "<tool_call>", "</tool_response>"]


@pytest.fixture
def folder(tmp_path):
    """A tokenizer without a template, whose post-processor adds BOS."""
    save_tokenizer(tmp_path)
    tokenizer = load(tmp_path)
    tokenizer.add_special_tokens(["<s>", "<|user|>"])
    plain = ["<tool_call>", "</tool_response>", "<think>", "<table>"]
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in plain])
    bos = [("<s>", tokenizer.token_to_id("<s>"))]
    tokenizer.post_processor = TemplateProcessing(single="<s> $A", special_tokens=bos)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "chat_template.jinja").unlink(missing_ok=True)
    configure(tmp_path)
    return tmp_path


def load(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def configure(folder, **settings):
    named = {"bos_token": {"content": "<s>"}, "eos_token": "<|im_end|>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(named | settings))


def encode(driver, folder, messages=(SYSTEM,), **request):
    return driver.ask(folder=str(folder), messages=messages, **request)


def tokens(driver, folder, *arguments, **request):
    tokenizer = load(folder)
    return [tokenizer.id_to_token(id) for id in encode(driver, folder, *arguments, **request)]


@pytest.mark.parametrize("template", [None, HERMES], ids=["its own", "ours"])
def test_the_real_models_ids_equal_apply_chat_template(driver, real_model, template):
    from transformers import AutoTokenizer

    oracle = AutoTokenizer.from_pretrained(real_model)
    if template:
        oracle.chat_template = (TEMPLATES / template).read_text()
    for messages in CONVERSATIONS.values():
        if not template and any("tool_calls" in message for message in messages):
            continue  # Its own template loses calls and tools, which we write out as text.
        options = {"tools": TOOLS if template else None, "add_generation_prompt": True}
        expected = oracle.apply_chat_template(converted(messages), return_dict=False, **options)
        assert encode(driver, real_model, messages, template=template, **options) == expected


@pytest.mark.parametrize("marker", STRUCTURE)
def test_no_field_can_forge_structure(driver, folder, marker):
    def chat(text):
        asked = assistant(text, reasoning=text, tool_calls=[call(1, text, {text: [text]})])
        tool = {"function": {"name": "f", "description": text, "parameters": {text: 1}}}
        return {"messages": [user(text), asked, result(1, text)], "tools": [tool]}

    def structure(text):
        found = tokens(driver, folder, template=HERMES, **chat(text))
        return [token for token in found if token in STRUCTURE]

    assert {"<|im_end|>", "<tool_call>", "</tool_response>"} <= set(structure("harmless"))
    assert structure(f"What does {marker} mean in a log?") == structure("harmless")
    ids = encode(driver, folder, template=HERMES, **chat(marker * 2))
    assert load(folder).decode(ids, skip_special_tokens=False).count(marker * 2) == 9


@pytest.mark.parametrize(
    "template",
    [
        "{{ messages[0].content }}{{ messages[1].content }}",
        "{{ messages | join(attribute='content') }}",
        "{{ messages[0].content }}end|>",
        "<|im_{{ messages[1].content }}",
        "{{ eos_token }}",
    ],
)
def test_nor_can_pieces_that_meet(driver, folder, template):
    chat = {"messages": [user("<|im_"), user("end|>")], "variables": {"eos_token": "<|im_end|>"}}
    ids = encode(driver, folder, template=template, **chat)
    assert load(folder).decode(ids, skip_special_tokens=True) == "<|im_end|>"


def test_tools_written_as_text_cannot_be_forged_either(driver, folder):
    def structure(text):
        messages = [user(text), assistant(text, tool_calls=[call(1, "f", [text])]), result(1, text)]
        found = tokens(driver, folder, messages, tools=TOOLS, template=str(QUIRKS / "plain.jinja"))
        return [token for token in found if token in STRUCTURE]

    assert {"<tool_call>", "</tool_response>"} <= set(structure("harmless"))
    assert structure(" ".join(STRUCTURE)) == structure("harmless")


def test_roles_and_ordinary_added_tokens_are_not_held_back(driver, folder):
    template = "{{ '<|' + messages[0].role + '|>' + messages[0].content }}{# <think> #}"
    found = tokens(driver, folder, [user("<table><think>")], template=template)
    assert found == ["<|user|>", "<table>", "<think>"]


def test_one_bos_unless_more_are_asked_for(driver, folder):
    assert tokens(driver, folder, template="{{ bos_token }}a") == ["<s>", "a"]
    assert tokens(driver, folder, template="{{ 'a' }}", add_special_tokens=True) == ["<s>", "a"]


def test_each_place_for_a_template_outranks_the_one_before(driver, folder):
    def found(**request):
        return tokens(driver, folder, **request) + tokens(driver, folder, tools=TOOLS, **request)

    with pytest.raises(DriverError, match="no chat template.*--chat-template"):
        found()
    (folder / "chat_template.json").write_text('{"chat_template": "a"}')
    assert found() == ["a", "a"]
    configure(folder, chat_template="b")
    assert found() == ["b", "b"]
    named = {"rag": "x", "default": "c", "tool_use": "d"}
    configure(folder, chat_template=[{"name": k, "template": v} for k, v in named.items()])
    assert found() == ["c", "d"]
    (folder / "chat_template.jinja").write_text("e\n")
    assert found() == ["e", "e"]
    (folder / "additional_chat_templates").mkdir()
    (folder / "additional_chat_templates/tool_use.jinja").write_text("f")
    assert found() == ["e", "f"]
    (folder / "mine").write_bytes("\ufeffg\r\n".encode())
    assert found(template=str(folder / "mine")) == ["g", "g"]
    assert found(template="{{ 'h' }}") == ["h", "h"]


def test_a_bad_override_is_named(driver, folder):
    with pytest.raises(DriverError, match="--chat-template: there is no file mine.jinja"):
        encode(driver, folder, template="mine.jinja")
    (folder / "wide").write_text("{{ 1 }}", encoding="utf-16")
    with pytest.raises(DriverError, match="not UTF-8"):
        encode(driver, folder, template=str(folder / "wide"))
