"""Log-probabilities from transformers, computed once and cached, and the same from a server."""

import hashlib
import json
import math
import random
from functools import cache
from pathlib import Path

import numpy as np
from model_folders import quantize
from support.command import bulkhead
from support.models import BLOCK, TOKENIZER_SIZE, cached
from support.routing import experts_of, follow_routes
from support.server import DEVICE

FLOAT32_TOLERANCE = 0.001
TIPPED_SHARE = 0.02
FIRST_RANGE = 16  # Positions. Later ranges double.
DEVIATIONS = 4  # A normal variable exceeds this once in 30,000 times.
RANDOM_IDS = tuple(random.Random(0).choices(range(TOKENIZER_SIZE), k=300))


def prose_ids(folder, count):
    """Python's own help pages: English that every machine has."""
    from pydoc_data.topics import topics

    from tokenizers import Tokenizer

    text = " ".join((topics["objects"] + topics["execmodel"] + topics["exceptions"]).split())
    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
    assert len(ids) >= count
    return tuple(ids[:count])


def served_scores(server, ids, **fields):
    """Like reference_scores, but the last row has the best token in both columns."""
    reply = server.complete(list(ids), echo=True, logprobs=1, max_tokens=1, temperature=0, **fields)
    logprobs = reply["choices"][0]["logprobs"]
    pairs = zip(logprobs["token_logprobs"][1:], logprobs["top_logprobs"][1:], strict=True)
    return np.array([[own, max(top.values())] for own, top in pairs])


@cache
def reference_scores(
    folder, ids, dtype="float32", fp8_weights=None, fp8_inputs=False, adapter=None, routes=None
):
    """For each position, the log-probabilities of the next token and of the best one.
    `ids` may be several prompts of one length. `fp8_weights` is None, "channel", "tensor",
    or "blocks" for a folder whose weights were restored from those. `fp8_inputs` may also be
    "varied", with which copies of one prompt are rounded differently but equally well.
    peft applies an `adapter`. `routes` are the experts to choose."""
    arguments = (folder, ids, dtype, fp8_weights, fp8_inputs, adapter, routes)
    key = Path(__file__).read_bytes() + repr((DEVICE, *arguments)).encode()
    made = cached(
        "reference-" + hashlib.sha256(key).hexdigest()[:16],
        lambda out: (out / "scores.json").write_text(json.dumps(compute_scores(*arguments))),
    )
    return np.array(json.loads((made / "scores.json").read_text()))


def compute_scores(folder, ids, dtype, fp8_weights, fp8_inputs, adapter, routes):
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(folder, dtype=getattr(torch, dtype)).to(DEVICE)
    tokens = torch.tensor(ids, device=DEVICE)
    with torch.no_grad():
        if fp8_weights:
            imitate_fp8(model, fp8_weights, fp8_inputs)
        if routes:
            follow_routes(model, routes)
        if adapter:
            from peft import PeftModel

            model = PeftModel.from_pretrained(model, adapter, autocast_adapter_dtype=False)
        logits = model(torch.atleast_2d(tokens), use_cache=False).logits
    logprobs = logits.view(*tokens.shape, -1).float().log_softmax(-1)
    following = torch.cat([tokens[..., 1:], logprobs[..., -1:, :].argmax(-1)], -1)
    scores = [logprobs.gather(-1, following[..., None])[..., 0], logprobs.amax(-1)]
    return torch.stack(scores, -1).tolist()


def imitate_fp8(model, scales, inputs_too):
    """Rounds the layers' weights to FP8, and their inputs under a scale for each token or block.
    No hook reaches the values inside an expert, so those keep their precision."""
    import torch

    generator = torch.Generator().manual_seed(0)

    def rounded(values, per_row=True, slack=1):
        quantized, factors = quantize(values, per_row, slack)
        return (quantized.float() * factors).to(values.dtype)

    def round_input(_, inputs):
        parts = inputs[0].split(BLOCK, -1) if scales == "blocks" else inputs[:1]
        slack = 1
        if inputs_too == "varied":
            slack += 0.01 * torch.rand(*parts[0].shape[:-1], 1, generator=generator).to(DEVICE)
        return (torch.cat([rounded(part, slack=slack) for part in parts], -1), *inputs[1:])

    for name, module in model.named_modules():
        if name.endswith(("_proj", "_proj_qkv", "_proj_z", ".experts")):
            for key, weight in module.named_parameters():
                if key != "bias" and scales != "blocks":
                    weight.copy_(rounded(weight, scales == "channel"))
            if inputs_too:
                module.register_forward_pre_hook(round_input)


def errors(scores, truth):
    assert scores.shape == truth.shape
    return np.abs(scores - truth)


