"""Shows whether a change has altered any bit of a reply.

    ./run compare OTHER_BUILD [MODEL...]

This build and the other serve every tiny model of the tests, and any folder that is named, in
each precision, at one rank and at two. Tokens and log-probabilities must be equal. The device is
BULKHEAD_TEST_DEVICE. It fails if a reply differs, or if only this build refuses to start.
"""

import argparse
import random
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from model.model_folders import save_fp8_checkpoint
from support.models import MODELS, tiny_model
from support.server import BULKHEAD, DEVICE, Server
from support.workers import ranks_flags

PRECISIONS = {
    "bfloat16": ["--dtype", "bfloat16"],
    "float16": ["--dtype", "float16"],
    "float32": ["--dtype", "float32"],
    "float16 sums": ["--dtype", "float16", "--compute-type", "fp16"],
    "FP8": ["--dtype", "bfloat16", "--quantization", "fp8"],
    "portable": ["--dtype", "bfloat16", "--portable-kernels"],
    "offloaded": ["--dtype", "bfloat16", "--cpu-offload-gb", 1],
}
IMPOSSIBLE = {"cpu": {"offloaded"}, "cuda": {"float32"}}
PROMPT_LENGTHS = [1, 7, 64, 130, 700]
SAMPLERS = [
    {"temperature": 0},
    {"temperature": 0.9, "top_p": 0.9, "top_k": 50, "repetition_penalty": 1.2, "n": 2},
]


class Refusal(Exception):
    pass


def replies(program, folder, flags):
    """Every choice, with the scores of its prompt."""
    rng = random.Random(0)
    prompts = [[rng.randrange(3, 500) for _ in range(length)] for length in PROMPT_LENGTHS]
    fields = {"echo": True, "logprobs": 3, "max_tokens": 12, "ignore_eos": True, "seed": 1}
    limits = ["--max-model-len", 768, "--max-num-batched-tokens", 512, "--max-num-seqs", 8]
    with Server(folder, *flags, *limits, program=program, wait=False) as server:
        refusal = server.wait_for_log(r"error: (.*)\n|\nready")[1]
        if not refusal:
            server.wait_until_healthy()
            bodies = [server.complete(prompts, **fields, **sampler) for sampler in SAMPLERS]
            return [choice for body in bodies for choice in body["choices"]]
    raise Refusal(refusal)


def compare(other_program, folder, precision, ranks):
    """Returns how many replies were compared, and how many of them differ."""
    flags = [*PRECISIONS[precision], *ranks_flags(ranks)]
    case = f"{folder.name}, {precision}, ranks {ranks}"
    try:
        theirs = replies(other_program, folder, flags)
    except Refusal as refusal:
        print(f"{case}: the other build refuses it: {refusal}", flush=True)
        return 0, 0
    ours = replies(BULKHEAD, folder, flags)
    differing = sum(mine != other for mine, other in zip(ours, theirs, strict=True))
    print(f"{case}: {differing} of {len(theirs)} differ", flush=True)
    return len(theirs), differing


def tiny_folders(scratch):
    yield from map(tiny_model, MODELS)
    yield save_fp8_checkpoint("llama", scratch / "fp8-by-channel", per_channel=True)
    yield save_fp8_checkpoint("phi3", scratch / "fp8-by-tensor", per_channel=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other_build", type=Path)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--jobs", type=int, default=1, help="cases to run at once")
    arguments = parser.parse_args()

    other_program = arguments.other_build.resolve() / "bulkhead"
    precisions = [name for name in PRECISIONS if name not in IMPOSSIBLE[DEVICE]]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        cases = [
            pool.submit(compare, other_program, folder, precision, ranks)
            for folder in [*tiny_folders(Path(scratch)), *arguments.models]
            for precision in precisions
            for ranks in (1, 2)
        ]
        compared, differing = map(sum, zip(*(case.result() for case in cases), strict=True))
    print(f"In all, {differing} of {compared} replies differ")
    return 0 if compared > 0 and differing == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
