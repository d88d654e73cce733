"""The same text always gives the same vector."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.models import TOKENIZER_SIZE, tiny_model
from support.other_weights import other_weights
from support.raw_http import receive_reply
from support.server import Server, succeeded, wait_until
from support.workers import (
    ranks_flags,
    replicas_flags,
    stages_flags,
    wait_for_new_workers,
    workers_by_age,
)

pytestmark = pytest.mark.device

RANDOM = random.Random(0)
START = RANDOM.choices(range(3, TOKENIZER_SIZE), k=140)
LENGTHS = [1, 2, 63, 64, 65, 129, 200, 256]
TEXTS = [(START + RANDOM.choices(range(3, TOKENIZER_SIZE), k=n))[:n] for n in LENGTHS]


def serve(family, mode, *flags):
    pooling = ["--convert", "embed", "--pooler-config", f'{{"pooling_type": "{mode}"}}']
    return Server(tiny_model(family), *pooling, "--max-model-len", 256, "--poison-memory", *flags)


def ask(server, texts, **fields):
    reply = succeeded(server.post("/v1/embeddings", {"input": texts, **fields}))
    vectors = [item["embedding"] for item in reply["data"]]
    return vectors, reply["usage"]["prompt_tokens_details"]["cached_tokens"]


@pytest.fixture(scope="module", params=[("qwen3.5", "LAST"), ("mistral", "MEAN")], ids="-".join)
def model(request):
    return request.param


@pytest.fixture(scope="module")
def alone(model):
    with serve(*model) as server:
        return [ask(server, text)[0][0] for text in TEXTS]


def test_in_any_batch_with_reuse_and_after_a_killed_worker(model, alone):
    with serve(*model, "--max-num-batched-tokens", 50) as server, ThreadPoolExecutor() as pool:
        assert ask(server, TEXTS, cache_salt="mine")[0] == alone
        warm, cached = ask(server, TEXTS[::-1], cache_salt="mine")
        assert warm == alone[::-1]
        assert (cached > 0) == (model[1] == "LAST")
        assert ask(server, TEXTS[-1], cache_salt="theirs") == (alone[-1:], 0)

        steps = server.metrics()["iteration_tokens_total_count"]
        asked = pool.submit(ask, server, TEXTS * 4)
        while server.metrics()["iteration_tokens_total_count"] < steps + 3:
            pass
        with server.workers_paused():
            (old,) = server.workers()
            old.kill()
        assert asked.result()[0] == alone * 4
        wait_for_new_workers(server, [old])
        server.wait_until_idle()


def test_over_stages(model, alone):
    with serve(*model, *stages_flags(2), "--max-num-batched-tokens", 100) as server:
        assert ask(server, TEXTS)[0] == alone


def test_over_ranks_cut_by_outputs(model, alone):
    with serve(*model, *ranks_flags(2), "--rank-invariant") as server:
        assert ask(server, TEXTS)[0] == alone


def test_over_replicas_of_which_one_dies(model, alone):
    with serve(*model, *replicas_flags(2)) as server, ThreadPoolExecutor() as pool:
        doomed = workers_by_age(server)[0]
        doomed.suspend()
        asked = pool.submit(ask, server, TEXTS)
        wait_until(lambda: server.metrics()["iteration_tokens_total_count"] > 0, "the other's step")
        doomed.kill()
        assert asked.result()[0] == alone
        wait_until(lambda: server.metrics()["requests_moved_total"] > 0, "the moves to be counted")


def test_vectors_of_two_versions_of_the_weights_are_never_compared(tmp_path):
    weights = other_weights(tiny_model("llama"), tmp_path, seed=1)
    body = {"query": "Which?", "documents": ["this", "that", "another"]}
    flags = ["--enable-admin-routes", "--max-num-seqs", 1]
    with serve("llama", "LAST", *flags) as server, ThreadPoolExecutor() as pool:
        with server.workers_paused():  # Only the first text gets its step.
            asked = pool.submit(server.post, "/v1/rerank", body)
            wait_until(lambda: server.metrics()["num_requests_running"] == 1, "the first step")
            paused = pool.submit(server.admin, "/pause?mode=keep")
            server.wait_until_paused(4)
        paused.result()
        server.admin("/update_weights", {"weight_dir": str(weights)})
        server.admin("/resume")
        refused = asked.result()
        assert refused.status_code == 503 and "weights were replaced" in refused.text
        server.wait_until_idle()


def test_an_update_does_not_come_between_the_texts_of_one_request(tmp_path):
    """So many texts take the server several turns to queue, and the pause comes in between."""
    count = 8000
    weights = other_weights(tiny_model("llama"), tmp_path, seed=1)
    body = {"input": [[5]] * count, "dimensions": 2}
    flags = ["--enable-admin-routes", "--max-choices", count, "--threads", 1]
    with serve("llama", "LAST", *flags) as server:
        old = server.http.get("/weight_info").json()["weight_version"]
        with server.send("/v1/embeddings", body) as asked:
            steps = "iteration_tokens_total_count"
            wait_until(lambda: server.metrics()[steps] > 0, "the first step", interval=0)
            server.admin("/pause?mode=wait")
            server.admin("/update_weights", {"weight_dir": str(weights)})
            server.admin("/resume")
            reply = json.loads(receive_reply(asked)[1])
    assert reply["system_fingerprint"] == old
    assert [item["embedding"] for item in reply["data"]] == [reply["data"][0]["embedding"]] * count
