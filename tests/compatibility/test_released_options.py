"""Each release's commands and options, in every way that they can be given."""

import json
import time
from contextlib import closing
from pathlib import Path
from string import Template

import pytest
import yaml
from compatibility.facts import assert_holds
from compatibility.releases import each_entry
from hub.mock_hub import MODEL, MockHub
from support.command import bulkhead
from support.other_server import other_server

pytestmark = pytest.mark.usefixtures("home")


def ways_to_give(name, entry, text, prefix):
    """Pairs of arguments and variables."""
    flags = [f"--{name}", *entry.get("aliases", [])]
    variables = [prefix + name.upper().replace("-", "_"), *entry.get("variables", [])]
    ways = [([f"{flag}={text}"], {}) for flag in flags]
    return ways + [([], {variable: text}) for variable in variables]


def other_flags(options, name):
    return [f"--{other}={value}" for other, value in options.items() if other != name]


def settings_shown(*arguments, **variables):
    return yaml.safe_load(bulkhead("serve", *arguments, "--check-config", **variables).stdout)


@each_entry("options.yaml", "command lines")
def test_command_line(release, name, entry):
    result = bulkhead(*name.split(), status=entry.get("status", 0))
    assert entry["prints"] in result.stdout + result.stderr


@each_entry("options.yaml", "spellings")
def test_spelling(release, name, entry):
    Path("port.yaml").write_text("model: filed\nport: 1\n")
    words = name.split()
    variables = dict(word.split("=", 1) for word in words if word.startswith("BULKHEAD_"))
    arguments = [word for word in words if not word.startswith("BULKHEAD_")]
    assert_holds(settings_shown(*arguments, **variables), entry)


@each_entry("options.yaml", "serve")
def test_serve_option(release, name, entry):
    Path("file").write_text("sesame\n")
    others = other_flags({"model": "m"} | entry.get("with", {}), name)
    for text, expected in entry["values"].items():
        Path("settings.yaml").write_text(f"{name}: {json.dumps(str(text))}\n")
        ways = ways_to_give(name, entry, str(text), "BULKHEAD_")
        for arguments, variables in [*ways, (["--config", "settings.yaml"], {})]:
            shown = settings_shown(*others, *arguments, **variables)[name]
            # A word that was a synonym may come to stand for itself.
            assert shown in (expected, text), (arguments, variables, text)


@each_entry("options.yaml", "vllm")
def test_vllm_flag(release, name, entry):
    value = entry.get("value")
    for flag in [f"--{name}", *entry.get("aliases", [])]:
        arguments = [flag] if value is None else [flag, *str(value).split()]
        assert settings_shown("m", *arguments)["model"] == "m"
    key, negated = name.removeprefix("no-"), name.startswith("no-")
    filed = yaml.safe_load(str(value)) if value is not None else not negated
    Path("settings.yaml").write_text(yaml.safe_dump({"model": "m", key: entry.get("filed", filed)}))
    assert settings_shown("--config", "settings.yaml")["model"] == "m"


@each_entry("options.yaml", "pull")
def test_pull_option(release, name, entry):
    files = {"config.json": b"{}", "tokenizer.json": b"{}", "model.safetensors": b"weights"}
    others = other_flags({"model": MODEL}, name)
    with closing(MockHub(files)) as hub:
        hub.redirects = False
        hub.push(files, revision="v2")
        endpoint = hub.url.replace("127.0.0.1", "localhost")
        for text, revision in entry["values"].items():
            for arguments, variables in ways_to_give(name, entry, text, "BULKHEAD_"):
                result = bulkhead("pull", *others, *arguments, HF_ENDPOINT=endpoint, **variables)
                assert Path(result.stdout.strip()).name == hub.revisions[revision]


def say_a(request):
    time.sleep(request.get("delay", 0))
    choice = {"text": "a", "finish_reason": "length"}
    if "messages" in request:
        choice = {"delta": {"content": "a"}, "finish_reason": "length"}
    return [{"choices": [choice]}] if request.get("stream") else {"choices": [choice]}


@pytest.fixture
def endpoint():
    with other_server(say_a) as server:
        yield server


def run_client(endpoint, arguments, variables, status):
    """Returns what the client sent and wrote."""
    endpoint.requests.clear()
    result = bulkhead(*arguments, status=status, stdin="Hello", **variables)
    files = {}
    for file in Path().iterdir():
        files[file.stem] = json.loads(file.read_text()) if file.suffix == ".json" else "written"
        file.unlink()
    return files | {
        "requests": endpoint.requests,
        "request_count": len(endpoint.requests),
        "authorization": getattr(endpoint, "authorization", None),
        "output": result.stdout.strip(),
    }


def check_client_option(command, usual, release, name, entry, endpoint):
    url = endpoint.url.replace("127.0.0.1", "localhost")
    others = other_flags({"url": url} | usual | entry.get("with", {}), name)
    for written, expected in entry["values"].items():
        text = Template(str(written)).substitute(URL=url, RELEASE=release)
        effects = dict(expected)
        status = effects.pop("status", 0)
        for arguments, variables in ways_to_give(name, entry, text, f"BULKHEAD_{command.upper()}_"):
            seen = run_client(endpoint, [command, *others, *arguments], variables, status)
            assert_holds(seen, effects)


@each_entry("options.yaml", "chat")
def test_chat_option(release, name, entry, endpoint):
    check_client_option("chat", {}, release, name, entry, endpoint)


@each_entry("options.yaml", "bench")
def test_bench_option(release, name, entry, endpoint):
    brief = {"requests": 2, "prompt-tokens": 4, "output-tokens": 1, "json": "report.json"}
    check_client_option("bench", brief, release, name, entry, endpoint)
