"""A costly request shares the loop, which shows in that scrapes see it half done. How many do
depends on the machine, so each test has several tries."""

import psutil
from support.micro import ENDLESS
from support.raw_http import receive_reply, receive_until
from support.server import wait_until

PATH = "/v1/completions"
TRIES = 10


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
