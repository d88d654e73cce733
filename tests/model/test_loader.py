"""What reaches a back end, against what the safetensors library and transformers read."""

import itertools
import math

import pytest
import torch
from model_folders import Dump, copy_model, save_fp8_checkpoint
from safetensors.torch import load_file, save_file
from support.models import LLAMA3_SCALING, dummy_model, longrope, tiny_model
from transformers import AutoConfig, AutoModelForCausalLM


def llama_slices(tensors, dump, suffix="weight"):
    """The matrices that a rank of the tiny Llama must get, in their order of use."""
    heads, kv_heads = (slice(64 * a, 64 * b) for a, b in (dump.query_heads, dump.kv_heads))
    inner, vocabulary = slice(*dump.inner), slice(*dump.vocabulary)
    yield tensors["model.embed_tokens.weight"][vocabulary]
    for layer in range(2):
        q, k, v, o = (tensors[f"model.layers.{layer}.self_attn.{x}_proj.{suffix}"] for x in "qkvo")
        gate, up, down = (
            tensors[f"model.layers.{layer}.mlp.{x}_proj.{suffix}"] for x in ("gate", "up", "down")
        )
        yield torch.cat([q[heads], k[kv_heads], v[kv_heads]])
        yield o[:, heads]
        yield torch.cat([gate[inner], up[inner]])
        yield down[:, inner]
    yield tensors["lm_head.weight"][vocabulary]


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_matrices_wider_than_a_lane_arrive_in_slices(tmp_path, ranks):
    """The attention's column slices are read through their gaps, the MLP's one by one."""
    hidden, inner = 520, 4504
    folder = copy_model("llama", tmp_path, hidden_size=hidden, intermediate_size=inner)
    tensors = {}
    generator = torch.Generator().manual_seed(0)
    for name, tensor in load_file(folder / "model.safetensors").items():
        shape = [hidden if size == 128 else size for size in tensor.shape]
        if "mlp" in name:
            shape = [inner if size == 256 else size for size in shape]
        if "k_proj" in name or "v_proj" in name:
            shape[0] = 128
        tensors[name] = torch.rand(shape, generator=generator)
    save_file(tensors, folder / "model.safetensors")

    for rank in range(ranks):
        dump = Dump(folder, rank, ranks)
        for index, wanted in enumerate(llama_slices(tensors, dump)):
            assert torch.equal(dump.matrix(index, torch.float32), wanted), (rank, index)


@pytest.mark.parametrize("per_channel", [True, False])
def test_fp8_checkpoints_keep_their_values_and_scales(tmp_path, per_channel):
    folder = save_fp8_checkpoint("llama", tmp_path, per_channel, skipped="1.mlp.down")
    tensors = load_file(folder / "model.safetensors")
    scaled = {
        name: tensor.float() * tensors.get(name + "_scale", torch.ones(())).float()
        for name, tensor in tensors.items()
    }
    for rank in range(2):
        dump = Dump(folder, rank, 2, fp8=rank == 1)  # The flag changes nothing here.
        assert [spec["fp8"] for spec in dump.matrices] == [False] + [True] * 7 + [False] * 2
        for index, wanted in enumerate(llama_slices(scaled, dump)):
            if dump.matrices[index]["fp8"]:
                scales = dump.values(f"scales-{index}", torch.float32)
                got = dump.matrix(index, torch.float8_e4m3fn).float() * scales[:, None]
            else:
                got = dump.matrix(index, torch.bfloat16).float()
            assert torch.equal(got, wanted), (rank, index)


def test_quantizing_spares_the_tables_and_hands_over_the_stored_rows():
    plain, quantized = Dump(tiny_model()), Dump(tiny_model(), fp8=True)
    assert [spec["fp8"] for spec in quantized.matrices] == [False] + [True] * 8 + [False]
    assert quantized.files == plain.files
    assert quantized.weight_bytes < 0.7 * plain.weight_bytes


@pytest.mark.parametrize("layers_worth", [0, 0.01, 3, 5.5, 12, 1000])
def test_offloading_takes_whole_layers_evenly(tmp_path, layers_worth):
    folder = dummy_model(tmp_path, num_hidden_layers=12)
    layer_bytes = 2 * 128 * (512 + 256 + 3 * 256)  # BF16 x hidden x (QKV + output + MLP).
    dump = Dump(folder, dummy=True, offload=layers_worth * layer_bytes)
    embedding, *products, output = (spec["offloaded"] for spec in dump.matrices)
    assert not embedding and not output
    assert products == [flag for flag in products[::4] for _ in range(4)]

    layers = [layer for layer, flag in enumerate(products[::4]) if flag]
    assert len(layers) == min(math.ceil(layers_worth), 12)
    assert len({b - a for a, b in itertools.pairwise([-1, *layers])}) <= 1
    assert dump.host_weight_bytes == len(layers) * layer_bytes
    assert dump.weight_bytes + dump.host_weight_bytes == Dump(folder, dummy=True).weight_bytes


