"""Starting, health, systemd's notifications, and stopping."""

import os
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from support.micro import ENDLESS, micro_model, micro_server
from support.models import dummy_model, tiny_model
from support.raw_http import receive_reply
from support.server import BULKHEAD, PATIENCE, Server, wait_until

PATH = "/v1/completions"
SHORT = {"prompt": "a", "max_tokens": 50, "ignore_eos": True}


def health(server):
    return server.http.get("/health").status_code


def last_words(server):
    """The one sentence with which a start-up fails."""
    with server:
        assert server.process.wait(PATIENCE) == 1
        (sentence,) = [line for line in server.log.splitlines() if line.startswith("error: ")]
    return sentence


def test_a_start_that_cannot_succeed_says_why(serve, server, tmp_path):
    assert f"port {server.port} on 127.0.0.1 is already in use" in last_words(
        serve("--port", server.port, wait=False)
    )
    missing = tmp_path / "missing"
    assert str(missing) in last_words(Server(missing, wait=False))

    cut = shutil.copytree(tiny_model(), tmp_path / "cut")
    os.truncate(cut / "model.safetensors", (cut / "model.safetensors").stat().st_size - 100)
    assert "model.safetensors" in last_words(Server(cut, wait=False))

    strange = dummy_model(
        tmp_path / "strange", architectures=["MambaForCausalLM"], model_type="mamba"
    )
    assert "MambaForCausalLM" in last_words(micro_server(strange, wait=False))

    mute = micro_model(tmp_path / "mute")
    (mute / "tokenizer.json").unlink()
    assert "tokenizer.json" in last_words(micro_server(mute, wait=False))
    assert "line 1" in last_words(serve("--chat-template", "{% include 'other' %}", wait=False))


def test_the_port_opens_before_the_model_loads():
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{silent_hub.getsockname()[1]}", "no_proxy": "*"}
        with Server("someone/slow", env=env | {"HF_HUB_OFFLINE": "0"}, wait=False) as server:
            server.wait_until_listening()
            assert (server.http.get("/live").status_code, health(server)) == (200, 503)
            assert server.metrics()["ready"] == 0
            response = server.post(PATH, SHORT)
            assert (response.status_code, "loading" in response.text) == (503, True)
            assert server.stop() == 0


def test_the_curl_line_of_the_start_up_works(serve):
    with serve("--api-key", "sesame") as server:
        line = server.wait_for_log(r"curl .*")[0]
        env = {"OPENAI_API_KEY": "sesame", "PATH": os.environ["PATH"]}
        output = subprocess.run(line, shell=True, env=env, capture_output=True, check=True).stdout
        assert b'"object":"chat.completion"' in output
        assert "--enable-prefix-caching" in server.log


def test_a_drain_finishes_what_it_can(serve):
    with (
        serve("--shutdown-timeout", 3, "--step-timeout", 600) as server,
        ThreadPoolExecutor(2) as pool,
    ):
        (worker,) = server.workers()
        with server.workers_paused():
            short, long = (pool.submit(server.stream, PATH, body) for body in (SHORT, ENDLESS))
            plain = server.send(PATH, ENDLESS)

            def all_admitted():
                metrics = server.metrics()
                return metrics["num_requests_running"] + metrics["num_requests_waiting"] == 3

            wait_until(all_admitted, "three requests")
            server.process.send_signal(signal.SIGTERM)
            wait_until(lambda: health(server) == 503, "/health to turn")
            assert server.post(PATH, SHORT).status_code == 503

        assert short.result()[-1]["choices"][0]["finish_reason"] == "length"
        assert "shut down" in long.result()[-1]["error"]["message"]
        with plain:
            assert receive_reply(plain)[0] == 503
        assert server.process.wait(PATIENCE) == 0
        assert not worker.is_running()


def test_a_second_signal_ends_it_now(serve):
    with serve("--shutdown-timeout", 600) as server, server.open_stream(PATH, ENDLESS) as events:
        next(events)
        server.process.send_signal(signal.SIGTERM)
        server.wait_for_log("stopping")
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(PATIENCE) == 128 + signal.SIGINT


