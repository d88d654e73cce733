"""Flags, variables and the configuration file, seen through --check-config."""

import json
import re

import pytest
import yaml
from support.command import bulkhead
from support.server import ROOT

CLEAN = """\
model: org/näme
port: 8080
max-model-len: 32768
gpu-memory-utilization: 0.85
enable-prefix-caching: true
served-model-name: [one, two]
"""
CLEAN_VALUES = yaml.safe_load(CLEAN)


def settings(*flags, **variables):
    return yaml.safe_load(bulkhead("serve", "--check-config", *flags, **variables).stdout)


def refusal(*flags, **variables):
    return bulkhead("serve", "--check-config", *flags, status=2, **variables).stderr


@pytest.fixture
def saved(tmp_path):
    def save(contents, name="settings.yaml"):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return tmp_path / name

    return save


def test_flags_beat_variables_which_beat_the_file(saved):
    file = saved("model: file\nport: 1\nthreads: 1\nhost: file\nserved-model-name: [a, b]")
    variables = {"BULKHEAD_PORT": "2", "BULKHEAD_THREADS": "2", "BULKHEAD_SERVED_MODEL_NAME": "c"}
    result = settings("--port", 3, BULKHEAD_CONFIG=str(file), BULKHEAD_HOST="", **variables)
    assert (result["port"], result["threads"], result["host"]) == (3, 2, "file")
    assert result["served-model-name"] == ["c"]
    assert result["shutdown-timeout"] == 30


def test_an_empty_list_replaces_a_weaker_one_unless_it_is_of_keys(saved):
    file = saved("model: m\nallowed-origins: ['*']\napi-key: plum")
    result = settings("--config", file, "--allowed-origins", "[]", BULKHEAD_API_KEY="[]")
    assert (result["allowed-origins"], result["api-key"]) == ([], ["(hidden)"])


SAVED_FORMS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "utf-16 big-endian": ("\ufeff# 🚢\n" + CLEAN).encode("utf-16-be"),
    "utf-16 big-endian without a mark": CLEAN.encode("utf-16-be"),
    "utf-16 that grows as utf-8": f"# {'船' * 999}\n{CLEAN}".encode("utf-16"),
    "marks of joined files": CLEAN.replace("\n", "\n\ufeff"),
    "zero-width spaces": CLEAN.replace(":", "\u200b:"),
    "blank lines": "\n\n" + CLEAN.replace("\n", "  \n\n"),
    "no-break spaces": CLEAN.replace(" ", "\u00a0"),
    "underscores": CLEAN.replace("-", "_"),
    "dashes in front": re.sub(r"(?m)^(?=\w)", "--", CLEAN),
    "capitals": CLEAN.replace("port", "Port").replace("true", "True"),
    "yes": CLEAN.replace("true", "yes"),
    "negated": CLEAN.replace("enable-prefix-caching: true", "no-enable-prefix-caching: false"),
    "quoted numbers": re.sub(r"(?m)([\d.]+)$", r'"\1"', CLEAN),
    "a unit": CLEAN.replace("32768", "32K"),
    "a block list": CLEAN.replace(" [one, two]", "\n- one\n- two"),
    "document marks": f"---\n{CLEAN}...\n",
    "an empty value": CLEAN + "dtype:\nchat-template: null\n",
    "json": json.dumps(CLEAN_VALUES),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_reads_the_same_however_it_was_saved(saved, form):
    assert settings("--config", saved(SAVED_FORMS[form])) == settings("other") | CLEAN_VALUES


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("max_modle_len: 5", "there is no option max_modle_len; did you mean max-model-len?"),
        ("colour: red", "there is no option colour"),
        ("Port: 81", "port is already set on line 2"),
        ("dtype: bfloat61", "did you mean bfloat16?"),
        ("threads: many", 'threads: "many" is not a whole number from 1 to 1024, or auto'),
        ("threads: 1.5", "is not a whole number"),
        ("max-model-len: 8,192", "write it without a comma"),
        ("gpu-memory-utilization: 90", "from 0.001 to 1"),
        ("gpu-memory-utilization: .nan", "is not a number"),
        ("max-num-seqs: 99999999999999999999", "is not a whole number"),
        ("poison-memory: maybe", "neither true nor false"),
        ("threads: [1, 2]", "it takes a single value"),
        ("threads = 2", 'write each option as "name: value"'),
        ("```", "remove the Markdown fence"),
        ("allowed-origins: *", "alphabetic or numeric"),
        ("config: other.yaml", "belongs on the command line"),
        ("default-mm-loras: {image: b}", "can have adapters"),
        ("compilation-config: " + "[" * 100, "nested more than"),
        ('host: "a\\0b"', "holds a NUL"),
        ("host: \x07", "control characters"),
        ("host: caf\udce9", "neither UTF-8 nor UTF-16"),
    ],
)
def test_a_fault_names_its_file_and_line(saved, line, complaint):
    file = saved(f"model: m\nport: 80\n{line}\nlog-level: info\n".encode(errors="surrogateescape"))
    message = refusal("--config", file)
    assert f"{file}:3: " in message
    assert complaint in message


@pytest.mark.parametrize(
    "broken",
    [b"\x3d\xd8a\0", b"\x00\xdca\0", b"\x3d\xd8", b"a", b"\0\0"],
    ids=["high surrogate", "low surrogate", "half a pair", "half a unit", "nul"],
)
def test_broken_utf16_names_its_line(saved, broken):
    file = saved("model: m\r\nport: 80\r\nhost: ".encode("utf-16") + broken)
    assert f"{file}:3: this is neither UTF-8 nor UTF-16" in refusal("--config", file)


