"""Writes a BERT model's weights as the quantised ONNX file that contextd loads.

    python export_model.py config.json model.safetensors model.onnx

A model with a classifier becomes a reranker, and any other an embedder. The graph is written out here because tracing
it would need PyTorch, which is a download of gigabytes.
"""

import json
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic
from safetensors.numpy import load_file


class Bert:
    """One unpadded sequence at a time, so there is no attention mask."""

    def __init__(self, config: Path, weights: Path) -> None:
        self.config = json.loads(config.read_text(encoding="utf-8-sig"))
        if (self.config["model_type"], self.config["hidden_act"]) != ("bert", "gelu"):
            sys.exit(f"{config}: only BERT models with GELU can be exported")
        self.weights = {name.removeprefix("bert."): value for name, value in load_file(weights).items()}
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

    def dense(self, x: str, name: str) -> str:
        return self.op("Add", self.op("MatMul", x, self.weights[f"{name}.weight"].T), self.weights[f"{name}.bias"])

    def norm(self, x: str, name: str) -> str:
        scale, bias = self.weights[f"{name}.LayerNorm.weight"], self.weights[f"{name}.LayerNorm.bias"]
        return self.op("LayerNormalization", x, scale, bias, epsilon=self.config["layer_norm_eps"])

    def embeddings(self) -> str:
        length = self.op("Gather", self.op("Shape", "input_ids"), np.array(1))
        positions = self.op("Range", np.array(0), length, np.array(1))
        word, segment, position = (
            self.op("Gather", self.weights[f"embeddings.{table}_embeddings.weight"], ids)
            for table, ids in (("word", "input_ids"), ("token_type", "token_type_ids"), ("position", positions))
        )
        return self.norm(self.op("Add", self.op("Add", word, segment), position), "embeddings")

    def attention(self, x: str, name: str) -> str:
        heads = self.config["num_attention_heads"]
        size = self.config["hidden_size"] // heads

        def split(part: str, order: list[int]) -> str:
            by_head = self.op("Reshape", self.dense(x, f"{name}.self.{part}"), np.array([1, -1, heads, size]))
            return self.op("Transpose", by_head, perm=order)

        scores = self.op("MatMul", split("query", [0, 2, 1, 3]), split("key", [0, 2, 3, 1]))
        shares = self.op("Softmax", self.op("Mul", scores, np.array(size**-0.5, np.float32)))
        mixed = self.op("Transpose", self.op("MatMul", shares, split("value", [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        return self.dense(self.op("Reshape", mixed, np.array([1, -1, heads * size])), f"{name}.output.dense")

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
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"])
            for name in ("input_ids", "token_type_ids")
        ]
        output = helper.make_tensor_value_info(x, TensorProto.FLOAT, shape)
        graph = helper.make_graph(self.nodes, "bert", inputs, [output], self.constants)
        return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    logging.disable(logging.WARNING)  # The quantiser advises a clean-up that this graph does not need.
    config, weights, target = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        exact = Path(folder) / "exact.onnx"
        onnx.save(Bert(config, weights).model(), exact)
        # Seven bits, because eight overflow on processors without VNNI.
        quantize_dynamic(exact, target, per_channel=True, reduce_range=True)


if __name__ == "__main__":
    main()
