"""--hf-overrides' context, against transformers on a folder whose config.json says the same."""

import json

import pytest
from model_folders import copy_model
from model_reference import RANDOM_IDS, assert_matches_transformers, served_scores
from support.command import bulkhead
from support.hosts import cluster
from support.models import ORIGINAL_CONTEXT, cached, tiny_model
from support.server import Server

YARN = {"factor": 4.0, "original_max_position_embeddings": ORIGINAL_CONTEXT}
NEW_YARN = {"rope_parameters": YARN | {"rope_type": "yarn"}}
OLD_YARN = {"rope_scaling": YARN | {"type": "yarn"}}
EXACT = ["--device", "cpu", "--dtype", "float32", "--max-model-len", 512]


def overriding(overrides):
    return ["--hf-overrides", json.dumps(overrides)]


def assert_has_yarn(server, name, **settings):
    edited = cached(f"{name}-yarn", lambda folder: copy_model(name, folder, **settings))
    assert_matches_transformers(served_scores(server, RANDOM_IDS), edited, RANDOM_IDS, "float32")


def test_the_scaling_of_an_old_folder_is_replaced():
    with Server(tiny_model("llama3"), *EXACT, *overriding(NEW_YARN), "-tp", 2) as server:
        assert_has_yarn(server, "llama3", **OLD_YARN)


def test_the_base_and_the_rotated_share_stay_also_with_new_weights():
    folder = tiny_model("qwen3.5")
    own = json.loads((folder / "config.json").read_text())["rope_parameters"]
    assert own["partial_rotary_factor"] < 1
    with Server(folder, *EXACT, *overriding(OLD_YARN), "--enable-admin-routes") as server:
        server.admin("/update_weights", {"weight_dir": str(folder)})
        assert_has_yarn(server, "qwen3.5", rope_parameters=own | NEW_YARN["rope_parameters"])


def test_the_fingerprint_follows_the_values_on_any_host():
    def outcome(server):
        reply = server.complete(list(RANDOM_IDS[:100]), seed=1, max_tokens=4, logprobs=0)
        return reply["system_fingerprint"], reply["choices"][0]["logprobs"]["token_logprobs"]

    folder = tiny_model("qwen3.5-moe")
    reordered = {"rope_parameters": dict(reversed(NEW_YARN["rope_parameters"].items()))}
    with cluster(folder, "--device", "cpu", "-pp", 2, *overriding(reordered)) as (front, _):
        across_hosts = outcome(front)
    flags = ["--device", "cpu", "--max-model-len", 320]
    with Server(folder, *flags, *overriding({"text_config": NEW_YARN})) as server:
        assert outcome(server) == across_hosts
    with Server(folder, *flags) as server:
        fingerprint, scores = outcome(server)
    assert fingerprint != across_hosts[0] and scores != across_hosts[1]


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("llama", {"rope_parameters": YARN}, "needs a rope_type"),
        ("llama", NEW_YARN | OLD_YARN, "only once"),
        ("llama", {"max_position_embeddings": 0}, "must be from 1"),
        ("llama", {"rope_scaling": {"type": "x" * 5000}}, "more than 4091 bytes"),
        ("llama", {"rope_scaling": {"type": "dynamic"}}, "with --hf-overrides: rope_type dynamic"),
        ("llama", {"text_config": {"hidden_size": 8}}, "text_config: hidden_size is not supported"),
        ("gemma4", NEW_YARN, "a rotation for each kind of layer"),
        ("gpt2", {"max_position_embeddings": 2048}, "learned positions"),
    ],
)
def test_what_cannot_take_effect_is_refused(name, overrides, message):
    result = bulkhead("serve", tiny_model(name), *overriding(overrides), "--check-config", status=2)
    (error,) = result.stderr.splitlines()
    assert message in error