def test_a_bad_value_is_refused_even_when_a_flag_overrides_it(saved):
    assert ":1: port" in refusal("m", "--port", 80, "--config", saved("port: eighty"))


@pytest.mark.parametrize(
    ("flags", "name", "value"),
    [
        ("--max-model-len 32k", "max-model-len", 32_000),
        ("--max-model-len 32K", "max-model-len", 32_768),
        ("--max-model-len 25.6k", "max-model-len", 25_600),
        ("--max_model_len=1M", "max-model-len", 1 << 20),
        ("--max-model-len 8_192", "max-model-len", 8192),
        ("--max-model-len -1", "max-model-len", "auto"),
        ("--max-body-bytes 6GiB", "max-body-bytes", 6 << 30),
        ("-tp 2", "tensor-parallel-size", 2),
        ("-tp=2 -tp 4", "tensor-parallel-size", 4),
        ("--dtype half", "dtype", "float16"),
        ("--no-enable-prefix-caching", "enable-prefix-caching", False),
        ("--port 0", "enable-prefix-caching", None),
        ("--metrics-port 0", "metrics-port", 0),
        ("--device-ids 3,1 0", "device-ids", [3, 1, 0]),
        ("--device-ids [2,0]", "device-ids", [2, 0]),
        ('--allowed-origins ["*"]', "allowed-origins", ["*"]),
        ("--served-model-name a b --port 1", "served-model-name", ["a", "b"]),
    ],
)
def test_flags_as_vllm_reads_them(flags, name, value):
    assert settings("m", *flags.split())[name] == value


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("", "name a model"),
        ("m n", '"n" follows no option'),
        ("m --prot 80", "did you mean --port?"),
        ("m --max-model 80", "did you mean --max-model-len?"),
        ("m --gpu_mem 0.5", "did you mean --gpu-memory-utilization?"),
        ("m --no-port", "there is no option --no-port"),
        ("m --port", "--port: it needs a value"),
        ("m --port 65536", "from 0 to 65535"),
        ("m --host=", "the value is empty"),
        ("m --config /nowhere.yaml", "cannot open /nowhere.yaml"),
        ("m --ssl-keyfile k", "go together"),
        ("m --ssl-keyfile /no/key --ssl-certfile /no/cert", "cannot open /no/cert"),
        ("m --compute-type fp16", "needs --dtype float16"),
        ("m --metrics-port 8000", "must differ"),
        ("m --metrics-prefix my-app", "--metrics-prefix takes"),
        ("m --device-ids 1 1", "card 1 twice"),
        ('m --api-key ["a\\u0000b"]', "holds a NUL"),
        ("m --api-key [null]", "an item is null"),
        ('m --served-model-name [["a"]]', "an item is a list"),
        ("m --lora-dtype float16", "--lora-dtype: this option of vLLM's is not supported"),
        ("m -dcp 2", "use --tensor-parallel-size"),
        ("m --kv-cache-dtype nvfp4", '"nvfp4" is not one of auto, fp8'),
    ],
)
def test_wrong_flags_are_named(flags, complaint):
    assert complaint in refusal(*flags.split())


def test_harmless_vllm_flags_get_a_notice_and_change_nothing():
    harmless = "--trust-remote-code --enforce-eager --enable-auto-tool-choice --block-size"
    neutral = "-pp 1 --kv-cache-dtype auto --no-enable-lora"
    result = bulkhead("serve", *f"{harmless} 16 m {neutral} --check-config".split())
    assert re.findall(r"vLLM's (\S+) has no effect", result.stderr) == harmless.split()
    assert yaml.safe_load(result.stdout) == settings("m")


def test_notices_follow_the_log_format():
    result = bulkhead("serve", "m", "--enforce-eager", "--log-format", "json", "--check-config")
    assert "--enforce-eager" in json.loads(result.stderr)["message"]


def test_faults_in_variables():
    assert "BULKHEAD_THREADS: " in refusal("m", BULKHEAD_THREADS="few")
    variables = {"BULKHEAD_PORT": "tcp://10.0.0.1:80", "BULKHEAD_THREAD": "3"}
    result = bulkhead("serve", "m", "--check-config", **variables)
    assert "port: 8000\n" in result.stdout
    assert "ignoring BULKHEAD_PORT, which Kubernetes sets" in result.stderr
    assert "did you mean BULKHEAD_THREADS?" in result.stderr


def test_keys_are_counted_and_never_shown(saved):
    keys = saved("web: plum-2\n", "keys")
    result = bulkhead("serve", "m", "--api-key-file", keys, "--check-config", VLLM_API_KEY="plum,1")
    assert re.findall(r"A key is named (.*)\.", result.stdout) == ["key-1", "web"]
    assert "plum" not in result.stdout + result.stderr
    assert "what --check-config prints" in refusal("--config", saved(result.stdout))
    for flags in (["--api-kye=plum"], ["--api-key", '["plum'], ["--api-key", "plum", "plum"]):
        assert "plum" not in refusal("m", *flags)


def test_the_printed_settings_are_a_configuration_file(saved):
    flags = ['o"dd: #name', "--device-ids", "1,0", "--step-timeout", "0.25", "--poison-memory"]
    printed = bulkhead("serve", *flags, "--check-config").stdout
    assert settings("--config", saved(printed)) == settings(*flags)


def test_the_example_holds_with_every_line_uncommented(saved):
    example = (ROOT / "config/bulkhead.yaml").read_text()
    assert settings("--config", saved(example))["host"] == "127.0.0.1"
    everything = re.sub(r"(?m)^# (?=[a-z-]+: )", "", example)
    everything = re.sub(r"/etc/bulkhead/\S+", str(saved("name: key", "any")), everything)
    assert settings("--config", saved(everything))["max-model-len"] == 8192
