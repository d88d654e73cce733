"""Clients that flood, dawdle or vanish."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import pytest
from support.micro import ENDLESS
from support.raw_http import encode_request, receive_reply, receive_until, reset
from support.server import wait_until

PATH = "/v1/completions"
STREAM = ENDLESS | {"stream": True}
TWO_KEYS = ["--api-key", "flood", "--api-key", "calm"]
# Each choice has about a megabyte, and all of them are ready at the same moment.
BURST = {"prompt": [5] * 2000, "echo": True, "logprobs": 20, "max_tokens": 0, "n": 40}


def wait_for_requests(server, running, waiting):
    def reached():
        metrics = server.metrics()
        counts = metrics["num_requests_running"], metrics["num_requests_waiting"]
        return counts == (running, waiting)

    wait_until(reached, f"{running} running and {waiting} waiting")


@pytest.mark.parametrize("body", [ENDLESS, STREAM], ids=["plain", "streamed"])
def test_clients_that_leave_free_their_places(serve, body):
    with serve("--max-num-seqs", 1) as server:
        clients = [server.send(PATH, body) for _ in range(6)]
        wait_for_requests(server, 1, 5)
        for client in clients:
            client.close()
        assert server.complete("next", ignore_eos=True)["usage"]["completion_tokens"] == 16
        server.wait_until_idle()
        wait_until(lambda: server.log.count("status=499") == 6, "six lines in the log")


def test_resets_and_a_client_that_never_reads_harm_nobody(serve):
    normal = {"prompt": "normal", "seed": 1, "max_tokens": 3000, "ignore_eos": True, "logprobs": 0}
    with serve("--send-timeout", 2) as server, ThreadPoolExecutor(1) as pool:
        alone = server.stream(PATH, normal)
        beside = pool.submit(server.stream, PATH, normal)
        with server.send(PATH, STREAM | {"logprobs": 20}):
            for _ in range(100):
                client = server.send(PATH, STREAM)
                receive_until(client, b"data: ")
                reset(client)
            expected = [event["choices"] for event in alone]
            assert [event["choices"] for event in beside.result()] == expected
            server.wait_until_idle()


def test_a_large_burst_reaches_a_client_that_reads(server):
    response = server.post(PATH, BURST | {"stream": True})
    assert len(response.content) > 30_000_000
    assert response.content.count(b'"finish_reason":"length"') == 40
    assert response.content.endswith(b"data: [DONE]\n\n")


def test_unread_replies_are_bounded_together_and_small_ones_pass(serve):
    large = BURST | {"prompt": [5] * 4000, "n": 20}
    with serve("--max-queued-bytes", 1_000_000) as server:
        with server.send(PATH, large) as unread:
            receive_until(unread, b"200 OK")
            response = server.post(PATH, large)
            assert (response.status_code, "unsent replies" in response.text) == (503, True)
            *_, last = server.stream(PATH, large)
            assert "unsent replies" in last["error"]["message"]
            server.complete("a")
        wait_until(lambda: server.post(PATH, large).is_success, "the memory to return")


def test_what_can_never_fit_the_queue_is_the_clients_mistake(serve):
    with serve("--max-queued-requests", 8, "--max-queued-bytes", 100_000) as server:
        for body, status, flag in [
            ({"prompt": ["a"] * 9}, 400, "--max-queued-requests"),
            ({"prompt": "a", "padding": "x" * 100_000}, 413, "--max-queued-bytes"),
        ]:
            response = server.post(PATH, body)
            assert (response.status_code, flag in response.text) == (status, True)
        assert len(server.complete(["a"] * 8)["choices"]) == 8


def test_prompts_that_fit_the_queue_only_one_by_one_are_the_clients_mistake(serve):
    prompt = [5] * 1000  # 3 kB in the body, and 5 kB in the queue.
    with serve("--max-queued-bytes", 100_000) as server:
        response = server.post(PATH, {"prompt": [prompt] * 30, "max_tokens": 1})
        assert response.status_code == 413
        assert "bytes of memory, but --max-queued-bytes" in response.text
        assert len(server.complete([prompt] * 15, max_tokens=1)["choices"]) == 15


def test_the_queue_counts_an_echo_and_a_shared_grammar_once(serve):
    with serve("--max-queued-bytes", 200_000) as server:
        prompt = [2] * 20_000  # 80 kB as ids, and 200 kB as text.
        echoed = {"prompt": prompt, "echo": True, "skip_special_tokens": False, "max_tokens": 0}
        assert server.post(PATH, echoed | {"skip_special_tokens": True}).status_code == 200
        assert server.post(PATH, echoed).status_code == 413
        with server.workers_paused():
            pattern = {"structured_outputs": {"regex": "[a-z]{200}"}, "max_tokens": 1}
            waiting = server.send(PATH, {"prompt": ["a"] * 100} | pattern)
            wait_until(lambda: server.metrics()["num_requests_waiting"] > 0, "the queue")
        with waiting:
            assert receive_reply(waiting)[0] == 200


def test_slow_senders_and_idle_connections_time_out(serve):
    request = encode_request(PATH, {"prompt": "a", "padding": "x" * 10_000})
    with serve("--receive-timeout", 0.5, "--keep-alive-timeout", 0.5) as server:
        for sent in 0, request.index(b"{"):
            with server.connect() as trickler, pytest.raises(ConnectionError):
                trickler.sendall(request[:sent])
                for byte in request[sent:]:
                    trickler.sendall(bytes([byte]))
                    time.sleep(0.05)
        with server.send(PATH, {"prompt": "a"}) as idle:
            assert receive_reply(idle)[0] == 200
            assert idle.recv(1) == b""

        # A reply that takes longer than any of the timeouts is not the client's fault.
        with server.workers_paused():
            patient = server.send(PATH, {"prompt": "a"})
            time.sleep(1.2)
        with patient:
            assert receive_reply(patient)[0] == 200


def test_a_probe_that_closes_its_sending_side_is_answered(server):
    with server.connect() as probe:
        probe.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        probe.shutdown(socket.SHUT_WR)
        assert receive_reply(probe)[0] == 200


def test_a_full_queue_is_refused_and_leaves_health_alone(serve):
    with serve("--max-num-seqs", 1, "--max-queued-requests", 2) as server, ExitStack() as stack:
        for waiting in range(3):
            stack.enter_context(server.send(PATH, ENDLESS))
            wait_for_requests(server, 1, waiting)
        response = server.post(PATH, STREAM)
        assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
        assert "--max-queued-requests" in response.text
        assert server.http.get("/health").status_code == 200


def test_connections_beyond_the_limit_are_told_so(serve):
    with serve("--max-connections", 3) as server:
        with ExitStack() as stack:

            def is_refused():
                client = stack.enter_context(server.send(PATH, STREAM))
                return b"--max-connections" in receive_until(client, b"}")

            assert not is_refused()
            assert any(is_refused() for _ in range(3))
            assert server.http.get("/health").status_code == 200
        wait_until(lambda: server.post(PATH, {"prompt": "a"}).is_success, "room")


@pytest.mark.parametrize(
    "sent",
    [b"", b"GET /li", encode_request(PATH, {})[:-1], b"GET /live HTTP/1.1\r\nHost: a\r\n\r\n"],
    ids=["nothing", "half the headers", "half a refused body", "an answered probe"],
)
def test_the_oldest_silent_connections_make_room(serve, sent):
    flags = ["--max-connections", 20, "--receive-timeout", 600, "--keep-alive-timeout", 600]
    with serve(*flags, *TWO_KEYS) as server, ExitStack() as stack:
        stream = stack.enter_context(server.send(PATH, STREAM, "calm"))
        receive_until(stream, b"data: ")
        strangers = [stack.enter_context(server.connect()) for _ in range(200)]
        for stranger in strangers:
            with suppress(ConnectionError):
                stranger.sendall(sent)
        assert httpx.get(f"{server.url}/live", timeout=20, trust_env=False).status_code == 200
        wait_until(lambda: server.post(PATH, {"prompt": "a"}, "calm").is_success, "room")
        with suppress(ConnectionError):
            while strangers[0].recv(4096):
                continue
        assert server.metrics("calm")["num_requests_running"] == 1


def test_unfinished_uploads_are_bounded_and_leave_room_for_another_key(serve):
    body = {"prompt": "a", "padding": "x" * 90_000}
    flags = ["--max-queued-bytes", 400_000, "--max-body-bytes", 100_000]
    with serve(*flags, *TWO_KEYS) as server:
        with ExitStack() as stack:
            for _ in range(8):
                uploader = stack.enter_context(server.connect())
                uploader.sendall(encode_request(PATH, body, "flood")[:-1])
                server.http.get("/live")
            refused = wait_until(
                lambda: server.post(PATH, body, "flood").json().get("error"), "a refusal"
            )
            assert "--max-queued-bytes" in refused["message"]
            assert server.post(PATH, body, "calm").status_code == 200
        wait_until(lambda: server.post(PATH, body, "flood").is_success, "the memory to return")


def test_one_keys_flood_does_not_starve_another(serve):
    flags = ["--max-num-seqs", 2, "--max-queued-requests", 20]
    with serve(*flags, *TWO_KEYS) as server, ExitStack() as stack:
        clients = [stack.enter_context(server.send(PATH, STREAM, "flood")) for _ in range(40)]
        statuses = {receive_until(client, b"\r\n").split()[1] for client in clients}
        assert statuses == {b"200", b"503"}
        assert server.complete("a", "calm", ignore_eos=True)["usage"]["completion_tokens"] == 16


def test_a_silent_stream_gets_a_comment_but_no_early_role(serve):
    body = {"messages": [{"role": "user", "content": "a"}], "max_tokens": 1, "stream": True}
    with serve("--step-timeout", 600) as server:
        with server.workers_paused():
            client = server.send("/v1/chat/completions", body)
            assert b"data:" not in receive_until(client, b": keep-alive\n\n")
        with client:
            first = receive_until(client, b"[DONE]").split(b"data: ")[1]
    assert json.loads(first.split(b"\n")[0])["choices"][0]["delta"]["role"] == "assistant"
