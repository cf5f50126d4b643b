"""Stands in for an OpenAI-compatible server, so that the examples run without a key. Prints its URL, and serves."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any


def answer(messages: list[dict[str, Any]]) -> dict[str, Any]:
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if messages[-1]["role"] == "tool":
        return {"content": f"{results[-1]} (mock model, lookup {len(results)} of this session)"}
    function = {"name": "get_weather", "arguments": json.dumps({"city": "杭州"})}
    return {"content": None, "tool_calls": [{"id": f"call_{len(results)}", "type": "function", "function": function}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        message = {"role": "assistant"} | answer(json.loads(body)["messages"])
        choice = {"index": 0, "message": message, "finish_reason": "stop" if message["content"] else "tool_calls"}
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 10, "total_tokens": len(body) // 4 + 10}
        reply = {
            "id": "1",
            "object": "chat.completion",
            "created": 0,
            "model": "mock",
            "choices": [choice],
            "usage": usage,
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()
