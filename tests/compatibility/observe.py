"""What a program sees of a server. The recorder saves it and the tests compare with that."""

import json
import re
from collections import defaultdict

from compatibility.facts import shape_of
from compatibility.stored_cache import KEY, serve_cached
from support.command import bulkhead
from support.raw_http import bearer
from support.server import read_events, wait_until

TRANSPORT_HEADERS = {"date", "connection", "content-length", "transfer-encoding"}


def read_reply(response):
    headers = {
        name: re.split(r"[,;] *", value)
        for name, value in response.headers.items()
        if name not in TRANSPORT_HEADERS
    }
    reply = {"status": response.status_code, "headers": headers}
    kind = response.headers.get("content-type", "")
    if kind.startswith("text/event-stream"):
        reply["events"] = list(read_events(response))
    elif kind.startswith("application/json") and response.read():
        reply["body"] = json.loads(response.content)
    return reply


def open_request(server, request):
    method, path = request["route"].split()
    body = (
        json.dumps(request["body"]) + " " * request.get("padding", 0) if "body" in request else ""
    )
    return server.http.stream(
        method, path, content=body, headers=request.get("headers", bearer(KEY))
    )


def send(server, request):
    with open_request(server, request) as response:
        return read_reply(response)


def send_while_full(release, cache, request):
    def refusal():
        reply = send(server, request)
        return reply if reply["status"] != 200 else None

    with serve_cached(release, cache, "--max-connections", 1) as server, server.connect():
        return wait_until(refusal, "a refusal", timeout=10)


def send_while_stopping(release, cache, request):
    flags = ["--shutdown-timeout", 0, "--max-model-len", 1 << 16]
    with serve_cached(release, cache, *flags) as server, open_request(server, request) as response:
        server.process.terminate()
        events = list(read_events(response))
    return {"status": response.status_code, "last_event": events[-1]}


def reply_shape(release, cache, server, request):
    troubles = {"full": send_while_full, "stopping": send_while_stopping}
    if "while" in request:
        return shape_of(troubles[request["while"]](release, cache, request))
    return shape_of(send(server, request))


def metric_facts(release, cache, *flags):
    """Each metric's type and each series' labels, read from the port for scrapers."""
    with serve_cached(release, cache, "--metrics-port", 0, *flags) as server:
        server.complete("a", key=KEY)
        url = server.wait_for_log(r"metrics are at (http://\S+)")[1]
        for probe in ("/health", "/live"):
            assert server.http.get(url + probe).status_code == 200
        text = server.http.get(url + "/metrics").text

    facts = defaultdict(list)
    for name, kind in re.findall(r"^# TYPE (\S+) (\w+)$", text, re.MULTILINE):
        facts[name].append(kind)
    for name, labels in re.findall(r"^([\w:]+)\{(.*)\} \S+$", text, re.MULTILINE):
        pairs = [f"{label}={value}" for label, value in re.findall(r'(\w+)="(.*?)"', labels)]
        facts[name] += [pair for pair in pairs if pair not in facts[name]]
    return dict(facts)


def bench(url, *flags, status=0):
    """Returns the report of --json, and the log."""
    result = bulkhead("bench", "--url", url, "--api-key", KEY, "--json", "-", *flags, status=status)
    return json.loads(result.stdout), result.stderr


def report_shape(server, flags):
    report, _ = bench(server.url, *flags.split())
    return shape_of({"report": report})
