"""The real model over HTTP, against transformers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

pytestmark = pytest.mark.device

PROMPT = "The capital of France is"


def test_it_continues_as_transformers_does(real_server, real_model):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(real_model)
    model = AutoModelForCausalLM.from_pretrained(real_model, dtype=torch.float32)
    inputs = tokenizer(PROMPT, return_tensors="pt")
    output = model.generate(**inputs, max_new_tokens=6, do_sample=False)
    expected = tokenizer.decode(output[0, inputs.input_ids.shape[1] :], skip_special_tokens=True)

    assert "Paris" in expected
    assert (
        real_server.complete(PROMPT, temperature=0, max_tokens=6)["choices"][0]["text"] == expected
    )


def test_sixteen_clients_at_once(real_server):
    def ask(_):
        return real_server.complete(PROMPT, temperature=0, max_tokens=6, logprobs=1)["choices"]

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, range(16))) == [ask(0)] * 16
