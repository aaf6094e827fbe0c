"""ncnn, ONNX Runtime and OpenVINO, each in fp32, as functions from NCHW to NCHW."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ncnn
import numpy as np
import onnx
import onnxruntime
from library import Array
from onnx import helper, numpy_helper

from models import STEERING, Layer, convolution, write_ncnn

# OpenVINO's converter starts a telemetry client when it is imported, and is not needed.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

Network = Callable[[Array], Array]


def to_onnx(layers: list[Layer]) -> bytes:
    nodes: list[Any] = []
    constants: list[Any] = []

    def add(kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else f"c{len(nodes)}_{n}" for n, x in enumerate(inputs)]
        for name, x in zip(names, inputs, strict=True):
            if not isinstance(x, str):
                constants.append(numpy_helper.from_array(np.asarray(x), name))
        nodes.append(helper.make_node(kind, names, [f"n{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def weighted(layer: Layer, x: str) -> str:
        (weights, bias), transposed = layer.arrays, layer.kind == "Deconvolution"
        weights = weights.swapaxes(0, 1) if transposed else weights
        window = {"strides": [layer[3]] * 2, "pads": [layer[4]] * 4}
        x = add("ConvTranspose" if transposed else "Conv", x, weights, bias, **window)
        if layer[9] == 2:
            return add("LeakyRelu", x, alpha=layer.slope)
        return add({1: "Relu", 4: "Sigmoid"}[layer[9]], x) if layer[9] else x

    nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    rules: dict[str, Callable[..., str]] = {
        "Input": lambda _: "x",
        "Split": lambda _, x: x,
        "Pooling": lambda _, x: add("GlobalAveragePool", x),
        "Scale": lambda _, x, y: add("Mul", x, y),
        "Eltwise": lambda _, x, y: add("Add", x, y),
        "BinaryOp": lambda _, x, y: add("Add", x, y),
        "Crop": lambda it, x, _: add("Slice", x, [it[0]] * 2, [-it[0]] * 2, [2, 3]),
        "PReLU": lambda it, x: add("PRelu", x, it.arrays[0][:, None, None]),
        "PixelShuffle": lambda it, x: add("DepthToSpace", x, blocksize=it[0], mode="CRD"),
        "Interp": lambda it, x: add(
            "Resize", x, "", np.array([1, 1, it[1], it[2]], "f4"), **nearest
        ),
    }
    blobs: dict[str, str] = {}
    for layer in layers:
        last = rules.get(layer.kind, weighted)(layer, *(blobs[name] for name in layer.inputs))
        blobs |= dict.fromkeys(layer.outputs, last)
    ends = (
        helper.make_tensor_value_info(name, 1, [1, 3, f"{name}h", f"{name}w"])
        for name in ("x", last)
    )
    graph = helper.make_graph(nodes, "peer", [next(ends)], [next(ends)], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return bytes(model.SerializeToString())


def in_onnxruntime(model: bytes, threads: int) -> Network:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda x: np.asarray(session.run(None, {name: x})[0])


def in_openvino(model: bytes, threads: int, precision: str = "f32") -> Network:
    """Compiled for each shape that it meets, which is its fastest."""
    core, requests = openvino.Core(), {}
    settings = {
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_HYPER_THREADING": True,
    }

    def run(x: Array) -> Array:
        if x.shape not in requests:
            graph = core.read_model(model)
            graph.reshape(list(x.shape))
            requests[x.shape] = core.compile_model(graph, "CPU", settings).create_infer_request()
        return np.asarray(requests[x.shape].infer([x], share_inputs=True, share_outputs=True)[0])

    return run


def in_ncnn(layers: list[Layer], threads: int) -> Network:
    ends = layers[0].outputs[0], layers[-1].outputs[0]
    network = from_ncnn_file(write_ncnn(layers, "peer"), *ends, threads)
    assert network, "ncnn refuses the model"
    return network


def from_ncnn_file(path: Path, first: str, last: str, threads: int) -> Network | None:
    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_storage = net.opt.use_vulkan_compute = False
    pools = ncnn.UnlockedPoolAllocator(), ncnn.PoolAllocator()
    net.opt.blob_allocator, net.opt.workspace_allocator = pools
    if net.load_param(str(path)) or net.load_model(str(path.with_suffix(".bin"))):
        return None

    def run(x: Array, _kept: object = pools) -> Array:
        with net.create_extractor() as extractor:
            extractor.input(first, ncnn.Mat(x[0]).clone())
            return np.array(extractor.extract(last)[1])[None]

    return run


def steering_for_ncnn() -> list[Layer]:
    """It takes the frame already cropped, scaled and in planes."""
    graph = onnx.load(STEERING / "model.onnx").graph
    constants = {constant.name: numpy_helper.to_array(constant) for constant in graph.initializer}
    arrays = [
        constants[name]
        for node in graph.node
        if node.op_type in ("Conv", "MatMul", "Add")
        for name in node.input[1:]
    ]
    layers = [Layer("Input", [], ["b0"])]
    for n, (weights, bias) in enumerate(zip(arrays[::2], arrays[1::2], strict=True)):
        if n < 4:
            layers.append(convolution(f"b{n}", f"b{n + 1}", weights, bias, {3: 2, 9: 1}))
            continue
        rows = weights.reshape(36, 64, -1).transpose(2, 1, 0) if n == 4 else weights.T
        settings: dict[int, object] = {0: len(rows), 1: 1, 2: rows.size, 9: int(n < 7)}
        layers.append(Layer("InnerProduct", [f"b{n}"], [f"b{n + 1}"], settings, [rows, bias]))
    return layers
