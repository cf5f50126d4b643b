"""A JSON-over-HTTP server on loopback."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    status: int = 200
    text: str = "{}"
    headers: dict = field(default_factory=dict)


def vectors(body):
    """An answer for a Mock that stands for an embeddings server."""
    return {"data": [{"embedding": [1, len(text)] + [0] * 14} for text in body["input"]]}


class Mock:
    """Answers each POST with `answer(body)`: JSON, or a Raw. A failed assertion is a 400."""

    def __init__(self, answer):
        self.answer = answer
        self.bodies, self.headers, self.paths = [], [], []
        mock = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                mock.bodies.append(body)
                mock.headers.append(self.headers)
                mock.paths.append(self.path)
                try:
                    reply = mock.answer(body)
                except AssertionError as error:
                    reply = Raw(400, json.dumps({"error": {"message": str(error)}}))
                reply = reply if isinstance(reply, Raw) else Raw(text=json.dumps(reply))
                data = reply.text.encode()
                with contextlib.suppress(ConnectionError):
                    self.send_response(reply.status)
                    for name, value in ({"Content-Type": "application/json"} | reply.headers).items():
                        self.send_header(name, value)
                    self.send_header("Content-Length", str(len(data)))
                    self.end_headers()
                    self.wfile.write(data)

            def log_message(self, *arguments):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()
