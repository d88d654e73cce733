"""Every flag of vLLM's works, gets a notice or is refused by name, however it is spelt."""

import json
import re
from pathlib import Path

import pytest
import yaml
from support.command import bulkhead

LINES = Path(__file__).with_name("vllm_flags.txt").read_text().splitlines()
FLAGS = [line.split() for line in LINES if not line.startswith("#")]
ARGUMENTS = {"switch": [], "value": ["7"], "values": ["7", "8"]}
FILED = {"switch": True, "value": 7, "values": [7, 8]}
KWARGS = "default-chat-template-kwargs"


def check(*flags, status=0, **variables):
    return bulkhead("serve", "m", "--check-config", *flags, status=status, **variables)


def settings(*flags, **variables):
    return yaml.safe_load(check(*flags, **variables).stdout)


def noted(result):
    return re.findall(r"vLLM's --(\S+) has no effect here: \S", result.stderr)


def verdict(result, written, name):
    if result.returncode == 0:
        assert noted(result) == [name] and len(result.stderr.splitlines()) == 1
        return "noted"
    (line,) = result.stderr.splitlines()
    assert re.search(rf" {written}: this option of vLLM's is not supported: \S", line)
    return "refused"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "vllm.yaml").write_text(text)
        return "--config", tmp_path / "vllm.yaml"

    return save


@pytest.fixture(scope="module")
def others():
    """The flags that are not options of ours."""
    own = {*settings(), "config"}
    return [row for row in FLAGS if row[1].removeprefix("--") not in own]


def test_each_flag_has_one_verdict_in_every_spelling(others, saved):
    usual = check().stdout
    assert len(others) > 250
    for takes, flag, *aliases in others:
        name = flag.removeprefix("--")
        snake = name.replace("-", "_")
        results = {
            written: check(written, *ARGUMENTS[takes], status=None)
            for written in [f"--{snake}", *aliases]
        }
        results[name] = check(*saved(yaml.safe_dump({snake: FILED[takes]})), status=None)
        assert len({verdict(result, written, name) for written, result in results.items()}) == 1
        assert results[name].stdout in (usual, "")


def test_each_switch_can_be_turned_off(others):
    switches = [flag for takes, flag, *_ in others if takes == "switch"]
    assert settings(*(flag.replace("--", "--no-") for flag in switches)) == settings()
    enablers = [flag for flag in switches if flag.startswith("--enable-")]
    enablers.remove("--enable-log-requests")  # Its opposite is an option of ours.
    assert settings(*(flag.replace("--enable", "--disable") for flag in enablers)) == settings()


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ("-O3", "optimization-level"),
        ("-O=3", "optimization-level"),
        ("-O 3", "optimization-level"),
        ("-cc.mode=3 -cc.cudagraph_mode FULL", "compilation-config"),
        ("--compilation_config.custom_ops+ +rms_norm,all", "compilation-config"),
        ("--limit-mm-per-prompt.image 0", "limit-mm-per-prompt"),
        ("--max-cudagraph-capture-size 2048", "max-cudagraph-capture-size"),
        ("--api-server-count 10", "api-server-count"),
        ("--stream-interval 20", "stream-interval"),
        ("--calculate-kv-scales", "calculate-kv-scales"),
        ("--language-model-only", "language-model-only"),
        ("--enable-custom-all-reduce", "disable-custom-all-reduce"),
        ('-ac {"use_non_causal":false} -ac.use_non_causal false', "attention-config"),
    ],
)
def test_tuning_gets_one_notice(flags, name):
    result = check(*flags.split())
    assert noted(result) == [name]
    assert result.stdout == check().stdout


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("-q bitsandbytes", "a checkpoint in FP8 or 4 bits needs no flag"),
        ("--kv-cache-dtype fp8_e5m2", "the only quantized pages are E4M3"),
        ("--per-request-spec-decode-metrics summary", "/metrics counts them"),
        ("--lora-target-modules q_proj v_proj", "applied whole"),
        ("--headless-client-handshake-address a", "hosts meet at --master-addr"),
        ("-asc 0", "the API is always served"),
        ("-ac.use_non_causal true", "always causal"),
        ('--attention-config {"use_non_causal":true}', "always causal"),
        ("--generation-config /a/folder", "use --override-generation-config"),
        ("--override-generation-config.max_new_tokens 9", "let each request set it"),
        ("--rope-scaling {}", "rope_parameters in --hf-overrides"),
        ("--logprobs-mode processed_logits", "never logits"),
        ("--watermark-config {}", "no such mode"),
        ("--masked-token-ids 1 2", "logit_bias"),
        ("--max-num-queued-reqs 5", "--max-queued-requests"),
        ("--ssl-cert-reqs 2", "let a proxy end TLS"),
        ("--ssl-ciphers HIGH", "let a proxy end TLS"),
        ("--allowed-methods []", "in a proxy"),
        ("--h11-max-header-count 10", "in a proxy"),
        ("--hf-token", "set HF_TOKEN"),
        (f"--{KWARGS}.a+ 1", "give the list as JSON"),
        (f"--{KWARGS}.a 1 --{KWARGS}.a.b 2", "a is already an integer"),
        (f"--{KWARGS}.a 1 --{KWARGS} {{}}", "whole or key by key"),
        (f"--{KWARGS} {{}} --{KWARGS}.a 1", "whole or key by key"),
        ("--port.a 1", "there is no option"),
        ("--disable-port", "there is no option"),
    ],
)
def test_what_cannot_be_done_is_refused_with_advice(flags, advice):
    (line,) = check(*flags.split(), status=2).stderr.splitlines()
    assert re.match(r"[\w-]+", flags)[0] in line and advice in line


