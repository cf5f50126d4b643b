"""A provider on loopback, and a server whose every upstream is that one."""

import contextlib
import http.client
import json
import threading
import urllib.parse
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

CHAT = "/openai/v1/chat/completions"


@dataclass
class Answer:
    """`body` is JSON, or an iterable of bytes to stream. One that raises ConnectionError cuts the stream off."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(text="Noted."):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
    return {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": None}


class Upstream:
    """Answers with `answer(seen)`. A failed assertion is a 400."""

    def __init__(self, tls=None, host="127.0.0.1"):
        self.answer = lambda seen: Answer(completion())
        self.seen, self.refusals, self.hung_up = [], [], threading.Event()
        upstream = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_POST(self):
                raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                seen = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, raw=raw, body=None)
                with contextlib.suppress(ValueError):
                    seen.body = json.loads(raw)
                upstream.seen.append(seen)
                try:
                    answer = upstream.answer(seen)
                except AssertionError as error:
                    upstream.refusals.append(str(error))
                    answer = Answer({"error": {"message": str(error)}}, 400)
                try:
                    self.reply(answer)
                except OSError:
                    self.close_connection = True
                    upstream.hung_up.set()

            def do_GET(self):
                self.do_POST()

            def reply(self, answer):
                whole = json.dumps(answer.body).encode() if isinstance(answer.body, dict) else None
                framing = (
                    {"Content-Type": "application/json", "Content-Length": len(whole)}
                    if whole
                    else {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
                )
                self.send_response(answer.status)
                for name, value in (framing | answer.headers).items():
                    self.send_header(name, value)
                self.end_headers()
                for piece in [] if whole else answer.body:
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
                self.wfile.write(whole or b"0\r\n\r\n")

            def log_message(self, *arguments):
                pass

        self.server = ThreadingHTTPServer((host, 0), Handler)
        self.server.socket.listen(256)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://{host}:{self.server.server_port}"
        self.flags = [
            "--http_listen=127.0.0.1:0",
            *(f"--upstream={name}={self.url}/{name}" for name in ("openai", "anthropic", "gemini")),
        ]
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()


def send(server, path, body=None, method="POST", **headers):
    """Returns the response unread. Header names have _ for -."""
    connection = http.client.HTTPConnection(urllib.parse.urlparse(server.http_url).netloc, timeout=60)
    headers = {"Content-Type": "application/json", "Connection": "close"} | {
        name.replace("_", "-"): value for name, value in headers.items()
    }
    connection.request(method, path, body if isinstance(body, bytes | None) else json.dumps(body).encode(), headers)
    return connection.getresponse()


def post(server, path, body=None, **options):
    with send(server, path, body, **options) as response:
        raw = response.read()
    parsed = json.loads(raw) if raw.startswith(b"{") else None
    return SimpleNamespace(status=response.status, headers=response.headers, raw=raw, body=parsed)
