"""Each family, as a small random model, against transformers. The prompt runs past every window
and every original context."""

import pytest
from model_folders import copy_model, edit_tensors, stack_experts
from model_reference import (
    RANDOM_IDS,
    assert_decoding_equals_prefill,
    assert_matches_along_its_routes,
    assert_matches_transformers,
    assert_verifies,
    served_scores,
)
from support.models import MODELS, ORIGINAL_CONTEXT, TOKENIZER_SIZE, dummy_model, tiny_model
from support.server import DEVICE, Server
from support.workers import ranks_flags
from tokenizers import Tokenizer

pytestmark = pytest.mark.device

TIGHTEST_DTYPE = "float32" if DEVICE == "cpu" else "bfloat16"
# Chunks that cut the prompt, so that windows free pages while it is read.
CHUNKED = ["--max-num-batched-tokens", 112, "--max-num-seqs", 16]


@pytest.mark.parametrize(("dtype", "ranks"), [("bfloat16", 1), (TIGHTEST_DTYPE, 2)])
@pytest.mark.parametrize("name", MODELS)
def test_matches_transformers(name, dtype, ranks):
    folder = tiny_model(name)
    with Server(folder, "--dtype", dtype, *CHUNKED, *ranks_flags(ranks)) as server:
        assert_matches_transformers(served_scores(server, RANDOM_IDS), folder, RANDOM_IDS, dtype)
        assert_decoding_equals_prefill(server)
        if ranks == 1:
            assert_verifies(server)


@pytest.mark.parametrize(("name", "ranks"), [("qwen3.5", 3), ("qwen3.5", 4), ("qwen3-moe", 3)])
def test_ranks_that_share_key_heads_or_cut_experts_unevenly(name, ranks):
    folder = tiny_model(name)
    with Server(folder, "--dtype", TIGHTEST_DTYPE, *CHUNKED, *ranks_flags(ranks)) as server:
        scores = served_scores(server, RANDOM_IDS)
        assert_matches_transformers(scores, folder, RANDOM_IDS, TIGHTEST_DTYPE)
        assert_decoding_equals_prefill(server)


@pytest.mark.parametrize("name", ["llama2", "phi3", "gpt2"])
def test_float16(name):
    folder = tiny_model(name)
    with Server(folder, "--dtype", "float16") as server:
        scores = served_scores(server, RANDOM_IDS)
        assert_matches_transformers(scores, folder, RANDOM_IDS, "float16")
        assert_verifies(server)


def test_float16_with_experts_and_recurrent_state():
    folder = tiny_model("qwen3.5-moe")
    with Server(folder, "--dtype", "float16", "--enable-return-routed-experts") as server:
        assert_matches_along_its_routes(server, folder, RANDOM_IDS, "float16")
        assert_verifies(server)


def test_stacked_experts_give_the_bits_of_separate_ones(tmp_path):
    def scores(folder):
        with Server(folder, *ranks_flags(2)) as server:
            return served_scores(server, RANDOM_IDS[:70]).tolist()

    stacked = edit_tensors(copy_model("qwen3-moe", tmp_path), stack_experts)
    assert b"experts.gate_up_proj" in (stacked / "model.safetensors").read_bytes()
    assert b"experts.5.up_proj" in (tiny_model("qwen3-moe") / "model.safetensors").read_bytes()
    assert scores(stacked) == scores(tiny_model("qwen3-moe"))


def test_longrope_takes_its_short_factors_in_a_short_context():
    folder, ids = tiny_model("phi4"), RANDOM_IDS[: ORIGINAL_CONTEXT - 1]
    with Server(folder, "--dtype", TIGHTEST_DTYPE, "--max-model-len", ORIGINAL_CONTEXT) as server:
        assert_matches_transformers(served_scores(server, ids), folder, ids, TIGHTEST_DTYPE)


@pytest.mark.skipif(DEVICE != "cpu", reason="needs float32")
def test_dummy_weights_give_the_same_scores_at_any_rank_count(tmp_path):
    def scores(ranks):
        flags = ["--load-format", "dummy", "--dtype", "float32", *ranks_flags(ranks)]
        with Server(dummy_model(tmp_path), *flags) as server:
            return served_scores(server, RANDOM_IDS)

    assert scores(3) == pytest.approx(scores(1), abs=0.001)


def test_a_tokenizer_may_know_more_tokens_than_the_model(tmp_path):
    """As in gemma-3-1b, whose image token has no row in the embedding."""
    folder = dummy_model(tmp_path)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_tokens(["<image>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    with Server(folder, "--load-format", "dummy") as server:
        refused = server.post("/v1/completions", {"prompt": "an <image>"})
        assert refused.status_code == 400 and str(TOKENIZER_SIZE) in refused.text
        reply = server.chat("Hello", max_tokens=4, response_format={"type": "json_object"})
        assert reply["choices"][0]["message"]["content"].lstrip().startswith("{")
