"""POST /v1/completions: every field, and streams against plain replies."""

import json
import random
import struct

import pytest
from support.micro import micro_model, micro_server
from support.raw_http import receive_reply
from support.server import succeeded
from tokenizers import Tokenizer, processors

PATH = "/v1/completions"
LISTS = ["tokens", "token_logprobs", "top_logprobs", "text_offset"]


@pytest.fixture(scope="module")
def tokenizer(micro_folder):
    return Tokenizer.from_file(str(micro_folder / "tokenizer.json"))


def only_choice(server, prompt, **fields):
    (choice,) = server.complete(prompt, return_token_ids=True, **fields)["choices"]
    return choice


def forcing(text):
    return {"structured_outputs": {"choice": [text]}, "max_tokens": 100}


def join_stream(events):
    """Puts the chunks' choices together again."""
    choices = {}
    for part in (part for event in events for part in event["choices"]):
        whole = choices.setdefault(part["index"], part)
        if whole is part:
            continue
        assert whole["finish_reason"] is None
        whole["finish_reason"] = part["finish_reason"]
        if part["finish_reason"]:
            whole["stop_reason"] = part["stop_reason"]
        whole["text"] += part["text"]
        whole["token_ids"] += part["token_ids"]
        for name in LISTS if part["logprobs"] else []:
            whole["logprobs"][name] += part["logprobs"][name]
    return [choices[index] for index in sorted(choices)]


def test_a_reply_has_the_usual_members(server, tokenizer):
    reply = server.complete("hello there", ignore_eos=True)
    count = len(tokenizer.encode("hello there").ids)
    assert reply["object"] == "text_completion"
    assert reply["id"].startswith("cmpl-")
    assert reply["model"] == "micro"
    assert reply["system_fingerprint"].startswith("fp_")
    assert reply["choices"][0]["finish_reason"] == "length"
    assert reply["usage"] == {
        "prompt_tokens": count,
        "completion_tokens": 16,
        "total_tokens": count + 16,
        "prompt_tokens_details": {"cached_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": 0},
    }


def test_a_drawn_seed_replays_the_reply(server):
    first, second = server.complete("a"), server.complete("a", seed=-1)
    assert first["seed"] != second["seed"]
    for reply in first, second:
        assert 0 <= reply["seed"] < 2**53
        assert server.complete("a", seed=reply["seed"])["choices"] == reply["choices"]
    for seed in -(2**63), 2**63 - 1:
        assert server.complete("a", seed=seed)["seed"] == seed


def test_prompts_without_a_seed_are_sampled_independently_and_replay(server):
    fields = {"n": 2, "ignore_eos": True, "return_token_ids": True}
    reply = server.complete(["Once"] * 3, **fields)
    samples = [choice["token_ids"] for choice in reply["choices"]]
    assert len(set(map(tuple, samples))) == 6
    assert 0 <= reply["seed"] < 2**53
    assert (
        server.complete(["Once"] * 3, seed=reply["seed"], **fields)["choices"] == reply["choices"]
    )
    last = server.complete("Once", seed=reply["seed"] + 2, **fields)
    assert [choice["token_ids"] for choice in last["choices"]] == samples[4:]


def test_a_clients_own_seed_gives_equal_prompts_equal_samples(server):
    first, second = server.complete(["Once"] * 2, seed=7)["choices"]
    assert second == first | {"index": 1}


def test_the_four_forms_of_prompt_agree(server, tokenizer):
    texts = ["one", "the other one"]
    ids = [tokenizer.encode(text).ids for text in texts]
    fields = {"seed": 1, "n": 3, "logprobs": 1}
    alone = [choice for text in texts for choice in server.complete(text, **fields)["choices"]]
    expected = [choice | {"index": index} for index, choice in enumerate(alone)]
    assert len({choice["text"] for choice in expected}) == 6
    assert server.complete(texts, **fields)["choices"] == expected
    assert server.complete(ids, **fields)["choices"] == expected
    assert server.complete(ids[0], **fields)["choices"] == expected[:3]
    assert server.complete(ids, **fields)["usage"]["prompt_tokens"] == sum(map(len, ids))


