"""With each drafter, a server gives the replies and the fingerprint of one that never drafts."""

import json
import random
import string
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import pytest
from hub.mock_hub import MODEL
from isolation.repeat import FILTERED, RECORDS_ONLY, STOPPED, WORDS_ONLY
from isolation.replies import EXACT, ask, ask_all, guess
from support.drafter_models import dflash_drafter, draft_model, mtp_model
from support.models import TOKENIZER_SIZE, tiny_model
from support.on_the_hub import on_the_hub
from support.other_weights import other_weights
from support.server import Server, wait_until
from support.workers import ranks_flags

pytestmark = pytest.mark.device

DENSE, HYBRID = "llama", "qwen3.5-moe"
# Each holds a few of the requests as they arrive, but not once they have grown by a page.
POOL_TOKENS = {DENSE: 512, HYBRID: 1024}
# The noise decides nearly every draw. Drafters share it, so even random ones are often right.
HOT = {"temperature": 8}
FEATURES = [
    {},
    {"temperature": 1, "top_k": 40, "top_p": 0.9, "min_p": 0.01},
    {"temperature": 0.7, "repetition_penalty": 1.3, "prompt_logprobs": 1},
    HOT | {"frequency_penalty": 2, "presence_penalty": 1, "allowed_token_ids": [*range(60, 66)]},
    HOT | {"n": 3, "logprobs": 5},
    HOT | STOPPED | {"min_tokens": 10, "logit_bias": {"2": 20}},
    HOT | STOPPED | {"allowed_token_ids": [71, 74, 80, 81, 86]},  # e, h, n, o and t.
    HOT | {"allowed_token_ids": [60, 61]},  # N-grams are right half of the time.
    HOT | WORDS_ONLY,
    HOT | {"structured_outputs": {"regex": "(NAME: [a-z]{1,3}, SIZE: [0-9]{1,2};)+"}},
    HOT | RECORDS_ONLY,
    FILTERED,
]


def make_requests():
    """Every reply crosses into the second page."""
    rng = random.Random(0)
    return [
        {"prompt": rng.choices(range(3, TOKENIZER_SIZE), k=50), "max_tokens": 30} | feature
        for feature in FEATURES
    ]


REQUESTS = make_requests()


def model_of(family):
    return mtp_model(family) if family == HYBRID else tiny_model(family)


def serve(family, config, *flags):
    sizes = ["--max-model-len", 128, "--kv-cache-tokens", POOL_TOKENS[family]]
    return Server(model_of(family), *sizes, "--poison-memory", "-sc", config, *flags)


def config_of(family, method):
    if method == "auto":
        return method
    folders = {"draft_model": draft_model, "dflash": lambda: dflash_drafter(family)}
    model = str(folders[method]()) if method in folders else None
    return json.dumps({"method": method, "model": model, "num_speculative_tokens": 3})


def next_turn(reply):
    prompt = REQUESTS[0]["prompt"] + reply.tokens + [5]
    return HOT | {"prompt": prompt, "max_tokens": 10, "cache_salt": "mine"}


@cache
def plain_replies(family, ranks):
    with serve(family, "off", *ranks_flags(ranks)) as server:
        replies = ask_all(server, REQUESTS, at_once=1)
        assert any(isinstance(reply.choices[0]["stop_reason"], str) for reply in replies)
        assert server.metrics()["spec_decode_num_draft_tokens_total"] == 0
        return replies, ask(server, next_turn(replies[0]))


def accepted(server):
    server.wait_until_idle()
    return server.metrics()["spec_decode_num_accepted_tokens_total"]


def ask_together(server, bodies, on_reply=lambda index: None):
    """All have arrived before the first step returns, however quick the device is."""
    with ThreadPoolExecutor(1) as pool:
        with server.workers_paused():
            replies = pool.submit(ask_all, server, bodies, on_reply=on_reply)
            server.wait_until_open(len(bodies))
        return replies.result()