def assert_mean_within_twice(ours, theirs, where):
    """Both are errors of the same rows. Rounding is noise, so two equally good programs differ by
    chance: for n rows whose deviation is c times their mean, the logarithm of the ratio of the two
    means has a deviation of about c * sqrt(2 / n). A few rows tend to understate c, so it counts as
    at least 1, that of an exponential distribution."""
    rows = theirs.mean(-1)
    spread = max(rows.std(ddof=1) / rows.mean(), 1)
    allowed = 2 * math.exp(DEVIATIONS * spread * math.sqrt(2 / len(rows)))
    ratio = ours.mean() / theirs.mean()
    print(
        f"{where}: mean error {ours.mean():.5f}, {ratio:.2f} of the peer's; {allowed:.1f} allowed"
    )
    assert ratio <= allowed, where


def position_ranges(length):
    """None is shorter than FIRST_RANGE."""
    assert length >= FIRST_RANGE, "too few rows to judge; use assert_short_prompts_match"
    starts = [0]
    while (start := max(2 * starts[-1], FIRST_RANGE)) <= length - FIRST_RANGE:
        starts.append(start)
    return zip(starts, [*starts[1:], length], strict=True)


def has_experts(folder):
    config = json.loads((folder / "config.json").read_text())
    text = config.get("text_config", config)
    return bool(text.get("num_experts") or text.get("num_local_experts"))


def assert_within_twice(scores, peer, truth, routed=False, reruns=()):
    """Our errors against the peer's: over the whole prompt, and in each range of its positions.

    In a `routed` model any rounding may tip a near tie between experts, so the few worst errors
    tell only who was unlucky. tests/kernels holds every row to its routes instead.

    Where the peer's own worst error is a matter of luck, the median over its `reruns` stands in."""
    ours, theirs = errors(scores, truth), errors(peer, truth)
    print(f"{len(scores)} tokens: worst error {ours.max():.4f}, mean {ours.mean():.4f}; ", end="")
    print(f"the peer's {theirs.max():.4f} and {theirs.mean():.4f}")
    worst = 1 - TIPPED_SHARE if routed else 1
    their_worst = [np.quantile(errors(run, truth), worst) for run in (peer, *reruns)]
    assert np.quantile(ours, worst) <= 2 * np.median(their_worst)
    if len(scores) >= 100:
        assert ours.mean() <= 2 * theirs.mean()
    for start, end in position_ranges(len(scores)):
        where = f"positions {start} to {end - 1}"
        assert_mean_within_twice(ours[start:end], theirs[start:end], where)


def assert_short_prompts_match(server, folder, prompts, dtype):
    """One short prompt has too few rows to tell a fault from chance, so each position is judged
    across many prompts of one length."""
    scores = np.array([served_scores(server, ids) for ids in prompts])
    truth = reference_scores(folder, prompts)
    ours = errors(scores, truth)
    if dtype == "float32":
        assert ours.max() <= FLOAT32_TOLERANCE
        return
    theirs = errors(reference_scores(folder, prompts, dtype), truth)
    length = len(prompts[0])
    for position in range(length):
        where = f"position {position} of {length}"
        assert_mean_within_twice(ours[:, position], theirs[:, position], where)


def assert_matches_transformers(scores, folder, ids, dtype, adapter=None):
    truth = reference_scores(folder, ids, adapter=adapter)
    if dtype == "float32":
        assert errors(scores, truth).max() <= FLOAT32_TOLERANCE
    else:
        assert_within_twice(
            scores,
            reference_scores(folder, ids, dtype, adapter=adapter),
            truth,
            has_experts(folder),
        )


def assert_matches_along_its_routes(server, folder, ids, dtype):
    """A recurrent state carries one tipped tie into all later rows, so that no share of them can be
    left out. Along the same routes, none has to be."""
    (choice,) = server.complete(list(ids), max_tokens=1)["choices"]
    routes = tuple(tuple(map(tuple, position)) for position in experts_of(choice).tolist())
    peer = reference_scores(folder, ids, dtype, routes=routes)
    truth = reference_scores(folder, ids, routes=routes)
    assert_within_twice(served_scores(server, ids), peer, truth)


def perplexity(scores):
    return float(np.exp(-scores[:-1, 0].mean()))


def assert_decoding_equals_prefill(server, **chosen):
    """Carries what the prompt's scores prove over to decoding, across a window's edge."""
    prompt = list(RANDOM_IDS[:70])
    fields = {"logprobs": 0, "temperature": 0, "ignore_eos": True, "return_token_ids": True}
    decoded = server.complete(prompt, max_tokens=80, **fields, **chosen)["choices"][0]
    again = served_scores(server, prompt + decoded["token_ids"], **chosen)[len(prompt) - 1 : -1, 0]
    assert decoded["logprobs"]["token_logprobs"] == again.tolist()


def assert_verifies(server):
    mix = ["--requests=8", "--repeats=24", "--prompt-tokens=300", "--output-tokens=24"]
    bulkhead("bench", "--verify", "--url", server.url, *mix, status=0)
