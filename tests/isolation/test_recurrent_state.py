"""Prefix reuse for a model whose state cannot be cut back, and so goes on only from snapshots."""

import os
import random

import pytest
from isolation.replies import ask
from support.models import TOKENIZER_SIZE, tiny_model
from support.server import Server

pytestmark = pytest.mark.device

# As Qwen's does, it opens the reply's reasoning, and leaves that of past replies out.
DROPS_REASONING = (
    "{% for message in messages %}"
    "<|im_start|>{{ message.role }}\n{{ message.content.split('</think>')[-1] }}<|im_end|>\n"
    "{% endfor %}"
    "<|im_start|>assistant\n<think>\n"
)
EXACT = {"logprobs": True, "return_token_ids": True, "ignore_eos": True, "seed": 1}


@pytest.fixture(scope="module")
def server():
    flags = ["--chat-template", DROPS_REASONING, "--poison-memory"]
    with Server(tiny_model("qwen3.5-moe"), *flags) as server:
        yield server


def test_each_of_ten_turns_recomputes_little_and_changes_no_bit(server):
    messages, earlier_prompt = [], []
    for turn in range(10):
        messages.append({"role": "user", "content": f"Tell me more about {turn}. " * (3 + turn)})
        warm = server.chat(messages, max_tokens=70, cache_salt="chat", **EXACT)
        assert warm["choices"] == server.chat(messages, max_tokens=70, **EXACT)["choices"]

        prompt = warm["choices"][0]["prompt_token_ids"]
        repeated = len(os.path.commonprefix([earlier_prompt, prompt]))
        assert turn == 0 or 0 < repeated < len(earlier_prompt)
        assert repeated - warm["usage"]["prompt_tokens_details"]["cached_tokens"] <= 128
        earlier_prompt = prompt
        messages.append({"role": "assistant", "content": f"I wonder.</think>It is {turn}."})
    assert repeated > 1000


def test_a_snapshot_serves_only_its_own_scope(server):
    prompt = random.Random(0).choices(range(3, TOKENIZER_SIZE), k=150)
    first = ask(server, {"prompt": prompt, "max_tokens": 60, "cache_salt": "mine"})
    following = {"prompt": prompt + first.tokens + [5], "max_tokens": 4, "n": 2, "temperature": 1}
    stranger = ask(server, following | {"cache_salt": "theirs"})
    owner = ask(server, following | {"cache_salt": "mine"})
    assert (stranger.cached_tokens, owner.cached_tokens) == (0, 192)
    assert owner == stranger
