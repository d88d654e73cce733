"""Workers are killed, stopped and poisoned under load, and no reply may change."""

import itertools
import os
import random
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import pytest
from support.models import tiny_model
from support.raw_http import encode_request
from support.server import DEVICE, PATIENCE, Server, wait_until
from support.workers import is_alive, ranks_flags, wait_for_new_workers

DUMMY = ["--load-format", "dummy"]
FATAL_ID = 300  # The fake cards can be told to fail on it, so the usual requests avoid it.


def make_requests(count, longest):
    chance = random.Random(1)
    return [
        {
            "prompt": [chance.randrange(3, FATAL_ID) for _ in range(chance.randint(1, 150))],
            "max_tokens": chance.randint(longest // 2, longest),
            "seed": seed,
            "temperature": chance.choice([0, 1, 1]),
            "presence_penalty": chance.choice([0, 0.5]),
            "repetition_penalty": chance.choice([1, 1.2]),
            "logit_bias": {str(FATAL_ID): -100},
            "logprobs": 1,
            "ignore_eos": True,
            "return_token_ids": True,
        }
        for seed in range(count)
    ]


@dataclass
class Reply:
    """What a stream said, however its events were cut."""

    text: str = ""
    tokens: list = field(default_factory=list)
    logprobs: list = field(default_factory=list)


def streamed(server, request):
    events = server.stream("/v1/completions", request)
    assert not [event for event in events if "error" in event]
    reply = Reply()
    for event in events:
        choice = event["choices"][0]
        reply.text += choice["text"]
        reply.tokens += choice.get("token_ids") or []
        if choice["logprobs"]:
            reply.logprobs += choice["logprobs"]["token_logprobs"]
    return reply


@contextmanager
def checked_load(server, requests, clients):
    """Repeats the requests while the block runs. Each reply must equal its undisturbed one.
    Yields a function that waits until the streams have moved on by some tokens."""
    undisturbed = [streamed(server, request) for request in requests]
    assert [len(reply.tokens) for reply in undisturbed] == [r["max_tokens"] for r in requests]
    finished = threading.Event()

    def client(first):
        for index in itertools.islice(itertools.cycle(range(len(requests))), first, None):
            assert streamed(server, requests[index]) == undisturbed[index]
            if finished.is_set():
                return

    def generated():
        for running in runs:
            if running.done():
                running.result()
        return server.metrics()["generation_tokens_total"]

    def move_on():
        goal = generated() + 4 * clients
        wait_until(lambda: generated() >= goal, "the streams to move on")

    with ThreadPoolExecutor(clients) as pool:
        runs = [pool.submit(client, first) for first in range(clients)]
        try:
            move_on()
            yield move_on
        finally:
            finished.set()
        for run in runs:
            run.result()


def strike(server, group, rank, how):
    """Signals one worker, and returns the group that replaces its own."""
    with suppress(psutil.NoSuchProcess):  # On a slow machine a deadline may have come first.
        group[rank].send_signal(how)
    return wait_for_new_workers(server, group)


@pytest.mark.parametrize(("ranks", "faults"), [(1, 30), (2, 40), (3, 30)])
def test_seeded_kills_and_stops_change_no_reply(weightless, ranks, faults):
    chance = random.Random(ranks)
    flags = ["--device", "cpu", "-tp", ranks, "--threads", 1, "--step-timeout", 0.4]
    tight = ["--kv-cache-tokens", 1024, "--max-num-batched-tokens", 48, "--enable-prefix-caching"]
    with Server(weightless, *DUMMY, *flags, *tight) as server:
        group = server.workers()
        with checked_load(server, make_requests(8, 200), clients=5) as move_on:
            for fault in range(faults):
                how = signal.SIGSTOP if chance.random() < 0.2 else signal.SIGKILL
                group = strike(server, group, chance.randrange(ranks), how)
                if fault % 10 != 5:  # Otherwise the next fault hits workers that are starting.
                    move_on()
        server.wait_until_idle()
        assert server.metrics()["worker_restarts_total"] >= faults * 0.9
        assert "the process is stopped" in server.log
        assert psutil.Process(server.pid).children() == server.workers()


@pytest.mark.device
@pytest.mark.parametrize("ranks", [1, 2])
def test_streams_outlive_several_kills(weightless, ranks):
    small = ["--max-num-seqs", 4, "--max-num-batched-tokens", 256]
    longest = 8 if DEVICE == "cuda" and ranks > 1 else 100
    with Server(weightless, *DUMMY, *small, *ranks_flags(ranks)) as server:
        group = server.workers()
        with checked_load(server, make_requests(3, longest), clients=3) as move_on:
            for kill in range(3):
                group = strike(server, group, kill % ranks, signal.SIGKILL)
                move_on()
        assert server.metrics()["worker_restarts_total"] == 3


@pytest.fixture
def trigger(tmp_path):
    """Touching this file stops rank 1, as it starts to load or inside its next collective."""
    return tmp_path / "stop"


@pytest.fixture
def on_fake_cards(weightless, faking_program, trigger):
    """Makes a server of two ranks on made-up cards. Capitals are variables for the fake modules."""

    def make(*flags, wait=True, **env):
        env |= {"FAKE_CARDS": "90:4000,90:4000", "CUDA_VISIBLE_DEVICES": "0,1"}
        env |= {"FAKE_STOP_FILE": str(trigger)}
        usual = [*DUMMY, "--device", "cuda", "-tp", 2]
        return Server(weightless, *usual, *flags, program=faking_program, env=env, wait=wait)

    return make


def wait_for_stopped_group(server):
    def stopped():
        group = server.workers()
        return group if len(group) == 2 and group[1].status() == psutil.STATUS_STOPPED else None

    return wait_until(stopped, "rank 1 to stop")


def test_a_rank_that_stops_inside_a_collective(on_fake_cards, trigger):
    with on_fake_cards("--step-timeout", 1) as server:
        with checked_load(server, make_requests(2, 100), clients=2) as move_on:
            group = server.workers()
            trigger.touch()
            wait_for_new_workers(server, group)
            move_on()
        assert "rank 1 on card 1 (Fake B): the process is stopped" in server.log
        assert not any(map(is_alive, group))


def test_a_rank_that_stops_while_it_starts(on_fake_cards, trigger):
    trigger.touch()
    with on_fake_cards("--step-timeout", 0.2, wait=False) as server:
        assert server.process.wait(PATIENCE) > 0
        assert "rank 1 on card 1 (Fake B): the process was stopped while it started" in server.log


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("FAKE_CRASH_ON", "the process was killed by SIGKILL"), ("FAKE_ERROR_ON", "cudaGraphLaunch")],
)
def test_a_request_that_kills_workers_fails_alone(on_fake_cards, fault, cause):
    with on_fake_cards(**{fault: str(FATAL_ID)}) as server:
        with checked_load(server, make_requests(4, 200), clients=4) as move_on:
            response = server.post("/v1/completions", {"prompt": [5, FATAL_ID]})
            move_on()
        assert response.status_code >= 400
        assert f"rank 1 on card 1 (Fake B): {cause}" in response.json()["error"]["message"]
        server.wait_until_idle()