@pytest.mark.parametrize("seed", range(25))
def test_a_stream_joins_to_the_plain_reply(server, tokenizer, seed):
    rng = random.Random(seed)
    body = {
        "prompt": rng.choice(["héllo 龘", ["a", "b c"], [5, 200, 7]]),
        "seed": seed,
        "n": rng.choice([1, 2]),
        "max_tokens": rng.randint(1, 60),
        "echo": rng.random() < 0.4,
        "logprobs": rng.choice([None, 0, 3]),
        "stop": rng.choice([None, "e", ["ta", "s o", "n"]]),
        "include_stop_str_in_output": rng.random() < 0.5,
        "return_token_ids": True,
    }
    plain = succeeded(server.post(PATH, body))
    *chunks, last = server.stream(PATH, body | {"stream_options": {"include_usage": True}})
    assert join_stream(chunks) == plain["choices"]
    assert (last["choices"], last["usage"]) == ([], plain["usage"])
    assert {chunk["seed"] for chunk in chunks} == {seed}
    if not body["stop"] and not body["echo"]:
        for choice in plain["choices"]:
            assert choice["text"] == tokenizer.decode(choice["token_ids"])


def test_continuous_usage_counts_up(server):
    options = {"include_usage": True, "continuous_usage_stats": True}
    body = {"prompt": "a", "max_tokens": 3, "ignore_eos": True, "stream_options": options}
    counts = [event["usage"]["completion_tokens"] for event in server.stream(PATH, body)]
    assert counts == [1, 2, 3, 3]


def test_a_stream_has_the_headers_that_proxies_need(server):
    response = server.post(PATH, {"prompt": "a", "stream": True})
    assert response.headers["Content-Type"].startswith("text/event-stream")
    assert response.headers["X-Accel-Buffering"] == "no"
    assert response.content.endswith(b"}\n\ndata: [DONE]\n\n")


def test_echo_gives_what_an_evaluation_harness_needs(server):
    greedy = only_choice(server, [9, 8, 7], temperature=0, max_tokens=4, ignore_eos=True)
    prompt = [9, 8, 7, *greedy["token_ids"]]
    eos = {"logit_bias": {"2": 100}}
    logprobs = only_choice(server, prompt, echo=True, logprobs=1, max_tokens=1, **eos)["logprobs"]
    assert [len(logprobs[name]) for name in LISTS] == [len(prompt) + 1] * 4
    assert logprobs["token_logprobs"][0] is None and logprobs["top_logprobs"][0] is None
    for value, top in zip(
        logprobs["token_logprobs"][3:-1], logprobs["top_logprobs"][3:-1], strict=True
    ):
        assert value == max(top.values())


def test_echo_without_new_tokens(server, tokenizer):
    text = "né 龘 there"
    encoding = tokenizer.encode(text)
    reply = server.complete(text, echo=True, logprobs=0, max_tokens=0)
    (choice,) = reply["choices"]
    assert (choice["text"], choice["finish_reason"]) == (text, "length")
    assert reply["usage"]["completion_tokens"] == 0
    scores = choice["logprobs"]["token_logprobs"][1:]
    assert len(scores) == len(encoding.ids) - 1 and max(scores) < 0
    entries = zip(
        choice["logprobs"]["tokens"],
        choice["logprobs"]["text_offset"],
        encoding.offsets,
        strict=True,
    )
    for token, offset, (start, _) in entries:
        assert token.startswith("bytes:\\x") or offset == start
    single = only_choice(server, [5], echo=True, logprobs=2, max_tokens=0)
    assert single["logprobs"]["token_logprobs"] == [None]


def test_offsets_count_the_control_tokens_that_the_echo_shows(server, tokenizer):
    text = "one<|im_end|>two"
    starts = [start for start, _ in tokenizer.encode(text).offsets]
    choice = only_choice(server, text, echo=True, logprobs=0, max_tokens=1)
    assert choice["logprobs"]["text_offset"] == [*starts, len(text)]


def test_logprobs_are_distinct_floats_printed_in_full(server):
    logprobs = only_choice(server, "a", logprobs=20, temperature=0, ignore_eos=True)["logprobs"]
    assert len(logprobs["top_logprobs"]) == 16
    for top in logprobs["top_logprobs"]:
        assert len(top) == 20
        assert list(top.values()) == sorted(top.values(), reverse=True)
        for value in top.values():
            (single,) = struct.unpack("f", struct.pack("f", value))
            assert abs(single - value) <= 1e-8 * abs(value)


