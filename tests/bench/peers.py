"""The peers, in this process, with telemetry off."""

import hashlib
import os
import time

os.environ |= {"MEM0_TELEMETRY": "False", "LANGSMITH_TRACING": "false", "TOKENIZERS_PARALLELISM": "false"}

from harness.server import BUILD  # noqa: E402


def timed(work, items):
    micros = []
    for item in items:
        start = time.perf_counter()
        work(item)
        micros.append((time.perf_counter() - start) * 1e6)
    return micros


def tiktoken_encoding(folder):
    """Its cache is given the build's vocabulary, so that it downloads nothing."""
    import tiktoken

    name = hashlib.sha1(b"https://openaipublic.blob.core.windows.net/encodings/o200k_base.tiktoken").hexdigest()
    os.symlink(BUILD / "assets/o200k_base.tiktoken", f"{folder}/{name}")
    os.environ["TIKTOKEN_CACHE_DIR"] = folder
    return tiktoken.get_encoding("o200k_base")


def trim_times(folder, sessions, tokens):
    from langchain_core.messages import convert_to_messages, trim_messages

    encoding = tiktoken_encoding(folder)

    def count(messages):
        return sum(4 + len(encoding.encode_ordinary(message.content)) for message in messages)

    def trim(messages):
        return trim_messages(messages, max_tokens=tokens, token_counter=count, strategy="last", start_on="human")

    return timed(trim, [convert_to_messages(each) for each in sessions])


def mem0_times(folder, memories, queries):
    os.environ["MEM0_DIR"] = folder
    import numpy
    import onnxruntime
    from langchain_core.embeddings import Embeddings
    from mem0 import Memory
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(BUILD / "assets/embedder/model.onnx", options)
    tokenizer = Tokenizer.from_file(str(BUILD / "assets/embedder/tokenizer.json"))
    tokenizer.no_padding()

    class SameModel(Embeddings):
        def embed_query(self, text):
            ids = numpy.array([tokenizer.encode(text).ids])
            inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            return model.run(None, inputs)[0][0].mean(axis=0).tolist()

        def embed_documents(self, texts):
            return [self.embed_query(text) for text in texts]

    memory = Memory.from_config(
        {
            "embedder": {"provider": "langchain", "config": {"model": SameModel()}},
            "vector_store": {
                "provider": "qdrant",
                "config": {"path": f"{folder}/q", "on_disk": True, "embedding_model_dims": 384},
            },
            "llm": {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"}},
            "history_db_path": f"{folder}/history.db",
        }
    )
    memory.add(memories, user_id="u", infer=False)
    micros = timed(lambda query: memory.search(query, filters={"user_id": "u"}, top_k=10), queries)
    memory.vector_store.client.close()
    return micros
