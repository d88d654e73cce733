"""What the choices of a reply repeat is held once, so only the rest meets the limit on a reply."""

import json
from http.client import HTTPResponse

import pytest
from support.micro import micro_model, micro_server
from tokenizers import Tokenizer

PATH = "/v1/completions"
LIMIT = 256 << 20
SCORED = {"echo": True, "logprobs": 20}
LISTS = ["tokens", "token_logprobs", "top_logprobs", "text_offset"]


def measure(server, body):
    """Returns the reply's declared length, its length and its end, without keeping it."""
    with server.send(PATH, body) as connection:
        response = HTTPResponse(connection)
        response.begin()
        assert response.status == 200
        declared, length, end = response.length, 0, b""
        while piece := response.read(1 << 20):
            length, end = length + len(piece), (end + piece[-1000:])[-1000:]
    return declared, length, end


def joined(events):
    choices = {}
    for part in (part for event in events for part in event["choices"]):
        whole = choices.setdefault(part["index"], part)
        if whole is not part:
            assert "prompt_token_ids" not in part
            whole["text"] += part["text"]
            whole["token_ids"] += part["token_ids"]
            whole["finish_reason"] = part["finish_reason"]
            for name in LISTS:
                whole["logprobs"][name] += part["logprobs"][name]
    return [choices[index] for index in sorted(choices)]


@pytest.mark.parametrize("max_tokens", [0, 1, 40])
def test_each_choice_has_all_of_its_own_prompt(server, max_tokens):
    prompts = ['a "long"\n\\ prompt, é ' * 40, "short", "another long one " * 30]
    fields = {"max_tokens": max_tokens, "ignore_eos": True, "return_token_ids": True, "seed": 1}
    body = {"prompt": prompts, "n": 3, **SCORED, **fields}
    choices = server.post(PATH, body).json()["choices"]
    assert choices == joined(server.stream(PATH, body))
    assert len(choices) == 9
    for choice in choices:
        prompt = prompts[choice["index"] // 3]
        ids = server.post("/tokenize", {"prompt": prompt}).json()["tokens"]
        assert choice["text"].startswith(prompt)
        assert choice["prompt_token_ids"] == ids
        assert {len(choice["logprobs"][name]) for name in LISTS} == {len(ids) + max_tokens}


def test_a_plain_reply_may_repeat_more_than_it_may_hold(server):
    body = {"prompt": [5] * 2000, "max_tokens": 0, "n": 400, **SCORED}
    declared, length, end = measure(server, body)
    assert declared == length > LIMIT
    assert json.loads(end[end.index(b'"usage":') + len('"usage":') : -1])["prompt_tokens"] == 2000


@pytest.fixture
def long_token(tmp_path):
    """Writes a model with a control token of 64 KiB, which scores spell and an echo leaves out."""
    path = str(micro_model(tmp_path) / "tokenizer.json")
    tokenizer = Tokenizer.from_file(path)
    tokenizer.add_special_tokens(["-" * (64 << 10)])
    tokenizer.save(path)
    config = json.loads((tmp_path / "config.json").read_text()) | {"vocab_size": 1024}
    (tmp_path / "config.json").write_text(json.dumps(config))
    return tokenizer.get_vocab_size() - 1


def test_different_scores_beyond_the_limit_are_refused_unless_streamed(tmp_path, long_token):
    body = {"prompt": [[long_token] * 50] * 50, "max_tokens": 0, "echo": True, "logprobs": 0}
    with micro_server(tmp_path) as server:
        response = server.post(PATH, body)
        assert (response.status_code, "256 MiB" in response.text) == (400, True)
        _, length, end = measure(server, body | {"stream": True})
    assert length > LIMIT
    assert end.endswith(b'"finish_reason":"length"}]}\n\ndata: [DONE]\n\n')
