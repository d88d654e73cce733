"""What the hub refuses us, and what we refuse of it."""

import json
import resource
import threading
import time

import pytest
from hub.mock_hub import MODEL
from hub.pulling import NEEDED, WEIGHTS
from huggingface_hub import hf_hub_download
from support.server import PATIENCE

LLAMA = {
    "architectures": ["LlamaForCausalLM"],
    "vocab_size": 64,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
}
UNSUPPORTED = {
    "MambaForCausalLM": {"architectures": ["MambaForCausalLM"]},
    "bitsandbytes": LLAMA | {"quantization_config": {"quant_method": "bitsandbytes"}},
}


@pytest.mark.parametrize("command", [["pull"], ["serve", "--port", "0", "--device", "cpu"]])
@pytest.mark.parametrize("cause", UNSUPPORTED)
def test_an_unsupported_model_is_refused_after_its_config(hub, puller, command, cause):
    hub.push(NEEDED | {"config.json": json.dumps(UNSUPPORTED[cause]).encode()})
    assert cause in puller.failure(puller.start_command(*command, MODEL))
    assert {seen.name for seen in hub.seen} == {"config.json"}


def test_check_config_judges_what_is_cached_and_asks_nothing(hub, puller):
    def check():
        hub.seen.clear()
        process = puller.start_command("serve", MODEL, "--check-config")
        _, log = process.communicate(timeout=PATIENCE)
        assert hub.seen == []
        return process.returncode, "MambaForCausalLM is not supported" in log

    hub.push(NEEDED | {"config.json": json.dumps(UNSUPPORTED["MambaForCausalLM"]).encode()})
    assert check() == (0, False)
    hub.redirects = False
    hf_hub_download(MODEL, "config.json", cache_dir=puller.cache, endpoint=hub.url, token=False)
    assert check() == (2, True)


def test_a_rate_limit_is_waited_out(hub, puller):
    times = []

    def limit(handler, _):
        times.append(time.monotonic())
        if len(times) == 1:
            handler.answer(429, {"RateLimit": '"api";r=0;t=1', "Retry-After": 0})
        return len(times) == 1

    hub.intercept = limit
    assert puller.pull() == NEEDED
    assert times[1] - times[0] >= 1
    assert "asks us to wait; trying config.json again in 2 s" in puller.log


def test_an_expired_token_stops_only_a_model_that_needs_one(hub, puller):
    def refuse_token(handler, _):
        if handler.token:
            handler.answer(401, {"X-Error-Message": 'User Access Token "ci" is expired'})
        return handler.token

    hub.intercept = refuse_token
    hub.token = "hf_new"
    refusal = puller.refusal(HF_TOKEN="hf_old")
    assert '"ci" is expired' in refusal and "no such" not in refusal

    hub.token = None
    assert puller.pull(HF_TOKEN="hf_old") == NEEDED
    assert puller.log.count('"ci" is expired') == 1


def test_a_proxys_404_is_not_recorded(hub, puller):
    def lose_template(handler, name):
        if name == "chat_template.jinja":
            handler.answer(404)
        return name == "chat_template.jinja"

    hub.intercept = lose_template
    assert "chat_template.jinja" not in puller.pull()
    assert not list(puller.repository.glob(".no_exist/*/chat_template.jinja"))
    hub.intercept = lambda *_: False
    assert puller.pull() == NEEDED


def test_transformers_offline(hub, puller):
    assert "TRANSFORMERS_OFFLINE is set" in puller.refusal(TRANSFORMERS_OFFLINE="1")
    assert hub.seen == []
    assert puller.pull(TRANSFORMERS_OFFLINE="1", HF_HUB_OFFLINE="0") == NEEDED


def test_the_token_can_be_held_back(hub, puller):
    hub.token = "hf_secret"
    refusal = puller.refusal(HF_TOKEN="hf_secret", HF_HUB_DISABLE_IMPLICIT_TOKEN="1")
    assert "unset HF_HUB_DISABLE_IMPLICIT_TOKEN" in refusal
    assert {seen.token for seen in hub.seen} == {None}


def test_a_limit_on_file_size_gets_a_message(hub, puller):
    limited = threading.Event()

    def send_late(handler, content):
        limited.wait(PATIENCE)
        handler.send_file(content)

    hub.faults[WEIGHTS] = [send_late]
    process = puller.start_command("pull", MODEL)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
    limited.set()
    assert "cannot write to the cache: File too large" in puller.failure(process)
