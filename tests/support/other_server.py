"""A scripted server of the OpenAI API on loopback, for what Bulkhead itself would never do."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Refusal(Exception):
    """Raised by a script, to answer with an error: OpenAI's, or else SGLang's flat one."""

    def __init__(self, status, message, flat=False):
        super().__init__(message)
        self.status = status
        error = {"message": message}
        self.body = {"object": "error"} | error if flat else {"error": error}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def send_json(self, status, document):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def send_events(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream; charset=utf-8")
        self.send_header("Connection", "close")
        self.end_headers()
        with suppress(ConnectionError):
            for event in events:
                self.wfile.write(f": comment\r\ndata: {json.dumps(event)}\r\n\r\n".encode())
            self.wfile.write(b"data: [DONE]\r\n\r\n")

    def do_GET(self):
        self.send_json(200 if self.path == "/v1/models" else 404, {"data": [self.server.listing]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.authorization = self.headers["Authorization"]
        try:
            reply = self.server.script(request)
        except Refusal as refusal:
            self.send_json(refusal.status, refusal.body)
            return
        if isinstance(reply, dict):
            self.send_json(200, reply)
        else:
            self.send_events(reply)


class OtherServer(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def other_server(script, **listing):
    """`script(request)` gives a plain reply as a dictionary, or else the events of a stream.
    `listing` joins the model's entry in /v1/models."""
    with OtherServer(("127.0.0.1", 0), Handler) as server:
        server.script = script
        server.listing = {"id": "<other>"} | listing
        server.requests = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
