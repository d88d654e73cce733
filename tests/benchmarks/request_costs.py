"""Measures what the costliest request of each kind costs the front and a bystander.

    ./run costs [KIND...]

Each kind is sent at a tenth of the default limits and at the limits, to a new server whose front
may map 1.5 GB: once alone, for its processor time, and once beside a stream under the same key.
Prints a Markdown table, and exits with 1 if a goal is missed. The gaps need a quiet machine.
"""

import argparse
import json
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from multiprocessing.connection import Connection
from pathlib import Path

import psutil
from benchmarks.process import resident_bytes
from costly_requests import COMPLETIONS, CONTEXT, KINDS, LONG_TOKEN, LONG_TOKEN_BYTES, Request
from support.micro import ENDLESS, micro_model, micro_server
from support.raw_http import bearer
from support.server import PATIENCE, ROOT, Server

KEY = "one-key-for-both"
MEMORY_CAP = 1_500_000_000
MEMORY_PER_BODY_BYTE, MEMORY_FOR_ANY_BODY = 20, 100_000_000
LONGEST_GAP = 0.1
# Ten times the size may take twice ten times as long, since it outgrows the caches.
MOST_GROWTH, UNMEASURABLE_SECONDS = 20, 0.02


@dataclass(frozen=True)
class Cost:
    body_bytes: int
    status: int
    reply: bytes
    peak_bytes: int
    seconds: float
    gap: float

    @property
    def allowed_bytes(self) -> int:
        return MEMORY_PER_BODY_BYTE * self.body_bytes + MEMORY_FOR_ANY_BODY


def write_model(folder: Path) -> Path:
    """The micro model, with what makes real tokenizers costly: NFC and a long token."""
    micro_model(folder)
    config = json.loads((folder / "config.json").read_text()) | {"vocab_size": 1024}
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokenizer["normalizer"] = {"type": "NFC"}
    tokenizer["model"]["vocab"]["-" * LONG_TOKEN_BYTES] = LONG_TOKEN
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


@contextmanager
def capped_server(folder: Path) -> Iterator[Server]:
    template = ROOT / "tests/server/tool_template.jinja"
    flags = ["--api-key", KEY, "--max-model-len", CONTEXT, "--chat-template", template]
    # Short steps, so that the gaps are the front's and not the model's.
    flags += ["--max-num-batched-tokens", 64, "--max-num-seqs", 32]
    with micro_server(folder, *flags) as server:
        psutil.Process(server.pid).rlimit(psutil.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        yield server


def stand_by(server: Server, control: Connection) -> None:
    """Reads a stream until told to stop. In a process of its own, which nothing else delays."""
    with server.send(COMPLETIONS, ENDLESS | {"stream": True}, KEY) as stream:
        stream.recv(1 << 20)
        control.send("started")
        longest, last = 0.0, time.monotonic()
        while not control.poll():
            chunk = stream.recv(1 << 20)
            assert chunk and b"data: [DONE]" not in chunk, "the bystander's stream ended"
            now = time.monotonic()
            longest, last = max(longest, now - last), now
        control.send(longest)


def send(server: Server, request: Request, content: bytes) -> tuple[int, bytes]:
    """Returns the status and the start of the reply."""
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE)) as connection:
        connection.request("POST", request.path, content, bearer(KEY))
        with connection.getresponse() as response:
            if request.leaves and response.status == 200:
                return response.status, b""
            start = response.read(1000)
            while response.read(1 << 20):
                pass
            return response.status, start


def processor_seconds(server: Server) -> float:
    times = psutil.Process(server.pid).cpu_times()
    return float(times.user + times.system)


def peak_bytes(server: Server) -> int:
    return resident_bytes(server.pid, peak=True)


def gap_beside(server: Server, request: Request, content: bytes) -> float:
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    bystander = context.Process(target=stand_by, args=(server, theirs), daemon=True)
    bystander.start()
    theirs.close()
    ours.recv()
    send(server, request, content)
    time.sleep(2 * LONGEST_GAP)  # Clearing up after the request counts too.
    ours.send("stop")
    gap = float(ours.recv())
    bystander.join()
    return gap


def measure(folder: Path, request: Request) -> Cost:
    content = request.content()
    with capped_server(folder) as server:
        before = processor_seconds(server)
        status, reply = send(server, request, content)
        server.wait_until_idle(KEY)
        seconds = processor_seconds(server) - before
        peak_alone = peak_bytes(server)
    with capped_server(folder) as server:
        gap = gap_beside(server, request, content)
        return Cost(len(content), status, reply, max(peak_alone, peak_bytes(server)), seconds, gap)


def missed_goals(usual: Cost, large: Cost) -> list[str]:
    goals = {
        "status": all(cost.status < 500 for cost in (usual, large)),
        "memory": all(cost.peak_bytes < cost.allowed_bytes for cost in (usual, large)),
        "time": large.seconds <= MOST_GROWTH * max(usual.seconds, UNMEASURABLE_SECONDS),
        "gap": max(usual.gap, large.gap) < LONGEST_GAP,
    }
    return [goal for goal, met in goals.items() if not met]


def cells(cost: Cost) -> list[str]:
    return [
        f"{cost.body_bytes / 1e6:.2f}",
        str(cost.status),
        f"{cost.peak_bytes / 1e6:.0f} of {cost.allowed_bytes / 1e6:.0f}",
        f"{cost.seconds:.2f}",
        f"{cost.gap * 1e3:.0f}",
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--replies", action="store_true", help="show how each reply begins")
    arguments = parser.parse_args()
    if unknown := set(arguments.kinds) - set(KINDS):
        parser.error(f"no such kind: {', '.join(unknown)}")

    print("| Kind | Body, MB | Status | Peak memory, MB | CPU, s | Longest gap, ms | Missed |")
    print("|---" * 7 + "|")
    met = True
    with tempfile.TemporaryDirectory() as temporary:
        folder = write_model(Path(temporary))
        for name in arguments.kinds or KINDS:
            usual, large = (measure(folder, KINDS[name](share)) for share in (0.1, 1))
            missed = missed_goals(usual, large)
            met &= not missed
            pairs = [", ".join(pair) for pair in zip(cells(usual), cells(large), strict=True)]
            print("| " + " | ".join([name, *pairs, ", ".join(missed)]) + " |", flush=True)
            if arguments.replies:
                print(*(cost.reply[:200] for cost in (usual, large)), sep="\n", file=sys.stderr)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
