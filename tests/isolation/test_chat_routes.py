"""The three chat routes give one reply to one conversation, and keep conversations apart."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.chat_routes import CHAT, CHAT_ROUTES, SESSION_HEADERS, body_for, take_turn
from support.models import dummy_model
from support.raw_http import bearer
from support.server import Server

pytestmark = pytest.mark.device

PAGE = 64


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    model = dummy_model(tmp_path_factory.mktemp("model"))
    keys = ["--api-key", "A", "--api-key", "B"]
    with Server(model, "--load-format", "dummy", "--max-model-len", 512, *keys) as server:
        yield server


def ask(server, path, topic, headers, **fields):
    messages = [
        {"role": "system", "content": f"Speak of {topic}. " * 12},
        {"role": "user", "content": "Well?"},
        {"role": "assistant", "content": "Gladly."},
        {"role": "user", "content": "Go on."},
    ]
    body = body_for(path, messages, 24, **{"seed": 1, "ignore_eos": True} | fields)
    return take_turn(server, path, body, bearer("A") | headers)


def test_every_route_gives_the_solo_reply_under_load(server):
    seeds = range(6)
    solo = [ask(server, CHAT, seed % 2, {}, seed=seed) for seed in seeds]
    assert len({turn.text for turn in solo}) == len(seeds)

    def mixed(path, seed):
        return ask(server, path, seed % 2, {}, seed=seed, cache_salt="mixed")

    with ThreadPoolExecutor(8) as pool:
        turns = [[pool.submit(mixed, path, seed) for path in CHAT_ROUTES] for seed in seeds]
    for expected, futures in zip(solo, turns, strict=True):
        assert [future.result() for future in futures] == [expected] * len(CHAT_ROUTES)


@pytest.mark.parametrize("path", SESSION_HEADERS)
def test_a_session_reuses_its_own_prefix_and_nobody_elses(server, path):
    def session(name):
        return {SESSION_HEADERS[path]: name}

    cases = [
        (session("one"), {}, False),
        (session("one"), {}, True),
        (session("two"), {}, False),
        (session("one") | bearer("B"), {}, False),
        (session("one"), {"cache_salt": "the body's"}, False),
        (session("three"), {"prompt_cache_key": "the body's"}, True),
        ({}, {}, False),
        ({}, {}, False),
    ]
    turns = [ask(server, path, path, headers, **fields) for headers, fields, _ in cases]
    whole_pages = (turns[0].prompt_tokens - 1) // PAGE * PAGE
    assert whole_pages > 0
    assert [turn.cached_tokens for turn in turns] == [whole_pages * reuses for *_, reuses in cases]
    assert turns == [turns[0]] * len(cases)
