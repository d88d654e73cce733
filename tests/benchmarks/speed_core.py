"""The speed table's rows for plain BF16 serving. `card` is the output of baseline.py."""

import itertools
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.process import resident_bytes
from measuring import (
    bench,
    card_reading,
    decode_rate,
    first_token_seconds,
    model_folder,
    serve,
    sweep,
    verify,
)
from model_rows import start_row
from shapes import LLAMA_1B, LLAMA_8B
from support.server import wait_until

SAMPLED = ["--temperature", 0.8, "--top-p", 0.9]
POOL_TOKENS = 320_000


def resume_after_kill(server):
    """The pause that a stream sees when its worker is killed."""
    body = {"prompt": [5] * 100, "max_tokens": 200, "ignore_eos": True}
    arrivals = []
    with server.open_stream("/v1/completions", body) as events:
        for _ in events:
            arrivals.append(time.monotonic())
            if len(arrivals) == 10:
                server.workers()[0].kill()
    return max(later - earlier for earlier, later in itertools.pairwise(arrivals))


def start_up(table, card):
    """The start from files, memory, and the pause when the worker is killed."""
    model_folder(LLAMA_8B, with_weights=True)
    start = time.monotonic()
    with serve(LLAMA_8B, from_files=True, pool_tokens=POOL_TOKENS) as server:
        seconds = start_row(table, server, LLAMA_8B.name, start, 3)

        front = resident_bytes(server.pid) / 1e6
        table.row("Host memory of the idle front", f"{front:.0f} MB", "200 MB", front < 200)
        worker = resident_bytes(server.workers()[0].pid, peak=True) / 1e6
        table.row("Most host memory of the worker while loading", f"{worker:,.0f} MB")
        bench(server, 64, 1024, 8)
        planned = LLAMA_8B.weight_bytes + POOL_TOKENS * LLAMA_8B.token_bytes
        extra = (card_reading("memory.used") * 2**20 - planned) / 1e9
        table.row("Card memory besides weights and pool", f"{extra:.2f} GB", "3 GB", extra <= 3)

        pause = resume_after_kill(server)
        goal = f"{seconds + 2:.1f} s"
        table.row("Pause when the worker is killed", f"{pause:.1f} s", goal, pause <= seconds + 2)


def baseline_row(table, card, server, shape, case, streams, context, goal):
    rate = decode_rate(server, streams, context)
    ratio = rate * card[shape.case_name(streams, 1, context)] / streams
    share = rate / streams * shape.decode_bytes(streams, context) / card["memory"]
    measured = f"{rate:,.0f} tok/s, {ratio:.2f} of the baseline"
    table.row(case, measured, f"{goal:.2f}", ratio >= goal, share)
    return rate


def sampling_row(table, server, case, streams, context, greedy_rate):
    cost = 1 - decode_rate(server, streams, context, *SAMPLED) / greedy_rate
    table.row(f"Cost of temperature and `top_p`, {case}", f"{cost:.1%}", "3%", cost < 0.03)


def decode(table, card):
    """1, 32 and 256 streams against the baseline; sampling; a long context."""
    with serve(LLAMA_1B, pool_tokens=65_536) as server:
        baseline_row(table, card, server, LLAMA_1B, "1 stream, 1B shape", 1, 256, 1.30)
    with serve(LLAMA_8B) as server:
        one = baseline_row(table, card, server, LLAMA_8B, "1 stream", 1, 256, 1.12)
        baseline_row(table, card, server, LLAMA_8B, "32 streams at 1,024 tokens", 32, 1024, 1.05)
        many = baseline_row(table, card, server, LLAMA_8B, "256 streams at 1,024", 256, 1024, 1.00)
        sampling_row(table, server, "1 stream", 1, 256, one)
        sampling_row(table, server, "256 streams", 256, 1024, many)

        step = 8 * one / decode_rate(server, 8, 256)
        table.row("A step of 8 streams over a step of 1", f"{step:.2f}", "1.10", step <= 1.1)
        far = decode_rate(server, 1, 32_768, output=128)
        measured = f"{far:.0f} tok/s, {far / one:.0%} of short context"
        share = far * LLAMA_8B.decode_bytes(1, 32_768) / card["memory"]
        table.row("1 stream at 32,768 tokens", measured, "70%", far / one >= 0.7, share)
        verify(server)


def longest_gap_beside_prompt(server):
    with ThreadPoolExecutor(1) as pool:
        before = server.metrics()["generation_tokens_total"]
        streams = pool.submit(bench, server, 8, 128, 300)
        wait_until(
            lambda: streams.done() or server.metrics()["generation_tokens_total"] > before + 200,
            "decoding",
        )
        server.complete(list(range(2, 8194)), max_tokens=1)
        assert not streams.done(), "the streams ended before the prompt was read"
        return streams.result()["between_tokens_ms"]["max"]


def prefill(table, card):
    """First tokens against the baseline, and the gap that a long prompt causes."""
    with serve(LLAMA_8B) as server:
        for tokens, goal in [(2048, 0.95), (8192, 0.93)]:
            seconds = first_token_seconds(server, tokens)
            ratio = card[LLAMA_8B.case_name(1, tokens, tokens)] / seconds
            share = LLAMA_8B.prefill_flops(tokens) / seconds / card["flops"]
            measured = f"{seconds * 1000:.1f} ms, {ratio:.2f} of the baseline"
            table.row(f"First token of {tokens:,}", measured, f"{goal:.2f}", ratio >= goal, share)
        gap = longest_gap_beside_prompt(server)
        case = "Longest gap in other streams while 8,192 are read"
        table.at_most(case, gap, "ms", 100)


def idle_share_under_load(server):
    """From the driver's own count of the time in which no kernel ran."""
    readings = []
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(bench, server, 256, 128, 128, waves=3)
        while not run.done():
            readings.append(card_reading("utilization.gpu"))
            time.sleep(0.1)
    quarter = len(readings) // 4
    return 1 - statistics.mean(readings[quarter:-quarter]) / 100


def load(table, card, svg):
    """Throughput from 1 to 512 streams at 128 in and 128 out, and idle time."""
    streams = [2**power for power in range(10)]
    with serve(LLAMA_8B) as server:
        drawing = ["--svg", svg] if svg else []
        points = sweep(server, streams, 128, 128, *drawing)
        idle = idle_share_under_load(server)
    rates = [point["output_tokens_per_second"] for point in points]
    best = max(rates)
    case = f"128 in, 128 out, {streams[rates.index(best)]} streams"
    share = best / 128 * LLAMA_8B.prefill_flops(256) / card["flops"]
    table.at_least(case, best, "output tok/s", 16_000, share)
    gain = min(later / earlier for earlier, later in itertools.pairwise(rates[:9]))
    table.row("Least gain of a doubling, 1 to 256 streams", f"{gain:.2f}", "above 1", gain > 1)
    table.row("The card's idle time under load", f"{idle:.1%}", "2%", idle < 0.02)