def test_a_refused_token_is_not_shown():
    assert "plum" not in check("--hf-token", "plum", "--hf_token=plum", status=2).stderr


def test_values_that_ask_for_what_happens_anyway_pass_in_silence():
    flags = "--task auto --tokenizer-mode hf -dcp 1 --mamba-ssm-cache-dtype float32"
    result = check(*flags.split(), "--allowed-headers", '["*"]')
    assert (result.stdout, result.stderr) == (check().stdout, "")


def test_the_flags_of_a_lone_host_change_nothing_and_need_no_secret():
    result = check("-n", "1", "-r", "0")
    assert (yaml.safe_load(result.stdout), result.stderr) == (settings(), "")


@pytest.mark.parametrize(
    ("flags", "name", "value"),
    [
        ("--generation-config vllm", "generation-config", "vllm"),
        ("--device-memory-utilization 0.5", "gpu-memory-utilization", 0.5),
        ("--disable-prefix-caching", "enable-prefix-caching", False),
        ("-q awq", "quantization", "stored"),
        ("--log-level CRITICAL", "log-level", "error"),
    ],
)
def test_vllms_names_for_our_options(flags, name, value):
    assert settings(*flags.split())[name] == value


def test_template_variables_key_by_key(saved):
    expected = {"enable_thinking": False, "a": {"b": "some text", "c": [1, 0.5]}}
    given = {"enable_thinking": "false", "a.b": "some text", "a.c": "[1, 0.5]"}
    flags = [f"--{KWARGS}.{key}={value}" for key, value in given.items()]
    lines = "".join(f"{KWARGS}.{key}: {value}\n" for key, value in given.items())
    assert json.loads(settings(*flags)[KWARGS]) == expected
    assert json.loads(settings(*saved(lines))[KWARGS]) == expected
    assert json.loads(settings(*saved(lines), f"--{KWARGS}.z", 1)[KWARGS]) == {"z": 1}
    repeated = check(*saved(f"{lines}{KWARGS}.a.b: again\n"), status=2).stderr
    assert f"vllm.yaml:4: {KWARGS}: a.b is already set" in repeated


def test_objects_and_lists_in_the_file(saved):
    text = """
        compilation-config.mode: 3
        compilation-config.pass_config: {fuse_allreduce_rms: true}
        attention-config: {backend: FLASH_ATTN}
        allowed-methods: ["*"]
        disable-prefix-caching: true
    """
    result = check(*saved(text))
    assert noted(result) == ["compilation-config", "attention-config"]
    assert yaml.safe_load(result.stdout)["enable-prefix-caching"] is False
    for line in "attention-config: {use_non_causal: yes}", "allowed-methods: [GET]":
        assert "is not supported" in check(*saved(line), status=2).stderr
