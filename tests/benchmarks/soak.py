"""Sends a long mix of good, bad and abandoned requests, and checks that nothing is lost or leaks.

    PYTHONPATH=tests python tests/benchmarks/soak.py --requests 100000
    BULKHEAD_TEST_DEVICE=cuda PYTHONPATH=tests python tests/benchmarks/soak.py --seconds 60

Prints its findings as JSON, and exits with 1 if any is amiss.
"""

import argparse
import itertools
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import psutil
from support.micro import micro_model, micro_server
from support.raw_http import encode_request, receive_until, reset
from support.server import DEVICE, PATIENCE, wait_until

COMPLETIONS = "/v1/completions"
CHAT = "/v1/chat/completions"
CLIENTS = 16
BAD_BODIES = [
    '{"prompt": ',
    "[" * 1000,
    '{"prompt": [99999]}',
    '{"prompt": "a", "temperature": "hot"}',
    '{"prompt": "a", "structured_outputs": {"regex": "("}}',
    json.dumps({"prompt": ["a", "x" * 3000]}),
]


def good_request(seed):
    rng = random.Random(seed)
    text = "".join(rng.choices("etaoin é", k=rng.choice([1, 10, 40, 200])))
    body = {"seed": seed, "max_tokens": rng.randint(1, 12), "stream": rng.random() < 0.5}
    body |= rng.choice([{}, {"cache_salt": "s"}, {"stop": "e"}, {"presence_penalty": 1}])
    if rng.random() < 0.15:
        body["response_format"] = {"type": "json_object"}
    if rng.random() < 0.5:
        return CHAT, body | {"messages": [{"role": "user", "content": text}], "logprobs": True}
    return COMPLETIONS, body | {"prompt": text, "logprobs": 1, "n": rng.choice([1, 1, 3])}


def exchange(connection, path, content):
    connection.request("POST", path, content.encode())
    response = connection.getresponse()
    return response.status, response.read()


def ask(connection, path, body):
    """Returns the reply's choices, or their chunks, in a fixed order."""
    status, content = exchange(connection, path, json.dumps(body))
    if status != 200:
        return None
    parts = [part.removeprefix(b"data: ") for part in content.split(b"\n\n")]
    objects = [json.loads(part) for part in parts if part.startswith(b"{")]
    choices = [choice for one in objects for choice in one.get("choices", [])]
    return sorted(choices, key=lambda choice: choice["index"])


def abandon(server, rng):
    body = {"prompt": "go", "max_tokens": 1000, "ignore_eos": True, "stream": True}
    moment = rng.choice(["upload", "sent", "streaming"])
    request = encode_request(COMPLETIONS, body)
    with server.connect() as connection:
        connection.sendall(
            request[: rng.randrange(len(request))] if moment == "upload" else request
        )
        if moment == "streaming":
            receive_until(connection, b"data: ")
        if rng.random() < 0.5:
            reset(connection)


def connect(server):
    return closing(HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE))


def run_phase(server, cases, requests, seconds):
    numbers = itertools.count()
    deadline = time.monotonic() + seconds

    def client(_):
        tally = Counter()
        with connect(server) as connection:
            while (number := next(numbers)) < requests and time.monotonic() < deadline:
                rng = random.Random(number)
                if number % 10 == 0:
                    status, _ = exchange(connection, COMPLETIONS, rng.choice(BAD_BODIES))
                    tally["bad" if status == 400 else "wrong"] += 1
                elif number % 10 == 1:
                    abandon(server, rng)
                    tally["abandoned"] += 1
                else:
                    path, body, expected = rng.choice(cases)
                    tally["good" if ask(connection, path, body) == expected else "wrong"] += 1
        return tally

    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(client, range(CLIENTS)), Counter())


def device_memory_mib():
    if DEVICE != "cuda":
        return None
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(int, subprocess.check_output(query, text=True).split()))


def measure_at_rest(server):
    front = psutil.Process(server.pid)
    wait_until(lambda: len(front.net_connections("tcp")) <= 2, "the clients' sockets to close", 30)
    server.wait_until_idle()
    time.sleep(1.5)  # The front returns freed memory after a second's rest.
    processes = [front, *server.workers()]
    memories = [process.memory_info() for process in processes]
    return {
        "resident_bytes": [memory.rss for memory in memories],
        "private_bytes": [memory.rss - memory.shared for memory in memories],
        "descriptors": [process.num_fds() for process in processes],
        "device_memory_mib": device_memory_mib(),
    }


def soak(server, requests=float("inf"), seconds=float("inf")):
    """The first fifth is the warm-up. Only one server may use the card, if there is one."""
    with connect(server) as connection:
        cases = [(*case, ask(connection, *case)) for case in map(good_request, range(100))]
    assert all(expected for _, _, expected in cases)
    tally = run_phase(server, cases, requests * 0.2, seconds * 0.2)
    warm = measure_at_rest(server)
    tally += run_phase(server, cases, requests * 0.8, seconds * 0.8)
    end = measure_at_rest(server)
    # The kernel evicts pages of files as it likes, which could hide a leak.
    sizes = zip(warm["private_bytes"], end["private_bytes"], warm["resident_bytes"], strict=True)
    return {
        "requests": {kind: tally[kind] for kind in ["good", "bad", "abandoned", "wrong"]},
        "warm": warm,
        "end": end,
        "memory_growth": max((after - before) / whole for before, after, whole in sizes),
        "worker_restarts": server.metrics()["worker_restarts_total"],
    }


def soak_server(folder):
    return micro_server(folder, "--kv-cache-tokens", 2048, "--threads", 2, "--disable-log-requests")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    size = parser.add_mutually_exclusive_group(required=True)
    size.add_argument("--requests", type=int, default=argparse.SUPPRESS)
    size.add_argument("--seconds", type=float, default=argparse.SUPPRESS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, soak_server(micro_model(Path(folder))) as server:
        report = soak(server, **vars(arguments))
    print(json.dumps(report, indent=2))
    steady = all(
        report["warm"][key] == report["end"][key] for key in ["descriptors", "device_memory_mib"]
    )
    intact = report["requests"]["wrong"] == report["worker_restarts"] == 0
    return 0 if steady and intact and report["memory_growth"] < 0.02 else 1


if __name__ == "__main__":
    sys.exit(main())
