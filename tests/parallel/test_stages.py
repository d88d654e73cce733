"""Any number of stages gives the bits and the fingerprint of one."""

import re
from dataclasses import replace
from functools import cache

import pytest
from isolation.repeat import RECORDS_ONLY, Load, Setup, Speculation, Trial
from isolation.replies import ask, ask_all
from support.drafter_models import draft_model, mtp_model
from support.models import MODELS, QWEN35_MOE, cached, dummy_model, save_model, tiny_model
from support.packed_models import FORMATS, save_packed
from support.server import DEVICE, Server
from support.workers import refusal, stages_flags

pytestmark = pytest.mark.device

LAYERS = 8
# Stages that share a card take turns, and each needs its own CUDA context.
STAGE_COUNTS = [2, 3] if DEVICE == "cuda" else range(2, LAYERS + 1)
EIGHT_LAYERS = {"num_hidden_layers": LAYERS}
SMALL = ["--max-num-seqs", 8, "--max-num-batched-tokens", 128, "--max-model-len", 320]
NGRAMS = '{"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_min": 1}'
SHORT_MIX = [
    {"prompt": list(range(3, 93)), "max_tokens": 3, "echo": True},
    {"prompt": [7], "max_tokens": 6, "temperature": 1, "n": 2, "presence_penalty": 1},
    {"prompt": [5, 6] * 10, "max_tokens": 5, "structured_outputs": {"regex": "(ab)+"}},
]


def deeper(name, settings):
    recipe = replace(MODELS[name], settings=MODELS[name].settings | settings)
    return cached(f"{name}-{LAYERS}-layers", lambda folder: save_model(recipe, folder))


@cache
def deep_model(kind):
    if kind == "dense":  # The last stage holds the tied embedding again.
        return deeper("llama3", EIGHT_LAYERS)
    if kind == "hybrid":  # Many of its stages have no attention, and some have no state.
        layers = EIGHT_LAYERS | {"layer_types": QWEN35_MOE["layer_types"] * 2}
        narrow = {"moe_intermediate_size": 64, "shared_expert_intermediate_size": 64}
        return deeper("qwen3.5-moe", {"text_config": QWEN35_MOE | layers | narrow})
    source = deeper("gpt-oss", EIGHT_LAYERS)  # Every other layer has a window.
    name = f"{source.name}-packed"
    return cached(name, lambda out: save_packed(source, *FORMATS["gpt-oss"], out)) / "packed"


def replies_of(model, *flags):
    with Server(model, *SMALL, "--poison-memory", *flags) as server:
        return ask_all(server, SHORT_MIX)


@pytest.mark.parametrize("kind", ["dense", "hybrid", "4-bit"])
def test_any_number_of_stages_equals_one_rank(kind):
    expected = replies_of(deep_model(kind))
    for count in STAGE_COUNTS:
        assert replies_of(deep_model(kind), *stages_flags(count)) == expected, count


@pytest.mark.parametrize(
    ("family", "flags"),
    [
        ("gpt2", []),  # Learned positions and LayerNorm.
        ("gemma4-moe", []),  # A stage begins with three norms.
        ("qwen3", ["--quantization", "fp8", "--kv-cache-dtype", "fp8"]),
        ("qwen3.5-moe", ["-tp", 2, "--ranks-share-card"]),
    ],
)
def test_two_stages_change_nothing_beside_other_settings(family, flags):
    model = tiny_model(family)
    assert replies_of(model, *flags, *stages_flags(2)) == replies_of(model, *flags)


def test_stages_of_invariant_ranks_equal_one_rank():
    model = tiny_model("llama3")
    assert replies_of(model, "-tp", 2, "--rank-invariant", *stages_flags(2)) == replies_of(model)


@pytest.mark.parametrize(("kind", "count"), [("dense", 8), ("hybrid", 3), ("4-bit", 5)])
def test_no_repeat_differs_from_one_rank(kind, count):
    trial = Trial(deep_model(kind), ["--poison-memory"], 12, longest_prompt=140, seed=0)
    crowding = {"prompt": [[5], [6]], "max_tokens": 200, "temperature": 0.5}
    reused = {"prompt": list(range(3, 103)), "max_tokens": 12} | RECORDS_ONLY
    trial.requests[:2] = [crowding, reused]
    trial.ask_alone()
    trial.flags += stages_flags(min(count, max(STAGE_COUNTS)))
    with trial.start(Setup([], rows=128, small_pool=True), NGRAMS) as server:
        assert ask(server, crowding) == trial.solo[0]
        assert server.metrics()["num_preemptions_total"] > 0
        assert server.metrics()["spec_decode_num_draft_tokens_total"] > 0

        cold, warm = (ask(server, reused | {"cache_salt": "twice"}) for _ in range(2))
        assert cold == warm == trial.solo[1] and warm.cached_tokens == 64

        killed = Load("a stage killed", 1, 8, warm=True, kill_worker=True)
        trial.run_load(server, killed, 12, Speculation(guessed=0.5))
        assert trial.differences == []
        assert server.metrics()["spec_decode_num_accepted_tokens_total"] > 0
        assert re.search(r"the workers have failed: stage \d, rank 0 on", server.log)


def test_each_stage_holds_its_share_of_weights_and_pages(tmp_path):
    model = dummy_model(tmp_path, **EIGHT_LAYERS, hidden_size=256, intermediate_size=1024)

    def megabytes(*flags):
        with Server(model, "--load-format", "dummy", *SMALL, *flags) as server:
            sizes = re.findall(r"weights (\S+) MB, KV pool (\S+) MB", server.log)
            return [(float(weights), float(pool)) for weights, pool in sizes]

    [(weights, pool)] = megabytes()
    assert megabytes(*stages_flags(2)) == [pytest.approx((weights / 2, pool / 2), rel=0.05)] * 2


def test_the_head_of_a_checkpoint_is_left_unused():
    body = {"prompt": [5, 6, 7], "max_tokens": 8}
    with Server(mtp_model(), *SMALL) as server:
        expected = ask(server, body)
        assert "MTP head" in server.log
    with Server(mtp_model(), *SMALL, *stages_flags(2)) as server:
        assert ask(server, body) == expected
        assert "MTP head" not in server.log and "n-grams" in server.log


def test_what_stages_cannot_do_is_refused():
    assert "is more than the model's 2 layers" in refusal(tiny_model(), *stages_flags(3))
    head = refusal(mtp_model(), *stages_flags(2), "--speculative-config.method", "mtp")
    assert "MTP head cannot draft with --pipeline-parallel-size 2" in head
    second = refusal(tiny_model(), *stages_flags(2), "--speculative-config.model", draft_model())
    assert "a second model cannot draft with --pipeline-parallel-size 2" in second


def test_trainers_are_told_of_stages_and_not_of_more_ranks():
    flags = ["-pp", 2, "--ranks-share-card", "--enable-admin-routes", "--max-model-len", 128]
    with Server(tiny_model(), *flags) as server:
        sizes = server.http.get("/server_info").json()["vllm_config"]["parallel_config"]
        assert (sizes["tensor_parallel_size"], sizes["pipeline_parallel_size"]) == (1, 2)
        assert server.http.get("/get_world_size").json() == {"world_size": 2}
