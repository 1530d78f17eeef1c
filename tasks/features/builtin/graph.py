"""DINOv2-small as an ONNX graph, built from the publisher's weights.

The model is that of Oquab et al., "DINOv2: Learning Robust Visual Features without Supervision"
(2023), and the weights have the names that transformers' `Dinov2Model` gives them.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from anlle.lle_ops.blocks.rows import Array

_SIDE, _PATCH, _WIDTH, _HEADS, _BLOCKS = 224, 14, 384, 6, 12
_GRID = _SIDE // _PATCH
# The model was trained on colours from 0 to 1, less ImageNet's mean and over its deviation.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
# Without VNNI, a processor adds two products of bytes in 16 bits. 2 × 255 × 64 still fits them.
_LARGEST_WEIGHT = 64
_CONTRIB = "com.microsoft"  # The operators that ONNX Runtime adds to the standard ones.


def serialised_model(weights: Path, *, quantised: bool = True) -> bytes:
    """An ONNX model from one `picture`, uint8 (224, 224, 3), to its `vector`, float32 (1, 1, 384).

    The vector is the class token after the last normalisation. If `quantised`, the matrices of the
    blocks have 8 bits; otherwise everything is in float32.
    """
    with safe_open(weights, framework="numpy") as file:
        graph = _Graph(file.get_tensor, quantised)
        tokens = graph.tokens("picture")
        for number in range(_BLOCKS):
            tokens = graph.block(tokens, f"encoder.layer.{number}", is_last=number == _BLOCKS - 1)
        return graph.serialised(graph.normalised(tokens, "layernorm"))


class _Graph:
    """A graph under construction. Each method adds nodes, and returns the name of their result."""

    def __init__(self, weight: Callable[[str], Array], quantised: bool) -> None:
        self._weight, self._quantised = weight, quantised
        picture = helper.make_tensor_value_info("picture", TensorProto.UINT8, [_SIDE, _SIDE, 3])
        vector = helper.make_tensor_value_info("vector", TensorProto.FLOAT, [1, 1, _WIDTH])
        # The versions are fixed, since onnx's newest may be ahead of what ONNX Runtime reads.
        self._model = helper.make_model(
            helper.make_graph([], "dinov2-small", [picture], [vector]),
            opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(_CONTRIB, 1)],
            ir_version=9,
        )

    def serialised(self, result: str) -> bytes:
        self._model.graph.node.append(helper.make_node("Identity", [result], ["vector"]))
        return bytes(self._model.SerializeToString())

    def tokens(self, picture: str) -> str:
        """The class token, and then one token for each patch: (1, 257, 384)."""
        colours = self._node("Cast", picture, to=TensorProto.FLOAT)
        rows = self._node("Reshape", colours, np.array([_GRID, _PATCH, _GRID, _PATCH * 3]))
        patches = self._node("Transpose", rows, perm=[0, 2, 1, 3])
        patches = self._node("Reshape", patches, np.array([1, _GRID**2, -1]))
        patches = self._node("Sub", patches, np.tile(255 * _MEAN, _PATCH**2))

        layer = "embeddings.patch_embeddings.projection"
        kernel = self._weight(f"{layer}.weight").transpose(2, 3, 1, 0)  # Row, column, colour, out.
        matrix = (kernel / (255 * _DEVIATION[:, None])).reshape(-1, _WIDTH)
        positions = self._weight("embeddings.position_embeddings")[0]
        offsets = _resized_positions(positions[1:]) + self._weight(f"{layer}.bias")
        embedded = self._node("Add", self._node("MatMul", patches, matrix), offsets)
        class_token = self._weight("embeddings.cls_token") + positions[0]
        return self._node("Concat", class_token, embedded, axis=1)

    def block(self, tokens: str, name: str, is_last: bool) -> str:
        """Attention and then a two-layer network, each added to the tokens."""
        seen = asking = self.normalised(tokens, f"{name}.norm1")
        if is_last:  # Only the class token is read afterwards, so the others need no update.
            tokens, asking = self._class_token(tokens), self._class_token(seen)
        attended = self._node(
            "MultiHeadAttention",
            self._linear(asking, f"{name}.attention.attention.query"),
            self._linear(seen, f"{name}.attention.attention.key"),
            self._linear(seen, f"{name}.attention.attention.value"),
            domain=_CONTRIB,
            num_heads=_HEADS,
        )
        update = self._linear(attended, f"{name}.attention.output.dense", f"{name}.layer_scale1")
        tokens = self._node("Add", tokens, update)
        hidden = self._linear(self.normalised(tokens, f"{name}.norm2"), f"{name}.mlp.fc1")
        update = self._linear(self._node("Gelu", hidden), f"{name}.mlp.fc2", f"{name}.layer_scale2")
        return self._node("Add", tokens, update)

    def normalised(self, tokens: str, layer: str) -> str:
        gain, bias = self._weight(f"{layer}.weight"), self._weight(f"{layer}.bias")
        return self._node("LayerNormalization", tokens, gain, bias, epsilon=1e-6)

    def _class_token(self, tokens: str) -> str:
        return self._node("Gather", tokens, np.array([0]), axis=1)

    def _linear(self, tokens: str, layer: str, layer_scale: str | None = None) -> str:
        """A linear layer. The factors of a LayerScale that follows it go into its weights."""
        matrix, bias = self._weight(f"{layer}.weight").T, self._weight(f"{layer}.bias")
        if layer_scale:
            factors = self._weight(f"{layer_scale}.lambda1")
            matrix, bias = matrix * factors, bias * factors
        if not self._quantised:
            return self._node("Add", self._node("MatMul", tokens, matrix), bias)
        steps = np.abs(matrix).max(axis=0) / _LARGEST_WEIGHT  # One for each output.
        integers = np.rint(matrix / steps).astype(np.int8)
        no_zero_point = ""
        return self._node(
            "DynamicQuantizeMatMul", tokens, integers, steps, no_zero_point, bias, domain=_CONTRIB
        )

    def _node(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        """One operator, on the results that `inputs` name and on the arrays among them."""
        graph = self._model.graph
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = f"{operator}_{len(graph.node)}"
        graph.node.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, values: Array) -> str:
        constants = self._model.graph.initializer
        name = f"constant_{len(constants)}"
        constants.append(numpy_helper.from_array(values, name))
        return name


def _resized_positions(positions: Array) -> Array:
    """The position embeddings of 16 × 16 patches, from those of the 37 × 37 in the weights.

    This is torch's bicubic interpolation, on which the model was trained: Keys' kernel with
    a = -0.75, between the centres of cells, with the edges repeated.
    """
    side, a = round(len(positions) ** 0.5), -0.75
    centres = (np.arange(_GRID) + 0.5) * side / _GRID - 0.5
    cells = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    gap = np.abs(centres[:, None] - cells)
    shares = np.where(
        gap <= 1, ((a + 2) * gap - (a + 3)) * gap**2 + 1, a * (((gap - 5) * gap + 8) * gap - 4)
    )
    cells, table = cells.clip(0, side - 1), positions.reshape(side, side, _WIDTH)
    rows = np.einsum("rk,rkcw->rcw", shares, table[cells])
    resized: Array = np.einsum("ck,rckw->rcw", shares, rows[:, cells])
    return resized.reshape(-1, _WIDTH).astype(np.float32)
