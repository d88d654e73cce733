"""The speed table's rows for recurrent layers and experts. `card` is as in speed_core."""

import statistics
import time
from dataclasses import replace

from measuring import model_folder, timed_turn, verify
from model_rows import decode_row, first_token_row, routing_row, serve_on_whole_card, start_row
from shapes import QWEN_27B, QWEN_30B, QWEN_35B


def hybrid(table, card):
    """Qwen3.5-27B."""
    with serve_on_whole_card(QWEN_27B) as server:
        decode_row(table, card, server, QWEN_27B, 1, 56)
        decode_row(table, card, server, QWEN_27B, 64, 2300)
        first_token_row(table, server, QWEN_27B, 8192, 830)


def hybrid_in_fp8(table, card):
    """Qwen3.5-27B in FP8, from files: its start, one stream and a next turn."""
    shape = replace(QWEN_27B, fp8=True)
    model_folder(shape, with_weights=True)
    start = time.monotonic()
    with serve_on_whole_card(shape, from_files=True) as server:
        start_row(table, server, shape.name, start, 6)
        decode_row(table, card, server, shape, 1, 98)

        turns = [
            timed_turn(server, list(range(2, 30_002 + 200 * turn)), "one chat")[0]
            for turn in range(6)
        ]
        seconds = statistics.median(turns[1:])
        case = f"{shape.name}, a next turn of 200 tokens after 30,000"
        table.at_most(case, seconds * 1000, "ms", 100)


def experts(table, card):
    """Qwen3.5-35B-A3B."""
    with serve_on_whole_card(QWEN_35B, "--log-routing") as server:
        decode_row(table, card, server, QWEN_35B, 1, 320)
        decode_row(table, card, server, QWEN_35B, 64, 2550)
        routing_row(table, server, QWEN_35B, 64)
        first_token_row(table, server, QWEN_35B, 2048, 65)
        first_token_row(table, server, QWEN_35B, 8192, 180)
        verify(server)


def other_experts(table, card):
    """Qwen3.5-35B-A3B in FP8, and Qwen3-30B-A3B."""
    for shape in [replace(QWEN_35B, fp8=True), QWEN_30B]:
        with serve_on_whole_card(shape, "--log-routing") as server:
            decode_row(table, card, server, shape, 1)
            decode_row(table, card, server, shape, 64)
            routing_row(table, server, shape, 64)
            first_token_row(table, server, shape, 8192)
