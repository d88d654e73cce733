"""The formats of tool calls, and the driver's side of a reply."""

import itertools
import json
import re
from pathlib import Path

from support.models import save_tokenizer
from tokenizers import AddedToken, Tokenizer

JSON_FORMATS = ["hermes", "llama3_json", "mistral_list", "mistral_named"]
TAGGED_FORMATS = ["qwen_xml", "glm45", "glm47"]
FORMATS = [*JSON_FORMATS, *TAGGED_FORMATS, "gemma4", "harmony"]  # As in enum tool_format.
UNDECIDED, OPEN, OVER = range(3)  # As in enum chat_thinking.
HARMONY_MARKERS = [
    f"<|{name}|>" for name in ["start", "channel", "constrain", "message", "end", "call", "return"]
]
GEMMA_MARKERS = ["<|tool_call>", "<tool_call|>", '<|"|>', "<|channel>", "<channel|>"]
SPECIAL_MARKERS = [
    *["[TOOL_CALLS]", "[ARGS]", "<|python_tag|>", "</think>", "<arg_value>", "</arg_value>"],
    *HARMONY_MARKERS,
    *GEMMA_MARKERS,
]
PLAIN_MARKERS = ["<tool_call>", "</tool_call>", "</arg_key>", "\n</parameter>", "</function>"]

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
    folder = "template" if form in JSON_FORMATS else "reply"
    return Path(__file__).parents[1] / folder / "templates" / f"{form}.jinja"


def bare(value):
    return value if isinstance(value, str) else json.dumps(value)


def in_gemmas_notation(value):
    if isinstance(value, dict):
        members = [f"{key}:{in_gemmas_notation(value[key])}" for key in sorted(value)]
        return "{" + ",".join(members) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(in_gemmas_notation, value)) + "]"
    return f'<|"|>{value}<|"|>' if isinstance(value, str) else json.dumps(value)


def spell_one(form, name, arguments):
    if form == "qwen_xml":
        tags = [f"<parameter={k}>\n{bare(v)}\n</parameter>\n" for k, v in arguments.items()]
        return f"<tool_call>\n<function={name}>\n{''.join(tags)}</function>\n</tool_call>"
    if form in TAGGED_FORMATS:
        tags = [f"<tool_call>{name}"]
        for key, value in arguments.items():
            tags += [f"<arg_key>{key}</arg_key>", f"<arg_value>{bare(value)}</arg_value>"]
        return ("\n" if form == "glm45" else "").join([*tags, "</tool_call>"])
    if form == "gemma4":
        return f"<|tool_call>call:{name}{in_gemmas_notation(arguments)}<tool_call|>"
    if form == "harmony":
        header = f"<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>"
        return header + json.dumps(arguments)
    if form == "mistral_named":
        return f"[TOOL_CALLS]{name}[ARGS]{json.dumps(arguments)}"
    key = "parameters" if form == "llama3_json" else "arguments"
    call = json.dumps({"name": name, key: arguments}, ensure_ascii=False)
    return f"<tool_call>\n{call}\n</tool_call>" if form == "hermes" else call


def spell(form, *calls):
    """Calls as each format's models write them."""
    between = {
        **dict.fromkeys(["hermes", "qwen_xml", "glm45"], "\n"),
        "llama3_json": "; ",
        "mistral_list": ", ",
        "harmony": "<|call|><|start|>assistant",
    }
    text = between.get(form, "").join(spell_one(form, *call) for call in calls)
    return f"[TOOL_CALLS][{text}]" if form == "mistral_list" else text


def spell_reasoning(form, text):
    return {
        "gemma4": f"<|channel>thought\n{text}\n<channel|>",
        "harmony": f"<|channel|>analysis<|message|>{text}<|end|><|start|>assistant",
    }.get(form, f"<think>\n{text}\n</think>\n\n")


def spell_content(form, text):
    return f"<|channel|>final<|message|>{text}" if form == "harmony" else text


def split(form, text, cuts=()):
    """Cuts the text at these places, but Harmony's markers are always tokens of their own."""
    cuts = {0, *cuts, len(text)}
    if form == "harmony":
        for marker in re.finditer("|".join(map(re.escape, HARMONY_MARKERS)), text):
            cuts = cuts - set(range(*marker.span())) | set(marker.span())
    return [text[start:end] for start, end in itertools.pairwise(sorted(cuts))]


def join(deltas):
    """Returns the reasoning, the content, and each call's name and arguments as text. The name of a
    broken call ends with "!"."""
    order = "".join(delta["kind"] + " " for delta in deltas)
    assert re.fullmatch("(reasoning |content |open (arguments )+close )*", order)
    assert all(bool(delta["text"]) != (delta["kind"] in ["open", "close"]) for delta in deltas)

    def text_of(kind, call_id=None):
        return "".join(d["text"] for d in deltas if (d["kind"], d["id"]) == (kind, call_id))

    calls = [delta for delta in deltas if delta["kind"] == "close"]
    assert [call["index"] for call in calls] == list(range(len(calls)))
    assert len({call["id"] for call in calls}) == len(calls)
    found = [(c["name"] + "!" * c["broken"], text_of("arguments", c["id"])) for c in calls]
    return text_of("reasoning"), text_of("content"), found


def loaded(calls):
    return [(name, json.loads(arguments)) for name, arguments in calls]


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
        self.folder = folder
        self._fixed = {"folder": str(folder), "tools": tools()}
        self._templates = {form: template_path(form).read_text() for form in FORMATS}

    def ask(self, form="hermes", **request):
        return self._driver.ask(**self._fixed | {"template": self._templates[form]} | request)

    def parse(self, form, text, cuts=(), **rules):
        groups = self.ask(form, pieces=split(form, text, cuts), **rules)
        return join([delta for group in groups for delta in group])

    def parse_at_every_split(self, form, text, **rules):
        whole = self.parse(form, text, **rules)
        for cuts in [range(len(text)), *([at] for at in range(len(text)))]:
            assert self.parse(form, text, cuts, **rules) == whole, cuts
        return whole

    def allows(self, form, text, **rules):
        return self.ask(form, tokens=self.tokenizer.encode(text).ids, **rules)
