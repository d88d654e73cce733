"""What --check-config finds beyond single values."""

import json

import pytest
from support.command import bulkhead
from support.micro import micro_model


def problems(*flags, **variables):
    log = bulkhead("serve", *flags, "--check-config", status=2, **variables).stderr
    return [line for line in log.splitlines() if line.startswith("error: ")]


def test_every_problem_is_reported_at_once(tmp_path):
    (tmp_path / "settings.yaml").write_text(
        "colour: {a: [b]}\nthreads: [1, [2]]\ndevice-ids: [x, 1]\ndtype: bf61\nmetrics-port: 8000"
    )
    (tmp_path / "keys").write_text("a: plum\na: pear\nb:")
    (tmp_path / "config.json").write_text('{"architectures": ["MambaForCausalLM"]}')
    found = problems(
        *[tmp_path, "--api-kye", "plum", "pear", "--port", "x", "--compute-type", "fp16"],
        *["--config", tmp_path / "settings.yaml", "--api-key-file", tmp_path / "keys"],
        *["--ssl-certfile", "/no/cert", "--chat-template", "{% if %}"],
        BULKHEAD_MAX_CHOICES="few",
        BULKHEAD_SEND_TIMEOUT="long",
    )
    expected = [
        *["--api-kye", "--port", "BULKHEAD_MAX_CHOICES", "BULKHEAD_SEND_TIMEOUT"],
        *[":1: there is no option colour", ":2: threads", ":3: device-ids", ":4: dtype"],
        *["go together", "needs --dtype float16", "must differ", "keys:2: ", "keys:3: "],
        *["/no/cert", "MambaForCausalLM is not supported", "--chat-template: "],
    ]
    assert len(found) == len(expected), found
    for line, words in zip(found, expected, strict=True):
        assert words in line
        assert "plum" not in line and "pear" not in line


def test_a_model_in_text_that_was_passed_over_is_not_missed(tmp_path):
    (tmp_path / "settings.yaml").write_text("port = 1\nmodel: m")
    assert len(problems("--config", tmp_path / "settings.yaml")) == 1
    assert len(problems("--no-such-switch", "m")) == 1
    assert len(problems("--port", "x")) == 2


def test_a_wrong_file_does_not_flood_the_log(tmp_path):
    (tmp_path / "keys").write_text("this is no key\n" * 100)
    assert problems("m", "--api-key-file", tmp_path / "keys")[40:] == ["error: and 60 more"]


def test_an_unexpanded_variable_gets_a_notice(tmp_path):
    (tmp_path / "settings.yaml").write_text("model: m\nserved-model-name: ${NAME}")
    log = bulkhead("serve", "--config", tmp_path / "settings.yaml", "--check-config").stderr
    assert "settings.yaml:2: variables are not expanded" in log


def test_a_folders_format_is_judged_but_not_its_tokenizer(tmp_path):
    (micro_model(tmp_path) / "tokenizer.json").unlink()
    bulkhead("serve", tmp_path, "--load-format", "dummy", "--check-config")
    (tmp_path / "pytorch_model.bin").touch()
    assert "pickled" in problems(tmp_path)[0]

    config = json.loads((tmp_path / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "bitsandbytes"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert "bitsandbytes" in problems(tmp_path)[0]


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        (b'{"model_max_length": 5}', "is JSON without a chat_template"),
        (b'{\n"chat_template": "{{ messages }}",\n}', "line 3"),
        (b'```json\n{"chat_template": "{{ messages }}"}\n```', "invalid JSON at line 1"),
        ("{{ messages }}".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_template_file_that_cannot_be_used(tmp_path, contents, complaint):
    (tmp_path / "template").write_bytes(contents)
    assert complaint in problems("m", "--chat-template", tmp_path / "template")[0]
