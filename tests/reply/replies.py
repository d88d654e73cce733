"""The four formats of tool calls, and the driver's side of a reply."""

import json
from pathlib import Path

from support.models import save_tokenizer
from tokenizers import AddedToken, Tokenizer

FORMATS = ["hermes", "llama3_json", "mistral_list", "mistral_named"]  # As in enum tool_format.
UNDECIDED, OPEN, OVER = range(3)  # As in enum chat_thinking.
SPECIAL_MARKERS = ["[TOOL_CALLS]", "[ARGS]", "<|python_tag|>", "</think>"]
PLAIN_MARKERS = ["<tool_call>", "</tool_call>"]

CRATE = {
    "type": "object",
    "properties": {
        "rack": {
            "type": "object",
            "properties": {"bay": {"type": "integer", "minimum": 0, "maximum": 9}},
            "required": ["bay"],
            "additionalProperties": False,
        },
    },
    "required": ["rack"],
    "additionalProperties": False,
}
FIND = ("find", {"rack": {"bay": 7}})
RING = ("ring", {})


def tools(strict=False):
    return [
        {"type": "function", "function": {"name": "find", "parameters": CRATE, "strict": strict}},
        {"type": "function", "function": {"name": "ring"}},
    ]


def template_path(form):
    return Path(__file__).parents[1] / "template/templates" / f"{form}.jinja"


def spell(form, *calls):
    """Calls as each format's models write them."""
    key = "parameters" if form == "llama3_json" else "arguments"
    objects = [json.dumps({"name": name, key: value}, ensure_ascii=False) for name, value in calls]
    return {
        "hermes": "\n".join(f"<tool_call>\n{call}\n</tool_call>" for call in objects),
        "llama3_json": "; ".join(objects),
        "mistral_list": f"[TOOL_CALLS][{', '.join(objects)}]",
        "mistral_named": "".join(f"[TOOL_CALLS]{n}[ARGS]{json.dumps(value)}" for n, value in calls),
    }[form]


def add_markers(folder):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_special_tokens(SPECIAL_MARKERS)
    tokenizer.add_tokens([AddedToken(marker, normalized=False) for marker in PLAIN_MARKERS])
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


class Replies:
    def __init__(self, driver, folder):
        save_tokenizer(folder)
        self.tokenizer = add_markers(folder)
        self._driver = driver
        self._fixed = {"folder": str(folder), "tools": tools()}
        self._templates = {form: template_path(form).read_text() for form in FORMATS}

    def ask(self, form="hermes", **request):
        return self._driver.ask(**self._fixed | {"template": self._templates[form]} | request)

    def parse(self, form, pieces, **rules):
        """Returns the reasoning, the content, and each call's name and arguments as text."""
        deltas = [delta for group in self.ask(form, pieces=pieces, **rules) for delta in group]
        assert all(delta["text"] for delta in deltas)
        calls = [delta for delta in deltas if delta["kind"] == "call"]
        assert [call["index"] for call in calls] == list(range(len(calls)))
        assert len({call["id"] for call in calls}) == len(calls)
        reasoning, content = (
            "".join(delta["text"] for delta in deltas if delta["kind"] == kind)
            for kind in ["reasoning", "content"]
        )
        return reasoning, content, [(call["name"], call["text"]) for call in calls]

    def allows(self, form, text, **rules):
        return self.ask(form, tokens=self.tokenizer.encode(text).ids, **rules)
