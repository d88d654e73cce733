"""Each release's variables that stand for no option."""

import socket
import ssl
from contextlib import closing
from pathlib import Path
from string import Template

import pexpect
import pytest
from compatibility.releases import each_entry
from compatibility.stored_cache import serve_cached
from hub.mock_hub import MODEL, MockHub
from support.certificate import self_signed_certificate
from support.command import bulkhead, clean_environment
from support.other_server import other_server
from support.server import BULKHEAD, PATIENCE

pytestmark = pytest.mark.usefixtures("home")

FILES = {"config.json": b"{}", "tokenizer.json": b"{}", "model.safetensors": b"weights"}


def tls_context(home):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*self_signed_certificate(home))
    return context


@each_entry("variables.yaml", "pull")
def test_download_variable(release, name, entry, home, monkeypatch):
    for variable in ("CURL_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.delenv(variable, raising=False)
    for path, text in entry.get("files", {}).items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)

    with closing(MockHub(FILES, tls=tls_context(home) if entry.get("tls") else None)) as hub:
        hub.token = entry.get("token")
        hub.redirects = False
        variables = {"HF_ENDPOINT": hub.url, "no_proxy": "127.0.0.1"}
        for variable, value in entry.get("set", {}).items():
            variables[variable] = Template(value).substitute(HOME=home, OTHER_HOST=hub.files_url)
        result = bulkhead("pull", MODEL, status=entry.get("status", 0), **variables)

    assert sorted({seen.host for seen in hub.seen}) == entry.get("asks", ["hub"])
    if result.returncode == 0:
        snapshot = Path(result.stdout.strip()).resolve()
        assert snapshot.is_relative_to(home / entry.get("cache", ".cache/huggingface/hub"))
        assert (snapshot / "model.safetensors").read_bytes() == FILES["model.safetensors"]


@each_entry("variables.yaml", "systemd")
def test_systemd_variable(release, name, entry, cache_of, home):
    variables = {key: Template(value).substitute(HOME=home) for key, value in entry["set"].items()}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as receiver:
        receiver.bind("notify")
        receiver.settimeout(entry["within"])
        with serve_cached(release, cache_of(release), **variables):
            for message in entry["hears"]:
                while message not in receiver.recv(4096).decode():
                    continue


@each_entry("variables.yaml", "terminal")
def test_terminal_variable(release, name, entry):
    events = [{"choices": [{"delta": {"reasoning": "hmm"}}]}]
    events.append({"choices": [{"delta": {"content": "done"}, "finish_reason": "stop"}]})
    with other_server(lambda _: events) as server:
        arguments = ["chat", "--url", server.url.replace("127.0.0.1", "localhost")]
        variables = clean_environment(**entry["set"])
        with pexpect.spawn(str(BULKHEAD), arguments, env=variables, timeout=PATIENCE) as chat:
            chat.expect("> ")
            chat.sendline("Hello")
            chat.expect("done")
            assert (b"\x1b[2m" in chat.before) == entry["dims"]
