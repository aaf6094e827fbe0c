"""A convolution of repeated pixels runs as smaller ones, and gives ONNX Runtime's result."""

import numpy as np
import pytest
from conftest import cases_on_devices
from graphs import Graph, assert_agrees, run_onnxruntime

# How often pixels repeat, the kernel, its attributes, and whether the enlargement goes.
CASES = {
    "usual": (2, 3, {"pads": [1] * 4}, True),
    "thrice": (3, 3, {"pads": [1] * 4}, True),
    "uneven": (2, (4, 5), {"pads": [3, 0, 6, 1]}, True),
    "grouped": (4, (1, 3), {"group": 2}, True),
    "strided": (2, 3, {"strides": [1, 2]}, False),
    "dilated": (2, 3, {"dilations": [2, 1]}, False),
    "padded beyond its kernel": (2, 3, {"pads": [3] * 4}, False),
}


@pytest.mark.parametrize(("device", "name"), cases_on_devices(CASES, lambda name: False))
def test_enlarging(sfumo, device, name):
    repeat, kernel, attributes, merges = CASES[name]
    g = Graph([2, 18, 11, 13])
    scales = np.float32([1, 1, repeat, repeat])
    x = g.Resize("x", "", scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    x = g.PRelu(g.conv(x, 18, 10, kernel, **attributes), g.weights(10, 1, 1))
    g.save(x, sfumo.folder / "m.onnx")
    array = g.random.normal(size=g.shape).astype(np.float32)
    got = sfumo.apply("infer --model m.onnx", array, device, "--precision", "fp32")
    assert_agrees(got, run_onnxruntime(g.model(x), array))
    words = "infer", "--model", "m.onnx", "in.npy", "-o", "out.npy", "--device", device
    assert ("resize" not in sfumo(*words, "--explain").stderr) == merges
