"""What the GPU benchmarks share: their models, `bulkhead bench`, and rows of a table."""

import itertools
import json
import math
import multiprocessing
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from shapes import write_description, write_weights
from support.command import bulkhead
from support.server import ROOT, Server, with_defaults

CACHE = Path.home() / ".cache/bulkhead/benchmarks"
SECTION_SECONDS = 600
Card = dict[str, Any]  # The output of baseline.py.
seeds = itertools.count(1)


def tokenizer_file():
    file = CACHE / "tokenizer.json"
    if not file.exists():
        trainer = ROOT / "tests/tokenizer/large_tokenizer.py"
        subprocess.run([sys.executable, trainer, CACHE], check=True)
    return file


def model_folder(shape, with_weights=False):
    folder = write_description(shape, CACHE / shape.name, tokenizer_file())
    if with_weights and not (folder / "model.safetensors.index.json").exists():
        # In a process of its own, which leaves the card empty again.
        context = multiprocessing.get_context("spawn")
        writer = context.Process(target=write_weights, args=(shape, folder))
        writer.start()
        writer.join()
        assert writer.exitcode == 0
    return folder


def serve(shape, *flags, pool_tokens=320_000, from_files=False):
    weights = [] if from_files else ["--load-format", "dummy"]
    usual = ["--device", "cuda", "--kv-cache-tokens", pool_tokens, "--max-model-len", 40_000]
    usual += ["--served-model-name", f"Random weights in the {shape.name} shape"]
    # Greedy random models soon loop, which n-grams would turn into speed.
    flags = with_defaults(flags, {"--speculative-config": "off"})
    return Server(model_folder(shape, from_files), *usual, *weights, *flags)


def timed_turn(server, prompt, salt):
    start = time.monotonic()
    reply = server.complete(prompt, max_tokens=1, cache_salt=salt)
    return time.monotonic() - start, reply["usage"]["prompt_tokens_details"]["cached_tokens"]


def sweep(server, streams, prompt, output, *flags):
    """One point for each number of streams. Every call has new prompts."""
    arguments = ["--url", server.url, "--json", "-", "--seed", next(seeds), "-c", *streams]
    arguments += ["--prompt-tokens", prompt, "--output-tokens", output, *flags]
    return json.loads(bulkhead("bench", *arguments).stdout)["points"]


def bench(server, streams, prompt, output, *flags, waves=1):
    return sweep(server, [streams], prompt, output, "-n", streams * waves, *flags)[0]


def decode_rate(server, streams, context, *flags, output=256):
    """Tokens a second while all streams decode, at a mean context of `context`."""
    point = bench(server, streams, context - output // 2, output, *flags)
    assert point["steady_decode"], f"a stream ended before all {streams} had their first token"
    return point["steady_decode"]["tokens_per_second"]


def first_token_seconds(server, prompt, *flags, tries=7):
    return bench(server, 1, prompt, 1, *flags, waves=tries)["first_token_ms"]["p50"] / 1000


def published_rows(server: Server, *names: str) -> dict[str, Any]:
    """The named rows of `bulkhead bench --table`, or else all, with any that failed."""
    arguments = ["--url", server.url, "--json", "-", "--table"]
    arguments += ["--rows", *names] if names else []
    result = bulkhead("bench", *arguments, status=None, timeout=SECTION_SECONDS)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)["rows"]


def verify(server):
    """Fails unless every repeat under load equals its solo reply."""
    row = published_rows(server, "exact")["exact"]
    assert row.get("figures") == [0], row


def card_reading(name):
    query = ["nvidia-smi", "--id=0", f"--query-gpu={name}", "--format=csv,noheader,nounits"]
    return float(subprocess.run(query, capture_output=True, check=True).stdout)


def goal_text(goal: int | None) -> str:
    return "" if goal is None else f"{goal:,}"


class Table:
    """Prints Markdown as the figures come, and remembers whether all goals were met."""

    def __init__(self):
        self.met = True
        print(
            "| Case | Measured | Goal | Share of the card's limit |\n|---|---|---|---|", flush=True
        )

    def row(self, case, measured, goal="", met=True, share=None):
        self.met &= met
        cells = [case, measured, goal + ("" if met else " **missed**")]
        cells.append("" if share is None or math.isnan(share) else f"{share:.0%}")
        print("| " + " | ".join(cells) + " |", flush=True)

    def at_least(
        self,
        case: str,
        figure: float,
        unit: str,
        goal: int | None = None,
        share: float | None = None,
    ) -> None:
        met = goal is None or figure >= goal
        self.row(case, f"{figure:,.0f} {unit}".strip(), goal_text(goal), met, share)

    def at_most(self, case: str, figure: float, unit: str, goal: int | None = None) -> None:
        measured = f"{figure:,.1f}".removesuffix(".0") + f" {unit}"
        self.row(case, measured.strip(), goal_text(goal), goal is None or figure <= goal)
