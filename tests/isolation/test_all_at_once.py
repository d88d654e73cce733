"""Adapters, drafts, routed experts and recurrent state in one server, while an administrator and
failing workers disturb it. Every reply is that of a plain server which has nothing else to do."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from isolation.replies import ask_all
from support.adapters import lora_flags, random_adapter
from support.drafter_models import mtp_model
from support.models import TOKENIZER_SIZE, tiny_model
from support.server import Server, wait_until
from support.workers import replicas_flags, stages_flags, workers_by_age

pytestmark = pytest.mark.device

FAMILY = "qwen3.5-moe"
FEATURES = [
    {},
    {"temperature": 8, "n": 2, "presence_penalty": 1},
    {"temperature": 8, "allowed_token_ids": [60, 61]},
    {"temperature": 8, "structured_outputs": {"regex": "(NAME: [a-z]{1,3};)+"}},
    {"prompt_logprobs": 1, "routed_experts_prompt_start": 70},
    {"routed_experts_prompt_start": 70, "cache_salt": "mine"},
]


def make_requests():
    rng = random.Random(0)
    start = rng.choices(range(3, TOKENIZER_SIZE), k=80)
    return [
        {"prompt": [*start, 5 + index], "max_tokens": 16, "model": name} | feature
        for index, feature in enumerate(FEATURES)
        for name in ["plain", "one", "two"]
    ]


REQUESTS = make_requests()


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapters")
    adapters = {
        name: random_adapter(tiny_model(FAMILY), folder / name, seed, rank=4)
        for seed, name in enumerate(["one", "two"])
    }
    flags = ["--served-model-name", "plain", "--max-model-len", 128, "--poison-memory"]
    flags += ["--enable-return-routed-experts", "--enable-admin-routes"]
    flags += lora_flags(adapters, slots=1)
    return lambda *more: Server(mtp_model(FAMILY), *flags, *more)


@pytest.fixture(scope="module")
def alone(serve):
    with serve("-sc", "off") as server:
        return ask_all(server, REQUESTS, at_once=1)


def count_steps(server):
    return server.metrics()["iteration_tokens_total_count"]


def pause(server):
    server.admin("/pause?mode=keep")
    server.admin("/resume")


def sleep(server):
    server.admin("/sleep?mode=keep")
    server.admin("/wake_up")


def reload(server):
    server.admin("/update_weights", {"weight_dir": str(mtp_model(FAMILY))})


def reload_in_a_pause(server):
    server.admin("/pause?mode=keep")
    reload(server)
    server.admin("/resume")


def empty_the_cache(server):
    server.admin("/reset_prefix_cache")


def kill_a_worker(server):
    workers_by_age(server)[0].kill()


@pytest.mark.parametrize(
    ("method", "layout"), [("ngram", stages_flags(2)), ("mtp", ["--overlap-drafts"])]
)
def test_no_reply_changes(serve, alone, method, layout):
    drafts = json.dumps({"method": method, "num_speculative_tokens": 3})
    tight = ["--kv-cache-tokens", 1024, "--max-num-batched-tokens", 64, "--threads", 1]
    with (
        serve(*tight, *replicas_flags(2), *layout, "-sc", drafts) as server,
        ThreadPoolExecutor(1) as pool,
    ):
        for blow in [pause, sleep, reload, reload_in_a_pause, empty_the_cache, kill_a_worker]:
            steps = count_steps(server)
            replies = pool.submit(ask_all, server, REQUESTS)
            wait_until(lambda before=steps: count_steps(server) > before + 10, "replies to begin")
            blow(server)
            assert replies.result() == alone, blow.__name__
        server.wait_until_idle()
        assert server.metrics()["spec_decode_num_accepted_tokens_total"] > 0
