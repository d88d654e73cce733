"""The speed table's rows for speculation. `card` is as in speed_core.

A random drafter is never right. So it runs as usual, but the drafts that are checked are the known
reply, sent as draft_token_ids, with seeded errors at the rate that gives the stated acceptance.
"""

import itertools
import json
import random
import statistics
import time
from dataclasses import replace

from isolation.replies import guess
from measuring import decode_rate, model_folder, serve
from model_rows import serve_on_whole_card
from shapes import LLAMA_8B, QWEN_27B, QWEN_35B, Published
from support.server import Server

REPLY_TOKENS = 320
REQUEST = {"max_tokens": REPLY_TOKENS, "temperature": 1, "seed": 1, "ignore_eos": True}
MOST_CHECKING_COST = 1.08
MOST_USELESS_COST = 1.03
# Greedy, since even a random head is often right when it shares the noise of a draw. The penalty
# keeps a random model from repeating itself.
UNGUESSABLE = ["--extra-body", json.dumps({"presence_penalty": 2, "repetition_penalty": 2})]

BLOCK_DRAFTER = Published(
    "DFlash for the 8B",
    replace(LLAMA_8B, layers=5).config()
    | {
        "architectures": ["DFlashDraftModel"],
        "model_type": "qwen3",
        "block_size": 8,
        "num_target_layers": LLAMA_8B.layers,
        "dflash_config": {"mask_token_id": 2},
    },
)


def with_head(shape):
    settings = shape.settings | {"mtp_num_hidden_layers": 1}
    return replace(shape, family_member=f"{shape.family_member} with MTP", settings=settings)


def drafting(drafts: int, **config: str) -> list[str]:
    return ["--speculative-config", json.dumps(config | {"num_speculative_tokens": drafts})]


def stream_alone(server: Server, context: int, **fields: list[int]) -> tuple[list[int], float]:
    """The reply's tokens, and how many came a second after the first, at a mean `context`."""
    prompt = list(range(2, 2 + context - REPLY_TOKENS // 2))
    body = REQUEST | {"prompt": prompt, "return_token_ids": True} | fields
    tokens, times = [], []
    with server.open_stream("/v1/completions", body) as events:
        for event in events:
            times.append(time.monotonic())
            tokens += event["choices"][0]["token_ids"]
    return tokens, (len(tokens) - 1) / (times[-1] - times[0])


def tokens_a_step(reply: list[int], guesses: list[int], drafts: int) -> float:
    position, steps = 1, 0
    while position < len(reply):
        end = min(position + drafts, len(reply) - 1)
        while position < end and guesses[position] == reply[position]:
            position += 1
        position, steps = position + 1, steps + 1
    return (len(reply) - 1) / steps


def guesses_for(reply: list[int], drafts: int, mean: float, vocabulary: int) -> list[int]:
    """With independent errors, from the first seed that gives `mean` or up to 1% less."""

    def distance(error_rate: float) -> float:
        return abs(sum((1 - error_rate) ** place for place in range(drafts + 1)) - mean)

    error_rate = min((step / 1000 for step in range(1000)), key=distance)
    tries = (
        guess(random.Random(seed), reply, error_rate, vocabulary) for seed in itertools.count()
    )
    return next(each for each in tries if 0.99 <= tokens_a_step(reply, each, drafts) / mean <= 1)


def counted_since(server: Server, before: dict[str, float]) -> dict[str, float]:
    return {name: total - before.get(name, 0) for name, total in server.metrics().items()}


def set_acceptance_row(table, server: Server, case: str, drafts: int, mean: float, goal: int):
    reply, _ = stream_alone(server, 256)
    guesses = guesses_for(reply, drafts, mean, LLAMA_8B.vocabulary)
    before = server.metrics()
    tries = [stream_alone(server, 256, draft_token_ids=guesses) for _ in range(3)]
    assert all(tokens == reply for tokens, _ in tries)
    counted = counted_since(server, before)
    accepted = counted["spec_decode_num_accepted_tokens_total"]
    measured = 1 + accepted / counted["spec_decode_num_drafts_total"]
    rate = statistics.median(rate for _, rate in tries)
    case = f"{case}, {drafts} drafts, acceptance set to {measured:.2f} tokens a step"
    table.at_least(case, rate, "tok/s", goal)


def checking(table, card) -> None:
    """A step that checks 8 rows, against a plain step."""
    with serve(LLAMA_8B) as server:
        reply, plain = stream_alone(server, 1024)
    with serve(LLAMA_8B, *drafting(7, method="ngram")) as server:
        wrong = guess(random.Random(0), reply, 1, LLAMA_8B.vocabulary)
        tokens, rate = stream_alone(server, 1024, draft_token_ids=wrong)
    assert tokens == reply
    case = "8B, a step that checks 8 rows at 1,024, over a plain step"
    cost = plain / rate
    table.row(case, f"{cost:.3f}", str(MOST_CHECKING_COST), cost <= MOST_CHECKING_COST)


def block_drafter(table, card) -> None:
    """A DFlash drafter, with its acceptance set."""
    flags = drafting(7, method="dflash", model=str(model_folder(BLOCK_DRAFTER)))
    with serve(LLAMA_8B, *flags) as server:
        set_acceptance_row(table, server, "8B with a five-layer block drafter", 7, 4.0, 550)


def mtp(table, card) -> None:
    """Qwen3.5-27B and 35B-A3B in FP8 with MTP, with its acceptance set."""
    for plain, goal in [(QWEN_27B, 220), (QWEN_35B, 600)]:
        shape = replace(with_head(plain), fp8=True)
        with serve(shape, *drafting(3, method="mtp")) as server:
            set_acceptance_row(table, server, shape.name, 3, 3.0, goal)


def rate_without_luck(server: Server, streams: int) -> float:
    """The few drafts that happen to be right earn nothing."""
    before = server.metrics()
    rate = decode_rate(server, streams, 256, *UNGUESSABLE)
    counted = counted_since(server, before)
    accepted = counted.get("spec_decode_num_accepted_tokens_total", 0)
    return rate * (1 - accepted / counted["generation_tokens_total"])


def rates_without_right_drafts(shape, config: str, stream_counts: list[int]) -> list[float]:
    with serve_on_whole_card(shape, "--speculative-config", config) as server:
        rates = [rate_without_luck(server, count) for count in stream_counts]
        metrics = server.metrics()
    accepted = metrics.get("spec_decode_num_accepted_tokens_total", 0)
    assert accepted < 0.001 * metrics["generation_tokens_total"], f"{accepted} drafts were right"
    return rates


def useless_drafts(table, card) -> None:
    """The cost of drafts that are never right, in the 8B and in Qwen3.5-35B-A3B."""
    stream_counts = [1, 32, 256]
    for shape in [LLAMA_8B, replace(with_head(QWEN_35B), fp8=True)]:
        rates = [rates_without_right_drafts(shape, each, stream_counts) for each in ["off", "auto"]]
        for count, off, auto in zip(stream_counts, *rates, strict=True):
            case = f"{shape.name}, `auto` over `off` with no draft right, {count} at once"
            measured = f"{off / auto:.3f} ({off:,.0f} and {auto:,.0f} tok/s)"
            table.row(case, measured, str(MOST_USELESS_COST), off / auto <= MOST_USELESS_COST)
