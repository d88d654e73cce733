"""What users stored with each release."""

import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from compatibility.observe import bench
from compatibility.releases import each_entry, each_release, load
from compatibility.stored_cache import KEY, serve_cached, unpack
from hub.mock_hub import MODEL, MockHub
from support.command import bulkhead
from support.other_server import other_server

each_encoding = pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")]
)
each_route = pytest.mark.parametrize("route", ["completions", "chat"])


def saved_as(source, folder, encoding, line_end):
    copy = folder / source.name
    copy.write_text(source.read_text(encoding="utf-8"), encoding=encoding, newline=line_end)
    return copy


@each_entry("formats.yaml", "configurations")
@each_encoding
def test_configuration(release, name, entry, encoding, line_end, home):
    shutil.copy(release / "stored/keys", home)
    Path("server.pem").touch()
    file = saved_as(release / name, home, encoding, line_end)
    shown = yaml.safe_load(bulkhead("serve", "--config", file, "--check-config").stdout)
    assert {key: shown[key] for key in entry} == entry


@each_release
@each_encoding
def test_key_file(release, encoding, line_end, cache_of, tmp_path):
    file = saved_as(release / "stored/keys", tmp_path, encoding, line_end)
    keys = load(release, "formats.yaml")["keys"]
    with serve_cached(release, cache_of(release), "--api-key-file", file) as server:
        for name, key in keys.items():
            server.complete("a", key=key, max_tokens=1)
            server.wait_for_log(f'key="{re.escape(name)}"')
        assert server.post("/v1/completions", {"prompt": "a"}, key="retired").status_code == 401


@each_release
def test_a_cache_serves_without_asking_the_hub(release, home):
    cache = unpack(release, home / "cache")
    (snapshot,) = cache.glob("*/snapshots/*")
    template = (snapshot / "chat_template.jinja").read_text()
    assert bulkhead("pull", MODEL, HF_HUB_CACHE=str(cache), HF_HUB_OFFLINE="1").stdout.strip()
    with closing(MockHub({})) as hub:
        online = {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "", "no_proxy": "127.0.0.1"}
        with serve_cached(release, cache, **online) as server:
            reply = server.chat("Hello", key=KEY, max_tokens=3, ignore_eos=True)
            info = server.http.get("/tokenizer_info", headers={"Authorization": f"Bearer {KEY}"})
    assert reply["usage"]["completion_tokens"] == 3
    assert info.json()["chat_template"] == template
    assert hub.seen == []


def choice_of(saved, request):
    """The saved reply, as a server would send it."""
    choice = {"finish_reason": saved["finish_reason"], "token_ids": saved["token_ids"]}
    if "prompt" in request:
        logprobs = {"token_logprobs": saved["logprobs"], "top_logprobs": saved["top_logprobs"]}
        return choice | {"text": saved["text"], "logprobs": logprobs}
    pairs = zip(saved["logprobs"], saved["top_logprobs"], strict=True)
    content = [{"logprob": logprob, "top_logprobs": top} for logprob, top in pairs]
    message = {"content": saved["text"], "reasoning": saved["reasoning"]}
    part = "delta" if request["stream"] else "message"
    return choice | {part: message, "logprobs": {"content": content}}


@each_release
@each_route
def test_a_saved_file_is_read_whole(release, route):
    """Another build may give other bits, so a script stands in for the release's server."""
    file = release / f"stored/{route}.json"
    cases = json.loads(file.read_text())["cases"]

    def replay(request):
        (case,) = [case for case in cases if case["request"].items() <= request.items()]
        reply = {"choices": [choice_of(case["reply"], request)]}
        return [reply] if request["stream"] else reply

    flags = ["--verify", "--route", route, "--compare", file, "--warm-up=0"]
    with other_server(replay) as server:
        report, _ = bench(server.url, *flags, f"--repeats={len(cases)}")
        assert (report["requests"], report["differing"]) == (len(cases), 0)
        assert len(server.requests) == len(cases)

        scored = next(case["reply"] for case in cases if case["reply"]["logprobs"])
        scored["logprobs"][-1] += 1e-6
        report, _ = bench(server.url, *flags, f"--repeats={len(cases)}", status=1)
        assert report["differing"] == 1


@each_release
@each_route
def test_a_saved_file_is_compared_with_todays_server(release, route, server_of):
    file = release / f"stored/{route}.json"
    saved = json.loads(file.read_text())
    flags = ["--verify", "--route", route, "--compare", file]
    report, log = bench(server_of(release).url, *flags, status=None)
    assert (report["requests"], report["failed"]) == (len(saved["cases"]), 0)
    if report["fingerprint"] == saved["fingerprint"]:
        assert report["differing"] == 0
    else:
        assert "another system_fingerprint" in log
