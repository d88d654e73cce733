"""A hub and its file host, on two ports of loopback. Like the real one, it answers for a small file
with a redirect within its own host, and for weights with one to the file host."""

import hashlib
import json
import threading
from collections import defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

MODEL = "acme/tiny"


def etag_of(name, content):
    if name.endswith(".safetensors"):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


@dataclass
class Seen:
    host: str  # "hub" or "files"
    method: str
    name: str
    token: str | None
    range: str | None


class MockHub:
    def __init__(self, files, tls=None):
        self.commits = {}
        self.revisions = {}
        self.seen = []
        self.token = None  # If set, the model is gated.
        self.intercept = lambda handler, name: False  # True if it has answered instead.
        self.redirects = True
        self.extra_headers = {}
        self.redirect_headers = {}
        self.spell_header = lambda name, value: f"{name}: {value}"
        self.preamble = ""  # Sent before each response.
        self.faults = defaultdict(list)  # By file: functions that each answer one GET instead.
        self.push(files)
        self._servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
        for server, host in zip(self._servers, ["hub", "files"], strict=True):
            server.hub, server.host = self, host
            server.handle_error = lambda *_: None  # Clients hang up on purpose.
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=[0.005]).start()
        scheme = "https" if tls else "http"
        self.url, self.files_url = (f"{scheme}://127.0.0.1:{s.server_port}" for s in self._servers)

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def push(self, files, revision="main"):
        commit = hashlib.sha1(b"%d" % len(self.commits)).hexdigest()
        self.commits[commit] = files
        self.revisions[revision] = commit
        return commit

    def downloads(self, name):
        """The Range header of each GET of a weights file."""
        wanted = ("files", "GET", name)
        return [seen.range for seen in self.seen if (seen.host, seen.method, seen.name) == wanted]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, headers=None, body=b"", length=None):
        hub = self.server.hub
        headers = {"Content-Length": len(body) if length is None else length} | (headers or {})
        lines = "".join(f"{hub.spell_header(*header)}\r\n" for header in headers.items())
        self.wfile.write(f"{hub.preamble}HTTP/1.0 {status} Mock\r\n{lines}\r\n".encode())
        if self.command == "GET":
            self.wfile.write(body)

    def start(self):
        return int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").split("-")[0])

    def send_file(self, content, headers=None, most=None):
        """Sends the range that was asked for, but hangs up after `most` bytes."""
        start = self.start()
        span = (
            {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"} if start else {}
        )
        body = content[start:]
        self.answer(206 if start else 200, span | (headers or {}), body[:most], len(body))

    def refusal(self, model, commit, name):
        hub = self.server.hub
        if model != MODEL:
            return 401, "RepoNotFound"
        if hub.token and self.server.host == "hub" and self.token != f"Bearer {hub.token}":
            return 401, "GatedRepo"
        if commit not in hub.commits:
            return 404, "RevisionNotFound"
        return None if name in hub.commits[commit] else (404, "EntryNotFound")

    def do_GET(self):
        hub = self.server.hub
        if "/resolve/" not in self.path:
            return self.answer(404)
        model, rest = self.path.removeprefix("/").split("/resolve/")
        revision, name = rest.removesuffix("?stored").split("/", 1)
        commit = hub.revisions.get(unquote(revision), revision)
        self.token = self.headers.get("Authorization")
        hub.seen.append(
            Seen(self.server.host, self.command, name, self.token, self.headers.get("Range"))
        )
        if hub.intercept(self, name):
            return None
        if refusal := self.refusal(model, commit, name):
            return self.answer(refusal[0], {"X-Error-Code": refusal[1], "X-Repo-Commit": commit})

        content = hub.commits[commit][name]
        etag = f'"{etag_of(name, content)}"'
        if hub.redirects and not rest.endswith("?stored"):
            host = hub.files_url if name.endswith(".safetensors") else ""
            headers = {
                "Location": f"{host}/{model}/resolve/{commit}/{name}?stored",
                "X-Repo-Commit": commit,
                "X-Linked-Etag": etag,
            } | ({"X-Linked-Size": len(content)} if host else {})
            headers |= hub.extra_headers | hub.redirect_headers
            return self.answer(302 if host else 307, headers, b"Moved.")
        if self.command == "GET" and hub.faults[name]:
            return hub.faults[name].pop(0)(self, content)
        known = {"X-Repo-Commit": commit, "ETag": f"W/{etag}"} if self.server.host == "hub" else {}
        self.send_file(content, known | hub.extra_headers)

    do_HEAD = do_GET


def index_of(*shards):
    return json.dumps({"weight_map": {f"t{i}": shard for i, shard in enumerate(shards)}}).encode()
