"""A stream goes no faster than its client reads."""

import signal
import time

import psutil
from support.micro import ENDLESS
from support.raw_http import receive_reply
from support.server import PATIENCE, wait_until

PATH = "/v1/completions"
# About a kilobyte for each token, so that the sockets' buffers are soon full.
WORDY = ENDLESS | {"stream": True, "logprobs": 20, "n": 8}


def test_a_paused_stream_gives_up_its_slots_and_is_no_stall(serve):
    with serve("--max-num-seqs", 8, "--step-timeout", 4) as server:
        with server.send_narrowly(PATH, WORDY):
            server.wait_until_paused(1)
            time.sleep(2.1)  # A step that takes half of its timeout is a stall.
            assert server.http.get("/health").status_code == 200
            other = server.complete("a", n=8, ignore_eos=True)
            assert other["usage"]["completion_tokens"] == 8 * 16
            assert server.metrics()["num_preemptions_total"] >= 8
        server.wait_until_idle()
        assert server.metrics()["num_requests_paused"] == 0


def test_a_client_that_never_reads_is_hung_up_on(serve):
    with serve("--send-timeout", 3) as server, server.send_narrowly(PATH, WORDY):
        server.wait_for_log("status=499")
        server.wait_until_idle()
        assert server.metrics()["num_requests_paused"] == 0


def test_a_drain_lets_a_paused_stream_finish_and_cuts_off_one_that_is_never_read(serve):
    with (
        serve("--shutdown-timeout", 600) as server,
        server.send_narrowly(PATH, WORDY | {"max_tokens": 2000}) as late,
    ):
        server.wait_until_paused(1)
        server.process.send_signal(signal.SIGTERM)
        server.wait_for_log("stopping")
        assert receive_reply(late)[1].count(b'"finish_reason":"length"') == 8
        assert server.process.wait(PATIENCE) == 0
    with serve("--shutdown-timeout", 0) as server, server.send_narrowly(PATH, WORDY):
        server.wait_until_paused(1)
        assert server.stop() == 0


def test_choices_that_end_at_once_are_written_only_as_they_are_read(serve):
    """Each has about a megabyte, and together they exceed what a reply may hold."""
    body = {"prompt": [5] * 2000, "echo": True, "logprobs": 20, "max_tokens": 0, "n": 400}
    with serve() as server, server.send(PATH, body | {"stream": True}) as unread:
        wait_until(lambda: server.metrics()["request_success_total"] == 400, "the end")
        assert psutil.Process(server.pid).memory_info().rss < 100 << 20
        _, content = receive_reply(unread)
    assert len(content) > 256 << 20
    assert content.count(b'"finish_reason":"length"') == 400
    assert content.endswith(b"data: [DONE]\n\n")
