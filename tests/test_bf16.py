"""--precision bf16: `cpu` uses AMX where there is any, and `cpu:avx512` only AVX-512 BF16."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import BUILD
from graphs import Graph, run_onnxruntime

FLAGS = Path("/proc/cpuinfo").read_text().split()
needs_amx = pytest.mark.skipif("amx_bf16" not in FLAGS, reason="the processor has no AMX")
needs_bf16 = pytest.mark.skipif("avx512_bf16" not in FLAGS, reason="the processor has no bf16")
KERNELS = [
    pytest.param("cpu", "_bf16_amx ", marks=needs_amx),
    pytest.param("cpu:avx512", "_bf16 ", marks=needs_bf16),
]


def infer(sfumo, device, *options):
    """The result, and the plan."""
    words = ["infer", "--model", "m.onnx", "in.npy", "-o", "out.npy", "--device", device]
    plan = sfumo(*words, "--explain", *options).stderr.replace("network_bf16", "")
    return np.load(sfumo.folder / "out.npy"), plan


def whole_numbers(g, *shape):
    """bf16 holds these exactly, and fp32 their sums."""
    return g.random.integers(-20, 21, shape).astype(np.float32)


# The input's shape, the outputs, the kernel, and other attributes.
CONVOLUTIONS = [
    ((1, 64, 19, 131), 32, (3, 3), {"pads": [1] * 4}),
    ((2, 48, 21, 23), 48, (3, 3), {"pads": [1] * 4}),
    ((1, 13, 35, 3), 3, (3, 3), {"pads": [2, 0, 1, 3]}),
    # On AMX, maps that nearly fill patches of 4x16 take those.
    ((2, 48, 22, 45), 48, (3, 3), {"pads": [1] * 4}),
    ((1, 13, 11, 61), 3, (3, 3), {"pads": [2, 0, 1, 3]}),
    ((1, 197, 15, 79), 67, (3, 3), {"pads": [0, 19, 6, 0]}),
    ((1, 24, 9, 70), 67, (1, 1), {}),
    ((3, 33, 7, 7), 17, (1, 1), {}),
    ((1, 16, 11, 19), 16, (17, 17), {"pads": [8] * 4}),
    ((1, 35, 20, 37), 20, (2, 4), {"strides": [2, 3], "pads": [1, 2, 0, 1]}),
    ((1, 70, 15, 33), 35, (3, 3), {"strides": [2, 2], "pads": [1] * 4}),
    ((1, 40, 13, 17), 5, (1, 1), {"strides": [2, 2]}),
    ((1, 47, 14, 25), 33, (3, 3), {"dilations": [2, 5], "pads": [2, 5, 2, 5]}),
    ((1, 15, 14, 25), 7, (5, 1), {"dilations": [2, 3], "strides": [3, 2], "pads": [4, 3, 4, 3]}),
    ((1, 1000, 18, 21), 9, (1, 3), {}),
    ((1, 130, 3, 5), 250, (3, 2), {"pads": [1] * 4}),
]


@pytest.mark.parametrize(("device", "kernel"), KERNELS)
@pytest.mark.parametrize(("shape", "outputs", "taps", "attributes"), CONVOLUTIONS, ids=str)
def test_small_whole_numbers_are_exact(sfumo, device, kernel, shape, outputs, taps, attributes):
    g = Graph(shape)
    weights, bias = whole_numbers(g, outputs, shape[1], *taps), whole_numbers(g, outputs)
    y = g.LeakyRelu(g.Conv("x", weights, bias, **attributes), alpha=0.25)
    g.save(g.MaxPool(y, kernel_shape=[1, 2]) if outputs > 9 else y, sfumo.folder / "m.onnx")
    np.save(sfumo.folder / "in.npy", whole_numbers(g, *shape))
    expected, _ = infer(sfumo, "reference")
    is_winograds = taps == (3, 3) and set(attributes) == {"pads"} and device != "cpu"
    for threads in 1, 5:
        got, plan = infer(sfumo, device, "--precision", "bf16", "--threads", threads)
        assert (kernel in plan) != is_winograds
        assert np.abs(got - expected).max() <= is_winograds


def sparse(g, x, inputs, outputs, side):
    """Each sum is one input or its negative, so whole numbers stay small in any depth."""
    weights = np.zeros((outputs, inputs * side * side), np.float32)
    picked = g.random.integers(weights.shape[1], size=outputs)
    weights[range(outputs), picked] = g.random.choice([-1, 1], outputs)
    bias = g.random.integers(-2, 3, outputs).astype(np.float32)
    return g.Conv(x, weights.reshape(outputs, inputs, side, side), bias, pads=[side // 2] * 4)


@pytest.mark.parametrize(("device", "kernel"), KERNELS)
@pytest.mark.parametrize("options", [["--threads", 1], ["--threads", 3, "--memory", "5M"]], ids=str)
def test_features_in_bf16_beside_those_in_fp32(sfumo, device, kernel, options):
    """Joins, slices and residuals decide which pairs of planes may be kept in bf16."""
    g, side = Graph([1, 32, 40, 141]), 3 if device == "cpu" else 1
    first = g.Relu(sparse(g, "x", 32, 64, side))
    second = g.Clip(sparse(g, first, 64, 32, side), -9.0, 9.0)
    third = g.Relu(sparse(g, g.Concat(first, second, axis=1), 96, 80, side))
    middle = g.Slice(third, [16], [48], [1])
    fourth = g.Add(g.Relu(sparse(g, middle, 32, 32, side)), "x")
    fifth = g.Relu(sparse(g, g.Concat(third, fourth, axis=1), 112, 43, side))
    sixth = g.Relu(sparse(g, fifth, 43, 64, side))
    last = sparse(g, g.Concat(sixth, g.Relu(sparse(g, sixth, 64, 32, side)), axis=1), 96, 32, side)
    g.save(g.Add(last, g.Slice(sixth, [32], [64], [1])), sfumo.folder / "m.onnx")
    np.save(sfumo.folder / "in.npy", whole_numbers(g, *g.shape))
    got, plan = infer(sfumo, device, "--precision", "bf16", *options)
    assert plan.count(kernel) == 8
    expected = run_onnxruntime(onnx.load(sfumo.folder / "m.onnx"), np.load(sfumo.folder / "in.npy"))
    assert np.array_equal(got, expected)


@needs_amx
@pytest.mark.parametrize("width", [7, 77])
def test_a_gate_in_the_store(sfumo, width):
    g = Graph([1, 48, 15, width])
    x = g.MaxPool("x", kernel_shape=[1, 1])
    y = sparse(g, g.Relu(sparse(g, x, 48, 48, 3)), 48, 48, 3)
    y = g.Mul(g.Add(y, x), g.Sub(g.Sigmoid(y), np.float32(0.5)))
    g.save(g.MaxPool(y, kernel_shape=[1, 2]), sfumo.folder / "m.onnx")
    np.save(sfumo.folder / "in.npy", whole_numbers(g, *g.shape))
    got, plan = infer(sfumo, "cpu", "--precision", "bf16")
    assert plan.count("_bf16_amx ") == 2
    assert np.abs(got - infer(sfumo, "reference")[0]).max() < 1e-4


def save_upscaler(sfumo):
    g = Graph([1, 3, "h", "w"])
    x = g.Relu(g.conv("x", 3, 24, 1))
    y = g.Add(g.conv(g.Tanh(g.conv(x, 24, 40, 5, pads=[2] * 4)), 40, 24, 1), x)
    y = g.ConvTranspose(
        y, g.weights(24, 3, 4, 4) / 8, np.full(3, 0.5), strides=[2, 2], pads=[1] * 4
    )
    g.save(y, sfumo.folder / "m.onnx")


@pytest.mark.parametrize(("device", "kernel"), KERNELS)
def test_an_upscaler_is_close_and_independent_of_tiles_and_threads(sfumo, picture, device, kernel):
    save_upscaler(sfumo)
    array = picture.astype(np.float32) / 255
    expected = sfumo.apply("upscale --model m.onnx", array, "reference")
    whole, tiled = (
        sfumo.apply(
            f"upscale --model m.onnx --tile {tile}",
            array,
            device,
            "--precision",
            "bf16",
            "--threads",
            threads,
        )
        for tile, threads in ((100, 1), (13, 3))
    )
    assert np.array_equal(whole, tiled)
    assert 1e-4 < np.abs(whole - expected).max() < 1 / 255
    words = ["upscale --model m.onnx", "picture.npy", "--device", device, "--precision", "bf16"]
    assert (
        sfumo("run", *words, "-o", "out.npy", "--explain")
        .stderr.replace("network_bf16", "")
        .count(kernel)
        == 3
    )
    sfumo("verify", *words)


@needs_amx
@pytest.mark.parametrize(("inputs", "outputs"), [(64, 96), (77, 49)])
def test_by_default_bytes_get_split_factors_which_stay_exact(sfumo, picture, inputs, outputs):
    """The features are large, and cancel, which bf16 alone cannot bear."""
    g = Graph([1, 3, "h", "w"])
    wide = g.Relu(g.Conv("x", g.weights(inputs, 3, 1, 1), np.full(inputs, 20.0)))
    weights = g.weights(outputs, inputs, 1, 1)
    mixed = g.Tanh(g.Conv(wide, weights, -20 * weights.sum((1, 2, 3))))
    g.save(g.Add(g.conv(mixed, outputs, 3, 1), "x"), sfumo.folder / "m.onnx")

    def upscale(device, *options, source="picture.npy"):
        words = ["--model", "m.onnx", source, "-o", "out.npy", "--device", device, "--explain"]
        plan = sfumo("upscale", *words, *options).stderr
        return np.load(sfumo.folder / "out.npy").astype(int), "split_bf16" in plan

    expected, _ = upscale("reference")
    got, splits = upscale("cpu")
    assert splits
    assert np.abs(got - expected).max() <= 1
    assert np.mean(got != expected) < 0.02
    assert np.abs(upscale("cpu", "--precision", "bf16")[0] - expected).max() > 2
    np.save(sfumo.folder / "floats.npy", picture / np.float32(255))
    assert not upscale("cpu", source="floats.npy")[1]
    assert not upscale("cpu", "--precision", "fp32")[1]
    assert not upscale("cpu:avx512")[1]


IN_A_HOST = """
import ctypes, os, sys
import numpy as np
import sfumo

