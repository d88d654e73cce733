"""A thinking budget forces tokens, and the reply is still a function of its request."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.models import dummy_model
from support.server import Server

pytestmark = pytest.mark.device

TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}<think>"
GRAMMAR = {"structured_outputs": {"regex": "[a-z ]{60}"}}


def ask(server, index):
    reply = server.chat(
        [{"role": "user", "content": f"Question {index}. " * 8}],
        seed=index,
        n=1 + index % 2,
        max_tokens=120,
        ignore_eos=True,
        logprobs=True,
        thinking_token_budget=5 * index,
        **(GRAMMAR if index % 3 == 0 else {}),
    )
    assert all(choice["message"]["content"] for choice in reply["choices"]), "it never answered"
    return reply["choices"], reply["usage"]["completion_tokens_details"]


def test_budgets_in_a_crowd_with_too_few_pages_and_a_killed_worker(tmp_path):
    flags = ["--load-format", "dummy", "--chat-template", TEMPLATE, "--max-model-len", 256]
    with Server(dummy_model(tmp_path), *flags, "--kv-cache-tokens", 512) as server:
        alone = [ask(server, index) for index in range(12)]
        with ThreadPoolExecutor(len(alone)) as pool:
            crowd = pool.map(lambda index: ask(server, index), range(len(alone)))
            first = next(crowd)
            server.workers()[0].kill()
            assert [first, *crowd] == alone
        assert server.metrics()["num_preemptions_total"] > 0
