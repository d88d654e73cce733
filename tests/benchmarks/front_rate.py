"""Streams from replicas of a trivial model on the CPU, to find how many tokens the front passes on.

    PYTHONPATH=tests python tests/benchmarks/front_rate.py --replicas 8

Prints JSON, and fails below the goal. The clients count the events that they receive, one for each
token. It needs a core for each replica and each reader, and two or three for the front.
"""

import argparse
import json
import multiprocessing
import selectors
import sys
import tempfile
import time
from contextlib import ExitStack
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any

import psutil
from benchmarks.open_streams import loop_seconds, read_ready
from benchmarks.process import allow_many_connections
from support.micro import micro_model, micro_server
from support.server import Server, wait_until

GOAL = 150_000
WARM_UP_SHARE = 0.2
CONTEXT = 1 << 17
ENDLESS = {"stream": True, "max_tokens": CONTEXT - 100, "ignore_eos": True, "temperature": 0}
ROUTES = {
    "completions": ("/v1/completions", {"prompt": "go"}),
    "chat": ("/v1/chat/completions", {"messages": [{"role": "user", "content": "go"}]}),
}
# Chat sends no event for a token without text, so the model is held to one that has some.
PLAIN_TOKEN = {"logit_bias": {"300": 100}}


def read_streams(server: Server, route: str, count: int, totals: Any, stop: Event) -> None:
    """Runs in a process of its own, and adds to the shared totals of events and of reads."""
    path, body = ROUTES[route]
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for _ in range(count):
            connection = stack.enter_context(server.send(path, body | ENDLESS | PLAIN_TOKEN))
            selector.register(connection, selectors.EVENT_READ)
        while not stop.is_set():
            counts = read_ready(selector)
            with totals.get_lock():
                totals[0] += sum(counts.values())
                totals[1] += len(counts)


def read_meters(server: Server, totals: Any) -> list[float]:
    """The time, the events, the reads, and the processor time of the loop and of the front."""
    times = psutil.Process(server.pid).cpu_times()
    return [time.monotonic(), *totals[:], loop_seconds(server), times.user + times.system]


def measure(
    server: Server, route: str, streams: int, readers: int, seconds: float
) -> dict[str, Any]:
    context = multiprocessing.get_context("fork")
    totals, stop = context.Array("q", 2), context.Event()
    shares = [len(range(reader, streams, readers)) for reader in range(readers)]
    processes = [
        context.Process(target=read_streams, args=(server, route, share, totals, stop))
        for share in shares
    ]
    for process in processes:
        process.start()
    try:
        wait_until(lambda: server.metrics()["num_requests_running"] == streams, "all streams")
        time.sleep(seconds * WARM_UP_SHARE)
        before = read_meters(server, totals)
        time.sleep(seconds)
        wait_until(lambda: totals[0] > before[1], "a token")
        after = read_meters(server, totals)
    finally:
        stop.set()
        for process in processes:
            process.join()
    assert all(process.exitcode == 0 for process in processes), "a stream has failed"
    elapsed, events, reads, loop, front = (b - a for a, b in zip(before, after, strict=True))
    return {
        "tokens_per_second": round(events / elapsed),
        "tokens_per_read": round(events / reads, 1),
        "loop_busy": round(loop / elapsed, 2),
        "loop_microseconds_per_token": round(loop / events * 1e6, 2),
        "replica_threads_microseconds_per_token": round((front - loop) / events * 1e6, 2),
    }


def replicas_server(folder: Path, replicas: int, streams: int) -> Server:
    """Its one layer sees a short window, so that a token costs the same however long the reply."""
    config = micro_model(folder) / "config.json"
    mistral = {"architectures": ["MistralForCausalLM"], "model_type": "mistral"}
    settings = json.loads(config.read_text()) | mistral | {"sliding_window": 16}
    config.write_text(json.dumps(settings))
    flags = ["--device", "cpu", "-dp", replicas, "--threads", replicas, "--dtype", "float32"]
    flags += ["--max-num-seqs", streams, "--max-num-batched-tokens", max(streams, 512)]
    flags += ["--max-model-len", CONTEXT, "--kv-cache-tokens", max(CONTEXT, streams * 256)]
    flags += ["--chat-template", "{{ messages[0].content }}", "--speculative-config", "off"]
    return micro_server(folder, *flags, "--disable-log-requests")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicas", type=int, default=8)
    parser.add_argument("--streams", type=int, default=1024)
    parser.add_argument("--readers", type=int, default=4, help="processes")
    parser.add_argument("--route", choices=ROUTES, default="chat")
    parser.add_argument("--seconds", type=float, default=10)
    arguments = parser.parse_args()
    allow_many_connections()
    load = arguments.route, arguments.streams, arguments.readers, arguments.seconds
    with (
        tempfile.TemporaryDirectory() as folder,
        replicas_server(Path(folder), arguments.replicas, arguments.streams) as server,
    ):
        report = measure(server, *load)
    print(json.dumps(report | {"goal": GOAL}, indent=2))
    return 0 if report["tokens_per_second"] >= GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