def test_ranks_that_disagree_are_not_believed(on_fake_cards):
    with on_fake_cards(FAKE_DRIFT_ON=str(FATAL_ID)) as server:
        forced = {"prompt": [5], "logit_bias": {str(FATAL_ID): 100}}
        assert "tokens differ" in server.post("/v1/completions", forced).json()["error"]["message"]


def test_requests_queue_while_health_is_down(on_fake_cards, trigger):
    with ThreadPoolExecutor() as pool, on_fake_cards("--step-timeout", PATIENCE) as server:
        undisturbed = server.complete([5], seed=1)
        server.wait_until_idle()
        old = server.workers()
        for worker in old:
            worker.suspend()
        trigger.touch()
        strike(server, old, 0, signal.SIGKILL)
        restarting = wait_for_stopped_group(server)

        assert server.http.get("/health").status_code == 503
        assert server.http.get("/live").status_code == 200
        queued = pool.submit(server.complete, [5], seed=1)
        wait_until(lambda: server.metrics()["num_requests_waiting"] == 1, "the request to queue")
        restarting[1].resume()
        assert queued.result()["choices"] == undisturbed["choices"]
        assert queued.result()["system_fingerprint"] == undisturbed["system_fingerprint"]
        server.wait_until_healthy()


def last_words_after(change, server):
    """Changes something under an open request and kills a worker. The server must give up."""
    worker = server.workers()[0]
    worker.suspend()
    with ThreadPoolExecutor() as pool:
        response = pool.submit(server.post, "/v1/completions", {"prompt": [5]})
        wait_until(lambda: server.metrics()["num_requests_running"] == 1, "the request to run")
        change()
        worker.kill()
    assert server.process.wait(PATIENCE) > 0
    assert response.result().status_code == 503
    return response.result().json()["error"]["message"]


