"""`bulkhead bench --verify` passes an exact server, and catches each way of not being one."""

import json

import pytest
from support.command import bulkhead
from support.models import dummy_model
from support.other_server import other_server
from support.server import Server

SMALL = ["--prompt-tokens", 200, "--output-tokens", 6, "--warm-up", 0]


def verify(server, *flags, status=0):
    arguments = ["--url", server.url, "--verify", "--json", "-", *SMALL, *flags]
    result = bulkhead("bench", *arguments, status=status)
    return json.loads(result.stdout or "null"), result.stderr


def scripted(change):
    """Gives three tokens, after `change(request, tokens)` has had its way with them."""

    def reply(request):
        tokens = [{"text": text, "logprob": -0.5} for text in ("a", "\0", "c")]
        change(request, tokens)
        if not request["stream"]:
            return {"choices": [choice(request, tokens) | {"finish_reason": "length"}]}
        events = [{"choices": [choice(request, [token])]} for token in tokens]
        return [*events, {"choices": [{"text": "", "finish_reason": "length"}]}]

    def choice(request, tokens):
        logprobs = {
            "token_logprobs": [token["logprob"] for token in tokens],
            "top_logprobs": [{token["text"]: -0.25} for token in tokens],
        }
        text = "".join(token["text"] for token in tokens)
        return {"text": text, "logprobs": logprobs if request.get("logprobs") else None}

    return other_server(reply)


def test_the_mix_covers_what_it_promises():
    with scripted(lambda request, tokens: None) as server:
        summary, _ = verify(server, "-n", 40, "--repeats", 90, "-c", 2, 7, "--vocabulary", 99)
    assert (summary["requests"], summary["repeats"], summary["differing"]) == (40, 90, 0)
    solo, repeats = server.requests[:40], server.requests[40:]
    assert len(repeats) == 90
    lengths = sorted(len(request["prompt"]) for request in solo)
    assert (lengths[0], lengths[-1]) == (1, 200) and lengths[30] <= 32
    for field in ("temperature", "top_p", "frequency_penalty", "repetition_penalty", "logprobs"):
        assert {bool(request.get(field)) for request in solo} == {False, True}
    for field in ("stream", "cache_salt"):
        assert {bool(request.get(field)) for request in repeats} == {False, True}


def test_one_changed_bit_is_found():
    def drift(request, tokens):
        if request.get("cache_salt"):
            tokens[1]["logprob"] -= 2**-24

    with scripted(drift) as server:
        summary, messages = verify(server, "--vocabulary", 99, status=1)
    drifted = [r for r in server.requests if r.get("cache_salt") and r.get("logprobs")]
    assert summary["differing"] == len(drifted) > 0
    assert "at output token 2, logprobs has -0.5 alone, -0.5000000596 now" in messages


def test_a_stream_that_differs_in_text_alone_is_found():
    def lose_a_token(request, tokens):
        if request["stream"] and not request.get("logprobs"):
            tokens.pop()

    with scripted(lose_a_token) as server:
        summary, _ = verify(server, "--vocabulary", 99, status=1)
    assert 'streamed and cold: after 4 bytes, text has "c" alone, "" now' in str(summary)


@pytest.mark.parametrize("route", ["completions", "chat"])
def test_a_saved_record_tells_a_restart_from_another_model(tmp_path, route):
    record = tmp_path / "record.json"
    flags = ["--route", route, "--repeats", 48]
    model = dummy_model(tmp_path / "model")
    with Server(model, "--load-format", "dummy") as server:
        assert verify(server, *flags, "-n", 6, "--save", record)[0]["warm"] > 0
    with Server(model, "--load-format", "dummy", "--max-num-batched-tokens", 7) as server:
        assert verify(server, *flags, "--compare", record)[0]["requests"] == 6
    with Server(dummy_model(tmp_path / "other", rope_theta=99), "--load-format", "dummy") as server:
        summary, messages = verify(server, *flags, "--compare", record, status=1)
    assert summary["differing"] > 0
    assert "another system_fingerprint" in messages


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format": "other"}, "was not written by --save"),
        ({"version": 2}, "not in version 1"),
        ({"route": "/chat/completions"}, "another --route"),
        ({"cases": []}, "holds no cases"),
        ({"cases": [{"request": {}}]}, "case 0 is incomplete"),
    ],
)
def test_a_wrong_record_is_refused(tmp_path, change, complaint):
    record = tmp_path / "record.json"
    with scripted(lambda request, tokens: None) as server:
        verify(server, "-n", 1, "--vocabulary", 99, "--save", record)
        record.write_text(json.dumps(json.loads(record.read_text()) | change))
        assert complaint in verify(server, "--compare", record, status=1)[1]
