"""What a model or a folder offers as a drafter, what adding one changes, and what is refused."""

import json
import os

import pytest
from drafter_script import ask
from model_folders import copy_model, edit_json, edit_tensors
from support.drafter_models import dflash_config, dflash_drafter, draft_model, mtp_model
from support.driver import DriverError
from support.models import tiny_model
from support.published_models import LLAMA31_8B, QWEN35_27B, QWEN_BLOCK_FP8

NO_OFFER = ["none", 0]


def config_folder(folder, config):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def refusal(*arguments, **request):
    with pytest.raises(DriverError) as failure:
        ask(*arguments, **request)
    return str(failure.value)


def test_offers(tmp_path):
    assert ask(tiny_model())["offer"] == ask(tiny_model("qwen3.5"))["offer"] == NO_OFFER
    assert ask(tiny_model("qwen3.5"), dummy=True)["offer"] == NO_OFFER
    assert ask(mtp_model())["offer"] == ask(mtp_model(), dummy=True)["offer"] == ["mtp", 15]
    assert ask(tiny_model(), draft_model())["offer"] == ["draft_model", 15]
    for block_size, most in [(4, 3), (16, 15), (32, 15)]:
        folder = copy_model(dflash_drafter(), tmp_path, block_size=block_size, is_causal=False)
        assert ask(tiny_model(), folder)["offer"] == ["dflash", most]


def test_a_head_that_cannot_run_is_not_offered_and_is_refused_by_name(tmp_path):
    lost = "mtp.layers.0.mlp.up_proj.weight"
    folder = edit_tensors(copy_model(mtp_model(), tmp_path), lambda tensors: tensors.pop(lost))
    assert ask(folder)["offer"] == NO_OFFER
    assert f"{folder}: the MTP head: the tensor {lost} is missing" in refusal(folder, method="mtp")
    edit_json(folder / "config.json", mtp_num_hidden_layers=2)
    assert "mtp_num_hidden_layers in config.json must be 1, not 2" in refusal(folder, method="mtp")
    assert "the MTP head: the Llama family has none" in refusal(tiny_model(), method="mtp")


def with_taps(layers):
    return {"dflash_config": {"mask_token_id": 7, "target_layer_ids": layers}}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"vocab_size": 520}, "its vocab_size is 520, but the model's is 512"),
        ({"hidden_size": 64}, "its hidden_size is 64, but the model's is 128"),
        ({"num_target_layers": 36}, "num_target_layers is 36, but the model has 2"),
        ({"architectures": ["DFlash2DraftModel"]}, "kind DFlash2DraftModel is not supported"),
        ({"architectures": ["LlamaForCausalLM"], "draft_vocab_size": 64}, "kind EAGLE-3"),
        ({"speculators_model_type": "eagle3"}, "eagle3 in the format of the speculators library"),
        ({"block_size": ...}, "block_size is missing"),
        ({"block_size": "8"}, "block_size must be an integer"),
        ({"output_multiplier": 0}, "output_multiplier must be a number"),
        ({"block_size": 1}, "block_size must be at least 2"),
        ({"dflash_config": ...}, "mask_token_id is missing"),
        ({"dflash_config": {"mask_token_id": 512}}, "mask_token_id must be"),
        ({"dflash_config": {"mask_token_id": 7, "causal": True}}, "causal is set"),
        (with_taps([0, 2]), "the model's layers, which are 0 to 1"),
        (with_taps([0, "1"]), "the model's layers, which are 0 to 1"),
        (with_taps([]), "target_layer_ids must be a list of 1 to 16 layers"),
        (with_taps([0]), "the tensor fc.weight has the shape"),
        ({"num_hidden_layers": 3}, "layers.2.input_layernorm.weight is missing"),
    ],
)
def test_a_bad_dflash_folder(tmp_path, settings, words):
    message = refusal(tiny_model(), copy_model(dflash_drafter(), tmp_path, **settings))
    assert words in message and str(tmp_path) in message


def test_a_drafters_files_as_people_save_them(tmp_path):
    folder = copy_model(dflash_drafter(), tmp_path)
    text = json.dumps(dflash_config(), indent=2)
    (folder / "config.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert ask(tiny_model(), folder)["offer"] == ["dflash", 7]
    os.truncate(folder / "model.safetensors", 100_000)
    assert "cut off" in refusal(tiny_model(), folder)
    (folder / "config.json").write_text(text.removesuffix("}") + ",}")
    assert f"{folder}/config.json: invalid JSON at line" in refusal(tiny_model(), folder)


def test_a_bad_draft_model(tmp_path):
    model = tiny_model()
    assert "its vocab_size is 640, but the model's is 512" in refusal(model, tiny_model("qwen3"))
    assert "since it has recurrent layers" in refusal(model, tiny_model("qwen3.5"))
    assert "holds the draft model, not the DFlash" in refusal(model, model, method="dflash")
    assert "cannot open the model folder" in refusal(model, tmp_path / "nowhere")
    assert "has no config.json" in refusal(model, tmp_path)
    assert "safetensors" in refusal(model, config_folder(tmp_path, dflash_config()))
    assert ask(model, tiny_model("granite4"))["most_ranks"] == 2
    message = refusal(model, tiny_model("granite4"), ranks=3)
    assert "the draft model: --tensor-parallel-size 3" in message


def test_a_drafter_joins_the_stamp_but_not_the_outline(tmp_path):
    folder = copy_model(dflash_drafter(), tmp_path)
    alone, before, again = ask(tiny_model()), ask(tiny_model(), folder), ask(tiny_model(), folder)
    os.utime(folder / "model.safetensors", (1, 1))
    after = ask(tiny_model(), folder)
    assert before["stamp"] == again["stamp"]
    assert len({alone["stamp"], before["stamp"], after["stamp"]}) == 3
    assert alone["outline"] == before["outline"] == after["outline"]


def test_drafts_enlarge_recurrent_states():
    model = tiny_model("qwen3.5")
    assert ask(model, max_drafts=15)["state_pages"] > ask(model, max_drafts=0)["state_pages"]


def test_the_head_of_qwen35_27b_is_one_more_layer_in_each_page(tmp_path):
    config = QWEN35_27B | {"quantization_config": QWEN_BLOCK_FP8, "mtp_num_hidden_layers": 1}
    model = config_folder(tmp_path, config)
    alone, with_head = ask(model, dummy=True, method="none"), ask(model, dummy=True)
    assert with_head["groups"] == 1
    assert with_head["page_bytes"] * 16 == alone["page_bytes"] * 17
    # A layer of 372 MB, an inlet of 52 MB and an output matrix of 675 MB, of 27 GB in all.
    assert with_head["weight_bytes"] - alone["weight_bytes"] == pytest.approx(1.1e9, rel=0.01)
    assert with_head["costs"] == [0, pytest.approx(1.1 / 27, rel=0.02)]


def test_a_drafter_with_other_heads_wastes_little_of_a_page(tmp_path):
    sizes = {"hidden_size": 4096, "vocab_size": 128256, "num_hidden_layers": 5}
    config = dflash_config() | sizes | {"num_target_layers": 32, "num_key_value_heads": 4}
    folder = config_folder(tmp_path / "drafter", config | {"head_dim": 128})
    answer = ask(config_folder(tmp_path, LLAMA31_8B), folder, dummy=True)
    needed = (32 * 8 + 5 * 4) * 128 * 2 * 2 * 64
    assert needed <= answer["groups"] * answer["page_bytes"] <= 1.17 * needed
    assert answer["costs"][0] > 0 == answer["costs"][1]
