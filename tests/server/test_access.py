"""Keys, origins, TLS, and what the log may hold."""

import json
import re
import signal
import socket
import ssl

import httpx
import pytest
from support.certificate import self_signed_certificate
from support.raw_http import bearer, receive_reply
from support.server import wait_until

COMPLETIONS = "/v1/completions"
GUARDED = [
    ("POST", COMPLETIONS),
    ("POST", "/v1/chat/completions"),
    ("POST", "/tokenize"),
    ("POST", "/detokenize"),
    ("GET", "/tokenizer_info"),
    ("GET", "/v1/models"),
    ("GET", "/v1/models/micro"),
    ("GET", "/version"),
    ("GET", "/metrics"),
]
BODY = {
    "prompt": "a",
    "messages": [{"role": "user", "content": "a"}],
    "tokens": [5],
    "max_tokens": 1,
}
FRIEND = "https://friend.example"


@pytest.fixture(scope="module")
def guarded(serve):
    flags = ["--api-key", "ab", "--api-key", "a", "--allowed-origins", FRIEND, "--metrics-port", 0]
    with serve(*flags, "--enable-prefix-caching") as server:
        yield server


def status_of(server, method, target, headers=""):
    content = json.dumps(BODY)
    head = f"{method} {target} HTTP/1.1\r\nHost: h\r\nContent-Length: {len(content)}\r\n{headers}"
    with server.connect() as connection:
        connection.sendall(f"{head}\r\n{content}".encode())
        return receive_reply(connection)[0]


def test_nothing_runs_without_the_key(guarded):
    before = guarded.metrics("a")["prompt_tokens_total"]
    for method, path in GUARDED:
        escaped = "/" + "".join(f"%{ord(letter):02x}" for letter in path[1:])
        spellings = [path, f"/{path}", f"{path}/", escaped, f"/health/..{path}", f"/page/..{path}"]
        spellings += [f"/live/%2e%2e{path}", f"{path}?/health", f"http://h{path}", path.upper()]
        for target in spellings:
            assert status_of(guarded, method, target) == 401, target
        for wrong in "Bearer b", "Bearer abc", "Bearer ", "Basic a", "a":
            assert status_of(guarded, method, path, f"Authorization: {wrong}\r\n") == 401
        assert status_of(guarded, "OPTIONS", path) == 401
    assert guarded.metrics("a")["prompt_tokens_total"] == before

    for method, path in GUARDED:
        assert status_of(guarded, method, path, "Authorization: bearer ab\r\n") == 200


def test_probes_and_the_page_need_no_key(guarded):
    for path in "/health", "/live", "/":
        assert guarded.http.get(path).status_code == 200
        assert guarded.http.head(path).status_code == 200
    assert "default-src 'none'" in guarded.http.get("/").headers["Content-Security-Policy"]


def test_the_metrics_port_serves_nothing_else(guarded):
    url = guarded.wait_for_log(r"metrics are at (\S+)")[1]
    with httpx.Client(base_url=url, trust_env=False) as client:
        for path in "/health", "/live", "/metrics":
            assert client.get(path).status_code == 200
        for method, path in [*GUARDED[:-1], ("GET", "/")]:
            assert client.request(method, path, json=BODY, headers=bearer("a")).status_code == 404


def cached_tokens(server, prompt, key, **fields):
    reply = server.complete(prompt, key, max_tokens=1, **fields)
    return reply["usage"]["prompt_tokens_details"]["cached_tokens"]


def test_two_keys_never_share_a_salt(guarded):
    prompt = [7] * 300
    found = [cached_tokens(guarded, prompt, key, cache_salt="s") for key in ["ab", "ab", "a"]]
    assert found == [0, 256, 0]


def test_a_key_and_a_salt_do_not_run_together(guarded):
    assert cached_tokens(guarded, [8] * 300, "ab", cache_salt="c") == 0
    assert cached_tokens(guarded, [8] * 300, "a", cache_salt="bc") == 0
    assert cached_tokens(guarded, [8] * 300, "ab", prompt_cache_key="c") == 256


def test_prefix_caching_gives_each_key_its_own_scope(guarded):
    assert [cached_tokens(guarded, [9] * 300, key) for key in ["a", "ab", "a"]] == [0, 0, 256]


def test_a_server_without_keys_ignores_them(server):
    assert [cached_tokens(server, [7] * 300, key, cache_salt="s") for key in "xy"] == [0, 256]
    assert [cached_tokens(server, [7] * 300, "x") for _ in range(2)] == [0, 0]


def test_a_reload_swaps_the_keys_and_a_bad_one_keeps_them(serve, tmp_path):
    def accepted():
        return [key for key in ["old", "new"] if server.post("/tokenize", BODY, key).is_success]

    path = tmp_path / "keys"
    path.write_text("ada: old\n")
    with serve("--api-key-file", path) as server:
        assert accepted() == ["old"]
        cached_tokens(server, [7] * 300, "old", cache_salt="s")
        path.write_text("ada: new\n")
        server.process.send_signal(signal.SIGHUP)
        server.wait_for_log("reloaded the API keys")
        assert accepted() == ["new"]
        assert cached_tokens(server, [7] * 300, "new", cache_salt="s") == 0

        path.write_text("")
        server.process.send_signal(signal.SIGHUP)
        server.wait_for_log("keeping the old API keys")
        assert accepted() == ["new"]


