"""Merging layers: what is left to run, and that it gives what the reference's plain layers do."""

import re

import numpy as np
import pytest
from conftest import cases_on_devices, precisions
from graphs import Graph, assert_agrees

C = 16


def same(g, x, c=C, outputs=None, kernel=3, **attributes):
    """A convolution that keeps the size."""
    taps = (kernel, kernel) if np.isscalar(kernel) else kernel
    return g.conv(x, c, outputs or c, kernel, pads=[n // 2 for n in taps * 2], **attributes)


def terms(g, c=C):
    return g.random.uniform(0.5, 1.5, (c, 1, 1))


def norm(g, x, c=C):
    return g.BatchNormalization(x, *(terms(g, c).ravel() for _ in range(4)))


def swish(g, x):
    return g.Mul(x, g.Sigmoid(x))


def gelu(g, x):
    return g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5)


def channels(g, x, first, end):
    return g.Slice(x, [first], [end], [1])


def pad(g, x, before=0, after=0, rim=0):
    return g.Pad(x, [0, before, rim, rim, 0, after, rim, rim])


def gated_residual(g, x):
    y = same(g, swish(g, same(g, x)))
    return g.Mul(g.Add(y, x), g.Sub(g.Sigmoid(y), 0.5))


def nested_residuals(g, x):
    y = g.Add(g.Mul(same(g, g.LeakyRelu(same(g, x))), 0.2), x)
    return g.Add(g.Mul(g.Add(g.Mul(same(g, g.Relu(same(g, y))), 0.2), y), 0.2), x)


def excitation(g, x):
    y = g.HardSwish(norm(g, same(g, x, group=C)))
    gate = g.Sigmoid(same(g, swish(g, same(g, g.GlobalAveragePool(y), C, 4, 1)), 4, C, 1))
    return g.Add(g.Mul(g.Tanh(same(g, y, kernel=1)), gate), x)


def spatial_gate(g, x):
    return g.Mul(g.Mish(same(g, x)), g.Sigmoid(g.Gelu(same(g, x, C, 1, 1))))


def branches(g, x):
    wide, narrow = norm(g, same(g, x)), norm(g, same(g, x, kernel=1))
    return g.Relu(g.Add(g.Add(wide, narrow), norm(g, x)))


def expansion(g, x):
    y = g.conv(g.conv(g.conv(pad(g, x, rim=1), C, 2 * C, 1), 2 * C, 2 * C), 2 * C, C, 1)
    return g.Relu(g.Add(y, g.conv(x, C, C, 1)))


def projections(g, x):
    q, k, v = (g.MaxPool(same(g, x, C, 21, 1), kernel_shape=[1, 1]) for _ in range(3))
    return same(g, g.Add(g.Mul(q, k), v), 21, C)


def halves(g, x):
    y = same(g, x, C, 2 * 12, 1)
    return same(g, g.Mul(gelu(g, channels(g, y, 0, 12)), channels(g, y, 12, 24)), 12, C)


def gated_halves(g, x):
    y = g.PRelu(same(g, same(g, x, C, 64, 1), 64, group=64), terms(g, 64))
    return same(g, g.Mul(gelu(g, channels(g, y, 0, 32)), channels(g, y, 32, 64)), 32, C, 1)


def shuffled_residual(g, x):
    y = g.PRelu(same(g, x, C, 4 * C), terms(g, 4 * C))
    y = g.Add(g.DepthToSpace(y, blocksize=2, mode="CRD"), g.Resize(x, "", [1.0, 1, 2, 2]))
    return g.Mul(g.Tanh(y), terms(g))


# Each is followed by the layers that it leaves. Convolutions are told by their size.
BLOCKS = {
    "gated_residual": (gated_residual, "3x3 3x3"),
    "nested_residuals": (nested_residuals, "3x3 3x3 3x3 3x3"),
    "excitation": (excitation, "3x3 mean 1x1 1x1 1x1"),
    "shuffled_residual": (shuffled_residual, "3x3"),
    "gate": (lambda g, x: g.Mul(x, g.Sigmoid(same(g, g.Mish(same(g, x))))), "3x3 3x3"),
    "spatial_gate": (spatial_gate, "1x1 3x3"),
    "add_and_rectify": (lambda g, x: g.Relu(g.Add(same(g, g.Relu(same(g, x))), x)), "3x3 3x3"),
    "perceptron": (
        lambda g, x: g.Add(x, same(g, gelu(g, same(g, x, C, 40, 1)), 40, C, 1)),
        "1x1 1x1",
    ),
    "branches": (branches, "3x3"),
    "depthwise_identity": (lambda g, x: g.Add(same(g, x, group=C), x), "3x3"),
    "crossed": (
        lambda g, x: g.Add(same(g, x, kernel=(1, 5)), same(g, x, kernel=(5, 1))),
        "5x1 1x5",
    ),
    "expansion": (expansion, "3x3"),
    "bottleneck": (lambda g, x: same(g, same(g, x, C, 2, 1), 2, C, 1), "1x1 1x1"),
    "scale_before": (lambda g, x: same(g, g.Mul(x, terms(g))), "3x3"),
    "offset_before": (lambda g, x: same(g, norm(g, x), kernel=1), "1x1"),
    "offset_before_padding": (lambda g, x: same(g, norm(g, x)), "pointwise 3x3"),
    "bias_before_padding": (lambda g, x: same(g, same(g, x, kernel=1)), "1x1 3x3"),
    "permutations": (
        lambda g, x: g.Gather(
            same(g, g.Gather(x, g.random.permutation(C), axis=1)), g.random.permutation(C), axis=1
        ),
        "3x3",
    ),
    "padded_channels": (lambda g, x: pad(g, same(g, pad(g, x, 1, 2), C + 3, C - 3), 2, 1), "3x3"),
    "halves": (halves, "1x1 1x1 3x3"),
    "gated_halves": (gated_halves, "1x1 3x3 3x3 1x1"),
    "joined": (lambda g, x: g.Concat(same(g, x, C, 5), same(g, x, C, C - 5), axis=1), "3x3"),
    "projections": (projections, "1x1 pool pool pool pointwise 3x3"),
}


def check(sfumo, device, g, y, *options):
    """Returns the plan."""
    g.save(y, sfumo.folder / "m.onnx")
    x = g.random.normal(size=g.shape).astype(np.float32)
    expected = sfumo.apply("infer --model m.onnx", x, "reference")
    for precision in precisions(device):
        words = ["infer --model m.onnx", "in.npy", "-o", "out.npy", "--precision", precision]
        plan = sfumo("run", *words, *options, "--device", device, "--explain").stderr
        assert "\ndevice: " + device.split(":")[0] in "\n" + plan
        assert_agrees(np.load(sfumo.folder / "out.npy"), expected, precision)
    return plan


@pytest.mark.parametrize(
    ("device", "name"), cases_on_devices(BLOCKS, lambda name: name == "spatial_gate")
)
def test_what_a_block_leaves_to_run(sfumo, device, name):
    build, expected = BLOCKS[name]
    g = Graph((2, C, 13, 37), opset=20)
    inner = build(g, g.MaxPool("x", kernel_shape=[1, 1]))
    plan = check(sfumo, device, g, g.MaxPool(inner, kernel_shape=[1, 1]))
    kernels = re.findall(r"^ {5}\S+ +(\w+) +-> ", plan, re.MULTILINE)
    kinds = [re.search(r"\d+x\d+|$", name)[0] or name.split("_")[0] for name in kernels]
    assert kinds[2:-2] == expected.split(), plan


@pytest.mark.parametrize(("device", "count"), cases_on_devices([1, 3, 4, 5], lambda count: False))
def test_a_convolution_loads_and_normalises_a_picture(sfumo, device, count):
    g = Graph((2, count, 13, 37))
    y = same(g, g.Div(g.Sub("x", terms(g, count)), terms(g, count)), count, C)
    assert ("pointwise" in check(sfumo, device, g, y)) == (count > 4)


class RandomGraph:
    """Layers that may merge, which read any of the latest maps of their size."""

    def __init__(self, seed):
        self.g = Graph((1 + seed % 2, 1 + seed % 5, 9 + seed % 3, 21 + seed % 7), seed, opset=20)
        self.maps = [("x", self.g.shape[1])]

    def pick(self, choices):
        return choices[self.g.random.integers(len(choices))]

    def conv(self, x, c, outputs=None):
        outputs = outputs or self.pick([1, 3, 8, 16, 21, 32, c, c])
        groups = self.pick([1, 1, c]) if outputs == c else 1
        kernel = self.pick([1, 1, 3, 3, (1, 3), (3, 1)])
        if kernel == 3 and self.pick([0, 1]):
            return self.g.conv(pad(self.g, x, rim=1), c, outputs, group=groups), outputs
        return same(self.g, x, c, outputs, kernel, group=groups), outputs

    def linear(self, x, c):
        g, constant = self.g, self.pick([0.5, 2.0, 0.3, terms(self.g, c)])
        kind = self.pick(["Add", "Sub", "Mul", "Div"])
        return self.pick([norm(g, x, c), getattr(g, kind)(x, constant), g.Sub(constant, x)]), c

    def activation(self, x, c):
        g = self.g
        plain = getattr(g, self.pick(["Relu", "Tanh", "Mish", "Softsign", "Abs", "HardSwish"]))(x)
        return self.pick([plain, plain, swish(g, x), gelu(g, x), g.PRelu(x, terms(g, c))]), c

    def combination(self, x, c):
        g, (other, count) = self.g, self.pick(self.maps[-5:])
        if count not in (1, c) or self.pick([0, 0, 1]):
            other, _ = self.conv(other, count, c)
        other = self.pick([other] * 4 + [g.GlobalAveragePool(other), g.Slice(other, [0], [1], [2])])
        kind = self.pick(["Add", "Add", "Add", "Sub", "Mul", "Max"])
        return getattr(g, kind)(*self.pick([(x, other), (other, x)])), c

    def selection(self, x, c):
        g, first = self.g, self.pick(range(c))
        return self.pick(
            [
                (g.Gather(x, g.random.permutation(c), axis=1), c),
                (channels(g, x, first, c), c - first),
                (pad(g, x, 1, 2), c + 3),
            ]
        )

    def siblings(self, x, c):
        (a, first), (b, second) = self.conv(x, c), self.conv(x, c)
        self.maps += [(a, first), (b, second)]
        return self.pick([(self.g.Concat(a, b, axis=1), first + second), (a, first)])

    def make(self):
        g = self.g
        steps = [self.conv, self.conv, self.linear, self.activation, self.selection, self.siblings]
        for _ in range(10):
            step = self.pick(steps + [self.combination] * 3)
            self.maps.append(step(*self.pick(self.maps[-2:] + self.maps[-1:] * 4)))
        x, c = self.maps[-1]
        if self.pick([0, 1]):
            shuffled = g.DepthToSpace(self.activation(*self.conv(x, c, 4 * c))[0], blocksize=2)
            enlarged, _ = self.conv(g.Resize(self.linear(x, c)[0], "", [1.0, 1, 2, 2]), c, c)
            y, _ = self.pick([self.linear, self.activation])(self.pick([shuffled, enlarged]), c)
            x = g.Sub(y, g.Resize(x, "", [1.0, 1, 2, 2], mode=self.pick(["nearest", "linear"])))
        return self.pick([x, self.linear(g.Slice(x, [1, 2], [-1, -3], [2, 3]), c)[0]])


@pytest.mark.parametrize(("device", "seed"), cases_on_devices(range(40), lambda seed: False))
def test_a_random_graph_agrees_with_its_plain_layers(sfumo, device, seed):
    graph = RandomGraph(seed)
    check(sfumo, device, graph.g, graph.make())
