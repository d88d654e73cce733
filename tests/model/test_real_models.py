"""Published weights against transformers."""

from pathlib import Path

import pytest
from model_reference import (
    assert_matches_transformers,
    assert_short_prompts_match,
    prose_ids,
    reference_scores,
    served_scores,
)
from support.server import DEVICE, Server

DTYPES = ["float32", "bfloat16"] if DEVICE == "cpu" else ["bfloat16", "float16"]


@pytest.mark.device
@pytest.mark.parametrize("dtype", DTYPES)
def test_prompts_of_1_to_2000_tokens(real_model, dtype):
    ids = prose_ids(real_model, 2000)
    with Server(real_model, "--dtype", dtype) as server:
        whole = served_scores(server, ids)
        assert_matches_transformers(whole, real_model, ids, dtype)
        for length in (1, 2, 65):
            prefix = served_scores(server, ids[:length])
            assert prefix[:, 1].tolist() == whole[:length, 1].tolist()
            assert prefix[:-1, 0].tolist() == whole[: length - 1, 0].tolist()

        # Each begins with another token, since equal prompts would be no further evidence.
        starts = sorted(ids.index(token) for token in set(ids))[:128]
        for length in (1, 3):
            prompts = tuple(ids[start : start + length] for start in starts)
            assert_short_prompts_match(server, real_model, prompts, dtype)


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