if sys.argv[1] == "small stack":
    room = ctypes.create_string_buffer(8192)
    stack = (ctypes.c_size_t * 3)(ctypes.addressof(room), 0, len(room))
    assert ctypes.CDLL(None).sigaltstack(stack, None) == 0
picture = np.load("picture.npy")
upscale = sfumo.Pipeline("upscale --model m.onnx", device="cpu", precision="bf16", threads=3)
before = upscale(picture)
if os.fork() == 0:
    os._exit(not np.array_equal(upscale(picture), before))
assert os.wait()[1] == 0
print(upscale.explain(picture))
"""


@needs_amx
@pytest.mark.parametrize(("host", "uses_amx"), [("plain", True), ("small stack", False)])
def test_in_a_host_that_forks_or_cannot_have_amx(sfumo, picture, host, uses_amx):
    save_upscaler(sfumo)
    words = [sys.executable, "-c", IN_A_HOST, host]
    settings = {"cwd": sfumo.folder, "env": {**os.environ, "PYTHONPATH": str(BUILD / "python")}}
    plan = subprocess.check_output(words, text=True, **settings)
    assert ("5x5_bf16_amx" if uses_amx else "5x5_bf16 ") in plan


@pytest.mark.parametrize("device", ["cpu:baseline" if "sse2" in FLAGS else "cpu", "reference"])
def test_other_devices_stay_in_fp32(sfumo, picture, device):
    save_upscaler(sfumo)
    single, asked = (
        sfumo.apply(
            "upscale --model m.onnx", picture / np.float32(255), device, "--precision", name
        )
        for name in ("fp32", "bf16")
    )
    assert np.array_equal(single, asked)
