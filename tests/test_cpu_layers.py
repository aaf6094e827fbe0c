"""Each of the CPU's methods for a layer gives the reference's result, at sizes that fit no tile."""

import numpy as np
import pytest
from conftest import device_ids
from graphs import Graph, assert_agrees

CPUS = [name for name in [*device_ids(), "cpu:baseline"] if name.startswith("cpu")]


def conv(inputs, outputs, kernel, size, images=1, **attributes):
    """Between two other layers, so that it reads and writes features."""
    taps = (kernel, kernel) if np.isscalar(kernel) else kernel
    attributes.setdefault("pads", [side // 2 for side in taps] * 2)
    g = Graph([images, inputs, *size])
    x = g.conv(g.MaxPool("x", kernel_shape=[1, 2]), inputs, outputs, kernel, **attributes)
    return g, g.MaxPool(g.LeakyRelu(x), kernel_shape=[1, 1])


def first(inputs, outputs, kernel, size, **attributes):
    """It loads the input, and stores the output."""
    g = Graph([2, inputs, *size])
    return g, g.conv(g.Mul("x", 0.5), inputs, outputs, kernel, **attributes)


def depthwise(channels, kernel, size, stride=1, **attributes):
    return conv(
        channels, channels, kernel, size, 2, group=channels, strides=[stride] * 2, **attributes
    )


def ending(formula, kernel=3, factor=1):
    """A convolution's sums, a number for each channel and another map meet in a formula."""
    g = Graph([2, 20, 13, 33])
    x = g.conv(
        g.MaxPool("x", kernel_shape=[1, 2]), 20, 19 * factor**2, kernel, pads=[kernel // 2] * 4
    )
    other = g.Resize(g.MaxPool("x", kernel_shape=[1, 2]), "", [1.0, 1, factor, factor])
    other = g.MaxPool(g.conv(other, 20, 19, 1), kernel_shape=[1, 1])
    x = g.DepthToSpace(x, blocksize=factor) if factor > 1 else x
    y = formula(g, x, g.weights(19)[:, None, None], other)
    return g, g.MaxPool(
        g.Add(g.MaxPool(y, kernel_shape=[1, 2]), g.MaxPool(other, kernel_shape=[1, 2])),
        kernel_shape=[1, 1],
    )


ENDINGS = {
    "shift": lambda g, x, terms, _: g.Sub(g.PRelu(x, terms), terms),
    "swish": lambda g, x, terms, other: g.Add(other, g.Add(terms, g.Mul(x, g.Sigmoid(x)))),
    "swish of a skip": lambda g, x, terms, other: g.Mul(y := g.Add(x, other), g.Sigmoid(y)),
    "gate": lambda g, x, terms, other: g.Mul(g.Add(x, other), g.Sub(g.Sigmoid(x), terms)),
    "gate first": lambda g, x, terms, other: g.Add(g.Mul(g.Add(terms, g.Sigmoid(x)), x), other),
    "gated skip": lambda g, x, terms, other: g.Mul(other, g.Sigmoid(x)),
    "skip first": lambda g, x, terms, other: g.Add(g.Relu(g.Add(x, other)), terms),
    "turned round": lambda g, x, terms, other: g.Sub(terms, g.Relu(g.Sub(other, x))),
}


def shuffle(half, groups):
    """A join, a shuffle and a slice, none of them on whole planes."""
    g = Graph([2, half, 5, 13])
    x = g.Reshape(g.Concat("x", g.Relu("x"), axis=1), [2, groups, -1, 5, 13])
    x = g.Reshape(g.Transpose(x, perm=[0, 2, 1, 3, 4]), [2, -1, 5, 13])
    return g, g.Slice(x, [half - 3, 1], [2 * half, 12], [1, 3])


def pools(channels, size):
    g = Graph([2, channels, *size])
    x = g.MaxPool("x", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = g.AveragePool(x, kernel_shape=[2, 5], pads=[1, 2, 0, 2])
    return g, g.Add(x, g.GlobalAveragePool(x))


CASES = {
    "1x1 on a small map": ("direct", conv(83, 77, 1, (7, 8))),
    "1x1 in several blocks": ("direct", conv(21, 50, 1, (23, 42), 2)),
    "1x1 with padding": ("direct", conv(9, 17, 1, (5, 20), pads=[0, 1, 2, 0])),
    "1x1 on single pixels": ("direct", conv(301, 133, 1, (1, 2), 19)),
    "strided": ("direct", conv(19, 35, 3, (19, 34), strides=[2, 2])),
    "dilated": ("direct", conv(7, 18, (2, 3), (9, 46), dilations=[3, 2])),
    "wide groups": ("direct", conv(72, 57, 3, (9, 22), group=3)),
    "groups that the reference splits": ("direct", conv(175, 85, 1, (5, 10), group=5)),
    "pools": ("pool", pools(21, (23, 61))),
    "few inputs": ("direct", conv(3, 21, 5, (11, 24), strides=[1, 2])),
    "first layer": ("direct", first(3, 19, 7, (21, 45), strides=[2, 2], pads=[3] * 4)),
    "first layer, grey": ("direct", first(1, 5, 3, (9, 37), pads=[1] * 4)),
    "first layer with gaps": (
        "direct",
        first(4, 5, 2, (19, 23), strides=[3, 5], pads=[0, 7, 0, 7]),
    ),
    "first layer, dilated": ("direct", first(2, 33, 3, (9, 23), dilations=[2, 3], pads=[4] * 4)),
    "strided in place": ("direct", conv(24, 36, 5, (9, 72), strides=[2, 2], pads=[0] * 4)),
    "strided through rows": ("direct", conv(18, 40, 2, (10, 21), 2, strides=[2, 2], pads=[0] * 4)),
    "first layer on a sliver": ("direct", first(4, 3, 3, (61, 3), pads=[1, 0, 1, 0])),
    "few sums": ("direct", conv(12, 3, 3, (9, 38))),
    "patches with few sums": ("winograd4", conv(148, 36, 3, (30, 42))),
    "patches with few sums in chunks": ("winograd4", conv(150, 7, 3, (30, 42))),
    "patches in chunks for many sums": ("winograd4", conv(400, 81, 3, (22, 26))),
    **{f"{name} after patches": ("winograd4", ending(each)) for name, each in ENDINGS.items()},
    **{f"{name} after a shuffle": ("direct", ending(each, 1, 2)) for name, each in ENDINGS.items()},
    "small patches": ("winograd2", conv(131, 101, 3, (7, 9))),
    "patches": ("winograd4", conv(37, 45, 3, (23, 32), 2)),
    "patches in wide padding": ("winograd4", conv(32, 35, 3, (9, 61), pads=[9, 37, 7, 41])),
    "patches in chunks": ("winograd4", conv(149, 53, 3, (30, 42))),
    "patches of 2x3 taps": ("winograd4", conv(67, 70, (2, 3), (23, 25))),
    "large kernel": ("fourier", conv(17, 19, 17, (33, 71))),
    "wide kernel": ("fourier", conv(33, 41, (3, 9), (30, 52), 2, dilations=[2, 1])),
    "shuffle": ("channels", shuffle(58, 2)),
    "shuffle of many groups": ("channels", shuffle(35, 5)),
    **{
        f"depthwise {kernel} by {stride}": ("depthwise", depthwise(19, kernel, (11, 32), stride))
        for kernel in (3, 5, 7)
        for stride in (1, 2)
    },
    "depthwise in bands": ("depthwise", depthwise(21, 3, (37, 44))),
    "depthwise on a sliver": ("depthwise", depthwise(5, 7, (30, 3))),
    "depthwise of any shape": ("depthwise", depthwise(18, (2, 4), (9, 31), 3, dilations=[2, 2])),
    "groups of 2": ("depthwise", conv(22, 22, 3, (9, 12), group=11)),
    "groups of 4": ("depthwise", conv(28, 28, 3, (13, 18), group=7, strides=[2, 2])),
}


def compare_with_reference(sfumo, command, method, check):
    """Each instruction set gets another number of threads, and so other shares of the work."""

    def run(device, *options):
        words = [command, "--model", "m.onnx", "x.npy", "-o", "y.npy", "--precision", "fp32"]
        plan = sfumo(*words, "--explain", "--device", device, *options).stderr
        return plan, np.load(sfumo.folder / "y.npy")

    expected = run("reference")[1]
    for index, device in enumerate(CPUS):
        plan, got = run(device, "--threads", 5 - 2 * (index % 3))
        assert method in plan
        check(got, expected)


@pytest.mark.parametrize("name", CASES)
def test_methods(sfumo, name):
    method, (g, output) = CASES[name]
    g.save(output, sfumo.folder / "m.onnx")
    np.save(sfumo.folder / "x.npy", g.random.normal(size=g.shape).astype(np.float32))
    compare_with_reference(sfumo, "infer", method, assert_agrees)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_pictures(sfumo, dtype):
    """The first layer reads interleaved samples, and only 8 bits allow the largest patch."""
    g, white = Graph([1, 3, "h", "w"]), np.iinfo(dtype).max
    x = g.conv(g.Relu(g.conv("x", 3, 83, pads=[1] * 4)), 83, 21, pads=[1] * 4)
    g.save(g.Sigmoid(g.conv(g.Relu(x), 21, 3, 1)), sfumo.folder / "m.onnx")
    np.save(sfumo.folder / "x.npy", g.random.integers(0, white, (35, 41, 3), dtype))

    def check(got, expected):
        assert expected.std() > white / 50
        assert np.abs(got.astype(int) - expected).max() <= 1

    compare_with_reference(sfumo, "upscale", "winograd6" if white == 255 else "winograd4", check)


@pytest.mark.parametrize(("channels", "factor"), [(1, 1), (1, 3), (3, 2), (3, 4)])
def test_stored_bytes(sfumo, channels, factor):
    """Samples that are neighbours in the result move together, in stretches of any length."""
    g = Graph([1, channels, "h", "w"])
    x = g.conv(g.Relu(g.conv("x", channels, 8, 1)), 8, channels * factor**2, pads=[1] * 4)
    g.save(g.Sigmoid(g.DepthToSpace(x, blocksize=factor)), sfumo.folder / "m.onnx")
    np.save(sfumo.folder / "x.npy", g.random.integers(0, 255, (7, 71, channels), np.uint8))

    def check(got, expected):
        assert expected.std() > 3
        assert np.abs(got.astype(int) - expected).max() <= 1

    compare_with_reference(sfumo, "upscale", "direct", check)
