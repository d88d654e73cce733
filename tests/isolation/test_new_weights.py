"""After a change of weights, a server is the one that would have started with them."""

import json
import math
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from isolation.replies import EXACT, ask
from support.models import tiny_model
from support.other_weights import other_weights, whole_model
from support.raw_http import receive_reply
from support.server import Server, wait_until
from support.workers import ranks_flags, wait_for_new_workers

pytestmark = pytest.mark.device

FLAGS = ["--enable-admin-routes", "--max-model-len", 256]
WARM = {"prompt": list(range(10, 210)), "max_tokens": 20, "cache_salt": "same"}


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return other_weights(tiny_model(), tmp_path_factory.mktemp("weights"), seed=1)


@pytest.fixture(scope="module")
def fresh(weights, tmp_path_factory):
    """Started with the new weights."""
    folder = whole_model(tiny_model(), weights, tmp_path_factory.mktemp("new") / "model")
    with Server(folder, *FLAGS) as server:
        yield server


@pytest.fixture
def server():
    with Server(tiny_model(), *FLAGS) as server:
        yield server


def update(server, folder):
    return server.admin("/update_weights", {"weight_dir": str(folder)})["weight_version"]


def test_no_page_outlives_its_weights_and_a_new_worker_has_the_new_ones(server, fresh, weights):
    old = ask(server, WARM)
    version = update(server, weights)
    new = ask(server, WARM)
    assert new == ask(fresh, WARM)
    assert new.cached_tokens == 0
    assert new.tokens != old.tokens
    assert new.fingerprint == version != old.fingerprint
    assert server.http.get("/weight_info").json() == {"weight_version": version}

    workers = server.workers()
    workers[0].kill()
    wait_for_new_workers(server, workers)
    assert ask(server, WARM) == new

    kwargs = {"weights_path": str(tiny_model())}
    server.admin("/collective_rpc", {"method": "reload_weights", "kwargs": kwargs})
    assert ask(server, WARM) == old


@pytest.mark.parametrize("name, ranks", [("llama", 2), ("qwen3.5", 1)])
def test_a_server_may_start_without_weights(name, ranks):
    flags = ["--enable-admin-routes", "--max-model-len", 256, "--dtype", "bfloat16"]
    flags += ranks_flags(ranks)
    with (
        Server(tiny_model(name), *flags) as real,
        Server(tiny_model(name), *flags, "--load-format", "dummy") as server,
    ):
        update(server, tiny_model(name))
        assert ask(server, WARM) == ask(real, WARM)


def test_without_a_pause_open_requests_end_first_and_new_ones_wait(server, fresh, weights):
    old, new = ask(server, WARM), ask(fresh, WARM)
    connections = []

    def newcomer_is_held():
        connections.append(server.send("/v1/completions", EXACT | WARM))
        server.wait_until_open(len(connections))
        return server.metrics()["num_requests_paused"] > 0

    with ThreadPoolExecutor(1) as pool:
        with server.workers_paused():
            assert not newcomer_is_held()
            updating = pool.submit(update, server, weights)
            wait_until(newcomer_is_held, "the update to begin")
        updating.result()
    for connection, expected in zip(
        connections, [old] * (len(connections) - 1) + [new], strict=True
    ):
        with connection:
            reply = json.loads(receive_reply(connection)[1])
        assert (reply["system_fingerprint"], reply["choices"]) == (
            expected.fingerprint,
            expected.choices,
        )


def test_a_kept_reply_replays_span_by_span(server, fresh, weights):
    body = {"prompt": [5, 6, 7], "max_tokens": 80, "temperature": 1, "cache_salt": "kept"}
    with ThreadPoolExecutor(3) as pool:
        with server.workers_paused():
            streaming = pool.submit(server.stream, "/v1/completions", EXACT | body)
            server.wait_until_open(1)
            pausing = pool.submit(server.admin, "/pause?mode=keep&clear_cache=false")
            server.wait_until_paused(1)
        pausing.result()
        queued = pool.submit(ask, server, WARM)
        server.wait_until_open(2)
        new = update(server, weights)
        assert not queued.done()
        server.admin("/resume")
        assert queued.result() == ask(fresh, WARM)
        events = streaming.result()

    old = events[0]["system_fingerprint"]
    first, second = events[-1]["choices"][0]["weight_versions"]
    cut = first["end"]
    assert first == {"version": old, "start": 0, "end": cut}
    assert second == {"version": new, "start": cut, "end": 80}
    names = [event["system_fingerprint"] for event in events]
    assert names == [old] * cut + [f"{old}+{new}"] * (80 - cut)

    choices = [event["choices"][0] for event in events]
    tokens = [choice["token_ids"][0] for choice in choices]
    rest = ask(fresh, body | {"prompt": body["prompt"] + tokens[:cut], "max_tokens": 80 - cut})
    assert rest.tokens == tokens[cut:]
    logprobs = [choice["logprobs"]["token_logprobs"][0] for choice in choices[cut:]]
    assert rest.choices[0]["logprobs"]["token_logprobs"] == logprobs


