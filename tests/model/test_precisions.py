"""FP16 sums, FP8, and weights in host memory."""

import pytest
from model_folders import save_fp8_checkpoint
from model_reference import (
    RANDOM_IDS,
    assert_decoding_equals_prefill,
    assert_matches_transformers,
    assert_verifies,
    assert_within_twice,
    perplexity,
    prose_ids,
    reference_scores,
    served_scores,
)
from support.models import tiny_model
from support.server import DEVICE, Server
from support.workers import ranks_flags

pytestmark = pytest.mark.device


def assert_sums_in_float16(folder, ids):
    """transformers never sums in FP16, so the yardstick is its coarser BF16."""
    with Server(folder, "--dtype", "float16", "--compute-type", "fp16") as server:
        scores = served_scores(server, ids)
        assert_matches_transformers(scores, folder, ids, "bfloat16")
        assert_decoding_equals_prefill(server)
        assert_verifies(server)


def test_float16_accumulator():
    assert_sums_in_float16(tiny_model("llama"), RANDOM_IDS)


@pytest.mark.skipif(DEVICE != "cuda", reason="FP16 sums are slow without a GPU")
def test_float16_accumulator_with_real_weights(real_model):
    assert_sums_in_float16(real_model, prose_ids(real_model, 2000))


def assert_matches_fp8_in_pytorch(server, folder, scales):
    """Rounding inputs to FP8 is chaotic, so we are held to the size of its effect in PyTorch."""
    truth = reference_scores(folder, RANDOM_IDS, "float32", scales)
    peer = reference_scores(folder, RANDOM_IDS, "bfloat16", scales, fp8_inputs=True)
    assert_within_twice(served_scores(server, RANDOM_IDS), peer, truth)
    assert_decoding_equals_prefill(server)


@pytest.mark.parametrize("name", ["llama", "llama2", "gemma3", "phi3"])
def test_fp8_made_while_loading(name):
    with Server(tiny_model(name), "--dtype", "bfloat16", "--quantization", "fp8") as server:
        assert_matches_fp8_in_pytorch(server, tiny_model(name), "channel")
        assert_verifies(server)


@pytest.mark.parametrize(
    ("name", "scales", "ranks"),
    [
        ("llama", "channel", 1),
        ("llama", "tensor", 1),
        ("phi3", "tensor", 1),
        ("qwen3", "channel", 2),
    ],
)
def test_fp8_checkpoints(tmp_path, name, scales, ranks):
    folder = save_fp8_checkpoint(name, tmp_path, per_channel=scales == "channel")
    with Server(folder, *ranks_flags(ranks)) as server:
        assert_matches_fp8_in_pytorch(server, tiny_model(name), scales)


def test_fp8_perplexity_is_within_a_percent_of_pytorch(real_model):
    ids = prose_ids(real_model, 2000)
    with Server(real_model, "--quantization", "fp8") as server:
        ours = perplexity(served_scores(server, ids))
    theirs = perplexity(reference_scores(real_model, ids, "float32", "channel", fp8_inputs=True))
    unquantized = perplexity(reference_scores(real_model, ids, "bfloat16"))
    print(f"perplexity: FP8 {ours:.3f}, FP8 in PyTorch {theirs:.3f}, BF16 {unquantized:.3f}")
    assert ours == pytest.approx(theirs, rel=0.01)


@pytest.mark.skipif(DEVICE != "cuda", reason="only a GPU has weights in host memory")
@pytest.mark.parametrize("quantization", [[], ["--quantization", "fp8"]])
def test_offloaded_weights_give_the_same_bits(real_model, quantization):
    def replies(gigabytes):
        fields = {"echo": True, "logprobs": 2, "max_tokens": 24, "seed": 1}
        prompts = [list(prose_ids(real_model, length)) for length in (1, 40, 700)]
        with Server(real_model, *quantization, "--cpu-offload-gb", gigabytes) as server:
            return server.complete(prompts, **fields)["choices"]

    resident = replies(0)
    assert replies(0.05) == resident  # Some layers.
    assert replies(1) == resident  # All of them.
