"""Log-probabilities of prompts and rollouts, against transformers."""

import pytest
import torch
import transformers
from support.models import EOS_TOKEN_ID, tiny_model
from support.server import DEVICE, succeeded
from training.rollouts import GENERATE, PROMPT, body_of, generate, logprobs_of, rescore

pytestmark = pytest.mark.device

COMPLETIONS = "/v1/completions"
CHAT = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "hello"}]
TOLERANCE = 0.03 if DEVICE == "cuda" else 1e-3  # A GPU serves in float16.


@pytest.fixture(scope="module")
def logits_of():
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_model(), dtype=torch.float32)
    return lambda tokens: model(torch.tensor([tokens])).logits[0].detach()


def assert_lists(entries, token, logits, count):
    """`entries` are (id, logprob, rank): the token's own, and then the other likeliest."""
    logprobs = logits.log_softmax(-1)
    order = [id for id in logprobs.argsort(descending=True).tolist() if logprobs[id].isfinite()]
    assert len(entries) == len({token, *order[:count]})
    assert entries[0][0] == token
    for id, logprob, rank in entries:
        assert logprob == pytest.approx(logprobs[id].item(), abs=TOLERANCE)
        assert logprob == pytest.approx(logprobs[order[rank - 1]].item(), abs=TOLERANCE)
    ranks = sorted(rank for _, _, rank in entries)
    assert ranks[: min(count, len(order))] == list(range(1, min(count, len(order)) + 1))


@pytest.mark.parametrize("count", [0, 1, 128])
def test_a_prompts_scores_are_the_models_own(server, logits_of, count):
    reply = server.complete(PROMPT, prompt_logprobs=count, max_tokens=1, temperature=0.3, n=2)
    first, second = reply["choices"]
    assert first["logprobs"] is None
    assert first["prompt_logprobs"] == second["prompt_logprobs"]
    nothing, *scores = first["prompt_logprobs"]
    assert nothing is None
    for token, score, logits in zip(PROMPT[1:], scores, logits_of(PROMPT)[:-1], strict=True):
        entries = [(int(id), entry["logprob"], entry["rank"]) for id, entry in score.items()]
        assert_lists(entries, token, logits, count)


@pytest.mark.parametrize(
    "sampling, stages",
    [
        ({}, []),
        ({"temperature": 0.5}, [transformers.TemperatureLogitsWarper(0.5)]),
        ({"top_k": 7}, [transformers.TopKLogitsWarper(7)]),
        (
            {"repetition_penalty": 1.5, "temperature": 0.7, "top_k": 50, "top_p": 0.6},
            [
                transformers.RepetitionPenaltyLogitsProcessor(1.5),
                transformers.TemperatureLogitsWarper(0.7),
                transformers.TopKLogitsWarper(50),
                transformers.TopPLogitsWarper(0.6),
            ],
        ),
        ({"min_p": 0.4}, [transformers.MinPLogitsWarper(0.4)]),
        (
            {"allowed_token_ids": [500, 501, 502]},
            [transformers.SuppressTokensLogitsProcessor([*range(500), *range(503, 512)])],
        ),
    ],
)
def test_processed_logprobs_are_those_of_the_draw(server, logits_of, sampling, stages):
    (choice,) = generate(server, logprobs=10, max_tokens=4, **sampling)["choices"]
    tokens = list(PROMPT)
    for token, entry in zip(choice["token_ids"], choice["logprobs"]["content"], strict=True):
        logits = logits_of(tokens)[-1:]
        logits = transformers.LogitsProcessorList(stages)(torch.tensor([tokens]), logits)
        entries = [(top["token_id"], top["logprob"], top["rank"]) for top in entry["top_logprobs"]]
        assert entries[0] == (entry["token_id"], entry["logprob"], entry["rank"])
        assert_lists(entries, token, logits[0], 10)
        tokens.append(token)


def test_a_rollout_rescores_and_resumes_bit_for_bit(server):
    (whole,) = generate(server, max_tokens=100)["choices"]
    tokens = whole["token_ids"]
    assert rescore(server, PROMPT, tokens) == logprobs_of(whole)
    (rest,) = generate(server, PROMPT + tokens[:70], max_tokens=30)["choices"]
    assert rest["logprobs"]["content"] == whole["logprobs"]["content"][70:]


