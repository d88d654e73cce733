"""--enable-return-routed-experts, against transformers' routing, and under any schedule."""

import base64
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support.drafter_models import mtp_model
from support.models import TOKENIZER_SIZE, dummy_model, tiny_model
from support.routing import experts_of
from support.server import DEVICE, Server, wait_until
from support.workers import ranks_flags, replicas_flags, stages_flags, wait_for_new_workers
from training.rollouts import GENERATE, body_of, generate
from transformers import AutoModelForCausalLM

pytestmark = pytest.mark.device

FLAGS = ["--enable-return-routed-experts", "--max-model-len", 256]
PROMPT = random.Random(0).choices(range(3, TOKENIZER_SIZE), k=140)
SAMPLING = {"n": 2, "max_tokens": 70}
PRECISE, NEAR_TIE = ("float32", 1e-4) if DEVICE == "cpu" else ("float16", 0.1)


def router_scores(family, tokens):
    """For each layer that has a router, by its index."""
    model = AutoModelForCausalLM.from_pretrained(tiny_model(family), dtype=torch.float32)
    scores = {}
    for index, layer in enumerate(model.model.layers):
        if router := getattr(layer.mlp, "router", None) or getattr(layer.mlp, "gate", None):
            router.register_forward_hook(
                lambda module, inputs, outputs, index=index: scores.update({index: outputs})
            )
    with torch.no_grad():
        model(torch.tensor([tokens]))
    return scores


@pytest.mark.parametrize(
    ("family", "layers"), [("qwen3-moe", 3), ("gpt-oss", 4), ("qwen3.5-moe", 4)]
)
def test_they_are_those_of_transformers(family, layers):
    with Server(tiny_model(family), *FLAGS, "--dtype", PRECISE) as server:
        (choice,) = generate(server, PROMPT[:40], max_tokens=9)["choices"]
    experts = experts_of(choice)
    assert (experts.shape, experts.dtype) == ((48, layers, 3), np.uint8)
    routed = router_scores(family, PROMPT[:40] + choice["token_ids"][:-1])
    for layer in range(layers):
        if layer not in routed:
            assert not experts[:, layer].any()
            continue
        logits, _, chosen = routed[layer]
        best = logits.sort(descending=True).values
        is_clear = (best[:, 2] - best[:, 3] > NEAR_TIE).numpy()
        assert is_clear.mean() > 0.5
        assert (experts[:, layer] == chosen.sort().values.numpy())[is_clear].all()


@pytest.fixture(scope="module")
def plain():
    with Server(tiny_model("qwen3-moe"), *FLAGS, "--speculative-config", "off") as server:
        yield server


@pytest.fixture(scope="module")
def alone(plain):
    return generate(plain, PROMPT, **SAMPLING)["choices"]


def test_they_change_no_token_and_come_back_with_a_rescored_rollout(plain, alone):
    with Server(tiny_model("qwen3-moe"), "--max-model-len", 256) as server:
        without = generate(server, PROMPT, **SAMPLING)["choices"]
    for choice, other in zip(alone, without, strict=True):
        assert choice == other | {"routed_experts": choice["routed_experts"]} != other
        rescored = generate(plain, PROMPT + choice["token_ids"], max_tokens=0, prompt_logprobs=0)
        assert rescored["choices"][0]["routed_experts"] == choice["routed_experts"]


def test_every_route_and_stream_has_them(plain, alone):
    expected = [choice["routed_experts"] for choice in alone]
    sampling = {"seed": 1, "ignore_eos": True, **SAMPLING}
    completion = plain.complete(PROMPT, **sampling)
    assert [choice["routed_experts"] for choice in completion["choices"]] == expected
    events = plain.stream(GENERATE, body_of(PROMPT, **SAMPLING))
    choices = sorted((event["choices"][0] for event in events), key=lambda choice: choice["index"])
    assert [one["routed_experts"] for one in choices if "routed_experts" in one] == expected
    chat = plain.chat("hello", max_tokens=3, ignore_eos=True)
    assert len(experts_of(chat["choices"][0])) == chat["usage"]["total_tokens"] - 1


