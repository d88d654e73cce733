"""Command lines such as vLLM's users run, each on a tiny model of its family. They serve a chat,
or are refused with the reason."""

import json
import shlex
import shutil

import pytest
from support.command import bulkhead
from support.drafter_models import mtp_model
from support.models import tiny_model
from support.packed_models import packed_model
from support.server import Server

TOOLS = "--enable-auto-tool-choice --tool-call-parser"
MTP = """--speculative-config '{"method": "mtp", "num_speculative_tokens": 3"""
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 4096}
QWEN_YARN = {"text_config": {"rope_parameters": YARN | {"mrope_section": [11, 11, 10]}}}
TUNING = """
kv-cache-dtype: fp8
async-scheduling: true
no-enable-prefix-caching: true
max-cudagraph-capture-size: 2048
stream-interval: 20
compilation-config: '{"pass_config": {"fuse_allreduce_rms": true}}'
"""

SERVED = [
    ("llama3", "--tensor-parallel-size 1 --disable-log-requests"),
    ("llama3", "--config tuning.yaml --max-num-batched-tokens 8192"),
    ("llama awq", f"--quantization awq {TOOLS} llama3_json"),
    ("mistral", f"{TOOLS} mistral --reasoning-parser mistral --gpu-memory-utilization 0.8"),
    ("qwen2", "--seed 42 --max-num-seqs 128 --tensor-parallel-size 2 --max-model-len 1K"),
    ("qwen3", "--data-parallel-size 1 --block-size 256 --kv-cache-dtype fp8 --async-scheduling"),
    ("qwen3", """--override-generation-config '{"temperature": 0.6, "top_k": 20}'"""),
    ("qwen3-moe", f"--enable-expert-parallel --tensor-parallel-size 2 {TOOLS} qwen3_coder"),
    ("qwen3.5", f"--trust-remote-code --reasoning-parser qwen3 {MTP}}}'"),
    ("qwen3.5", "--load-format fastsafetensors --enable-chunked-prefill --enable-prefix-caching"),
    ("qwen3.5", "--max-model-len 8192 --hf-overrides.text_config.max_position_embeddings 8192"),
    ("qwen3.5-moe", f"--max-model-len 16000 --hf-overrides '{json.dumps(QWEN_YARN)}'"),
    ("qwen3.5-moe", "-dp 2 -ep --language-model-only --mm-encoder-tp-mode data"),
    ("qwen3.5-moe", f"""--moe-backend marlin {MTP}, "moe_backend": "triton"}}'"""),
    ("gemma3-multimodal", "--served-model-name gemma --limit-mm-per-prompt.image 0"),
    ("gemma4", """--mm-processor-kwargs '{"max_soft_tokens": 560}' --no-enable-prefix-caching"""),
    ("gemma4-moe", f"{TOOLS} gemma4 --reasoning-parser gemma4 --max-model-len 4096"),
    ("gpt-oss gpt-oss", f"--config tuning.yaml {TOOLS} openai"),
    ("gpt-oss gpt-oss", "--tensor_parallel_size 2 --load-format runai_streamer"),
    ("granite", "--dtype auto --enforce-eager"),
    ("phi4", "--max-model-len 4000 --trust-remote-code"),
]

REFUSED = [
    ("""-sc '{"method": "eagle3", "model": "a/b"}'""", "or leave the option out"),
    ("--chat-template examples/tools.jinja", "to use the model's own template"),
    ("--tool-call-parser granite", "other formats are not parsed"),
    ("--tool-server demo", "let the client run them"),
    ("--quantization int8_per_channel_weight_only", "FP8 or 4 bits needs no flag"),
    ("--tokenizer_mode mistral", "leave it out if the model has them"),
    ("--config_format mistral", "leave it out if the model has them"),
    ("--load_format mistral", "only transformers' safetensors files"),
    ("-tp 2 --nnodes 2 --node-rank 0", "several hosts need a secret"),
    ("--max-model-len 8192", "at most 4096 tokens; --hf-overrides can"),
]


def folder_of(model):
    if " " in model:
        return packed_model(*model.split())[0]
    return mtp_model(model) if model.startswith("qwen3.5") else tiny_model(model)


@pytest.mark.parametrize(("model", "line"), SERVED)
def test_a_recipe_serves_a_chat(model, line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tuning.yaml").write_text(TUNING)
    with Server(folder_of(model), *shlex.split(line), "--kv-cache-tokens", 16384) as server:
        reply = server.chat("Hello", max_tokens=3, ignore_eos=True)
    assert reply["usage"]["completion_tokens"] == 3


@pytest.mark.parametrize(("line", "reason"), REFUSED)
def test_check_config_says_why_a_recipe_would_fail(line, reason):
    result = bulkhead("serve", tiny_model(), *shlex.split(line), "--check-config", status=2)
    (error,) = result.stderr.splitlines()
    assert reason in error


def test_check_config_reports_the_flags_and_the_model_at_once(tmp_path):
    folder = shutil.copytree(tiny_model("mistral"), tmp_path / "model")
    (folder / "config.json").write_text('{"architectures": ["Mistral3ForConditionalGeneration"]}')
    flags = ["--tokenizer_mode", "mistral", "--load_format", "mistral", "--check-config"]
    errors = bulkhead("serve", folder, *flags, status=2).stderr.splitlines()
    assert len(errors) == 3 and "Mistral3ForConditionalGeneration is not supported" in errors[-1]