def test_it_runs_as_process_1_on_a_read_only_root(serve, tmp_path):
    container = "unshare --map-root-user --pid --mount-proc --kill-child"
    seal = "mount -o remount,bind,ro / && mount -t tmpfs -o ro none /dev/shm"
    assert shutil.which("unshare") and shutil.which("mount"), "install util-linux and mount"
    if subprocess.run(f"{container} sh -c '{seal}'", shell=True).returncode != 0:
        pytest.skip("this machine does not allow namespaces")
    program = tmp_path / "contained"
    program.write_text(
        f"""#!/bin/sh\nexec {container} sh -c '{seal} && exec "$@"' - {BULKHEAD} "$@"\n"""
    )
    program.chmod(0o755)

    with serve(program=program) as server:
        (front,) = psutil.Process(server.pid).children()
        expected = server.complete("a", seed=1)["choices"]
        front.children()[0].kill()
        assert server.complete("a", seed=1)["choices"] == expected
        assert len(front.children()) == 1, "a dead worker was left unreaped"
        front.terminate()
        assert server.process.wait(PATIENCE) == 0


class Systemd:
    """The receiving end of NOTIFY_SOCKET."""

    def __init__(self, name):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind("\0" + name[1:] if name.startswith("@") else name)
        self.socket.setblocking(False)
        self.env = {"NOTIFY_SOCKET": name, "WATCHDOG_USEC": "400000"}
        self.messages = []

    def read(self):
        with suppress(BlockingIOError):
            while True:
                self.messages.append(self.socket.recv(4096).decode())
        return self.messages

    def fill(self):
        """A sender can also run out of its own room, so each message has a new one."""
        with suppress(BlockingIOError):
            while True:
                with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                    sender.sendto(b"FILLER=1", socket.MSG_DONTWAIT, self.socket.getsockname())

    def wait_for(self, message, count=1):
        start = len(self.messages)
        wait_until(lambda: self.read()[start:].count(message) >= count, message)


@pytest.fixture
def systemd(request, tmp_path):
    prefix = "@" if getattr(request, "param", None) == "abstract" else ""
    receiver = Systemd(f"{prefix}{tmp_path}/notify")
    with receiver.socket:
        yield receiver


@pytest.mark.parametrize("systemd", ["file", "abstract"], indirect=True)
def test_systemd_hears_of_each_stage_in_order(serve, systemd):
    with serve(env=systemd.env, wait=False) as server:
        systemd.wait_for("READY=1")
        server.wait_until_listening()
        assert health(server) == 200
        systemd.wait_for("WATCHDOG=1", 3)
        assert server.stop() == 0
    kinds = [message.split("=")[0] for message in systemd.read()]
    stages = ["STATUS", "EXTEND_TIMEOUT_USEC", "READY", "WATCHDOG", "STOPPING"]
    firsts = [kinds.index(kind) for kind in stages]
    assert firsts == sorted(firsts)
    assert kinds.count("READY") == kinds.count("STOPPING") == 1


def test_a_systemd_that_does_not_read_holds_nothing_up(serve, systemd):
    systemd.fill()
    with serve(env=systemd.env) as server:
        assert server.complete("a", max_tokens=1)["usage"]["completion_tokens"] == 1
        systemd.wait_for("READY=1")
        systemd.fill()
        assert server.stop() == 0


def test_a_stalled_engine_turns_health_and_starves_the_watchdog(serve, systemd):
    with serve("--step-timeout", 6, env=systemd.env) as server:
        with server.workers_paused():
            client = server.send(PATH, SHORT)
            wait_until(lambda: "STATUS=stalled" in systemd.read(), "the stall")
            assert (server.http.get("/live").status_code, health(server)) == (200, 503)
            time.sleep(0.5)
        with client:
            assert receive_reply(client)[0] == 200
        assert health(server) == 200
        systemd.wait_for("WATCHDOG=1")
    after_stall = systemd.messages[systemd.messages.index("STATUS=stalled") + 1]
    assert after_stall.startswith("STATUS=")


def test_a_long_prefill_is_no_stall(serve, systemd):
    """The prompt takes longer than a step may, but each of its chunks is progress."""
    flags = ["--step-timeout", 4, "--max-num-batched-tokens", 32]
    with serve(*flags, env=systemd.env) as server, server.send(PATH, {"prompt": [5] * 250_000}):
        wait_until(lambda: server.metrics()["num_requests_running"] == 1, "the prefill")
        systemd.read()
        for _ in range(25):
            systemd.wait_for("WATCHDOG=1")
            assert health(server) == 200
        assert server.metrics()["generation_tokens_total"] == 0


def test_the_watchdog_is_fed_through_a_workers_restart(serve, systemd):
    with serve(env=systemd.env) as server:
        for worker in server.workers():
            worker.kill()
        wait_until(lambda: server.metrics()["worker_restarts_total"] == 1, "the restart")
        systemd.read()
        systemd.wait_for("WATCHDOG=1")
        server.complete("a")
