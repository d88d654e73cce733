"""Tokens a second on 1, 2, 4 and 8 cards, with random weights.

    ./run scaling [--one-rank] 8B|70B [RANKS...]

--one-rank needs one card: it times a single rank's share of the work, without the collectives,
and gives the bytes that these would bring to each rank.
"""

import argparse

from measuring import decode_rate, first_token_seconds, serve
from shapes import LLAMA_8B, LLAMA_70B

SHAPES = {shape.name: shape for shape in [LLAMA_8B, LLAMA_70B]}
SMALL_GATHER_BYTES = 1 << 20  # As in kernels/cuda/sizes.h.


def received_megabytes(shape, ranks, rows, outputs):
    delta = rows * shape.hidden * 2
    in_shares = ranks > 2 and ranks * delta > SMALL_GATHER_BYTES
    each_sum = (ranks - 1) * (2 * delta / ranks if in_shares else delta)
    logits = (ranks - 1) / ranks * outputs * shape.vocabulary * 4
    return ((2 * shape.layers + 1) * each_sum + logits) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--one-rank", action="store_true")
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("ranks", nargs="*", type=int, default=[1, 2, 4, 8])
    arguments = parser.parse_args()
    shape = SHAPES[arguments.shape]
    flags = ["--max-model-len", 4096, "--gpu-memory-utilization", 0.98]
    flags += ["--benchmark-one-rank"] if arguments.one_rank else []

    print("| Ranks | 1 stream | 32 streams at 256 tokens | First token of 2,048 | MB received |")
    print("|---|---|---|---|---|")
    for ranks in arguments.ranks:
        with serve(shape, "-tp", ranks, *flags, pool_tokens=12_288) as server:
            one = decode_rate(server, 1, 256, output=48)
            many = decode_rate(server, 32, 256, output=48)
            seconds = first_token_seconds(server, 2048, tries=3)
        steps = [(1, 1), (32, 32), (2048, 1)]
        moved = " / ".join(f"{received_megabytes(shape, ranks, *step):,.1f}" for step in steps)
        rates = f"{one:.0f} tok/s | {many:,.0f} tok/s | {seconds * 1000:.0f} ms"
        print(f"| {ranks} | {rates} | {moved} |", flush=True)


if __name__ == "__main__":
    main()