def test_a_later_start_leaves_rows_out_and_lets_the_cache_serve_them(plain, alone):
    for start, cached in (0, 0), (0, 0), (70, 64), (139, 128), (140, 128):
        body = body_of(PROMPT, routed_experts_prompt_start=start, **SAMPLING)
        reply = plain.post(GENERATE, body | {"cache_salt": "mine"}).json()
        assert reply["usage"]["prompt_tokens_details"]["cached_tokens"] == cached
        for choice, whole in zip(reply["choices"], alone, strict=True):
            assert np.array_equal(experts_of(choice), experts_of(whole)[start:])
    response = plain.post(GENERATE, body_of(PROMPT, routed_experts_prompt_start=141))
    assert response.status_code == 400 and "routed_experts_prompt_start" in response.text


def test_prime_rls_form_has_the_same_ids(alone):
    with Server(tiny_model("qwen3-moe"), *FLAGS, "--routed-experts-format", "prime-rl") as server:
        reply = server.post(GENERATE, body_of(PROMPT, routed_experts_prompt_start=70, **SAMPLING))
    assert reply.content.count(b'"routed_experts":{"data":"') == 2  # It searches the bytes.
    for choice, whole in zip(reply.json()["choices"], alone, strict=True):
        sent = choice["routed_experts"]
        ids = np.frombuffer(base64.b64decode(sent["data"], validate=True), sent["dtype"])
        assert sent["start"] == 70
        assert np.array_equal(ids.reshape(sent["shape"]), experts_of(whole)[70:])


def test_chunks_drafts_preemption_and_a_killed_worker_change_nothing(alone):
    flags = ["--max-num-batched-tokens", 64, "--kv-cache-tokens", 640, "--poison-memory"]
    flags += ["--speculative-config", '{"method": "ngram", "num_speculative_tokens": 4}']
    drafts = [token if at % 7 else 3 for at, token in enumerate(alone[0]["token_ids"])]
    with Server(tiny_model("qwen3-moe"), *FLAGS, *flags) as server, ThreadPoolExecutor() as pool:
        with server.workers_paused():
            asked = [
                pool.submit(generate, server, PROMPT, draft_token_ids=drafts, **SAMPLING)
                for _ in range(4)
            ]
            server.wait_until_open(4)
        wait_until(lambda: server.metrics()["num_preemptions_total"] > 0, "a pre-emption")
        (old,) = server.workers()
        old.kill()
        for reply in asked:
            assert reply.result()["choices"] == alone
        wait_for_new_workers(server, [old])
        metrics = server.metrics()
    assert metrics["spec_decode_num_accepted_tokens_total"] > 0


@pytest.mark.parametrize(
    "flags",
    [stages_flags(3), [*ranks_flags(2), "--rank-invariant"], replicas_flags(2)],
    ids=["stages", "ranks", "replicas"],
)
def test_several_workers_give_the_same(alone, flags):
    with Server(tiny_model("qwen3-moe"), *FLAGS, *flags) as server:
        assert generate(server, PROMPT, **SAMPLING)["choices"] == alone


def test_a_drafters_own_experts_are_not_among_them():
    def roll_out(drafter):
        with Server(mtp_model("qwen3.5-moe"), *FLAGS, "--speculative-config", drafter) as server:
            return generate(server, PROMPT, **SAMPLING)["choices"], server.metrics()

    drafted, metrics = roll_out('{"method": "mtp", "num_speculative_tokens": 3}')
    assert metrics["spec_decode_num_accepted_tokens_total"] > 0
    assert drafted == roll_out("off")[0]


def test_more_than_256_experts_take_two_bytes(tmp_path):
    settings = {"num_experts": 300, "num_experts_per_tok": 4, "moe_intermediate_size": 16}
    folder = dummy_model(tmp_path, architectures=["Qwen3MoeForCausalLM"], **settings)
    with Server(folder, *FLAGS, "--load-format", "dummy") as server:
        experts = experts_of(generate(server, PROMPT)["choices"][0])
    assert experts.dtype == np.uint16 and 256 <= experts.max() < 300
    assert (np.diff(experts.astype(int)) > 0).all()