def test_a_sleeper_keeps_its_requests_and_takes_weights_saved_over_its_own(fresh, tmp_path):
    folder = shutil.copytree(tiny_model(), tmp_path / "model")
    with Server(folder, *FLAGS) as server, ThreadPoolExecutor(1) as pool:
        server.admin("/sleep?mode=keep")
        queued = pool.submit(ask, server, WARM)
        other_weights(tiny_model(), folder, seed=1)
        failed = server.post("/wake_up", {})
        assert "have changed" in failed.json()["error"]["message"]
        assert not server.workers()
        update(server, folder)
        assert server.http.get("/is_sleeping").json() == {"is_sleeping": True}
        server.admin("/wake_up")
        assert queued.result() == ask(fresh, WARM)


NORM = "model.norm.weight"


def not_finite(tensors):
    tensors[NORM][0] = math.nan


def test_a_bad_folder_leaves_the_old_weights_serving(server, tmp_path):
    def spoilt(name, change):
        return other_weights(tiny_model(), tmp_path / name, 2, change)

    cut = spoilt("cut", lambda tensors: None) / "model.safetensors"
    cut.write_bytes(cut.read_bytes()[:-100])
    (tmp_path / "empty").mkdir()
    cases = [
        (tmp_path / "absent", "absent"),
        (tmp_path / "empty", "empty"),
        (cut, "is a file"),
        (cut.parent, "model.safetensors"),
        (spoilt("lacking", lambda tensors: tensors.pop(NORM)), NORM),
        (spoilt("narrow", lambda tensors: tensors.update({NORM: tensors[NORM][:8]})), NORM),
        (spoilt("diverged", not_finite), "not finite"),
    ]
    before = ask(server, WARM)
    for folder, words in cases:
        response = server.post("/update_weights", {"weight_dir": str(folder)})
        assert response.status_code == 400, response.text
        assert words in response.json()["error"]["message"]
        assert ask(server, WARM) == before


def test_a_computed_reply_outlasts_the_weights(tmp_path):
    """Every chunk has the model's name, so a long one fills the socket with few tokens."""
    body = {"prompt": [5], "max_tokens": 200, "ignore_eos": True, "stream": True}
    with Server(tiny_model(), *FLAGS, "--served-model-name", "m" * 50_000) as server:
        update(server, other_weights(tiny_model(), tmp_path, 2))
        other_weights(tiny_model(), tmp_path, 3, not_finite)
        with server.send_narrowly("/v1/completions", body) as unread:
            wait_until(lambda: server.metrics()["generation_tokens_total"] == 200, "the last token")
            response = server.post("/update_weights", {"weight_dir": str(tmp_path)})
            assert "former weights are lost" in response.text
            *chunks, last, _ = receive_reply(unread)[1].split(b"\n\n")
    assert (len(chunks), last) == (200, b"data: [DONE]")


def test_a_server_that_has_lost_all_weights_waits_for_others(server, fresh, weights, tmp_path):
    update(server, other_weights(tiny_model(), tmp_path / "one", 2))
    other_weights(tiny_model(), tmp_path / "one", 3, not_finite)
    server.admin("/pause?mode=keep")
    with (
        server.send("/v1/completions", WARM) as queued,
        server.open_stream("/v1/completions", WARM) as events,
    ):
        server.wait_until_open(2)
        response = server.post("/update_weights", {"weight_dir": str(tmp_path / "one")})
        assert "former weights are lost" in response.text
        assert server.http.get("/health").status_code == 503
        refused = server.post("/v1/completions", WARM)
        assert refused.status_code == 503 and "no weights" in refused.text
        assert json.loads(receive_reply(queued)[1]) == refused.json()
        assert list(events) == [refused.json()]
    server.wait_until_idle()
    server.admin("/resume")
    update(server, weights)
    assert ask(server, WARM) == ask(fresh, WARM)
