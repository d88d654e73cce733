"""Several hosts give the bits and the fingerprint of one, through whatever befalls them."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from faults.test_recovery import checked_load, make_requests
from hub.mock_hub import MODEL
from isolation.replies import ask, ask_all
from support.adapters import lora_flags, peft_adapter
from support.drafter_models import draft_model
from support.hosts import SECRET, SMALL, Cable, agent, cluster, front, last_words, master_port
from support.models import tiny_model
from support.on_the_hub import on_the_hub
from support.other_weights import other_weights
from support.server import DEVICE, PATIENCE, Server, succeeded, wait_until
from support.vector_models import embedder
from support.workers import is_alive

pytestmark = pytest.mark.device

MIX = [
    {"prompt": list(range(3, 203)), "max_tokens": 3, "echo": True},
    {"prompt": [7], "max_tokens": 6, "temperature": 1, "n": 2, "presence_penalty": 1},
    {"prompt": [5, 6] * 10, "max_tokens": 5, "structured_outputs": {"regex": "(ab)+"}},
]
BODY = {"prompt": [5, 6, 7], "max_tokens": 8}


@pytest.mark.parametrize(
    ("family", "flags", "count"),
    [
        ("llama3", ["-tp", 3], 3),
        ("qwen3.5-moe", ["-tp", 2, "-pp", 2], 2),
        ("llama", ["-pp", 2], 2),
    ],
)
def test_several_hosts_equal_one(family, flags, count):
    flags = [*flags, "--poison-memory"]
    with Server(tiny_model(family), *SMALL, *flags, "--ranks-share-card") as alone:
        expected = [ask(alone, body) for body in MIX]
        workers = [worker.cmdline()[-1] for worker in alone.workers()]
    with cluster(tiny_model(family), *flags, count=count) as hosts:
        assert ask_all(hosts[0], MIX) == expected
        assert [worker.cmdline()[-1] for host in hosts for worker in host.workers()] == workers
        assert {len(host.workers()) for host in hosts} == {len(workers) // count}
        assert f"of host {count - 1}" in hosts[0].log


def test_each_host_has_its_own_copies_under_its_own_paths(tmp_path):
    def drafting(drafter):
        return ["--spec-model", drafter, "--spec-tokens", 2]

    model = shutil.copytree(tiny_model(), tmp_path / "model")
    drafter = shutil.copytree(draft_model(), tmp_path / "drafter")
    with Server(tiny_model(), *SMALL, "-tp", 2, "--ranks-share-card") as alone:
        expected = ask(alone, BODY)
    with (
        front(tiny_model(), *drafting(draft_model())) as leader,
        agent(model, master_port(leader), *drafting(drafter)) as other,
    ):
        leader.wait_until_healthy()
        assert ask(leader, BODY) == expected
        assert leader.metrics()["spec_decode_num_draft_tokens_total"] > 0
        (worker,) = other.workers()
        opened = {file.path for file in worker.open_files()}
        assert {str(folder / "model.safetensors") for folder in [model, drafter]} <= opened
        assert SECRET not in worker.environ().values()
        leader.stop()


def test_streams_go_on_unchanged_through_every_kind_of_loss():
    patience = 5 if DEVICE == "cuda" else 1.5
    with ExitStack() as stack:
        leader = stack.enter_context(front(tiny_model(), "--heartbeat-timeout", patience))
        cable = stack.enter_context(Cable(master_port(leader)))

        def start_agent():
            flags = ["--heartbeat-timeout", patience]
            return stack.enter_context(agent(tiny_model(), cable.port, *flags))

        other = start_agent()
        leader.wait_until_healthy()
        requests = make_requests(3, longest=20 if DEVICE == "cuda" else 100)
        with checked_load(leader, requests, clients=3) as move_on:

            def survive(blow, cause):
                old = leader.workers() + other.workers()
                restarts, logged = leader.log.count("workers have restarted"), len(leader.log)
                blow()
                wait_until(lambda: not any(map(is_alive, old)), "all old workers to end")
                wait_until(lambda: leader.log.count("workers have restarted") > restarts, cause)
                move_on()
                # On a card, NCCL may be the first to report a peer's death.
                assert cause in leader.log[logged:] or DEVICE == "cuda"

            def replace_agent():
                nonlocal other
                other.process.kill()
                leader.wait_for_log("waiting for host 1")
                other = start_agent()

            survive(lambda: other.workers()[0].kill(), "of host 1: the process was killed")
            survive(lambda: leader.workers()[0].kill(), "of host 0: the process was killed")
            survive(cable.flip_a_bit, "its host is lost")
            survive(cable.fall_silent, f"no heartbeat came for {patience} s")
            other.wait_for_log("its workers here are killed: host 0 is lost: no heartbeat came")
            survive(replace_agent, "of host 1: its host is lost: the link was closed")
        assert "epoch 6 begins" in leader.log
        assert len(cable.overheard) > 10_000 and bytes(tiny_model()) not in cable.overheard
        leader.stop()


def test_a_stopped_worker_is_named_and_replaced():
    flags = ["--step-timeout", 10 if DEVICE == "cuda" else 1]
    with cluster(tiny_model(), *flags) as (leader, other):
        expected = ask(leader, BODY)
        other.workers()[0].suspend()
        assert ask(leader, BODY) == expected
        assert "of host 1: the process is stopped" in leader.log


def test_an_agent_outlives_its_front_until_the_timeout():
    with cluster(tiny_model()) as (leader, other):
        expected, port, workers = ask(leader, BODY), master_port(leader), other.workers()
        leader.process.kill()
        other.wait_for_log("Connection refused; trying again")
        assert not any(map(is_alive, workers))
        with front(tiny_model(), "--master-port", port) as second:
            second.wait_until_healthy()
            assert ask(second, BODY) == expected
        assert other.stop() == 0
        with agent(tiny_model(), port, "--distributed-timeout-seconds", 0.2) as impatient:
            assert "gave up after 0.2 s" in last_words(impatient)


def test_hosts_that_stop_together_finish_their_replies():
    body = {"prompt": [5], "max_tokens": 30 if DEVICE == "cuda" else 300}
    with cluster(tiny_model()) as hosts, ThreadPoolExecutor(1) as pool:
        expected = ask(hosts[0], body)
        with hosts[0].workers_paused():
            reply = pool.submit(ask, hosts[0], body)
            hosts[0].wait_until_open(1)
            for host in reversed(hosts):
                host.process.send_signal(signal.SIGTERM)
            hosts[0].wait_for_log("stopping")
        assert reply.result() == expected
        assert [host.process.wait(PATIENCE) for host in hosts] == [0, 0]


def test_sleep_and_new_weights_reach_every_host(tmp_path, monkeypatch):
    weights = other_weights(tiny_model(), tmp_path / "weights", seed=1)
    flags = ["--enable-admin-routes", "-pp", 2]
    with Server(tiny_model(), *SMALL, "--enable-admin-routes") as alone:
        before = ask(alone, BODY)
        alone.admin("/update_weights", {"weight_dir": str(weights)})
        after = ask(alone, BODY)
    assert before.choices != after.choices

    model = shutil.copytree(tiny_model(), tmp_path / "model")
    with ExitStack() as stack:
        monkeypatch.chdir(tmp_path)
        leader = stack.enter_context(front(model, *flags))
        monkeypatch.chdir(model)
        other = stack.enter_context(agent(tiny_model(), master_port(leader)))
        leader.wait_until_healthy()
        leader.admin("/sleep")
        assert other.workers() == []
        leader.admin("/wake_up")
        assert ask(leader, BODY) == before
        leader.admin("/update_weights", {"weight_dir": str(weights)})
        assert ask(leader, BODY) == after

        other_weights(tiny_model(), model, seed=2)  # Only the front's copy of the model.
        refused = leader.post("/update_weights", {"weight_dir": str(model)})
        assert refused.status_code == 400 and "weights or their settings differ" in refused.text
        refused = leader.post("/update_weights", {"weight_dir": "weights"})  # Only the front's.
        assert refused.is_client_error and "host 1 at 127.0.0.1 cannot take part" in refused.text
        assert ask(leader, BODY) == after
        leader.stop()


def test_an_adapter_that_one_host_lacks_fails_alone(tmp_path, monkeypatch):
    shutil.copytree(peft_adapter(), tmp_path / "first/local")
    shutil.copytree(peft_adapter(r=4), tmp_path / "first/lonely")
    shutil.copytree(peft_adapter(), tmp_path / "second/local")
    flags = [*lora_flags({"tuned": "./local", "lonely": "./lonely"}), "-tp", 2]
    bodies = [BODY, BODY | {"model": "tuned"}]
    monkeypatch.chdir(tmp_path / "first")  # Relative paths give each host its own files.
    with Server(tiny_model(), *SMALL, *flags, "--ranks-share-card") as alone:
        expected = [ask(alone, body) for body in bodies]
    assert expected[0].choices != expected[1].choices

    with front(tiny_model(), *flags) as leader:
        monkeypatch.chdir(tmp_path / "second")
        with agent(tiny_model(), master_port(leader)):
            leader.wait_until_healthy()
            refused = leader.post("/v1/completions", BODY | {"model": "lonely"})
            assert refused.status_code >= 400 and "of host 1: the adapter cannot" in refused.text
            assert ask_all(leader, bodies) == expected
            assert leader.metrics()["worker_restarts_total"] == 0
            leader.stop()


def test_each_host_finds_or_downloads_its_own_adapters(tmp_path, monkeypatch):
    for host, name in [("first", "here"), ("second", "there")]:
        shutil.copytree(peft_adapter(), tmp_path / host / name)
    flags = ["-pp", 2, "--enable-admin-routes"]
    bodies = [BODY | {"model": name} for name in ["hub", "local"]]
    with on_the_hub(peft_adapter(r=4)) as caching_in, ExitStack() as stack:
        monkeypatch.chdir(tmp_path / "first")
        own, env = lora_flags({"hub": MODEL, "local": "./here"}), caching_in("cache")
        with Server(tiny_model(), *SMALL, "--enable-admin-routes", *own, env=env) as alone:
            expected = ask_all(alone, bodies)
        leader = stack.enter_context(front(tiny_model(), *flags, *own, env=env))
        monkeypatch.chdir(tmp_path / "second")
        own = lora_flags({"hub": MODEL, "local": "./there"})
        stack.enter_context(agent(tiny_model(), master_port(leader), *own, env=env))
        leader.wait_until_healthy()
        assert ask_all(leader, bodies) == expected

        refused = leader.post("/v1/load_lora_adapter", {"lora_name": "late", "lora_path": MODEL})
        assert refused.status_code == 400 and "--lora-modules" in refused.text
        leader.stop()


def test_an_embedding_model_gives_the_vectors_of_one_host():
    def vectors(server):
        return succeeded(server.post("/v1/embeddings", {"input": [[5, 6, 7], [8] * 150]}))["data"]

    with Server(embedder("mean"), *SMALL) as alone:
        expected = vectors(alone)
    with cluster(embedder("mean"), "-pp", 2) as (leader, _):
        assert vectors(leader) == expected
