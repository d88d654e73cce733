"""Each release's routes, request fields, reply fields and metrics."""

import pytest
from compatibility import observe
from compatibility.facts import assert_holds, assert_nothing_lost
from compatibility.releases import each_entry, each_release, load

# No field will ever take this. A lost field would let it pass, as unknown ones are ignored.
NONSENSE = [[[True]]]


@each_entry("recorded/replies.yaml")
def test_reply(release, name, entry, cache_of, server_of):
    request = load(release, "requests.yaml")["requests"][name]
    shape = observe.reply_shape(release, cache_of(release), server_of(release), request)
    assert_nothing_lost(entry, shape)


@each_entry("recorded/reports.yaml")
def test_bench_report(release, name, entry, server_of):
    flags = load(release, "requests.yaml")["bench"][name]
    assert_nothing_lost(entry, observe.report_shape(server_of(release), flags))


def with_field(body, dotted_name, value):
    name, _, rest = dotted_name.partition(".")
    return body | {name: with_field(body.get(name, {}), rest, value) if rest else value}


@each_entry("fields.yaml", "accepted")
def test_request_fields(release, name, entry, server_of):
    def send(field, value):
        request = {"route": entry["route"], "body": with_field(entry["body"], field, value)}
        return observe.send(server_of(release), request)

    for field, values in (entry["read"] | entry.get("tolerated", {})).items():
        for value in values:
            reply = send(field, value)
            assert reply["status"] == 200, (field, value, reply)
    for field in entry["read"]:
        assert send(field, NONSENSE)["status"] == 400, f"{field} is no longer read"


@each_entry("fields.yaml", "effects")
def test_effect_of_request_fields(release, name, entry, server_of):
    for _ in range(entry.get("times", 1)):
        reply = observe.send(server_of(release), entry)
    assert_holds(reply, entry["gives"])


@each_release
@pytest.mark.parametrize("prefix", ["bulkhead_", "vllm:"])
def test_metrics(release, prefix, cache_of):
    flags = [] if prefix == "bulkhead_" else ["--metrics-prefix", prefix]
    recorded = load(release, "recorded/metrics.yaml")
    renamed = {prefix + name.removeprefix("bulkhead_"): facts for name, facts in recorded.items()}
    assert_nothing_lost(renamed, observe.metric_facts(release, cache_of(release), *flags))
