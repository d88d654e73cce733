"""Measures Bulkhead on one card with random-weight models, and prints a table for each section.

Bulkhead is measured through HTTP, with streaming on. A section takes under ten minutes, and one
that fails does not stop the others. Exits with 1 if any fails or misses a goal.
"""

import argparse
import json
import math
import subprocess
import sys
import time
import traceback
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import speed_core
import speed_features
import speed_packed
import speed_published
import speed_qwen
import speed_speculation
import speed_training
from measuring import SECTION_SECONDS, Card, Table

SECTIONS = {
    "beside-vllm": speed_published.beside_vllm,
    "beside-vllm-fp8": speed_published.beside_vllm_in_fp8,
    "one-stream": speed_published.one_stream,
    "long-prompt": speed_published.long_prompt,
    "arrivals": speed_published.arrivals,
    "fp8": speed_published.fp8,
    "fp8-load": speed_published.fp8_load,
    "start": speed_core.start_up,
    "decode": speed_core.decode,
    "prefill": speed_core.prefill,
    "load": speed_core.load,
    "reuse": speed_features.reuse,
    "grammar": speed_features.grammar,
    "float16": speed_features.float16,
    "offload": speed_features.offload,
    "hybrid": speed_qwen.hybrid,
    "hybrid-fp8": speed_qwen.hybrid_in_fp8,
    "experts": speed_qwen.experts,
    "other-experts": speed_qwen.other_experts,
    "four-bits": speed_packed.four_bits,
    "small-card": speed_packed.small_card,
    "fp8-pages": speed_packed.fp8_pages,
    "gpt-oss": speed_packed.gpt_oss,
    "large-gpt-oss": speed_packed.large_gpt_oss,
    "gemma": speed_packed.gemma,
    "checking": speed_speculation.checking,
    "block-drafter": speed_speculation.block_drafter,
    "mtp": speed_speculation.mtp,
    "useless-drafts": speed_speculation.useless_drafts,
    "adapters": speed_training.adapters,
    "new-weights": speed_training.new_weights,
    "prompt-scores": speed_training.prompt_scores,
}
BESIDE_BASELINE = {"decode", "prefill"}  # The others need only the card's limits.


def measure_card(card: Card, saved: Path | None, with_baseline: bool, table: Table) -> None:
    command = [sys.executable, Path(__file__).with_name("baseline.py")]
    command += [] if with_baseline else ["--limits-only"]
    card |= json.loads(saved.read_bytes() if saved else subprocess.check_output(command))
    table.row(f"{card['card']} reads its memory at", f"{card['memory'] / 1e12:.2f} TB/s")
    table.row("It multiplies at", f"{card['flops'] / 1e12:.0f} TFLOP/s")
    table.row("It reads the host's memory at", f"{card['link'] / 1e9:.1f} GB/s")


def run_section(name: str, section: Callable[[Table], None]) -> str | None:
    """Returns what went wrong."""
    print(f"## {name}\n")
    table = Table()
    start = time.monotonic()
    try:
        section(table)
        problem = None if table.met else "missed a goal"
    except Exception:
        traceback.print_exc()
        problem = "failed"
    seconds = time.monotonic() - start
    print(f"\nIt took {seconds:.0f} s.\n", flush=True)
    return problem or ("took too long" if seconds >= SECTION_SECONDS else None)


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:<17}{section.__doc__}" for name, section in SECTIONS.items())
    parser = argparse.ArgumentParser(
        prog="./run speed",
        description=__doc__,
        epilog=f"sections, in the 8B shape and BF16 unless stated:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="by default all")
    parser.add_argument("--list", action="store_true", help="say what each section measures")
    parser.add_argument("--svg", metavar="FILE", help="where load draws throughput against latency")
    parser.add_argument(
        "--baseline", type=Path, metavar="FILE", help="the output of baseline.py on this card"
    )
    arguments = parser.parse_args()
    if arguments.list:
        print(listing)
        parser.exit()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}; see --list")
    arguments.sections = arguments.sections or list(SECTIONS)
    if arguments.svg and "load" not in arguments.sections:
        parser.error("--svg needs the section load")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    # If the card cannot be measured, only what is held against its figures is lost.
    card: Card = defaultdict(lambda: math.nan)
    with_baseline = not BESIDE_BASELINE.isdisjoint(arguments.sections)
    measure = partial(measure_card, card, arguments.baseline, with_baseline)
    problems = {"card": run_section("card", measure)}
    for name in arguments.sections:
        options = {"svg": arguments.svg} if name == "load" else {}
        problems[name] = run_section(name, partial(SECTIONS[name], card=card, **options))
    for name, problem in problems.items():
        if problem:
            print(f"- {name} {problem}")
    return int(any(problems.values()))


if __name__ == "__main__":
    sys.exit(main())
