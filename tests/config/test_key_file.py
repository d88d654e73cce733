"""Key files as people write them, seen through the keys that a server lets in."""

import re
import signal

import pytest
from support.command import bulkhead
from support.micro import micro_model, micro_server
from support.raw_http import bearer

KEYS = "web: sk-1f2e3d4c\nsk-77d2e9b1\n"


@pytest.fixture(scope="module")
def key_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("keys") / "keys"
    path.write_text(KEYS)
    return path


@pytest.fixture(scope="module")
def load(key_file):
    """Reloads one server. Returns which of the candidates get in, and what it logged."""
    with micro_server(micro_model(key_file.parent / "model"), "--api-key-file", key_file) as server:

        def gets_in(key):
            return server.http.get("/version", headers=bearer(key)).is_success

        def load(text, *candidates):
            key_file.write_text(text)
            start = len(server.log)
            server.process.send_signal(signal.SIGHUP)
            server.wait_for_log(rf"(?s)\A.{{{start}}}.*the (old )?API keys: ")
            log = server.log[start:]
            assert "reloaded" in log, log
            return [key for key in candidates if gets_in(key)], log

        yield load


HEADINGS = [
    *["---", "=====", "***", "- - -", "|---|---|", "```", "```text", "{"],
    *["[keys]", "[production]", "[team-2]", "[Staging servers]"],
    *["API keys", "Keys", "API KEYS:", "api_keys:", "Keys for staging", "My API keys", "**Keys**"],
    *["== Staging ==", "---staging---", "-- staging", "// Staging", "; staging"],
    *["name key", "Name\tKey", "name: key", "name,key", "user token", "Name | API key", "key"],
]


@pytest.mark.parametrize("heading", HEADINGS)
def test_a_heading_is_no_key(load, heading):
    guesses = [heading, *re.split(r"[\s:]+", heading.rstrip(":"))]
    admitted, log = load(f"\n{heading}\n{KEYS}", "sk-1f2e3d4c", "sk-77d2e9b1", *guesses)
    assert admitted == ["sk-1f2e3d4c", "sk-77d2e9b1"]
    assert "keys:2: skipping" in log and "there are 2" in log


@pytest.mark.parametrize("key", ["---", "[production]", "keys", "key", "${WEB_KEY}", "WEB_KEY="])
def test_quotes_make_anything_a_key(load, key):
    assert load(f'"{key}"\n{KEYS}', key)[0] == [key]


@pytest.mark.parametrize(
    ("line", "key"),
    [
        *[(key, key) for key in ["a", "1234", "secret", "password", "test", "Sesame", "EMPTY"]],
        *[(key, key) for key in ["my-secret-keys", "secret-key", "!@$%", "[a8Fk2Lq9]", "$ecret"]],
        *[(key, key) for key in ["a,b", "__secret__", "-x-"]],
        ("ada sesame", "sesame"),
        ("user secret", "secret"),
        ("app: token", "token"),
        ("ada: keys", "keys"),
        ("keys sesame", "sesame"),
        ("ada: ---", "---"),
        ("export sesame", "sesame"),
        ("export c2stMTIzNA==", "c2stMTIzNA=="),
    ],
)
def test_a_weak_key_is_still_a_key(load, line, key):
    assert load(f"{line}\n----------\n{KEYS}", key)[0] == [key]


@pytest.mark.parametrize(
    "text",
    [
        "export WEB=sk-1\nexport BATCH='sk-2'\nexport CI=\nSPARE_API_KEY=",
        "set WEB=sk-1\nset BATCH=sk-2",
        "Staging\n=======\nweb sk-1\n\nLive servers\n------------\nbatch sk-2",
        "name,key\nweb,sk-1\nbatch, sk-2",
        '"Name";"Key"\n"web";"sk-1"\n"batch";"sk-2"',
        '{\n  "web": "sk-1",\n  "batch": "sk-2"\n}',
        'sep=,\nMonthly report,\n,\nName,Remarks,API key,\nweb,"old, ours",sk-1,\n,,sk-2,',
        "key;name\nsk-1;web\nsk-2;batch",
        "keys:\n  - sk-1\n  - sk-2",
        "web: sk-1\nci: ${CI_KEY}\n$SPARE_KEY\nbatch: sk-2",
    ],
)
def test_keys_in_another_files_form(load, text):
    admitted, log = load(text, "sk-1", "sk-2")
    assert admitted == ["sk-1", "sk-2"]
    assert "there are 2" in log and "sk-" not in log


def test_an_unclosed_quote_gets_a_warning(load):
    assert "keys:1: the quote is never closed" in load('web: "sk-1')[1]


def test_a_doubtful_line_stays_a_key_with_a_warning(load):
    admitted, log = load(f"Live servers\n{KEYS}", "servers")
    assert admitted == ["servers"]
    assert "keys:1: taking plain words for a key" in log and "servers" not in log


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("API keys\n---\n", "holds no key"),
        ("web: ${WEB_KEY}", "variables are not expanded"),
        ("key name\nsk-1 web", ":1: the columns must be the name, then the key"),
        ("name,note,key\nweb,sk-1", ":2: the row ends before the column of keys"),
    ],
)
def test_a_file_that_cannot_be_used(tmp_path, text, complaint):
    (tmp_path / "keys").write_text(text)
    assert complaint in refusal("--api-key-file", tmp_path / "keys")


@pytest.mark.parametrize(
    "value", ["${API_KEY}", '"${API_KEY:-x}"', "$API_KEY", "$(API_KEY)", '"{{ api_key }}"']
)
def test_a_variable_is_no_key(tmp_path, value):
    (tmp_path / "settings.yaml").write_text(f"api-key: {value}")
    flags = ["--config", tmp_path / "settings.yaml"]
    assert "not expanded; set BULKHEAD_API_KEY" in refusal(*flags)
    bulkhead("serve", "m", *flags, "--check-config", BULKHEAD_API_KEY="sk-1")


def refusal(*flags):
    return bulkhead("serve", "m", *flags, "--check-config", status=2).stderr
