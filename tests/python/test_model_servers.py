"""Embeddings and rerank servers, and every way in which a server on the request path can fail."""

import threading

import pytest
from contextd.v1.memory_pb2 import PutMemoryRequest, SearchMemoriesRequest
from harness.mock import Raw
from harness.providers import OpenAiChat
from harness.talk import Talk, agent, server_warnings

DOCUMENTS = [{"id": name, "text": f"Refunds in the {name} shop follow {name} rules."} for name in ("north", "south")]


def embeddings(body):
    assert 0 < len(body["input"]) <= 32 and all(body["input"])
    vectors = [[float("spaniel" in text or "dog" in text), 0.2, float("tea" in text)] for text in body["input"]]
    return {"model": "m", "data": [{"index": i, "embedding": each + [0] * 13} for i, each in enumerate(vectors)][::-1]}


def put(server, text):
    server.client.call(PutMemoryRequest(user_id="u", memory={"text": text}))


def best(server, query):
    return server.client.call(SearchMemoriesRequest(user_id="u", query=query)).matches[0].memory.text


def test_memories_are_embedded_by_the_server_with_a_key_that_can_change(start, mock, tmp_path):
    model = mock(embeddings)
    (key := tmp_path / "key").write_text("first\r\n", encoding="utf-8-sig")
    flags = "--embeddings_model=m", f"--embeddings_key_file={key}", "--embeddings_wait_ms=20000"
    server = start(f"--embeddings_url={model.url}/v1/", *flags)
    for text in [f"Likes tea number {i}." for i in range(40)] + ["Owns a spaniel."]:
        put(server, text)
    server.settle()
    key.write_text("second\n")
    assert best(server, "dog") == "Owns a spaniel."
    assert [model.headers[at]["Authorization"] for at in (0, -1)] == ["Bearer first", "Bearer second"]
    assert set(model.paths) == {"/v1/embeddings"} and model.bodies[0]["model"] == "m"


def test_memories_wait_for_an_embeddings_server_that_is_down_at_first(start, mock):
    model = mock(lambda body: Raw(503))
    server = start(f"--embeddings_url={model.url}")
    put(server, "Owns a spaniel.")
    assert best(server, "spaniel") == "Owns a spaniel."
    model.answer = embeddings
    server.settle()
    assert ["Owns a spaniel."] in [[text[-15:] for text in body["input"]] for body in model.bodies]


@pytest.mark.parametrize("shape", ["cohere", "tei"])
@pytest.mark.parametrize("winner", ["north", "south"])
def test_a_rerank_server_of_either_shape_orders_passages(start, mock, shape, winner):
    def rerank(body):
        scores = enumerate(
            0.99 if winner in text else 0.01 for text in body["documents" if shape == "cohere" else "texts"]
        )
        if shape == "tei":
            return [{"index": i, "score": score} for i, score in scores][::-1]
        return {"results": [{"index": i, "relevance_score": score} for i, score in scores][::-1]}

    flags = f"--rerank_shape={shape}", "--rerank_wait_ms=20000", "--embedder_dir=none"
    server = start(f"--rerank_url={mock(rerank).url}", *flags)
    context = Talk(server, OpenAiChat()).ask("How do refunds work?", documents=DOCUMENTS)
    assert context.reply.citations[0].document_id == winner and not server_warnings(context)


FAULTS = {
    "hangs": ("timeout", None),
    "down": ("unavailable", None),
    "busy": ("unavailable", Raw(429)),
    "bad key": ("refused", Raw(401, '{"error": "sk-secret is wrong"}')),
    "redirect": ("refused", Raw(307, headers={"Location": "/elsewhere"})),
    "not JSON": ("invalid", Raw(text="<html>")),
    "wrong JSON": ("invalid", {"data": [{"index": 9}], "results": [{"index": 9}], "choices": [{}]}),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", ["chat", "embeddings", "rerank"])
def test_a_failing_server_is_done_without_with_a_warning_and_a_count(start, mock, stack, name, fault):
    result, reply = FAULTS[fault]
    over = threading.Event()
    stack.callback(over.set)
    model = mock(lambda body: over.wait() if fault == "hangs" else reply)
    if fault == "down":
        model.close()
    flags = [f"--{name}_url={model.url}", f"--{name}_wait_ms={100 if fault == 'hangs' else 20000}"]
    server = start(*flags, *["--embedder_dir=none"] * (name != "embeddings"))
    talk = Talk(server, OpenAiChat(), agent(chat_server={"pick_sentences": True}), user="u")
    put(server, "Shops in the north.")
    context = talk.ask("How do refunds work in the north?", documents=DOCUMENTS)
    assert "north rules" in context.reply.request_json
    assert [text for text in server_warnings(context) if name in text]
    assert server.metric("contextd_model_server_requests_total", server=name, result=result) >= 1
    assert "sk-secret" not in str(context.reply) + server.log() and "/elsewhere" not in model.paths
