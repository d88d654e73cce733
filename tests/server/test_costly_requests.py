"""A costly request shares the loop, which shows in that scrapes see it half done. How many do
depends on the machine, so each test has several tries."""

import select

import psutil
from support.micro import ENDLESS
from support.raw_http import receive_reply, receive_until
from support.server import wait_until

PATH = "/v1/completions"
TRIES = 10


def is_answered(connection):
    return bool(select.select([connection], [], [], 0)[0])


def test_many_prompts_are_submitted_a_few_at_a_time(serve):
    stops = [f"{index:02}" + "ab" * 127 for index in range(64)]
    biases = dict.fromkeys(range(255, 0, -1), 1)
    body = {"prompt": ["a"] * 1024, "stop": stops, "logit_bias": biases, "min_tokens": 1}

    def count_stages(server):
        seen = {0}
        with server.workers_paused(), server.send(PATH, body):
            while 1024 not in seen:
                metrics = server.metrics()
                seen.add(metrics["num_requests_running"] + metrics["num_requests_waiting"])
        server.wait_until_idle()
        return len(seen)

    with serve("--step-timeout", 600) as server:
        assert any(count_stages(server) > 5 for _ in range(TRIES))


def test_a_long_echo_is_copied_to_a_few_choices_at_a_time(server):
    body = {"prompt": [5] * 2000, "echo": True, "logprobs": 20, "max_tokens": 0, "n": 1000}

    def is_seen_half_done():
        end = server.metrics()["request_success_total"] + 1000
        with server.send(PATH, body) as client:
            wait_until(lambda: server.metrics()["request_success_total"] >= end, "the engine")
            half_done = not is_answered(client)
            assert receive_reply(client)[0] == 400
        return half_done

    assert any(is_seen_half_done() for _ in range(TRIES))


def test_a_huge_plain_reply_is_written_beside_the_loop(server):
    """All of the work is at its end, where each choice repeats the prompt's ids."""
    body = {"prompt": [5] * 2000, "echo": True, "return_token_ids": True, "max_tokens": 0}

    def is_seen_half_done():
        name = "e2e_request_latency_seconds_count"
        before = server.metrics()[name]
        with server.send(PATH, body | {"n": 1000}) as client:
            while server.metrics()[name] == before:
                continue
            half_done = not is_answered(client)
            status, content = receive_reply(client)
        assert (status, content.count(b"[5" + b",5" * 1999 + b"]")) == (200, 1000)
        return half_done

    assert any(is_seen_half_done() for _ in range(TRIES))


def test_memory_returns_after_a_burst_beside_an_endless_stream(serve):
    body = {"prompt": "a", "max_tokens": 1, "padding": ["x" * 40] * 200_000}
    with serve() as server, server.send(PATH, ENDLESS | {"stream": True}) as stream:
        receive_until(stream, b"data: ")
        front = psutil.Process(server.pid)
        before = front.memory_info().rss
        for client in [server.send(PATH, body) for _ in range(8)]:
            with client:
                assert receive_reply(client)[0] == 200
        wait_until(lambda: front.memory_info().rss < before + (16 << 20), "the memory", timeout=20)
        assert server.metrics()["num_requests_running"] == 1
