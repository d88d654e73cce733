"""The experts that a server chose, and a model of transformers that is made to choose the same."""

import base64
import io
from functools import partial

import numpy as np

NEAR_TIE = 0.02  # Between two experts' scores: what FP16 may tip in a small model.


def experts_of(choice):
    """[position, layer, chosen], from a server with --enable-return-routed-experts."""
    return np.load(io.BytesIO(base64.b64decode(choice["routed_experts"], validate=True)))


def choose_instead(experts, router, inputs, outputs):
    scores, weights, own = outputs
    chosen = own.new_tensor(experts)
    theirs = scores.float().gather(-1, chosen)
    shortfall = scores.gather(-1, own).amin(-1) - theirs.amin(-1)
    assert shortfall.max() <= NEAR_TIE, f"an expert was chosen that lacks {shortfall.max():.3f}"
    return scores, theirs.softmax(-1).to(weights.dtype), chosen


def follow_routes(model, routes):
    """For a Qwen model. It fails to run unless the routes are its own, but for near ties."""
    for index, layer in enumerate(model.model.layers):
        experts = [position[index] for position in routes]
        layer.mlp.gate.register_forward_hook(partial(choose_instead, experts))
