"""Choosing, listing, loading and unloading adapters."""

import json
import re
import shutil
import time

import pytest
from hub.mock_hub import MODEL
from isolation.replies import ask
from support.adapters import lora_flags, peft_adapter
from support.chat_routes import CHAT_ROUTES, COUNT_TOKENS, body_for
from support.command import bulkhead
from support.models import tiny_model
from support.on_the_hub import on_the_hub
from support.server import Server, succeeded, wait_until
from training.rollouts import GENERATE, PROMPT
from trl.generation.async_vllm_client import AsyncVLLMClient

pytestmark = pytest.mark.device

LOAD, UNLOAD = "/v1/load_lora_adapter", "/v1/unload_lora_adapter"
BODY = {"prompt": PROMPT, "max_tokens": 8}


@pytest.fixture(scope="module")
def server():
    spelt_out = json.dumps({"name": "acme/二", "path": str(peft_adapter(seed=2))})
    flags = ["--enable-admin-routes", "--served-model-name", "tiny"]
    flags += [*lora_flags({"one": peft_adapter(seed=1)}, slots=2), spelt_out]
    with Server(tiny_model(), *flags) as started:
        yield started


def load(server, name, folder, path=LOAD, **fields):
    return server.post(path, {"lora_name": name, "lora_path": str(folder), **fields})


def names(server):
    return [card["id"] for card in server.http.get("/v1/models").json()["data"]]


def test_models_lists_them(server):
    assert names(server)[:3] == ["tiny", "one", "acme/二"]
    card = server.http.get("/v1/models/acme/二").json()
    assert (card["parent"], card["root"]) == ("tiny", str(peft_adapter(seed=2)))


def test_model_chooses_on_every_route(server):
    bodies = {path: body_for(path, "Hello", 4) for path in CHAT_ROUTES}
    bodies["/v1/completions"] = BODY
    bodies[GENERATE] = {"token_ids": PROMPT, "sampling_params": {"max_tokens": 4}}
    expected = {name: ask(server, BODY | {"model": name}).fingerprint for name in names(server)[:3]}
    assert len(set(expected.values())) == 3
    for path, body in bodies.items():
        for name, fingerprint in expected.items():
            reply = succeeded(server.post(path, body | {"model": name}))
            assert (reply["model"], reply["system_fingerprint"]) == (name, fingerprint), path
        assert server.post(path, body | {"model": "three"}).status_code == 404
    succeeded(server.post("/tokenize", {"model": "one", "prompt": "Hello"}))
    succeeded(server.post(COUNT_TOKENS, body_for(COUNT_TOKENS, "Hello", 4, model="one")))
    (version,) = ask(server, BODY | {"model": "one"}).choices[0]["weight_versions"]
    assert version["version"] == expected["one"]


def test_loading_and_unloading(server):
    loaded = load(server, "new", peft_adapter(seed=1))
    assert loaded.text == "Success: LoRA adapter 'new' added successfully."
    first = ask(server, BODY | {"model": "new"})
    assert first == ask(server, BODY | {"model": "one"})

    refused = load(server, "new", peft_adapter(seed=2))
    assert refused.status_code == 400 and "load_inplace" in refused.text
    assert load(server, "new", tiny_model(), load_inplace=True).status_code == 404
    assert ask(server, BODY | {"model": "new"}) == first

    assert load(server, "new", peft_adapter(seed=2), load_inplace=True).status_code == 200
    assert ask(server, BODY | {"model": "new"}) == ask(server, BODY | {"model": "acme/二"})
    for status in [200, 404]:
        assert server.post(UNLOAD, {"lora_name": "new"}).status_code == status
    assert "new" not in names(server)
    assert server.post("/v1/completions", BODY | {"model": "new"}).status_code == 404


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"lora_name": ""}, "lora_name"),
        ({"lora_name": 7}, "lora_name"),
        ({"lora_name": "tiny"}, "the model itself"),
        ({"lora_name": "a\nb"}, "control characters"),
        ({"lora_name": "a" * 257}, "256 bytes"),
        ({"lora_path": None}, "lora_path"),
        ({"lora_path": "/tmp\0x"}, "NUL"),
        ({"load_inplace": "yes"}, "load_inplace"),
        ({"is_3d_lora_weight": True}, "routed experts"),
    ],
)
def test_a_bad_load_names_its_cause(server, fields, cause):
    before = names(server)
    refused = server.post(LOAD, {"lora_name": "bad", "lora_path": str(peft_adapter())} | fields)
    assert refused.status_code == 400 and cause in refused.text
    assert names(server) == before