def test_every_route_gives_the_same_scores(server):
    fields = {"prompt_logprobs": 2, "max_tokens": 3, "seed": 1, "ignore_eos": True, "n": 2}
    fields |= {"temperature": 1, "top_p": 1, "top_k": 0, "return_token_ids": True}
    chat = server.chat(HELLO, **fields)
    prompt = chat["prompt_token_ids"]
    assert prompt == chat["choices"][0]["prompt_token_ids"]
    assert len(chat["prompt_logprobs"]) == len(prompt)

    completion = server.complete(prompt, echo=True, logprobs=4, **fields)["choices"][0]
    assert completion["prompt_logprobs"] == chat["prompt_logprobs"]
    echoed = completion["logprobs"]
    assert all(len(top) >= 4 for top in echoed["top_logprobs"][1:])
    own = [next(iter(score.values()))["logprob"] for score in chat["prompt_logprobs"][1:]]
    assert echoed["token_logprobs"][1 : len(prompt)] == own

    generated = generate(server, prompt, **fields)
    assert generated["prompt_logprobs"] == chat["prompt_logprobs"]
    for ours, chats in zip(generated["choices"], chat["choices"], strict=True):
        assert ours["token_ids"] == chats["token_ids"]

    first, *later = server.stream(CHAT, {"messages": HELLO} | fields)
    for name in ["prompt_token_ids", "prompt_logprobs"]:
        assert first[name] == chat[name]
        assert not any(name in event for event in later)


def test_a_stream_of_ids_joins_to_the_plain_reply(server):
    body = body_of(logprobs=2) | {"request_id": 'my "own"', "return_token_ids": True}
    plain = succeeded(server.post(GENERATE, body))
    events = server.stream(GENERATE, body)
    assert {event["request_id"] for event in [plain, *events]} == {'my "own"'}
    assert events[0]["prompt_token_ids"] == plain["prompt_token_ids"] == PROMPT
    parts = [event["choices"][0] for event in events]
    (whole,) = plain["choices"]
    assert [id for part in parts for id in part["token_ids"]] == whole["token_ids"]
    assert [part["logprobs"]["content"][0] for part in parts] == whole["logprobs"]["content"]
    assert [part["finish_reason"] for part in parts] == [None] * 11 + ["length"]


def test_ids_are_generated_to_the_end_of_the_context(server):
    body = {"token_ids": [5] * 230, "sampling_params": {"ignore_eos": True}}
    (choice,) = succeeded(server.post(GENERATE, body))["choices"]
    assert (len(choice["token_ids"]), choice["logprobs"]) == (26, None)


@pytest.mark.parametrize(
    "fields, finish, reason",
    [
        ({"allowed_token_ids": [EOS_TOKEN_ID]}, "stop", None),
        ({"allowed_token_ids": [70], "stop_token_ids": [70]}, "stop", 70),
        ({"guided_choice": ['say "no" now'], "stop": ["x", '"no"']}, "stop", '"no"'),
        ({"allowed_token_ids": [70]}, "length", None),
    ],
)
def test_a_choice_says_what_stopped_it(server, fields, finish, reason):
    fields = fields | {"max_tokens": 20, "ignore_eos": False}
    replies = [server.complete("a", **fields), server.chat(HELLO, **fields)]
    replies += [
        generate(server, **fields),
        server.stream(COMPLETIONS, {"prompt": "a"} | fields)[-1],
    ]
    for reply in replies:
        (choice,) = reply["choices"]
        assert (choice["finish_reason"], choice["stop_reason"]) == (finish, reason)


@pytest.mark.parametrize(
    "fields, name",
    [
        *[({"token_ids": value}, "token_ids") for value in [None, [], "a", [512], [5] * 256]],
        *[({"sampling_params": value}, "sampling_params") for value in [None, []]],
        ({"sampling_params": {"max_tokens": 0}}, "max_tokens"),
        ({"sampling_params": {"logprobs": -1}}, "logprobs"),
        ({"sampling_params": {"logprob_token_ids": [1]}}, "sampling_params.logprob_token_ids"),
        ({"sampling_params": {"extra_args": {"size": 3}}}, "extra_args"),
        ({"features": {"mm_hashes": {}}}, "features"),
        ({"output_mode": "text"}, "output_mode"),
        *[({"request_id": value}, "request_id") for value in [7, "x" * 257, "a\0b"]],
    ],
)
def test_a_bad_field_is_named(server, fields, name):
    response = server.post(GENERATE, body_of() | fields)
    assert response.status_code == 400
    assert response.json()["error"]["param"] == name
