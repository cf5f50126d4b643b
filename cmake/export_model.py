"""Writes a BERT or ModernBERT model as the quantised ONNX file, and the tokenizer.json, that contextd loads.

    python export_model.py FOLDER_FROM_THE_HUB TARGET_FOLDER

A model with a classifier becomes a reranker, and any other an embedder. The graph is written out here because tracing
it would need PyTorch, which is a download of gigabytes.
"""

import json
import logging
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic
from safetensors.numpy import load_file

LONGEST = 1024


class Graph:
    """One unpadded sequence at a time, so there is no padding mask."""

    # The kinds of node that are quantised. None: all that can be.
    quantised: Sequence[str] | None = None

    def __init__(self, folder: Path) -> None:
        self.exact: list[str] = []
        self.config = json.loads((folder / "config.json").read_text(encoding="utf-8-sig"))
        self.heads = self.config["num_attention_heads"]
        self.size = self.config["hidden_size"] // self.heads
        weights = load_file(folder / "model.safetensors")
        self.weights = {name.removeprefix("bert."): value.astype(np.float32) for name, value in weights.items()}
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: str | NDArray[np.generic], **attributes: float | list[int]) -> str:
        names = []
        for value in inputs:
            if isinstance(value, np.ndarray):
                self.constants.append(numpy_helper.from_array(value, f"constant{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        name = f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], name, None, None, None, **attributes))
        return name

    def positions(self) -> str:
        return self.op("Range", np.array(0), self.op("Gather", self.op("Shape", "input_ids"), np.array(1)), np.array(1))

    def by_head(self, x: str) -> str:
        return self.op("Transpose", self.op("Reshape", x, np.array([1, -1, self.heads, self.size])), perm=[0, 2, 1, 3])

    def attend(self, query: str, key: str, value: str, mask: str | None = None) -> str:
        scores = self.op("MatMul", query, self.op("Transpose", key, perm=[0, 1, 3, 2]))
        scores = self.op("Mul", scores, np.array(self.size**-0.5, np.float32))
        shares = self.op("Softmax", self.op("Add", scores, mask) if mask else scores)
        mixed = self.op("Transpose", self.op("MatMul", shares, value), perm=[0, 2, 1, 3])
        return self.op("Reshape", mixed, np.array([1, -1, self.heads * self.size]))

    def finish(self, inputs: list[str], output: str, shape: list[int | str]) -> onnx.ModelProto:
        given = [helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"]) for name in inputs]
        made = helper.make_tensor_value_info(output, TensorProto.FLOAT, shape)
        graph = helper.make_graph(self.nodes, "encoder", given, [made], self.constants)
        return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])


class Bert(Graph):
    def dense(self, x: str, name: str) -> str:
        return self.op("Add", self.op("MatMul", x, self.weights[f"{name}.weight"].T), self.weights[f"{name}.bias"])

    def norm(self, x: str, name: str) -> str:
        scale, bias = self.weights[f"{name}.LayerNorm.weight"], self.weights[f"{name}.LayerNorm.bias"]
        return self.op("LayerNormalization", x, scale, bias, epsilon=self.config["layer_norm_eps"])

    def embeddings(self) -> str:
        positions = self.positions()
        word, segment, position = (
            self.op("Gather", self.weights[f"embeddings.{table}_embeddings.weight"], ids)
            for table, ids in (("word", "input_ids"), ("token_type", "token_type_ids"), ("position", positions))
        )
        return self.norm(self.op("Add", self.op("Add", word, segment), position), "embeddings")

    def attention(self, x: str, name: str) -> str:
        parts = (self.by_head(self.dense(x, f"{name}.self.{part}")) for part in ("query", "key", "value"))
        return self.dense(self.attend(*parts), f"{name}.output.dense")

    def model(self) -> onnx.ModelProto:
        x = self.embeddings()
        for index in range(self.config["num_hidden_layers"]):
            layer = f"encoder.layer.{index}"
            x = self.norm(self.op("Add", x, self.attention(x, f"{layer}.attention")), f"{layer}.attention.output")
            wide = self.op("Gelu", self.dense(x, f"{layer}.intermediate.dense"))
            x = self.norm(self.op("Add", x, self.dense(wide, f"{layer}.output.dense")), f"{layer}.output")
        shape = [1, "tokens", self.config["hidden_size"]]
        if "classifier.weight" in self.weights:
            pooled = self.op("Tanh", self.dense(self.op("Gather", x, np.array(0), axis=1), "pooler.dense"))
            x, shape = self.dense(pooled, "classifier"), [1, len(self.weights["classifier.bias"])]
        return self.finish(["input_ids", "token_type_ids"], x, shape)


class ModernBert(Graph):
    """Its embedding is its first token's."""

    quantised = ("MatMul",)

    def norm(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, self.weights[f"{name}.weight"], epsilon=self.config["norm_eps"])

    def dense(self, x: str, name: str, parts: int = 1) -> list[str]:
        return [self.op("MatMul", x, each.T) for each in np.split(self.weights[f"{name}.weight"], parts)]

    def turns(self, theta: float, positions: str) -> list[str]:
        angles = np.outer(np.arange(LONGEST), theta ** -np.linspace(0, 1, self.size // 2, endpoint=False))
        tables = np.hstack([np.cos(angles), np.cos(angles)]), np.hstack([-np.sin(angles), np.sin(angles)])
        return [self.op("Gather", table.astype(np.float32), positions) for table in tables]

    def rotated(self, x: str, cosines: str, sines: str) -> str:
        halves = np.array([self.size // 2]), np.array([0]), np.array([self.size])
        late, early = (self.op("Slice", x, *ends, np.array([3])) for ends in (halves[::2], halves[1::-1]))
        return self.op("Add", self.op("Mul", x, cosines), self.op("Mul", self.op("Concat", late, early, axis=3), sines))

    def model(self) -> onnx.ModelProto:
        positions = self.positions()
        apart = self.op("Abs", self.op("Sub", self.op("Unsqueeze", positions, np.array([1])), positions))
        too_far = self.op("Greater", apart, np.array(self.config["local_attention"] // 2))
        nearby = self.op("Where", too_far, np.array(-1e9, np.float32), np.array(0, np.float32))
        turns = {reach: self.turns(self.config[f"{reach}_rope_theta"], positions) for reach in ("global", "local")}
        # Each word's row has a scale of its own.
        words = self.weights["embeddings.tok_embeddings.weight"]
        rows = np.round(words * 127 / np.abs(words).max(axis=1, keepdims=True).clip(1e-9)).astype(np.int8)
        scales = np.abs(words).max(axis=1, keepdims=True) / 127
        x = self.op("Cast", self.op("Gather", rows, "input_ids"), to=TensorProto.FLOAT)
        x = self.norm(self.op("Mul", x, self.op("Gather", scales, "input_ids")), "embeddings.norm")
        for index in range(self.config["num_hidden_layers"]):
            layer = f"layers.{index}"
            reach = "local" if index % self.config["global_attn_every_n_layers"] else "global"
            normed = self.norm(x, f"{layer}.attn_norm") if index else x
            query, key, value = map(self.by_head, self.dense(normed, f"{layer}.attn.Wqkv", 3))
            query, key = (self.rotated(each, *turns[reach]) for each in (query, key))
            mixed = self.attend(query, key, value, nearby if reach == "local" else None)
            x = self.op("Add", x, *self.dense(mixed, f"{layer}.attn.Wo"))
            wide, gate = self.dense(self.norm(x, f"{layer}.mlp_norm"), f"{layer}.mlp.Wi", 2)
            gated = self.op("Mul", self.op("Mul", wide, self.op("Sigmoid", wide)), gate)
            # A few of these values are huge. Quantised, a vector is 0.96 like the true one; exact, 0.998.
            self.exact += self.dense(gated, f"{layer}.mlp.Wo")
            x = self.op("Add", x, self.exact[-1])
        first = self.norm(self.op("Gather", x, np.array(0), axis=1), "final_norm")
        return self.finish(["input_ids"], first, [1, self.config["hidden_size"]])


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    logging.disable(logging.WARNING)  # The quantiser advises a clean-up that this graph does not need.
    source, target = map(Path, sys.argv[1:])
    config = json.loads((source / "config.json").read_text(encoding="utf-8-sig"))
    kind = config["model_type"], config.get("hidden_act") or config["hidden_activation"]
    if kind not in {("bert", "gelu"), ("modernbert", "silu")}:
        sys.exit(f"{source}: only BERT with GELU, and ModernBERT with SiLU, can be exported")
    target.mkdir(parents=True, exist_ok=True)
    tokenizer = json.loads((source / "tokenizer.json").read_text(encoding="utf-8-sig"))
    tokenizer["model"].pop("merges", None)  # They follow from the order of the vocabulary, and are slow to load.
    (target / "tokenizer.json").write_text(json.dumps(tokenizer, ensure_ascii=False), encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder:
        exact = Path(folder) / "exact.onnx"
        graph = Bert(source) if kind[0] == "bert" else ModernBert(source)
        onnx.save(graph.model(), exact)
        # Seven bits, because eight overflow on processors without VNNI.
        quantize_dynamic(
            exact,
            target / "model.onnx",
            graph.quantised,
            per_channel=True,
            reduce_range=True,
            nodes_to_exclude=graph.exact,
        )


if __name__ == "__main__":
    main()