@pytest.mark.parametrize(
    "fields", [{"top_k": 1}, {"top_p": 0}, {"min_p": 1}, {"temperature": 1e-30}]
)
def test_the_narrowest_filters_are_greedy(server, fields):
    greedy = only_choice(server, "a", temperature=0)
    assert only_choice(server, "a", seed=1, **fields) == greedy
    assert only_choice(server, "a", seed=1, top_k=-1) != greedy


@pytest.mark.parametrize(
    "penalty", [{"presence_penalty": 2}, {"frequency_penalty": 2}, {"repetition_penalty": 50}]
)
def test_penalties_act(server, penalty):
    fields = {"temperature": 0, "max_tokens": 100, "ignore_eos": True}
    plain = only_choice(server, "a", **fields)["token_ids"]
    assert len(set(only_choice(server, "a", **fields, **penalty)["token_ids"])) > len(set(plain))


def test_stop_tokens_and_lengths(server):
    def length(**fields):
        choice = only_choice(server, "a", max_tokens=9, seed=1, **fields)
        return len(choice["token_ids"]), choice["finish_reason"]

    assert length(logit_bias={"2": 100}) == (1, "stop")
    assert length(logit_bias={"2": 100}, min_tokens=4) == (5, "stop")
    assert length(logit_bias={"2": 100}, ignore_eos=True) == (9, "length")
    assert length(logit_bias={"70": 100}, ignore_eos=True, stop_token_ids=[70]) == (1, "stop")


def test_max_tokens_is_a_ceiling(server):
    choice = only_choice(server, [5] * 2045, max_tokens=2**31 - 1, ignore_eos=True)
    assert (len(choice["token_ids"]), choice["finish_reason"]) == (3, "length")


def test_special_tokens_can_be_kept(server):
    fields = {"logit_bias": {"1": 100}, "max_tokens": 2}
    assert only_choice(server, "a", **fields)["text"] == ""
    kept = only_choice(server, "a", **fields, skip_special_tokens=False)
    assert kept["text"] == "<|im_start|>" * 2


def test_a_stop_string_across_three_tokens_is_never_streamed(server, tokenizer):
    # The bias makes the two-letter tokens win, so the text is spelt th|at|on|es.
    pieces = {str(tokenizer.token_to_id(piece)): 100 for piece in ["th", "at", "on", "es"]}
    body = {"prompt": "a", "logit_bias": pieces, "return_token_ids": True} | forcing("thatones")
    events = server.stream(PATH, body | {"stop": "hato"})
    (choice,) = join_stream(events)
    assert (choice["text"], choice["finish_reason"], len(choice["token_ids"])) == ("t", "stop", 3)
    kept = server.post(PATH, body | {"stop": "hato", "include_stop_str_in_output": True})
    assert succeeded(kept)["choices"][0]["text"] == "thato"


def test_events_hold_whole_characters(server):
    def texts(**fields):
        events = server.stream(PATH, {"prompt": "a"} | forcing("ꙮ𓃠龘") | fields)
        return [text for event in events if (text := event["choices"][0]["text"])]

    assert texts() == ["ꙮ", "𓃠", "龘"]
    assert texts(max_tokens=5) == ["ꙮ", "\ufffd"]


def test_a_schema_may_come_as_text(server):
    for schema in {"const": [7]}, '{"const": [7]}':
        choice = only_choice(server, "a", structured_outputs={"json": schema}, max_tokens=200)
        assert json.loads(choice["text"]) == [7]


def test_null_is_absent(server):
    names = """model temperature top_p top_k min_p presence_penalty frequency_penalty logit_bias n
    repetition_penalty stop stop_token_ids ignore_eos min_tokens skip_special_tokens max_tokens echo
    add_special_tokens response_format structured_outputs cache_salt prompt_cache_key stream suffix
    return_token_ids logprobs stream_options best_of include_stop_str_in_output user"""
    expected = server.complete("a", seed=3)["choices"]
    assert server.complete("a", seed=3, **dict.fromkeys(names.split()))["choices"] == expected
    neutral = {"suffix": "", "best_of": 1, "use_beam_search": False, "unheard_of": [1]}
    assert server.complete("a", seed=3, **neutral)["choices"] == expected


