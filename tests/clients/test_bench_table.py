"""`bulkhead bench --table`, against Bulkhead and against servers with the habits of others."""

import json
import re
import threading

import pytest
from support.command import bulkhead
from support.micro import micro_model, micro_server
from support.other_server import Refusal, other_server
from support.server import ROOT


def table(server, rows, *flags, status=0):
    """The JSON's rows, and the text."""
    arguments = ["--url", server.url, "--table", "--json", "-", "--vocabulary", 500, "--warm-up", 0]
    chosen = ["--rows", *rows.split()] if rows else []
    result = bulkhead("bench", *arguments, *chosen, *flags, status=status)
    return json.loads(result.stdout or "{}").get("rows"), result.stderr


def reply(request, per_event=1, **usage):
    """As llama.cpp streams: usage comes only in a last event, which has no text."""
    counts = {"prompt_tokens": len(request["prompt"]), "completion_tokens": request["max_tokens"]}
    counts |= usage
    events = [{"choices": [{"text": "a"}]}] * max(1, counts["completion_tokens"] // per_event)
    return [*events, {"choices": [{"text": "", "finish_reason": "length"}], "usage": counts}]


def documented_rows():
    """For each name: the requests, and the tokens in and out."""
    cells = r"^\| `([a-z0-9-]+)` \| [^|]+ \| ([\d,]+) \| ([\d,]+) \| ([\d,]+) \|"
    rows = re.findall(cells, (ROOT / "docs/clients.md").read_text(), re.MULTILINE)
    return {name: [int(count.replace(",", "")) for count in counts] for name, *counts in rows}


def test_bulkhead_does_the_work_that_the_manual_describes(tmp_path):
    timed = ["decode-1", "prompt-2048"]
    model, record = micro_model(tmp_path / "model"), tmp_path / "record.json"
    with micro_server(model, "--max-model-len", 4096) as server:
        rows, text = table(server, " ".join([*timed, "prompt-8192"]))
        metrics = server.metrics()
        exact, _ = table(server, "exact", "--save", record)
        bulkhead("bench", "--url", server.url, "--verify", "--compare", record, "--repeats", 4)

    work = [documented_rows()[name] for name in timed]
    assert metrics["prompt_tokens_total"] == sum(count * prompt for count, prompt, _ in work)
    assert metrics["generation_tokens_total"] == sum(count * output for count, _, output in work)
    steady = rows["decode-1"]["details"]["steady_decode"]
    assert rows["decode-1"]["figures"] == [steady["tokens_per_second"]]
    assert steady["mean_context"] == 256
    first_token = rows["prompt-2048"]["details"]["first_token_ms"]
    assert rows["prompt-2048"]["figures"] == [first_token["p50"]]
    assert text.startswith("| Case | bulkhead |\n|---|---|\n| 1 stream, tok/s | ")
    assert "| First token of 8,192, ms | skipped |\n" in text
    assert "`prompt-8192`: it needs a context of 8193 tokens; the server has 4096" in text
    assert (exact["exact"]["figures"], exact["exact"]["details"]["repeats"]) == ([0], 200)


@pytest.mark.parametrize("listing", [{"max_model_len": 100}, {"meta": {"n_ctx": 100}}])
def test_a_stated_context_skips_rows_without_a_request(listing):
    with other_server(reply, **listing) as server:
        rows, _ = table(server, "")
    needs = {name: int(re.search(r"\d+", row["reason"])[0]) for name, row in rows.items()}
    assert needs == {name: sum(counts[1:]) for name, counts in documented_rows().items()}
    assert server.requests == []


def test_arrivals_give_two_figures():
    with other_server(lambda request: reply(request, per_event=32)) as server:
        rows, text = table(server, "arrivals")
    point = rows["arrivals"]["details"]
    expected = [point["first_token_ms"]["p50"], point["between_tokens_ms"]["p99"]]
    assert rows["arrivals"]["figures"] == expected
    assert (point["request_rate"], point["completed"]) == (16, documented_rows()["arrivals"][0])
    assert "| The same: 99th percentile between tokens, ms | " in text


def test_no_run_repeats_the_beginning_of_a_prompt():
    with other_server(reply) as server:
        for _ in range(2):
            table(server, "decode-1 prompt-2048")
    assert len({tuple(request["prompt"][:8]) for request in server.requests}) == 16
    assert not any("cache_salt" in request for request in server.requests)


def test_several_tokens_in_an_event_all_count():
    with other_server(lambda request: reply(request, per_event=32)) as server:
        rows, _ = table(server, "decode-1")
    gap = rows["decode-1"]["details"]["between_tokens_ms"]["mean"] / 1000
    assert rows["decode-1"]["figures"] == [pytest.approx(32 / gap, rel=1e-5)]


def refuse(status, flat=False):
    def script(request):
        raise Refusal(status, "too | long\n\033[2J", flat)

    return script


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (lambda request: reply(request, prompt_tokens=99), "cut a prompt of 128 tokens to 99"),
        (lambda request: reply(request, completion_tokens=9), "had 9 tokens, not 256"),
        (lambda request: reply(request, cached_tokens=64), "64 of a new prompt's 128 tokens"),
        (lambda request: reply(request, per_event=4)[:-1], "64 events, not 256: without usage"),
        (lambda request: reply(request)[-1], "all at once"),
        (refuse(400), "answers 400: too \\| long \ufffd[2J\n"),
        (refuse(400, flat=True), "answers 400: too \\| long"),
    ],
)
def test_a_row_that_is_not_served_as_asked_has_a_reason_and_no_figure(script, reason):
    with other_server(script) as server:
        rows, text = table(server, "decode-1")
    assert rows["decode-1"]["outcome"] == "skipped" and "figures" not in rows["decode-1"]
    assert reason in text


