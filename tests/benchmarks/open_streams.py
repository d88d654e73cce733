"""Holds many streams open, all receiving tokens, and measures what they cost the front.

    PYTHONPATH=tests python tests/benchmarks/open_streams.py --streams 5000

Prints JSON: the front's peak memory, how long /health took meanwhile, and the loop thread's
processor time for each streamed token, which bounds the rate that it can write.
"""

import argparse
import json
import multiprocessing
import selectors
import statistics
import tempfile
import time
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path

import psutil
from benchmarks.process import allow_many_connections, resident_bytes
from support.micro import ENDLESS, micro_model, micro_server
from support.server import PATIENCE


def time_health(port, seconds):
    """Runs in a process of its own, so that reading the streams does not delay it."""
    times = []
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        start = time.monotonic()
        connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        connection.request("GET", "/health")
        assert connection.getresponse().status == 200
        times.append(time.monotonic() - start)
        connection.close()
        time.sleep(0.05)
    return times


def read_ready(selector):
    """Returns the number of events that each readable stream had."""
    chunks = {key.fd: key.fileobj.recv(1 << 20) for key, _ in selector.select(0.1)}
    assert all(chunk and b'"error"' not in chunk for chunk in chunks.values()), "a stream failed"
    return {descriptor: chunk.count(b"data: ") for descriptor, chunk in chunks.items()}


def loop_seconds(server):
    (loop,) = [thread for thread in psutil.Process(server.pid).threads() if thread.id == server.pid]
    return loop.user_time + loop.system_time


def measure(server, streams, seconds):
    with ExitStack() as stack:
        prober = stack.enter_context(multiprocessing.get_context("fork").Pool(1))
        selector = stack.enter_context(selectors.DefaultSelector())
        started = set()
        while len(started) < streams:
            for _ in range(min(250, streams - len(selector.get_map()))):
                connection = server.send("/v1/completions", ENDLESS | {"stream": True})
                selector.register(stack.enter_context(connection), selectors.EVENT_READ)
            started |= {descriptor for descriptor, count in read_ready(selector).items() if count}

        health = prober.apply_async(time_health, (server.port, seconds))
        start, loop_start, tokens = time.monotonic(), loop_seconds(server), 0
        while not health.ready():
            tokens += sum(read_ready(selector).values())
        elapsed, loop_time = time.monotonic() - start, loop_seconds(server) - loop_start
        return {
            "streams": len(started),
            "front_peak_mb": round(resident_bytes(server.pid, peak=True) / 1e6),
            "health_median_ms": round(statistics.median(health.get()) * 1e3, 1),
            "health_worst_ms": round(max(health.get()) * 1e3, 1),
            "tokens_per_second": round(tokens / elapsed),
            "loop_microseconds_per_token": round(loop_time / tokens * 1e6, 1),
        }


def streams_server(folder, streams):
    sizes = ["--max-num-seqs", streams, "--max-num-batched-tokens", max(streams, 512)]
    pool = ["--kv-cache-tokens", max(streams * 512, 1 << 20), "--max-model-len", 1 << 15]
    return micro_server(folder, *sizes, *pool, "--disable-log-requests")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--streams", type=int, default=5000)
    parser.add_argument("--seconds", type=float, default=10)
    arguments = parser.parse_args()
    allow_many_connections()
    with (
        tempfile.TemporaryDirectory() as folder,
        streams_server(micro_model(Path(folder)), arguments.streams) as server,
    ):
        print(json.dumps(measure(server, arguments.streams, arguments.seconds), indent=2))


if __name__ == "__main__":
    main()