def test_prime_rl_replaces_under_one_name_and_waits_out_a_404(server, tmp_path):
    replies = []
    for step in [1, 2]:
        folder = tmp_path / f"step_{step}"
        assert load(server, "policy", folder, "/load_lora_adapter").status_code == 404
        shutil.copytree(peft_adapter(seed=step), folder)
        assert succeeded(load(server, "policy", folder, "/load_lora_adapter")) == {"status": "ok"}
        replies.append(ask(server, BODY | {"model": "policy"}))
    assert replies == [ask(server, BODY | {"model": name}) for name in ["one", "acme/二"]]


def test_trl_reads_the_limits_and_loads(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    client = AsyncVLLMClient(server.url)
    limits = client.get_server_info()["lora_config"]
    assert (limits["max_loras"], limits["max_lora_rank"]) == (2, 16)
    client.load_lora_adapter("policy-v1", str(peft_adapter()))
    assert "policy-v1" in names(server)
    client.unload_lora_adapter("policy-v1")
    assert "policy-v1" not in names(server)


def test_the_metric_names_what_runs_and_what_waits(server):
    def sample():
        text = server.http.get("/metrics").text
        labels, value = re.search(r"^bulkhead_lora_requests_info\{(.*)\} (.*)", text, re.M).groups()
        assert abs(float(value) - time.time()) < 100
        labels = dict(re.findall(r'(\w+)="(.*?)"', labels))
        return [
            labels[key] for key in ["max_lora", "running_lora_adapters", "waiting_lora_adapters"]
        ]

    endless = BODY | {"max_tokens": 4000, "ignore_eos": True, "n": 8, "model": "one"}
    with server.open_stream("/v1/completions", endless) as events:
        next(events)
        with server.workers_paused(), server.send("/v1/completions", BODY | {"model": "acme/二"}):
            wait_until(lambda: sample() == ["2", "one", "acme/二"], "both to be named")
    wait_until(lambda: sample() == ["2", "", ""], "both to leave")


def test_bench_spreads_its_requests_over_them(server):
    flags = ["--url", server.url, "-c", 2, "-n", 2, "--output-tokens", 2, "--lora-modules", "one"]
    bulkhead("bench", *flags, "acme/二")
    assert '"three" does not exist' in bulkhead("bench", *flags, "three", status=1).stderr


def test_the_routes_need_both_flags_and_an_administrator(tmp_path):
    with Server(tiny_model(), "--enable-lora") as server:
        assert load(server, "new", peft_adapter()).status_code == 404
    keys = tmp_path / "keys"
    keys.write_text("trainer: secret-of-the-trainer\nuser: secret-of-the-user\n")
    flags = ["--enable-admin-routes", "--api-key-file", keys, "--admin-key-names", "trainer"]
    with Server(tiny_model(), *flags) as server:
        for path in [LOAD, UNLOAD, "/load_lora_adapter"]:
            assert server.post(path, {}, "secret-of-the-user").status_code == 403
            assert "--enable-lora" in server.post(path, {}, "secret-of-the-trainer").text


def test_an_adapter_comes_from_the_hub(tmp_path):
    flags = lora_flags({"hub": MODEL, "local": peft_adapter()})
    with (
        on_the_hub(peft_adapter()) as caching_in,
        Server(tiny_model(), *flags, env=caching_in(tmp_path)) as server,
    ):
        assert ask(server, BODY | {"model": "hub"}) == ask(server, BODY | {"model": "local"})