def overwrite(path):
    with path.open("r+b") as file:
        file.seek(-2, os.SEEK_END)
        file.write(b"\x01\x02")


def replace_with_a_lookalike(path):
    """The new file has the size and the time of the old one."""
    other = Path(shutil.copy(path, f"{path}.new"))
    overwrite(other)
    shutil.copystat(path, other)
    other.replace(path)


def overwrite_and_keep_the_time(path):
    before = path.stat()
    overwrite(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def cut_off(path):
    os.truncate(path, 5000)


@pytest.mark.parametrize(
    "change", [overwrite, overwrite_and_keep_the_time, replace_with_a_lookalike, cut_off, os.unlink]
)
def test_changed_weights_are_never_served(tmp_path, change):
    model = shutil.copytree(tiny_model(), tmp_path / "model")
    with Server(model, "--device", "cpu") as server:
        assert "have changed" in last_words_after(
            lambda: change(model / "model.safetensors"), server
        )


@pytest.fixture
def version(tmp_path):
    """The file from which the fake cards read their libraries' version."""
    path = tmp_path / "version"
    path.write_text("13.0")
    return path


def test_a_changed_library_is_never_used(on_fake_cards, version):
    with on_fake_cards(FAKE_VERSION=str(version)) as server:
        assert "has changed" in last_words_after(lambda: version.write_text("13.1"), server)


def test_repeated_failures_end_the_server(on_fake_cards, version):
    with on_fake_cards(FAKE_VERSION=str(version)) as server:
        assert "without progress" in last_words_after(version.unlink, server)


@pytest.mark.parametrize("moment", ["loading", "serving"])
def test_no_worker_survives_the_front(on_fake_cards, trigger, moment):
    """A stopped worker cannot notice anything by itself, and it holds up the other."""
    if moment == "loading":
        trigger.touch()
    with on_fake_cards("--step-timeout", PATIENCE, wait=moment == "serving") as server:
        server.wait_until_listening()
        with server.connect() as client:
            if moment == "serving":
                trigger.touch()
                client.sendall(encode_request("/v1/completions", {"prompt": [5]}))
            group = wait_for_stopped_group(server)
            server.process.kill()
            server.process.wait()
        wait_until(lambda: not any(map(is_alive, group)), "the workers to die")
    with on_fake_cards("--port", server.port) as successor:
        assert successor.complete([5], max_tokens=1)["usage"]["completion_tokens"] == 1


def test_sigterm_cancels_a_start(on_fake_cards, trigger):
    trigger.touch()
    with on_fake_cards("--step-timeout", PATIENCE, wait=False) as server:
        group = wait_for_stopped_group(server)
        assert server.stop() == 0
        assert not any(map(is_alive, group))
