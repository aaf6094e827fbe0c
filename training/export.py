"""Writes a network as ONNX. It takes a picture and a strength, and has an output for each scale."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from network import SLOPE, UNIT, Network, of_each_head
from onnx import helper, numpy_helper
from torch import Tensor

HALF = onnx.TensorProto.FLOAT16


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def wire(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = value.detach().cpu().half().numpy() if isinstance(value, Tensor) else value
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def __call__(self, kind: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        name = name or f"{kind.lower()}{len(self.nodes)}"
        wires = [self.wire(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, wires, [name], name, **attributes))
        return name


def blended(add: Graph, ends: Tensor) -> Any:
    if len(ends) == 1:
        return ends[0]
    return add("Add", add("Mul", ends[1] - ends[0], "weakness"), ends[0])


def add_level(add: Graph, network: Network, depth: int, x: str) -> str:
    layers = network.levels[depth]
    for index, ends in enumerate(layers.weights().unbind(1)):
        if index == layers.level.before:
            inner = add("Conv", x, network.downs[depth], strides=[2, 2])
            inner = add("Conv", add_level(add, network, depth + 1, inner), network.ups[depth])
            x = add("Add", add("DepthToSpace", inner, blocksize=2), x)
        gain = add("Add", add("Mul", layers.gain_change[index], "weakness"), np.ones((), "f2"))
        bias = add("Add", add("Mul", layers.bias_change[index], "weakness"), layers.bias[index])
        x = add("Add", add("Mul", add("Conv", x, blended(add, ends), pads=[1] * 4), gain), bias)
        x = add("Sub", add("LeakyRelu", x, alpha=SLOPE), add("LeakyRelu", bias, alpha=SLOPE))
    return x


def rounded_to_sum_to_0(filters: Tensor) -> Tensor:
    """The smallest taps have the finest steps in f16, so they take up the others' errors."""
    taps = filters.detach().flatten(2).half().float()
    for _ in range(3):
        smallest = taps.abs().argmin(2, keepdim=True)
        taps = taps.scatter_add(2, smallest, -taps.sum(2, keepdim=True)).half().float()
    return taps.view(filters.shape)


def export(network: Network, path: Path) -> None:
    """The outputs lack the picture's outermost pixels, which its user repeats beforehand."""
    add = Graph()
    add("Sub", np.ones((), "f2"), "strength", name="weakness")
    first = rounded_to_sum_to_0(network.first_weights() * 255 / UNIT)
    features = add_level(add, network, 0, add("Conv", "picture", first))
    inside = add("Slice", "picture", *np.array([[1, 1], [-1, -1], [2, 3]]))
    for scale, head in of_each_head(network.heads * UNIT / 255, 1).items():
        change, repeated = add("Conv", features, blended(add, head), pads=[1] * 4), inside
        if scale > 1:
            change = add("DepthToSpace", change, blocksize=scale)
            repeated = add("Resize", inside, "", np.array([1, 1, scale, scale], "f4"))
        add("Add", change, repeated, name=f"{scale}x")

    def picture(name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, HALF, [1, 3, f"{name}_rows", f"{name}_columns"])

    inputs = [picture("picture"), helper.make_tensor_value_info("strength", HALF, [])]
    outputs = [picture(name) for name in ("2x", "1x", "4x")]
    graph = helper.make_graph(add.nodes, path.stem, inputs, outputs, add.constants)
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
