"""Rows that the speed table has for many models. `card` is as in speed_core."""

import re
import statistics
import time

from measuring import Table, decode_rate, first_token_seconds, serve
from support.server import Server

LEAST_SHARE_OF_UNIFORM = 0.9  # Fewer experts would flatter the speed.
# Greedy streams of a random model soon repeat each other, and so share their experts.
VARIED = ["--temperature", 1]


def serve_on_whole_card(shape, *flags, **options):
    return serve(shape, "--gpu-memory-utilization", 0.95, *flags, pool_tokens="auto", **options)


def start_row(table: Table, server: Server, name: str, start: float, goal: int) -> float:
    """`start` is when the server was run. Returns the seconds since."""
    server.complete([5], max_tokens=1)
    seconds = time.monotonic() - start
    table.at_most(f"{name}, from exec to the first token", seconds, "s", goal)
    return seconds


def decode_row(table, card, server, shape, streams, goal=None):
    context = 256 if streams == 1 else 1024
    rate = decode_rate(server, streams, context, *(VARIED if streams > 1 else []))
    step_bytes = shape.decode_bytes(streams, context)
    share = step_bytes and rate / streams * step_bytes / card["memory"]
    case = f"{shape.name}, " + ("1 stream" if streams == 1 else f"{streams} streams at {context:,}")
    table.at_least(case, rate, "tok/s", goal, share)


def first_token_row(table, server, shape, tokens, goal=None):
    milliseconds = 1000 * first_token_seconds(server, tokens, tries=5)
    table.at_most(f"{shape.name}, first token of {tokens:,}", milliseconds, "ms", goal)


def routing_row(table, server, shape, streams):
    counts = re.findall(rf"a step of {streams} rows touched ([\d.]+) experts", server.log)
    touched, uniform = statistics.mean(map(float, counts)), shape.uniform_experts(streams)
    case = f"{shape.name}, experts that a step of {streams} touches in a layer"
    met = touched >= LEAST_SHARE_OF_UNIFORM * uniform
    table.row(case, f"{touched:.0f}", f"near {uniform:.0f}, as uniform routing", met)
