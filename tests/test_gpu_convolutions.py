"""Each GPU kernel for convolutions, in each of its designs, gives ONNX Runtime's result."""

import os
from typing import NamedTuple

import numpy as np
import pytest
from conftest import compiles_slowly, device_ids, precisions
from graphs import Graph, assert_agrees, run_onnxruntime
from other_gpus import RTX_3090, launches
from other_gpus import with_cards as with_cards


class Layer(NamedTuple):
    inputs: int
    outputs: int
    kernel: tuple[int, int]
    size: tuple[int, int, int] = (2, 37, 67)  # images, rows, columns
    attributes: dict = {}  # noqa: RUF012
    methods: tuple[str, str] = ("tiled", "mma")  # in fp32, and in fp16 before Hopper
    shuffle: int = 1


def depthwise(channels, kernel, **attributes):
    attributes["group"] = channels
    return Layer(channels, channels, kernel, attributes=attributes, methods=("depthwise",) * 2)


LAYERS = {
    "narrow": Layer(24, 24, (3, 3)),
    "48 sums": Layer(48, 48, (3, 3), (1, 301, 339)),  # several tiles for each multiprocessor
    "dense block": Layer(160, 32, (3, 3)),
    "streamed weights": Layer(180, 180, (3, 3), (1, 131, 219)),
    "dilated": Layer(20, 70, (3, 2), attributes={"dilations": [2, 3]}),
    "strided": Layer(17, 40, (3, 3), attributes={"strides": [2, 2]}, methods=("split", "mma")),
    "halving": Layer(40, 70, (2, 2), attributes={"strides": [2, 2]}, methods=("split", "mma")),
    "grouped": Layer(24, 36, (3, 3), attributes={"group": 3}),
    "bundled groups": Layer(48, 96, (3, 3), attributes={"group": 6}),
    "shuffled": Layer(40, 36 * 4, (3, 3), shuffle=2),
    "shuffled by 3": Layer(16, 10 * 9, (1, 1), shuffle=3),
    "17x17": Layer(16, 16, (17, 17)),
    "9x13": Layer(35, 10, (9, 13)),
    "1x1": Layer(180, 540, (1, 1), (1, 91, 139)),
    "long 1x1": Layer(2100, 70, (1, 1), (3, 7, 7)),
    "row of tokens": Layer(75, 20, (1, 1), (2, 1, 197)),
    "column of tokens": Layer(48, 200, (1, 1), (2, 197, 1)),
    "depthwise": depthwise(20, (3, 3)),
    "depthwise 7x5": depthwise(9, (7, 5)),
    "strided depthwise": depthwise(40, (5, 5), strides=[2, 2]),
    "dilated depthwise": depthwise(8, (7, 3), dilations=[3, 2]),
}
ON_POCL = "9x13", "row of tokens"  # test_primitives has a depthwise layer


def save(layer, folder):
    """The layer between others, with an activation and a residual. Returns the expected result."""
    images, rows, columns = layer.size
    g = Graph([images, layer.inputs, rows, columns])
    pads = [taps // 2 for taps in layer.kernel] * 2
    x = g.conv("x", layer.inputs, layer.outputs, layer.kernel, pads=pads, **layer.attributes)
    if layer.shuffle > 1:
        x = g.DepthToSpace(x, blocksize=layer.shuffle, mode="CRD")
    array = g.random.normal(size=g.shape).astype(np.float32)
    other = g.random.normal(size=run_onnxruntime(g.model(x), array).shape)
    x = g.Transpose(g.Add(g.LeakyRelu(x), other), perm=[0, 1, 3, 2])
    g.save(x, folder / "m.onnx")
    np.save(folder / "in.npy", array)
    return run_onnxruntime(g.model(x), array)


def runs():
    """The last of each is the compute capability whose code a CUDA card runs."""
    for device in device_ids():
        for name in ON_POCL if compiles_slowly(device) else LAYERS:
            if device.startswith(("cuda", "vulkan", "opencl")):
                yield device, name, "fp32", 999
            if device.startswith("vulkan") and "fp16" in precisions(device):
                yield device, name, "fp16", 999
            if device.startswith("cuda"):
                yield from ((device, name, "fp16", capability) for capability in (75, 86, 999))


@pytest.mark.parametrize(("device", "name", "precision", "capability"), list(runs()))
def test_layers(sfumo, device, name, precision, capability):
    expected = save(LAYERS[name], sfumo.folder)
    words = "infer", "--model", "m.onnx", "in.npy", "-o", "out.npy", "--precision", precision
    environment = os.environ | {"SFUMO_CUDA_ARCH": str(capability)}
    plan = sfumo(*words, "--device", device, "--explain", env=environment).stderr
    assert f"device: {device.split(':')[0]}" in plan
    assert f"network_f{precision[2:]}" in plan
    assert_agrees(np.load(sfumo.folder / "out.npy"), expected, precision)


@pytest.mark.parametrize("name", ["strided", "17x17", "row of tokens", "depthwise"])
def test_each_kind_of_layer_gets_its_kernel(sfumo, with_cards, name):
    save(LAYERS[name], sfumo.folder)
    for precision, method in zip(("fp32", "fp16"), LAYERS[name].methods, strict=True):
        log = sfumo.folder / f"{precision}.log"
        words = "infer", "--model", "m.onnx", "in.npy", "-o", "out.npy", "--precision", precision
        sfumo(*words, "--device", "cuda", env=with_cards(RTX_3090, log=log))
        kernels = {kernel for kernel, *_ in launches(log) if kernel.startswith("conv_")}
        assert [kernel.rsplit("_", 1)[1] for kernel in kernels] == [method]