def test_dummy_weights_are_one_model_at_any_rank_count(tmp_path):
    folder = dummy_model(tmp_path)
    dump = Dump(folder, dummy=True)
    whole = [dump.matrix(index, torch.float32) for index in range(10)]
    assert all(abs(matrix.std() - 0.1) < 0.005 for matrix in whole)
    tensors = {"model.embed_tokens.weight": whole[0], "lm_head.weight": whole[9]}
    for layer in range(2):
        qkv, o, gate_up, down = whole[1 + 4 * layer : 5 + 4 * layer]
        names = [f"self_attn.{x}" for x in "qkvo"] + ["mlp.gate", "mlp.up", "mlp.down"]
        parts = [*qkv.split([256, 128, 128]), o, *gate_up.chunk(2), down]
        for name, part in zip(names, parts, strict=True):
            tensors[f"model.layers.{layer}.{name}_proj.weight"] = part
    assert len({float(tensor[0, 0]) for tensor in tensors.values()}) == len(tensors)

    for rank in range(3):
        dump = Dump(folder, rank, 3, dummy=True)
        for index, wanted in enumerate(llama_slices(tensors, dump)):
            assert torch.equal(dump.matrix(index, torch.float32), wanted), (rank, index)


@pytest.mark.parametrize("stored", ["embedding", "output", "both", "different"])
def test_tied_matrices_are_those_that_transformers_loads(tmp_path, stored):
    path = copy_model("llama", tmp_path, tie_word_embeddings=True) / "model.safetensors"
    tensors = load_file(path)
    embedding, output = "model.embed_tokens.weight", "lm_head.weight"
    tensors[output] = tensors[embedding].clone()
    if stored == "different":
        tensors[output][17, 5] *= 2
    elif stored != "both":
        del tensors[output if stored == "embedding" else embedding]
    save_file(tensors, path)

    model, dump = AutoModelForCausalLM.from_pretrained(tmp_path), Dump(tmp_path)
    is_tied = model.lm_head.weight is model.model.embed_tokens.weight
    assert is_tied == (stored != "different")
    assert len(dump.matrices) == (9 if is_tied else 10)
    assert torch.equal(dump.matrix(0, torch.bfloat16), model.model.embed_tokens.weight)
    assert torch.equal(dump.matrix(0 if is_tied else 9, torch.bfloat16), model.lm_head.weight)


PHI = {"architectures": ["Phi3ForCausalLM"], "model_type": "phi3", "pad_token_id": 0}
LONGROPE = {"original_max_position_embeddings": 4096, "partial_rotary_factor": 0.75} | PHI
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 8192}
ROTATIONS = {
    "default": {"rope_theta": 1e6},
    "linear": {"rope_scaling": {"type": "linear", "factor": 3}},
    "llama3": {
        "rope_theta": 5e5,
        "rope_scaling": LLAMA3_SCALING | {"original_max_position_embeddings": 8192},
    },
    "yarn": {"rope_parameters": YARN | {"rope_theta": 1e6}},
    "yarn-tuned": {
        "rope_scaling": YARN
        | {"beta_fast": 16, "beta_slow": 2, "truncate": False, "mscale": 0.7, "mscale_all_dim": 1}
    },
    "yarn-attention-factor": {"rope_scaling": YARN | {"attention_factor": 1.5}},
    "longrope": LONGROPE | {"rope_scaling": {"type": "longrope"} | longrope(48)},
    "longrope-as-yarn": LONGROPE | {"rope_scaling": {"type": "yarn"} | longrope(48)},
}


@pytest.mark.parametrize("context", [4096, 32768])
@pytest.mark.parametrize("kind", ROTATIONS)
def test_rotation_tables_are_those_of_transformers(tmp_path, kind, context):
    settings = {"hidden_size": 512, "head_dim": 128, "num_hidden_layers": 1}
    folder = dummy_model(tmp_path, max_position_embeddings=32768, **settings, **ROTATIONS[kind])
    config = AutoConfig.from_pretrained(folder)
    with torch.device("meta"):
        rotary = AutoModelForCausalLM.from_config(config).model.rotary_emb
    positions = torch.arange(context - 1, 0, -37)
    cosines, sines = type(rotary)(rotary.config)(torch.zeros(1), positions[None])
    wanted = torch.stack([cosines[0].chunk(2, -1)[0], sines[0].chunk(2, -1)[0]], -1)

    dump = Dump(folder, context=context, dummy=True)
    table = dump.values(f"vector-{dump.vector_count - 1}", torch.float32).view(context, -1, 2)
    # The two libraries' powers may differ in their last bit, which an angle multiplies.
    allowed = 1e-6 + 2**-22 * positions[:, None, None]
    assert ((table[positions] - wanted).abs() <= allowed).all()
