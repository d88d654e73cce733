"""A model that says what a test tells it to, under any template, whatever the seed.

It is a Llama of one layer. Each piece of a reply is a token of its own, which no prompt can
contain, and the output matrix leads from each piece to the next. The one attention head looks for
cues in the prompt, and so picks the reply.
"""

import json
import re

import numpy as np
from safetensors.numpy import save_file
from support.models import EOS_TOKEN_ID, dummy_model
from support.server import Server, with_defaults
from tokenizers import Tokenizer, pre_tokenizers

HEAD = 64
STILL = HEAD // 2 - 1  # The column of a head that rotation barely turns.
PIECE_LENGTH = 5
EVERY_TOKEN, OTHER_TOKEN = 0, 1  # Columns of the residual stream.
# Logits: going on beats a cue's reply, which beats the usual reply.
NEXT_PIECE, CUED_REPLY, USUAL_REPLY = 200, 100, 50


def scripted_model(folder, reply, cues=None, markers=()):
    """Writes a model that answers `reply`, and then stops.

    `cues` maps a text to the reply for a prompt that holds it; of several, the last listed wins.
    `markers` become special tokens. Each may be followed by only one piece in all the replies.
    """
    cues = cues or {}
    dummy_model(folder)
    scripts, cue_ids, vocabulary = extend_tokenizer(folder, [reply, *cues.values()], cues, markers)
    weights = make_weights(scripts, cue_ids, vocabulary)
    save_file(weights, folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text()) | {
        "vocab_size": vocabulary,
        "hidden_size": len(weights["model.norm.weight"]),
        "intermediate_size": HEAD,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "max_position_embeddings": 1 << 18,
        "rope_theta": 1e9,
    }
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def scripted_server(folder, template, *flags, **options):
    defaults = {"--chat-template": template, "--threads": 1, "--served-model-name": "scripted"}
    return Server(folder, *with_defaults(flags, defaults), **options)


def cut(text, taken):
    """Pieces of `text`, none of them twice and none in `taken`, spelled as the vocabulary is."""
    spelling = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    pieces, piece = [], ""
    for character in spelling.pre_tokenize_str(text)[0][0]:
        piece += character
        if len(piece) >= PIECE_LENGTH and piece not in taken and piece not in pieces:
            pieces.append(piece)
            piece = ""
    while piece in taken or piece in pieces:
        assert pieces, f"{text!r} is a token already, so it cannot lead anywhere of its own"
        piece = pieces.pop() + piece
    return [*pieces, piece] if piece else pieces


def extend_tokenizer(folder, replies, cues, markers):
    """Returns each reply's ids, the cues' ids and the size of the vocabulary."""
    path = folder / "tokenizer.json"
    definition = json.loads(path.read_text())
    vocabulary = definition["model"]["vocab"]
    at_markers = "(" + "|".join(map(re.escape, markers)) + ")"
    scripts = []
    for reply in replies:
        scripts.append([])
        for stretch in filter(None, re.split(at_markers, reply) if markers else [reply]):
            taken = {*vocabulary, *cues}
            for piece in [stretch] if stretch in markers else cut(stretch, taken):
                scripts[-1].append(vocabulary.setdefault(piece, len(vocabulary)))

    tokenizer = Tokenizer.from_str(json.dumps(definition))
    tokenizer.add_special_tokens(list(markers))
    tokenizer.add_tokens([cue for cue in cues if cue not in markers])
    tokenizer.save(str(path))
    return scripts, [tokenizer.token_to_id(cue) for cue in cues], tokenizer.get_vocab_size()


def successors(scripts):
    following = {}
    for script in scripts:
        for token, successor in zip(script, [*script[1:], EOS_TOKEN_ID], strict=True):
            assert following.setdefault(token, successor) == successor, "a marker leads two ways"
    return following


def make_weights(scripts, cue_ids, vocabulary):
    following = successors(scripts)
    own = {token: 2 + index for index, token in enumerate({*following, *cue_ids})}
    first_verdict = 2 + len(own)  # A column for each cue, which attention sets.
    hidden = -(-(first_verdict + len(cue_ids)) // HEAD) * HEAD

    def zeros(*shape):
        return np.zeros(shape, np.float32)

    embedding, output = zeros(vocabulary, hidden), zeros(vocabulary, hidden)
    for token in range(vocabulary):
        embedding[token, [EVERY_TOKEN, own.get(token, OTHER_TOKEN)]] = 1
    for token, successor in following.items():
        output[successor, own[token]] = NEXT_PIECE
    output[scripts[0][0], EVERY_TOKEN] = USUAL_REPLY

    query, key, value = zeros(3, HEAD, hidden)
    mix = zeros(hidden, HEAD)
    query[STILL, EVERY_TOKEN] = HEAD**0.5
    for index, token in enumerate(cue_ids):
        key[STILL, own[token]] = 20 * (index + 1)  # Outweighs a whole context of lesser tokens.
        value[index, own[token]] = 1
        mix[first_verdict + index, index] = 1
        output[scripts[index + 1][0], first_verdict + index] = CUED_REPLY

    gain = zeros(hidden) + (2 / hidden) ** 0.5  # Undoes the norm of a row with two ones.
    layer = {
        "input_layernorm": gain,
        "self_attn.q_proj": query,
        "self_attn.k_proj": key,
        "self_attn.v_proj": value,
        "self_attn.o_proj": mix,
        "post_attention_layernorm": gain,
        "mlp.gate_proj": zeros(HEAD, hidden),
        "mlp.up_proj": zeros(HEAD, hidden),
        "mlp.down_proj": zeros(hidden, HEAD),
    }
    weights = {f"model.layers.0.{name}": matrix for name, matrix in layer.items()}
    weights |= {"model.embed_tokens": embedding, "model.norm": gain, "lm_head": output}
    return {f"{name}.weight": matrix for name, matrix in weights.items()}