def test_a_listed_origin_may_call(guarded):
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    preflight = guarded.http.options(COMPLETIONS, headers={"Origin": FRIEND} | asking)
    assert preflight.status_code == 204
    assert preflight.headers["Access-Control-Allow-Origin"] == FRIEND
    assert preflight.headers["Access-Control-Allow-Headers"] == "authorization"
    for key, status in ("a", 200), (None, 401):
        response = guarded.http.post(
            COMPLETIONS, json=BODY, headers={"Origin": FRIEND} | bearer(key)
        )
        assert response.status_code == status
        assert response.headers["Access-Control-Allow-Origin"] == FRIEND
    stranger = guarded.http.options(COMPLETIONS, headers={"Origin": f"{FRIEND}.test"} | asking)
    assert stranger.status_code == 403
    assert "Access-Control-Allow-Origin" not in stranger.headers


def test_an_origin_may_be_listed_as_the_address_of_a_page(serve):
    listed = [f"{FRIEND}/", "https://b.example:443/app?x", "http://c.example:8080/", "d.example"]
    with serve("--allowed-origins", *listed) as server:

        def status(origin):
            return server.http.get("/version", headers={"Origin": origin}).status_code

        for origin in FRIEND, "https://b.example", "http://c.example:8080":
            assert status(origin) == 200
        for origin in f"{FRIEND}:80", "http://b.example", "http://c.example", "https://d.example":
            assert status(origin) == 403
        assert "d.example matches no page without http://" in server.log


def test_only_the_servers_own_origin_may_call_by_default(server):
    def status(**headers):
        return server.http.post(COMPLETIONS, json=BODY, headers=headers).status_code

    assert status(Origin=server.url) == 200
    assert status(Origin="http://localhost:1", Host="localhost:1") == 200
    assert status(Origin=FRIEND) == 403
    assert status(Origin="null") == 403
    assert status(Origin="http://renamed.example", Host="renamed.example") == 403


def test_tls(serve, tmp_path):
    certificate, key = self_signed_certificate(tmp_path)
    body = {"prompt": "a", "max_tokens": 500, "ignore_eos": True, "padding": "x" * 300_000}
    with serve("--ssl-certfile", certificate, "--ssl-keyfile", key) as server:
        assert server.url.startswith("https://")
        assert len(server.stream(COMPLETIONS, body)) == 500
        trusting = ssl.create_default_context(cafile=certificate)
        assert httpx.get(f"{server.url}/health", verify=trusting, trust_env=False).is_success

    with serve("--ssl-certfile", key, "--ssl-keyfile", certificate, wait=False) as server:
        assert server.process.wait(60) == 1
        assert "certificate" in server.log


def test_ipv6(serve):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with serve("--host", "::1") as server:
        assert server.url.startswith("http://[::1]:")
        server.complete("a")
        assert "anyone who can reach" not in server.log


def test_listening_widely_without_a_key_is_warned_of(serve, server):
    with serve("--host", "0.0.0.0", wait=False) as wide:
        wide.wait_for_log("warning: anyone who can reach")
    assert "anyone who can reach" not in server.log


@pytest.mark.parametrize("format", ["text", "json"])
def test_the_log_has_a_line_for_each_request_and_no_secret(serve, tmp_path, format):
    (tmp_path / "keys").write_text("ada: secret-key\n")
    flags = ["--api-key-file", tmp_path / "keys", "--log-format", format, "--log-level", "debug"]
    with serve(*flags) as server:
        forced = {"structured_outputs": {"choice": ["secret-reply"]}, "cache_salt": "secret-salt"}
        body = {"prompt": "secret-prompt", **forced}
        headers = bearer("secret-key") | {"X-Request-Id": b'one"\xc2\x9b'}
        response = server.http.post(f"{COMPLETIONS}?secret-query", json=body, headers=headers)
        assert response.headers["X-Request-Id"] == 'one"%C2%9B'
        server.http.post(COMPLETIONS, content='{"prompt": secret}', headers=bearer("secret-key"))
        server.post(COMPLETIONS, body, "secret-but-wrong")
        server.http.get("/a%0Aerror:%20forged%1B")
        wait_until(lambda: "forged" in server.log, "the last line")
        log = server.log.replace(str(tmp_path), "")

    assert "secret" not in log
    assert "\x1b" not in log and "\nerror: forged" not in log
    if format == "json":
        lines = [json.loads(line) for line in log.splitlines()]
    else:
        pairs = [re.findall(r'(\w+)=("(?:\\.|[^"])*"|\S+)', line) for line in log.splitlines()]
        lines = [{name: json.loads(value) for name, value in line} for line in pairs]
    lines = [line for line in lines if line.get("path") == COMPLETIONS]
    assert [line["status"] for line in lines] == [200, 400, 401]
    assert (lines[0]["id"], lines[0]["key"]) == ('one"%C2%9B', "ada")
    assert lines[0]["completion_tokens"] == response.json()["usage"]["completion_tokens"]
