"""Published weights against transformers."""

from pathlib import Path

import pytest
from model_reference import (
    assert_matches_transformers,
    prose_ids,
    reference_scores,
    served_scores,
)
from support.server import DEVICE, Server

DTYPES = ["float32", "bfloat16"] if DEVICE == "cpu" else ["bfloat16", "float16"]


@pytest.mark.device
@pytest.mark.parametrize("dtype", DTYPES)
def test_prompts_of_1_to_2000_tokens(real_model, dtype):
    """A causal model scores a prefix as it scores the whole, so one reference serves them all."""
    ids = prose_ids(real_model, 2000)
    with Server(real_model, "--dtype", dtype) as server:
        for length in (1, 2, 65, 2000):
            assert_matches_transformers(served_scores(server, ids[:length]), real_model, ids, dtype)


@pytest.mark.device
def test_continues_a_prompt_as_transformers_does(real_model, real_server):
    prompt = "The capital of France is"
    reply = real_server.complete(prompt, max_tokens=6, temperature=0, return_token_ids=True)
    choice = reply["choices"][0]
    assert choice["text"].startswith(" Paris")
    ids = (*choice["prompt_token_ids"], *choice["token_ids"])
    drawn, best = reference_scores(real_model, ids)[-7:-1].T
    assert drawn.tolist() == best.tolist()


@pytest.mark.skipif(DEVICE != "cpu", reason="a GPU host may have no network")
def test_gpt2():
    from huggingface_hub import snapshot_download

    wanted = ["config.json", "generation_config.json", "tokenizer*.json", "model.safetensors"]
    folder = Path(snapshot_download("openai-community/gpt2", allow_patterns=wanted))
    ids = prose_ids(folder, 200)
    with Server(folder) as server:
        assert_matches_transformers(served_scores(server, ids), folder, ids, "float32")
