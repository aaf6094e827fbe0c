"""Seeded random layers give ncnn's result, or are refused by name."""

import re

import numpy as np
import pytest
from ncnn_nets import BFLOAT_TAG, FLOAT_TAG, HALF_TAG, TABLE_TAG, Net

import sfumo as sf

CASES = 120
UNSET = -233


class RandomNet(Net):
    """Its methods that are named after a layer add one, with the blobs that it needs."""

    def __init__(self, seed):
        super().__init__(seed)
        shape = [self.pick(1, 2, 3, 4, 8), self.pick(1, 4, 6, 7, 9), self.pick(1, 5, 6, 8, 13)]
        self.planes = self.random.normal(size=shape).astype(np.float32)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def some(self, choices, chance=0.5):
        """Gives each parameter one of its choices, or leaves it out."""
        chosen = [key for key in choices if self.random.random() < chance]
        return "".join(f" {key}={self.pick(*choices[key])}" for key in chosen)

    def list(self, key, values):
        words = ",".join(map(str, values))
        return self.pick(f" {-23300 - key}={len(values)},{words}", f" {key}={words},")

    def sizes(self, shape):
        keys = [[0], [1, 0], [2, 1, 0], [2, 11, 1, 0]][len(shape) - 1]
        return " ".join(f"{key}={length}" for key, length in zip(keys, shape, strict=True))

    def blob(self, *dimensions):
        """The input, reshaped to one of those numbers of dimensions; and its shape."""
        c, h, w = self.planes.shape
        shapes = [(c * h * w,), self.pick((c, h * w), (c * h, w)), (c, h, w)]
        shapes.append(self.pick((c, 1, h, w), (1, c, h, w), (c, h, w, 1)))
        shape = shapes[self.pick(*dimensions or (1, 2, 3, 4)) - 1]
        return (0 if len(shape) == 3 else self.add("Reshape", [0], self.sizes(shape))), shape

    def constant(self, shape):
        if self.pick(0, 1):
            self.floats(np.prod(shape), 0.2)
            return self.add("MemoryData", [], self.sizes(shape))
        self.tagged(self.random.uniform(0.2, 0.6, np.prod(shape)), self.pick(0, HALF_TAG))
        return self.add("MemoryData", [], self.sizes(shape) + " 21=0")

    def weighted(self, count, outputs, bias_key):
        """Adds weights, and returns the parameters of a bias and an activation."""
        tag = self.pick(0, HALF_TAG, BFLOAT_TAG, FLOAT_TAG, TABLE_TAG)
        self.tagged(self.random.normal(size=count) / np.sqrt(count / outputs), tag)
        if bias := self.pick(0, 1):
            self.floats(outputs)
        activation = self.pick(0, 0, 1, 2, 3, 4, 6, self.pick(0, 5))
        terms = self.list(10, self.pick([0.25, 0.5], [1, 2]))
        return f" 0={outputs} {bias_key}={bias} 9={activation}{terms}"

    def strides_within(self, key, across, down):
        """With longer ones, ncnn's SAME padding may write out of bounds."""
        return f" {key}={self.pick(1, across)} {key + 10}={self.pick(1, down)}"

    def convolution(self, kind, more):
        x, shape = self.blob(1, *[3] * 15)
        groups = self.pick(1, shape[0], 2 - shape[0] % 2) if "DepthWise" in kind else 1
        outputs, across = groups * self.pick(1, 1, 3), self.pick(1, 2, 3)
        down = self.pick(across, 1, 3)
        count = outputs * shape[0] // groups * across * down
        words = f"1={across} 11={down} 6={count}" + (f" 7={groups}" if groups > 1 else "")
        words += self.some({2: [1, 2], 12: [1, 2]} | more, 0.25)
        pads = self.some({4: [0, 1, 2], 14: [0, 2], 15: [0, 1], 16: [1, 3], 3: [2, 3], 13: [1, 2]})
        same = f" 4={self.pick(-233, -234)}{self.strides_within(3, across, down)}"
        words += self.pick(pads, pads, same)
        self.add(kind, [x], words + self.weighted(count, outputs, 5))

    def Convolution(self):
        self.convolution(self.pick("Convolution", "ConvolutionDepthWise"), {18: [0.0, 0.5, -1]})

    def Deconvolution(self):
        more = {18: [0, 1], 19: [0, 1], 20: [0, 0, 9], 21: [0, 8]}
        self.convolution(self.pick("Deconvolution", "DeconvolutionDepthWise"), more)

    def InnerProduct(self):
        x, shape = self.blob(1, 2, 2, 3, 4)
        inputs = shape[1] if len(shape) == 2 and self.pick(0, 1, 1) else np.prod(shape)
        outputs = self.pick(1, 3, 8)
        words = self.weighted(inputs * outputs, outputs, 1)
        self.add("InnerProduct", [x], f"2={inputs * outputs}{words}")

    def Pooling(self):
        across, down, mode = self.pick(1, 2, 3), self.pick(1, 2, 3), self.pick(0, 0, 1, 2, 3)
        words = f"1={across} 11={down} 5={mode}{self.some({0: [1], 6: [1]})}"
        strides = self.some({2: [2, 3], 12: [1, 2]})
        words += strides if mode < 2 else self.strides_within(2, across, down)
        words += self.some({3: [1], 13: [0, 1], 14: [0, 2], 15: [1]}, 0.2)
        words += self.pick(*[""] * 6, " 4=1", " 7=1" + self.some({8: [1, 1, 2], 18: [1]}, 0.9))
        self.add("Pooling", [self.blob(2, *[3] * 19)[0]], words)

    def Crop(self):
        x, shape = self.blob()
        keys = [(0, 3, 6), (1, 4, 7), (13, 14, 15), (2, 5, 8)]
        keys = [keys[i] for i in [[0], [1, 0], [3, 1, 0], [3, 2, 1, 0]][len(shape) - 1]]
        words, like = "", self.pick(0, 0, 1)
        for (offset, size, margin), length in zip(keys, shape, strict=True):
            words += self.some({offset: [1, length // 3]}) if length > 2 else ""
            words += "" if like else f" {size}={self.pick(UNSET, 1, 2, 99)}"
            words += self.some({margin: [1]}) if length > 2 and not like else ""
        smaller = [max(length // 2, 1) for length in shape][self.pick(0, len(shape) > 2) :]
        self.add("Crop", [x, self.constant(smaller)] if like else [x], words)

    def CropByLists(self):
        x, shape = self.blob()
        axes = self.random.permutation(len(shape))[: self.pick(1, 2, 4)]
        words = self.list(11, [axis - self.pick(0, len(shape)) for axis in axes])
        if self.pick(0, 0, 1):
            axes, words = range(len(shape)), ""
        starts = [self.pick(0, UNSET, shape[axis] // 3, -shape[axis] // 2) for axis in axes]
        ends = [self.pick(0, UNSET, 2**31 - 1, -(shape[axis] // 3), shape[axis]) for axis in axes]
        self.add("Crop", [x], words + self.list(9, starts) + self.list(10, ends))

    def Concat(self):
        x, shape = self.blob()
        axis = self.pick(*range(-len(shape), len(shape)))
        other = list(shape)
        other[axis] = self.pick(1, 3)
        blobs = [x, self.add("TanH", [x]), self.constant(other)]
        self.add("Concat", list(self.random.permutation(blobs)), f"0={axis}")

    def BinaryOp(self):
        x, shape = self.blob()
        kind = self.pick(*range(10))
        x = self.add("Sigmoid", [x])
        if self.pick(0, 0, 0, 1):
            self.add("BinaryOp", [x], f"0={kind} 1=1 2={self.pick(2, 0.5 if kind == 9 else -0.5)}")
            return
        other = [self.pick(length, length, 1) for length in shape][: self.pick(1, 2, 3, 4)]
        y = self.constant(self.pick(other, other, shape[-1:]))
        self.add("BinaryOp", self.pick([x, y], [y, x]), f"0={kind}")

    def Eltwise(self):
        x, shape = self.blob()
        blobs = [x, self.add("TanH", [x]), self.constant(shape)][: self.pick(2, 3)]
        factors = self.pick([0.5, -1.0, 1.0], [2, 1, -3])[: len(blobs)]
        self.add("Eltwise", blobs, self.some({0: [1, 1, 2]}) + self.pick("", self.list(1, factors)))

    def Interp(self):
        x, _ = self.blob(1, 2, 3, 3, 3, 3)
        factors = [0.7, 1.0, 1.1, 1.5, 2, 3.0]
        blobs, words = self.pick(
            ([x], self.some({1: factors, 2: factors}, 0.8)),
            ([x], self.some({1: factors, 2: factors}, 0.8)),
            ([x], f" 3={self.pick(1, 7, 22)} 4={self.pick(1, 6, 15)}"),
            ([x, 0], " 5=1"),
            ([x, 0], ' 9="*(1w,1.5),+(1h,2)"'),
            ([x], ' 9="min(*(0w,2),20)"'),
        )
        self.add("Interp", blobs, f"0={self.pick(1, 2, 3)}{words}{self.some({6: [1]}, 0.3)}")

    def Padding(self):
        x, shape = self.blob()
        kind, words = self.pick(0, 1, 2), self.some({5: [0.5, -2]})
        for keys, length in zip([(2, 3), (0, 1), (7, 8)], [*shape[::-1], 9, 9], strict=False):
            most = min(length - 1, 2) if kind == 2 else 2  # ncnn reflects only once
            words += self.some(dict.fromkeys(keys, range(most + 1)))
        self.add("Padding", [x], f"4={kind}{words}")

    def Reshape(self):
        x, old = self.blob()
        shape = list(self.random.permutation([*self.planes.shape, 1]))
        while len(shape) > 1 and self.pick(0, 1):
            shape[:2] = [shape[0] * shape[1]]
        shape[-1] = self.pick(0, shape[-1]) if shape[-1] == old[-1] else shape[-1]
        shape[self.random.integers(len(shape))] = -1
        self.add("Reshape", [x], self.sizes(shape))

    def expression(self, depth):
        if not depth:
            return self.pick("0w", "0h", "0d", "0c", "1w", "1c", "2", "3.0", "-7", "1.5", "0.3")
        unary = "abs neg sign square trunc ceil floor round cos sin erf tanh atan asinh"
        binary = "+ - * // max min / atan2 fmod remainder logaddexp"
        a, b = self.expression(depth - 1), self.expression(self.pick(0, depth - 1))
        return self.pick(
            f"{self.pick(*unary.split())}({a})",
            f"{self.pick(*binary.split())}({a},{b})",
            f"{self.pick('sqrt', 'rsqrt', 'log', 'log10', 'reciprocal')}(+(abs({a}),1))",
            f"{self.pick('and', 'or', 'xor', 'lshift', 'rshift')}(floor({a}),2)",
        )

    def CropByExpression(self):
        """The position of the one value that is left shows the expression's."""
        x, _ = self.blob()
        start = f"fmod(abs(*({self.expression(2)},7)),97)"
        words = f'19="{start}" 20="+({start},min(1w,1))" 21="0"'
        row = self.constant([97])
        words = re.sub(r"\b([01])([whdc])\b", lambda m: f"{int(m[1]) + 1}{m[2]}", words)
        self.add("Crop", [row, x, 0], words)

    def ReshapeByExpression(self):
        shape = self.pick("-1", "1h,-1", "*(1w,1h),1c", "1h,1c,1w", "0w,-1,1", "1c,1w,//(0w,0w),-1")
        self.add(
            "Reshape", [self.blob()[0], *[0] * ("1h" in shape or "1c" in shape)], f'6="{shape}"'
        )

    def PerChannel(self):
        x, shape = self.blob()
        kind, count = self.pick("BatchNorm", "PReLU", "Scale", "Gate"), shape[0]
        if kind == "Gate":
            self.add("Scale", [x, self.constant([count])], "0=-233")
            return
        count = self.pick(1, count) if kind == "PReLU" else count
        bias = kind == "Scale" and self.pick(0, 1)
        self.floats(count * (4 if kind == "BatchNorm" else 1 + bias), 0.1)
        more = self.some({1: [0.01]}) if kind == "BatchNorm" else " 1=1" * bias
        self.add(kind, [x], f"0={count}{more}")

    def Pointwise(self):
        kinds = dict.fromkeys(["Flatten", "Noop", "Sigmoid", "Swish", "TanH"], 0)
        kinds |= {"ReLU": 1, "ELU": 1, "Dropout": 1, "Clip": 2, "HardSigmoid": 2, "HardSwish": 2}
        kind = self.pick(*kinds)
        choices = [(0, [0.1, 0.3, 1]), (1, [0.2, 0.6, 2])]
        self.add(kind, [self.blob()[0]], self.some(dict(choices[: kinds[kind]])))

    def Curve(self):
        x, kind = self.blob()[0], self.pick("AbsVal", "Erf", "GELU", "Mish", "Softplus")
        if self.pick(0, 1, 1):
            self.add("UnaryOp", [self.add("Sigmoid", [x])], f"0={self.pick(*range(20))}")
        else:
            self.add(kind, [x], self.some({0: [1]} if kind == "GELU" else {}))

    def Shuffle(self):
        size = self.pick(1, 2, 3)
        x = self.add("Reorg", [0], f"0={size}{self.some({1: [1]})}")
        if self.pick(0, 1):
            self.add("PixelShuffle", [x], f"0={size}{self.some({1: [1]})}")


FAMILIES = [name for name in vars(RandomNet) if name[0].isupper()]


@pytest.mark.parametrize("family", FAMILIES)
def test_equal_or_refused(tmp_path, family):
    refusals = []
    for seed in range(CASES):
        net, folder = RandomNet(seed), tmp_path / str(seed)
        getattr(net, family)()
        folder.mkdir()
        net.save(folder)
        try:
            got = sf.infer(net.planes[None], model=folder / "m.param", device="cpu")[0]
        except ValueError as error:  # ncnn is not run, since some of these crash it
            refusals.append(str(error))
            continue
        expected = net.run_in_ncnn(folder, net.planes)
        if expected.ndim == 1:
            expected = expected[:, None, None]
        assert got.shape == expected.shape, net.text()
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4, err_msg=net.text())
    assert all(re.search(r"m\.param: l\d+: ", refusal) for refusal in refusals), refusals
    assert len(refusals) < CASES / 3, refusals


@pytest.mark.parametrize("family", FAMILIES)
def test_each_image_of_a_batch_runs_alone(tmp_path, family):
    compared = 0
    for seed in range(20):
        net, folder = RandomNet(seed), tmp_path / str(seed)
        getattr(net, family)()
        folder.mkdir()
        net.save(folder)
        batch = np.stack([net.planes, -net.planes[::-1], net.planes / 2])
        try:
            got = sf.infer(batch, model=folder / "m.param", device="cpu")
        except ValueError:
            continue
        alone = [sf.infer(one[None], model=folder / "m.param", device="cpu")[0] for one in batch]
        # A result that only the input's shape decides comes once.
        np.testing.assert_allclose(np.broadcast_to(got, np.shape(alone)), alone, 1e-4, 1e-4)
        compared += 1
    assert compared >= 8
