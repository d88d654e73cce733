"""Each of these ends start-up with one sentence that names the cause, and a non-zero status."""

import json
import shutil
import socket

import pytest
from support.models import tiny_model
from support.workers import refusal


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(tiny_model(), tmp_path / "model")


def test_a_missing_folder(tmp_path):
    assert str(tmp_path / "absent") in refusal(tmp_path / "absent")


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_missing_file(copy, name):
    (copy / name).unlink()
    assert name in refusal(copy)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_file_that_is_cut_off(copy, name):
    whole = (copy / name).read_bytes()
    (copy / name).write_bytes(whole[: len(whole) // 2])
    assert name in refusal(copy)


def test_an_unsupported_model(copy):
    config = json.loads((copy / "config.json").read_text())
    config |= {"architectures": ["MambaForCausalLM"], "model_type": "mamba"}
    (copy / "config.json").write_text(json.dumps(config))
    assert "MambaForCausalLM" in refusal(copy)


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = refusal(tiny_model(), "--port", port)
    assert str(port) in message
    assert "in use" in message


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-tp", 5], "4 query heads"),
        (["--max-model-len", 5000], "made for at most 4096 tokens"),
        (["--max-model-len", 1024, "--kv-cache-tokens", 512], "cannot hold one sequence"),
        (["--kv-cache-tokens", 2_000_000_000], "does not fit"),
        (["--cpu-offload-gb", "1"], "--cpu-offload-gb needs a GPU"),
    ],
)
def test_settings_that_cannot_work(flags, words):
    assert words in refusal(tiny_model(), "--device", "cpu", *flags)