def test_a_body_is_json_however_it_comes(server):
    expected = server.complete("a\ufffd", seed=5, max_tokens=5)["choices"]
    content = b'\xef\xbb\xbf{"prompt": "a\\ud83d", "seed": 5.0, "max_tokens": 5.0, "top_p": 1}'
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert succeeded(server.http.post(PATH, content=content, headers=form))["choices"] == expected
    chunks = iter([content[:9], content[9:]])
    assert succeeded(server.http.post(PATH, content=chunks))["choices"] == expected
    with server.connect() as connection:
        head = f"POST {PATH} HTTP/1.0\r\nContent-Length: {len(content)}\r\n\r\n"
        connection.sendall(head.encode() + content)
        assert json.loads(receive_reply(connection)[1])["choices"] == expected


@pytest.mark.parametrize("text", ["x=1234567!?", "I'LL  go\r\n\n", "\u00e9", "e\u0301", "a\0b"])
def test_texts_get_the_reference_ids(real_server, real_model, text):
    expected = Tokenizer.from_file(str(real_model / "tokenizer.json")).encode(text).ids
    reply = succeeded(real_server.post("/tokenize", {"prompt": text}))
    assert (reply["tokens"], reply["count"]) == (expected, len(expected))
    assert succeeded(real_server.post("/detokenize", {"tokens": expected})) == {"prompt": text}


def test_generation_config_vllm_drops_the_sampling_defaults_and_keeps_the_eos_ids(tmp_path):
    folder = micro_model(tmp_path)
    models_own = {"temperature": 0.1, "top_p": 0.1, "top_k": 2, "min_p": 0.9}
    models_own["repetition_penalty"] = 100
    neutral = {"temperature": 1, "top_p": 1, "top_k": 0, "min_p": 0, "repetition_penalty": 1}
    (folder / "generation_config.json").write_text(json.dumps(models_own | {"eos_token_id": 40}))
    asked = {"seed": 1, "max_tokens": 64, "ignore_eos": True}

    with micro_server(folder) as server:
        usual = only_choice(server, "a", **asked)
        plain = only_choice(server, "a", **asked, **neutral)
        fingerprint = server.complete("a")["system_fingerprint"]
    assert usual != plain

    with micro_server(folder, "--generation-config", "vllm", "--language-model-only") as server:
        assert only_choice(server, "a", **asked) == plain
        assert only_choice(server, "a", **asked, **models_own) == usual
        assert only_choice(server, "a", logit_bias={"40": 100})["token_ids"] == [40]
        assert server.complete("a")["system_fingerprint"] != fingerprint


@pytest.mark.parametrize(("source", "top_k"), [("auto", 3), ("vllm", 0)])
def test_overrides_of_the_sampling_defaults_lie_over_either_source(tmp_path, source, top_k):
    folder = micro_model(tmp_path)
    (folder / "generation_config.json").write_text(json.dumps({"temperature": 0.1, "top_k": 3}))
    asked = {"seed": 1, "max_tokens": 64, "ignore_eos": True}
    flags = ["--generation-config", source]

    with micro_server(folder, *flags) as server:
        usual = only_choice(server, "a", **asked)
        hot = only_choice(server, "a", **asked, temperature=3, top_k=top_k)
        fingerprint = server.complete("a")["system_fingerprint"]
    with micro_server(folder, *flags, "--override-generation-config.temperature", 3) as server:
        assert only_choice(server, "a", **asked) == hot != usual
        assert server.complete("a")["system_fingerprint"] != fingerprint


def test_the_folders_settings_are_honoured(tmp_path):
    folder = micro_model(tmp_path)
    generation = {"eos_token_id": [2, 40], "do_sample": True, "top_k": 1}
    (folder / "generation_config.json").write_text(json.dumps(generation))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<|endoftext|> $A", special_tokens=[("<|endoftext|>", 0)]
    )
    tokenizer.save(str(folder / "tokenizer.json"))

    with micro_server(
        folder, "--chat-template", "<|endoftext|>{{ messages[0].content }}"
    ) as server:
        for eos in 2, 40:
            choice = only_choice(server, "a", logit_bias={str(eos): 100})
            assert (choice["token_ids"], choice["finish_reason"]) == ([eos], "stop")

        greedy = only_choice(server, "a", temperature=0)
        assert only_choice(server, "a", seed=1) == greedy
        assert only_choice(server, "a", seed=1, top_k=0) != greedy

        one_bos = tokenizer.encode("a").ids
        assert greedy["prompt_token_ids"] == one_bos
        (chat,) = server.chat("a", max_tokens=1, return_token_ids=True)["choices"]
        assert chat["prompt_token_ids"] == one_bos
        assert only_choice(server, "a", add_special_tokens=False)["prompt_token_ids"] == one_bos[1:]
