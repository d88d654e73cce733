"""Makes random-weight models, runs the baseline and Bulkhead on one card, and prints the table.

    ./run speed [--svg FILE] [SECTION...]

Bulkhead is measured through HTTP, with streaming on. Exits with 1 if a goal is missed.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import speed_core
import speed_features
import speed_packed
import speed_qwen
import speed_speculation
import speed_training
from measuring import Table

SECTIONS = {
    "start": speed_core.start_up,
    "decode": speed_core.decode,
    "one-stream": speed_core.one_stream,
    "long-prompt": speed_core.long_prompt,
    "arrivals": speed_core.arrivals,
    "prefill": speed_core.prefill,
    "load": speed_core.load,
    "reuse": speed_features.reuse,
    "grammar": speed_features.grammar,
    "fp8": speed_features.fp8,
    "float16": speed_features.float16,
    "offload": speed_features.offload,
    "hybrid": speed_qwen.hybrid,
    "hybrid-fp8": speed_qwen.hybrid_in_fp8,
    "experts": speed_qwen.experts,
    "other-experts": speed_qwen.other_experts,
    "four-bits": speed_packed.four_bits,
    "small-card": speed_packed.small_card,
    "fp8-pages": speed_packed.fp8_pages,
    "fp8-load": speed_packed.fp8_load,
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


def run_baseline():
    script = Path(__file__).with_name("baseline.py")
    return subprocess.run([sys.executable, script], stdout=subprocess.PIPE, check=True).stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--svg", help="where to draw throughput against latency")
    parser.add_argument("--baseline", type=Path, help="the output of baseline.py on this card")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")

    card = json.loads(arguments.baseline.read_text() if arguments.baseline else run_baseline())
    print(
        f"{card['card']}: reads {card['memory'] / 1e12:.2f} TB/s, multiplies at "
        f"{card['flops'] / 1e12:.0f} TFLOP/s, takes {card['link'] / 1e9:.1f} GB/s from the host\n"
    )
    table = Table()
    for name in arguments.sections or SECTIONS:
        extra = [arguments.svg] if name == "load" else []
        SECTIONS[name](table, card, *extra)
    return 0 if table.met else 1


if __name__ == "__main__":
    sys.exit(main())