@pytest.mark.parametrize(
    ("family", "method", "ranks", "overlaps"),
    [
        (DENSE, "ngram", 1, False),
        (DENSE, "ngram", 2, True),
        (DENSE, "draft_model", 1, False),
        (DENSE, "draft_model", 2, True),
        (DENSE, "dflash", 1, False),
        (DENSE, "dflash", 2, True),
        (HYBRID, "auto", 1, True),
        (HYBRID, "ngram", 1, True),
        (HYBRID, "mtp", 1, False),
        (HYBRID, "mtp", 2, True),
        (HYBRID, "draft_model", 1, True),
        (HYBRID, "dflash", 1, True),
    ],
)
def test_drafts_change_no_bit(family, method, ranks, overlaps):
    wanted, wanted_next = plain_replies(family, ranks)
    flags = ranks_flags(ranks) + ["--overlap-drafts"] * overlaps
    with serve(family, config_of(family, method), *flags) as server:
        assert ask_together(server, REQUESTS) == wanted
        own_drafts = accepted(server)
        assert own_drafts > 0 or method == "auto"  # It may find none worth its row.
        victims = server.workers()[-1:]

        def kill_once(index):
            with suppress(IndexError):
                victims.pop().kill()

        rng = random.Random(1)
        guessed = [
            body | {"draft_token_ids": guess(rng, reply.tokens, 0.2, TOKENIZER_SIZE)}
            for body, reply in zip(REQUESTS, wanted, strict=True)
        ]
        assert ask_together(server, guessed, kill_once) == wanted
        wait_until(lambda: server.metrics()["worker_restarts_total"], "the restart")
        assert accepted(server) > own_drafts
        assert server.metrics()["num_preemptions_total"] > 0

        # Its first page ends among drafts, of which some were rejected.
        assert ask(server, guessed[0] | {"cache_salt": "mine"}) == wanted[0]
        following = ask(server, next_turn(wanted[0]))
        assert (following, following.cached_tokens) == (wanted_next, 64)


@pytest.mark.parametrize("method", ["mtp", "draft_model", "dflash"])
def test_a_drafter_that_shares_the_noise_is_accepted_and_streams_token_by_token(method):
    body = EXACT | {"prompt": [5], "max_tokens": 21, "temperature": 1e4}
    with serve(HYBRID, config_of(HYBRID, method)) as server:
        chunks = [event["choices"][0] for event in server.stream("/v1/completions", body)]
        assert accepted(server) >= 12
        tokens = ask(server, body).tokens
    assert [chunk["token_ids"] for chunk in chunks] == [[token] for token in tokens]


@pytest.mark.parametrize("overlaps", [False, True])
@pytest.mark.parametrize("family", [DENSE, HYBRID])
def test_what_a_grammar_forces_is_accepted(family, overlaps):
    """No token comes twice, so n-grams find nothing."""
    text = string.ascii_uppercase + string.digits
    body = {"prompt": [5], "max_tokens": len(text), "structured_outputs": {"choice": [text]}}
    with serve(family, "off") as server:
        wanted = ask(server, body)
    with serve(family, config_of(family, "ngram"), *["--overlap-drafts"] * overlaps) as server:
        assert ask(server, body) == wanted and wanted.choices[0]["text"] == text
        assert accepted(server) >= len(text) // 3


def test_new_weights_need_not_have_the_head(tmp_path):
    def drop_head(tensors):
        for name in [name for name in tensors if name.startswith("mtp.")]:
            del tensors[name]

    weights = other_weights(model_of(HYBRID), tmp_path, seed=1, change=drop_head)

    def reply_after_update(config):
        with serve(HYBRID, config, "--enable-admin-routes") as server:
            server.admin("/update_weights", {"weight_dir": str(weights)})
            server.admin("/sleep")
            server.admin("/wake_up")
            return ask(server, REQUESTS[1]), "no usable MTP head" in server.log

    reply, warned = reply_after_update("auto")
    assert warned and (reply, False) == reply_after_update("off")


def test_a_drafter_of_the_hub_goes_on_when_dummy_weights_are_replaced(tmp_path):
    flags = ["--load-format", "dummy", "--enable-admin-routes", "--max-model-len", 128]
    flags += ["--spec-model", MODEL, "--spec-tokens", 3]
    with (
        on_the_hub(draft_model()) as caching_in,
        Server(tiny_model(), *flags, env=caching_in(tmp_path)) as server,
    ):
        server.admin("/update_weights", {"weight_dir": str(tiny_model())})
        reply, wanted = ask(server, REQUESTS[4]), plain_replies(DENSE, 1)[0][4]
        assert (reply.fingerprint, reply.tokens) == (wanted.fingerprint, wanted.tokens)
        assert accepted(server) > 0
