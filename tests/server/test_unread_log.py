"""Standard error is a pipe, and its reader stops."""

import os
import re
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import httpx
from support.server import wait_until

LINES = 4000  # Of 400 bytes and more: beyond what the pipe and the server's queue hold.


def read_until(pipe, pattern):
    """Returns the match and the lines before it."""
    lines = []
    for line in pipe:
        if match := re.search(pattern, line):
            return match, lines
        lines.append(line)
    raise AssertionError(f"the log ended without {pattern}")


@contextmanager
def clogged(serve):
    reading, writing = os.pipe()
    with open(reading) as pipe, serve(wait=False, stderr=writing) as server:
        os.close(writing)
        url = read_until(pipe, r"ready: open (\S+)/")[0][1]
        server.http = httpx.Client(base_url=url, timeout=20, trust_env=False)
        with closing(HTTPConnection(url.removeprefix("http://"), timeout=20)) as connection:
            for _ in range(LINES):
                connection.request("GET", "/" + "p" * 200, headers={"X-Request-Id": "i" * 200})
                assert connection.getresponse().read()
        yield server, pipe


def test_lines_are_dropped_and_counted(serve):
    with clogged(serve) as (server, pipe):
        dropped = server.metrics()["log_lines_dropped_total"]
        assert 0 < dropped < LINES
        notice, before = read_until(pipe, r"warning: (\d+) lines were dropped")
        assert int(notice[1]) == dropped
        server.process.terminate()
        after = pipe.readlines()
        assert sum("status=404" in line for line in before + after) == LINES - dropped
        assert "stopping" in after[-1]


def test_workers_restart_and_sigterm_works(serve):
    with clogged(serve) as (server, _):
        expected = server.complete("a", seed=1)["choices"]
        server.workers()[0].kill()
        wait_until(lambda: server.metrics()["worker_restarts_total"] == 1, "the restart")
        assert server.complete("a", seed=1)["choices"] == expected
        assert server.stop() == 0