def test_a_server_with_one_slot_has_no_figure_for_many_streams():
    over = threading.Event()
    slot = threading.Lock()

    def one_slot(request):
        if not slot.acquire(blocking=False):
            over.wait(60)
        return reply(request)

    with other_server(one_slot) as server:
        rows, _ = table(server, "decode-32")
        over.set()
    assert rows["decode-32"]["reason"].startswith("only 1 of 32 streams had begun")


def test_a_failed_row_costs_no_other_row():
    def broken_decode(request):
        return refuse(500)(request) if request["max_tokens"] > 1 else reply(request)

    with other_server(broken_decode) as server:
        rows, text = table(server, "prompt-2048 decode-1", status=1)
    assert [row["outcome"] for row in rows.values()] == ["failed", "measured"]
    assert "| 1 stream, tok/s | failed |" in text and "1 of the rows failed" in text


def test_replies_that_differ_are_a_figure_and_no_failure():
    def changed_by_a_salt(request):
        return {"choices": [{"text": request.get("cache_salt", ""), "finish_reason": "length"}]}

    with other_server(changed_by_a_salt) as server:
        rows, _ = table(server, "exact")
    assert rows["exact"]["figures"] == [sum("cache_salt" in each for each in server.requests)]
    assert rows["exact"]["figures"][0] > 0


def test_saved_tables_stand_beside_the_new_one(tmp_path):
    saved = tmp_path / "vllm fp8.json"
    with other_server(reply, max_model_len=1000) as server:
        flags = ["--url", server.url, "--table", "--vocabulary", 500, "--seed", 1]
        bulkhead("bench", *flags, "--rows", "decode-1,prompt-2048", "--json", saved)
    column = json.loads(saved.read_text())
    column["rows"]["decode-1"]["figures"] = [1234567.8]
    saved.write_text(json.dumps(column), encoding="utf-8-sig")

    with other_server(reply, owned_by="a|b") as server:
        _, text = table(server, "decode-1 prompt-2048 prompt-8192", "--beside", saved)
        assert "| Case | vllm fp8 | a\\|b |\n|---|---|---|\n| 1 stream, tok/s | 1,234,568 |" in text
        assert "| First token of 2,048, ms | skipped | " in text
        assert "| First token of 8,192, ms |  | " in text
        assert "- vllm fp8, `prompt-2048`: it needs a context" in text
        assert re.findall(r"with another (\w+)", text) == ["seed"]

        for change, complaint in [({"format": "x"}, "not written by"), ({"version": 2}, "version")]:
            saved.write_text(json.dumps(column | change))
            assert complaint in table(server, "decode-1", "--beside", saved, status=1)[1]


@pytest.mark.parametrize(
    ("flags", "status", "complaint"),
    [
        ("--table --rows decode", 1, 'no row "decode"; choose among decode-1 decode-32'),
        ("--table --rows arrivals --save x", 1, "--json keeps the table"),
        ("--table -c 4", 2, "sets its own loads"),
        ("--table --prompt-tokens 64", 2, "sets its own loads"),
        ("--table --verify", 2, "takes none of"),
        ("--rows arrivals", 2, "need --table"),
    ],
)
def test_options_that_would_be_lost_are_refused(flags, status, complaint):
    with other_server(reply) as server:
        arguments = ["--url", server.url, "--vocabulary", 500, *flags.split()]
        assert complaint in bulkhead("bench", *arguments, status=status).stderr
