"""Log-probabilities from transformers, computed once and cached, and the same from a server."""

import hashlib
import json
import random
from functools import cache
from pathlib import Path

import numpy as np
from model_folders import quantize
from support.command import bulkhead
from support.models import TOKENIZER_SIZE, cached
from support.server import DEVICE

FLOAT32_TOLERANCE = 0.001
RANDOM_IDS = tuple(random.Random(0).choices(range(TOKENIZER_SIZE), k=300))


def prose_ids(folder, count):
    """Python's own help pages: English that every machine has."""
    from pydoc_data.topics import topics

    from tokenizers import Tokenizer

    text = " ".join((topics["objects"] + topics["execmodel"] + topics["exceptions"]).split())
    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
    assert len(ids) >= count
    return tuple(ids[:count])


def served_scores(server, ids):
    """Like reference_scores, but the last row has the best token in both columns."""
    reply = server.complete(list(ids), echo=True, logprobs=1, max_tokens=1, temperature=0)
    logprobs = reply["choices"][0]["logprobs"]
    pairs = zip(logprobs["token_logprobs"][1:], logprobs["top_logprobs"][1:], strict=True)
    return np.array([[own, max(top.values())] for own, top in pairs])


@cache
def reference_scores(folder, ids, dtype="float32", fp8_weights=None, fp8_inputs=False):
    """For each position, the log-probabilities of the next token and of the best one.
    `fp8_weights` is None, "channel" or "tensor"."""
    arguments = (folder, ids, dtype, fp8_weights, fp8_inputs)
    key = Path(__file__).read_bytes() + repr((DEVICE, *arguments)).encode()
    made = cached(
        "reference-" + hashlib.sha256(key).hexdigest()[:16],
        lambda out: (out / "scores.json").write_text(json.dumps(compute_scores(*arguments))),
    )
    return np.array(json.loads((made / "scores.json").read_text()))


def compute_scores(folder, ids, dtype, fp8_weights, fp8_inputs):
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(folder, dtype=getattr(torch, dtype)).to(DEVICE)
    tokens = torch.tensor(ids, device=DEVICE)
    with torch.no_grad():
        if fp8_weights:
            imitate_fp8(model, fp8_weights == "channel", fp8_inputs)
        logprobs = model(tokens[None], use_cache=False).logits[0].float().log_softmax(-1)
    following = torch.cat([tokens[1:], logprobs[-1].argmax()[None]])
    scores = [logprobs.gather(1, following[:, None])[:, 0], logprobs.amax(-1)]
    return torch.stack(scores, 1).tolist()


def imitate_fp8(model, per_channel, inputs_too):
    """Rounds the layers' weights to FP8, and their inputs under a scale for each token."""

    def rounded(values, per_row=True):
        quantized, scales = quantize(values, per_row)
        return (quantized.float() * scales).to(values.dtype)

    for name, module in model.named_modules():
        if name.endswith("_proj"):
            module.weight.copy_(rounded(module.weight, per_channel))
            if inputs_too:
                module.register_forward_pre_hook(lambda _, inputs: rounded(inputs[0]))


def errors(scores, truth):
    """`scores` may be those of a prefix, whose last row says only how good the best token is."""
    differences = np.abs(scores - truth[: len(scores)])
    differences[-1, 0] = differences[-1, 1]
    return differences


def assert_within_twice(scores, peer, truth):
    """Our worst error against the peer's, and our mean error too where there are enough rows."""
    ours, theirs = errors(scores, truth), errors(peer, truth)
    print(f"{len(scores)} tokens: worst error {ours.max():.4f}, mean {ours.mean():.4f}; ", end="")
    print(f"the peer's {theirs.max():.4f} and {theirs.mean():.4f}")
    assert ours.max() <= 2 * theirs.max()
    if len(scores) >= 100:
        assert ours.mean() <= 2 * theirs[: len(scores)].mean()


def assert_matches_transformers(scores, folder, ids, dtype):
    truth = reference_scores(folder, ids)
    if dtype == "float32":
        assert errors(scores, truth).max() <= FLOAT32_TOLERANCE
    else:
        assert_within_twice(scores, reference_scores(folder, ids, dtype), truth)


def perplexity(scores):
    return float(np.exp(-scores[:-1, 0].mean()))


def assert_decoding_equals_prefill(server):
    """Carries what the prompt's scores prove over to decoding, across a window's edge."""
    prompt = list(RANDOM_IDS[:70])
    fields = {"logprobs": 0, "temperature": 0, "ignore_eos": True, "return_token_ids": True}
    decoded = server.complete(prompt, max_tokens=80, **fields)["choices"][0]
    again = served_scores(server, prompt + decoded["token_ids"])[len(prompt) - 1 : -1, 0]
    assert decoded["logprobs"]["token_logprobs"] == again.tolist()


def assert_verifies(server):
    mix = ["--requests=8", "--repeats=24", "--prompt-tokens=300", "--output-tokens=24"]
    bulkhead("bench", "--verify", "--url", server.url, *mix, status=0)
