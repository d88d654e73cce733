"""Starts `bulkhead serve` for a test, on a port that the system picks."""

import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from support.raw_http import bearer, encode_request

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BULKHEAD_BUILD", ROOT / "build")).resolve()
BULKHEAD = BUILD / "bulkhead"
DEVICE = os.environ.get("BULKHEAD_TEST_DEVICE", "cpu")
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PATIENCE = 180  # Seconds. Only a failing test waits this long.
STOP_PATIENCE = 40  # Longer than the default --shutdown-timeout.


def wait_until(condition, what, timeout=PATIENCE, interval=0.01):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(interval)
    return value


def real_model_folder():
    if folder := os.environ.get("BULKHEAD_TEST_MODEL"):
        return Path(folder)
    from huggingface_hub import snapshot_download

    wanted = ["*.json", "*.safetensors", "*.jinja"]
    return Path(snapshot_download(REAL_MODEL, allow_patterns=wanted, ignore_patterns=["*/*"]))


def with_defaults(flags, defaults):
    """`flags`, after each of the defaults that they do not name."""
    missing = []
    for flag, value in defaults.items():
        if flag not in flags:
            missing += [flag, value]
    return [*missing, *flags]


class Server:
    """One server process. `with Server(model, "--flag", value) as server:` waits until it is
    healthy, and stops it afterwards. `flags` come last, so they override the defaults."""

    def __init__(self, model, *flags, env=None, wait=True, program=BULKHEAD, stderr=None):
        defaults = {"--port": 0, "--device": DEVICE, "--kv-cache-tokens": 8192, "--threads": 2}
        command = [program, "serve", model, *with_defaults(flags, defaults)]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("BULKHEAD_")}
        self._wait = wait
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed in __exit__)
        self.process = subprocess.Popen(
            [str(part) for part in command],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=stderr or self._log,
            env=inherited | (env or {}),
        )
        self.pid = self.process.pid
        self.url = None
        self.http = None

    def __enter__(self):
        try:
            if self._wait:
                self.wait_until_healthy()
        except BaseException as failure:
            self.__exit__(type(failure), failure, None)
            raise
        return self

    def __exit__(self, kind, failure, traceback):
        self.stop()
        log = self.log
        self._log.close()
        if kind:
            print(f"--- log of server {self.pid} ---\n{log[-20_000:]}")
        assert "Sanitizer" not in log, log[-20_000:]

    @property
    def log(self):
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def wait_for_log(self, pattern):
        def search():
            exited = self.process.poll() is not None
            match = re.search(pattern, self.log)
            assert match or not exited, f"the server exited without logging {pattern}"
            return match

        return wait_until(search, f"{pattern} in the log")

    def wait_until_listening(self):
        if self.http is None:
            self.url = self.wait_for_log(r"listening on (https?://[^\s\"]+)").group(1)
            self.port = int(self.url.rsplit(":", 1)[1])
            unlimited = httpx.Limits(max_connections=None)
            self.http = httpx.Client(
                base_url=self.url, timeout=PATIENCE, limits=unlimited, trust_env=False, verify=False
            )

    def wait_until_healthy(self):
        def healthy():
            assert self.process.poll() is None, "the server exited"
            return self.http.get("/health").status_code == 200

        self.wait_until_listening()
        wait_until(healthy, "/health")

    def stop(self):
        """Sends SIGTERM, and SIGKILL if that is not enough. Returns the exit status."""
        if self.http is not None:
            self.http.close()
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGTERM)
        try:
            return self.process.wait(STOP_PATIENCE)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()

    def workers(self):
        """The living workers, in the order of their ranks."""
        ranks = {}
        for child in psutil.Process(self.pid).children():
            try:
                match child.cmdline():
                    case [_, "worker", rank]:
                        ranks[int(rank)] = child
            except psutil.NoSuchProcess:
                continue
        return [ranks[rank] for rank in sorted(ranks)]

    @contextmanager
    def workers_paused(self):
        """Nothing is generated inside the block, which must end before --step-timeout."""
        workers = self.workers()
        assert workers, "there is no worker to pause"
        for worker in workers:
            worker.suspend()
        try:
            yield
        finally:
            for worker in workers:
                with suppress(psutil.NoSuchProcess):
                    worker.resume()

    def connect(self):
        """A plain socket, for what no HTTP client would send."""
        return socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)

    def send_narrowly(self, path, body):
        """Like `send`, on a socket that holds little of the reply."""
        connection = socket.socket()
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        connection.settimeout(PATIENCE)
        connection.connect(("127.0.0.1", self.port))
        connection.sendall(encode_request(path, body))
        return connection

    def wait_until_paused(self, count):
        wait_until(lambda: self.metrics()["num_requests_paused"] == count, f"{count} to be paused")

    def send(self, path, body, key=None):
        """Sends a request on a socket of its own, and returns that with the reply unread."""
        connection = self.connect()
        connection.sendall(encode_request(path, body, key))
        return connection

    def post(self, path, body, key=None):
        """Returns the response, whatever its status."""
        return self.http.post(path, content=json.dumps(body), headers=bearer(key))

    def admin(self, path, body=None, key=None):
        """Returns the JSON of a successful call to an admin route."""
        return succeeded(self.post(path, body or {}, key))

    def wait_until_open(self, count):
        """Waits until the engine has so many requests."""

        def has_all():
            metrics = self.metrics()
            return metrics["num_requests_running"] + metrics["num_requests_waiting"] == count

        wait_until(has_all, f"{count} open requests")

    def complete(self, prompt, key=None, **fields):
        """Returns the JSON of a successful /v1/completions."""
        return succeeded(self.post("/v1/completions", {"prompt": prompt, **fields}, key))

    def chat(self, messages, key=None, **fields):
        """Returns the JSON of a successful /v1/chat/completions. A string is a user's message."""
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        return succeeded(self.post("/v1/chat/completions", {"messages": messages, **fields}, key))

    @contextmanager
    def open_stream(self, path, body, key=None):
        """Yields an iterator over the events' JSON. Leaving the block early hangs up."""
        content = json.dumps({**body, "stream": True})
        with self.http.stream("POST", path, content=content, headers=bearer(key)) as response:
            assert response.status_code == 200, response.read()
            yield read_events(response)

    def stream(self, path, body, key=None):
        """Returns every event of a stream."""
        with self.open_stream(path, body, key) as events:
            return list(events)

    def metrics(self, key=None):
        """Maps each name, without `bulkhead_`, to the sum over its labels."""
        totals = {}
        for line in self.http.get("/metrics", headers=bearer(key)).text.splitlines():
            if match := re.fullmatch(r"bulkhead_(\w+)(?:\{.*\})? (\S+)", line):
                totals[match[1]] = totals.get(match[1], 0) + float(match[2])
        return totals

    def wait_until_idle(self, key=None):
        """Waits until no request runs or waits, and none holds a page."""
        gauges = ["num_requests_running", "num_requests_waiting", "kv_cache_usage_perc"]

        def idle():
            metrics = self.metrics(key)
            return all(metrics[gauge] == 0 for gauge in gauges)

        wait_until(idle, "the gauges to return to zero")


def succeeded(response):
    assert response.status_code == 200, response.text
    return response.json()


def read_events(response):
    """Splits on bytes, since iter_lines would also split at U+2028 inside a string."""
    pending = b""
    for chunk in response.iter_bytes():
        *events, pending = (pending + chunk).split(b"\n\n")
        for event in events:
            if event == b"data: [DONE]":
                return
            if not event.startswith(b":"):
                assert event.startswith(b"data: "), event
                yield json.loads(event.removeprefix(b"data: ").decode())
    raise AssertionError("the stream ended without [DONE]")
