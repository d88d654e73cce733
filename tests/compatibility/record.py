"""Has a release's binary write what goes in its folder. See docs/developers/testing.md."""

import json
import re
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import yaml
from compatibility import observe
from compatibility.releases import load
from compatibility.stored_cache import pack, serve_cached
from hub.mock_hub import MODEL, MockHub
from safetensors.numpy import save
from support.command import bulkhead
from support.models import SPECIAL_TOKENS, dummy_model, sizes

HIDDEN, HEAD = 8, 64
TEMPLATE = """\
{{- tools | tojson if tools }}{{ reasoning_effort }}
{%- for message in messages %}<|im_start|>{{ message.role }}
{{ message.reasoning_content }}{{ message.content }}{{ message.tool_call_id }}
{%- for call in message.tool_calls %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor %}
{{- '<|im_end|>' }}
{%- endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{{ '<think>' if enable_thinking }}{% endif %}"""


def tiny_weights(vocabulary):
    shapes = {"model.embed_tokens": (vocabulary, HIDDEN), "model.norm": (HIDDEN,)}
    layer = {"input_layernorm": (HIDDEN,), "post_attention_layernorm": (HIDDEN,)}
    layer |= {f"self_attn.{name}_proj": (HEAD, HIDDEN) for name in "qkv"}
    layer |= {"self_attn.o_proj": (HIDDEN, HEAD)}
    layer |= {f"mlp.{name}_proj": (HIDDEN, HIDDEN) for name in ("gate", "up", "down")}
    shapes |= {f"model.layers.0.{name}": shape for name, shape in layer.items()}
    rng = np.random.default_rng(0)
    tensors = {f"{name}.weight": rng.normal(0, 0.5, shape) for name, shape in shapes.items()}
    return save({name: tensor.astype(np.float16) for name, tensor in tensors.items()})


def tiny_repository(folder):
    """A Llama of 9 KB, with a token for each byte, whose tokenizer adds BOS."""
    from tokenizers import Tokenizer, models, processors

    vocabulary = len(SPECIAL_TOKENS) + 256
    settings = sizes(HIDDEN, HIDDEN, 1, 1, HEAD, num_hidden_layers=1, vocab_size=vocabulary)
    settings |= {"max_position_embeddings": 1 << 16, "tie_word_embeddings": True}
    dummy_model(folder, **settings, dtype="float16")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    ids = {token: id for token, id in tokenizer.get_vocab().items() if id < vocabulary}
    tokenizer.model = models.BPE(ids, [])
    bos = SPECIAL_TOKENS[1]
    tokenizer.post_processor = processors.TemplateProcessing(f"{bos} $A", None, [(bos, 1)])
    return {file.name: file.read_bytes() for file in folder.iterdir()} | {
        "tokenizer.json": json.dumps(json.loads(tokenizer.to_str())).encode(),
        "chat_template.jinja": TEMPLATE.encode(),
        "model.safetensors": tiny_weights(vocabulary),
    }


def write(path, document, flow=None):
    text = yaml.safe_dump(document, sort_keys=False, default_flow_style=flow, width=96)
    path.parent.mkdir(exist_ok=True)
    path.write_text("# Written by record.py with this release's binary.\n" + text)


def check_options_are_listed(release):
    options = load(release, "options.yaml")
    for command in re.findall(r"^  (\w+) ", bulkhead("--help").stdout, re.MULTILINE):
        described = bulkhead(command, "--help").stdout
        names = re.findall(r"^  (?:-\w+, )?--(?:\[no-\])?([\w-]+)", described, re.MULTILINE)
        missing = set(names) - set(options.get(command, {})) - {"config", "check-config", "help"}
        assert names and not missing, f"options.yaml lacks {command}'s {sorted(missing)}"


def record(release, scratch):
    check_options_are_listed(release)
    cache = scratch / "cache"
    with closing(MockHub(tiny_repository(scratch / "repository"))) as hub:
        bulkhead("pull", MODEL, HF_ENDPOINT=hub.url, HF_HUB_CACHE=str(cache), HF_HUB_OFFLINE="")
    write(release / "stored/cache.yaml", pack(cache), flow=False)
    write(release / "recorded/metrics.yaml", observe.metric_facts(release, cache))

    asked = load(release, "requests.yaml")
    with serve_cached(release, cache) as server:
        replies = {
            name: observe.reply_shape(release, cache, server, request)
            for name, request in asked["requests"].items()
        }
        write(release / "recorded/replies.yaml", replies)
        reports = {name: observe.report_shape(server, how) for name, how in asked["bench"].items()}
        write(release / "recorded/reports.yaml", reports)
        for route in ("completions", "chat"):
            mix = ["--route", route, "--requests=6", "--prompt-tokens=12", "--output-tokens=4"]
            observe.bench(server.url, "--verify", *mix, "--save", release / f"stored/{route}.json")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(sys.argv[1]).resolve(), Path(scratch))
