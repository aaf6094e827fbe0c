"""Upscalers of well-known shapes with seeded weights, for machines that lack the real ones."""

from pathlib import Path

import numpy as np

from models import LEAKY, Layer, write_ncnn


class Builder:
    """Each method appends a layer of ncnn's, and returns the name of its result."""

    def __init__(self) -> None:
        self.layers = [Layer("Input", [], ["in"])]
        self.channels = {"in": 3}
        self.random = np.random.default_rng(1)

    def add(self, kind: str, inputs: list[str], settings: dict[int, object], count: int = 0) -> str:
        name = f"b{len(self.layers)}"
        self.layers.append(Layer(kind, inputs, [name], settings))
        self.channels[name] = count or self.channels[inputs[0]]
        return name

    def weigh(self, taps: int, gain: float) -> None:
        """Gives the last layer weights that keep the size of its input, times `gain`."""
        layer = self.layers[-1]
        shape = layer[0], self.channels[layer.inputs[0]], taps, taps
        summed = np.prod(shape[1:]) / (layer[3] ** 2 if layer.kind == "Deconvolution" else 1)
        weights = self.random.normal(0, gain * (2 / summed) ** 0.5, shape)
        layer.settings[2 if layer.kind == "InnerProduct" else 6] = weights.size
        layer.arrays = [weights, self.random.normal(0, 0.05, layer[0])]

    def conv(self, x: str, count: int, taps: int = 3, stride: int = 1, pad: int = 0) -> str:
        x = self.add(
            "Convolution", [x], {0: count, 1: taps, 3: stride, 4: pad, 5: 1, **LEAKY}, count
        )
        self.weigh(taps, 1)
        return x

    def convs(self, x: str, *counts: int) -> str:
        for count in counts:
            x = self.conv(x, count)
        return x

    def deconv(self, x: str, count: int, taps: int = 2, pad: int = 0) -> str:
        x = self.add("Deconvolution", [x], {0: count, 1: taps, 3: 2, 4: pad, 5: 1, **LEAKY}, count)
        self.weigh(taps, 1)
        return x

    def linear(self, gain: float = 1, bias: float = 0) -> None:
        """Takes the last layer's rectifier away, and scales and shifts its result."""
        layer = self.layers[-1]
        layer.settings = {key: value for key, value in layer.settings.items() if key not in LEAKY}
        layer.arrays = [layer.arrays[0] * gain, layer.arrays[1] * gain + bias]

    def excite(self, x: str) -> str:
        count, gate = self.channels[x], self.add("Pooling", [x], {0: 1, 4: 1})
        for outputs, activation in (count // 8, 1), (count, 4):
            gate = self.add("InnerProduct", [gate], {0: outputs, 1: 1, 9: activation}, outputs)
            self.weigh(1, 1)
        return self.add("Scale", [x, gate], {0: -233})

    def skip(self, x: str, earlier: str, margin: int) -> str:
        cropped = self.add("Crop", [earlier, x], {0: margin, 1: margin})
        return self.add("Eltwise", [cropped, x], {0: 1})


def upconv7() -> Path:
    net = Builder()
    net.deconv(net.convs("in", 16, 32, 64, 128, 128, 256), 3, taps=4, pad=3)
    net.linear(0.1, 0.5)
    return write_ncnn(net.layers, "seeded_upconv_7")


def compact(channels: int, depth: int) -> Path:
    net, x = Builder(), "in"
    for _ in range(1 + depth):
        x = net.conv(x, channels, pad=1)
        net.linear()
        x = net.add("PReLU", [x], {0: channels})
        net.layers[-1].arrays = [net.random.uniform(0, 0.3, channels)]
    x = net.conv(x, 12, pad=1)
    net.linear(0.1)
    x = net.add("PixelShuffle", [x], {0: 2}, 3)
    net.add("BinaryOp", [x, net.add("Interp", ["in"], {0: 1, 1: 2.0, 2: 2.0})], {0: 0})
    return write_ncnn(net.layers, f"seeded_compact_{channels}x{depth}")


def cunet() -> Path:
    net = Builder()
    top = net.convs("in", 32, 64)
    x = net.excite(net.convs(net.conv(top, 64, 2, 2), 128, 64))
    doubled = net.deconv(net.conv(net.skip(net.deconv(x, 64), top, 4), 64), 3, taps=4, pad=3)
    net.linear(0.1, 0.5)
    top = net.convs(doubled, 32, 64)
    middle = net.excite(net.convs(net.conv(top, 64, 2, 2), 64, 128))
    x = net.excite(net.convs(net.conv(middle, 128, 2, 2), 256, 128))
    x = net.excite(net.convs(net.skip(net.deconv(x, 128), middle, 4), 64, 64))
    x = net.convs(net.skip(net.deconv(x, 64), top, 16), 64, 3)
    net.linear(0.1)
    net.skip(x, doubled, 20)
    return write_ncnn(net.layers, "seeded_cunet")
