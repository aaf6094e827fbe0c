"""Seeded random operators and types give ONNX Runtime's result, or are refused by name."""

import re

import numpy as np
import onnx
import pytest
from graphs import Graph, run_onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

import sfumo as sf

CASES = 100
INTEGERS = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]
RUNTIME_ERRORS = (
    runtime.Fail,
    runtime.InvalidArgument,
    runtime.InvalidGraph,
    runtime.NotImplemented,
    runtime.RuntimeException,
)


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Case:
    """Its methods that start with a capital add nodes, and return the output."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.shape = [self.pick(1, 2), self.pick(1, 4), self.pick(4, 7, 10), self.pick(5, 6, 10)]
        self.g = Graph(self.shape, seed, opset=self.pick(11, 13, 14, 18, 19, 21))

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def some(self, **choices):
        return {name: self.pick(*values) for name, values in choices.items() if self.pick(0, 1)}

    def input(self):
        if self.g.dtype == np.uint8:
            return self.random.integers(0, 256, self.shape, np.uint8)
        return self.random.normal(size=self.shape).astype(self.g.dtype)

    def typed(self, values, dtype):
        """A constant, as raw bytes or in its type's own field."""
        array, name = np.asarray(values).astype(dtype), f"typed{len(self.g.constants)}"
        listed = helper.make_tensor(name, code(dtype), array.shape, array.ravel().tolist())
        self.g.constants.append(self.pick(listed, numpy_helper.from_array(array, name)))
        return name

    def shown(self, constant):
        """Puts a constant's values into the output."""
        g = self.g
        column = g.Reshape(g.Cast(constant, to=TensorProto.FLOAT), [-1, 1])
        return g.Add(column, g.Mul(g.Reshape("x", [1, -1]), np.float32(0)))

    def with_axes(self, kind, since, x, axes, **attributes):
        if self.g.opset < since:
            return getattr(self.g, kind)(x, axes=axes, **attributes)
        return getattr(self.g, kind)(x, axes, **attributes)

    def axes(self, most=4):
        chosen = self.random.permutation(4)[: self.pick(*range(1, most + 1))]
        return [int(axis) - self.pick(0, 4) for axis in chosen]

    def IntegerConstants(self):
        g, dtype = self.g, self.pick(*INTEGERS, "i4", "i8", "i8")
        g.opset = max(g.opset, 14)
        low, high = max(np.iinfo(dtype).min, -(2**62)), min(np.iinfo(dtype).max, 2**31)
        x = self.typed(self.random.integers(*self.pick((low, high), (max(low, -9), 9)), 6), dtype)
        for _ in range(2):
            y = self.typed(self.random.choice([1, 2, 7, 100] + [-3, -7] * (low < 0), 6), dtype)
            kind = self.pick("Add", "Sub", "Mul", "Div", "Mod", "Max", "Min", "Abs", "Clip")
            others = {"Abs": [], "Clip": [self.typed(2, dtype), self.typed(90, dtype)]}
            flags = self.some(fmod=[1]) if kind == "Mod" and dtype != "i8" else {}
            x = getattr(g, kind)(x, *others.get(kind, [y]), **flags)
        return self.shown(g.Cast(x, to=code(self.pick(*INTEGERS[:4], dtype, dtype, "?"))))

    def Sizes(self):
        g, dtype = self.g, self.pick("f4", "f8")
        sizes = g.Cast(g.Sub(g.Shape("x"), [0, 0, self.pick(0, 20), 0]), to=code(dtype))
        factor = self.typed(self.pick(0.1, 0.3, 0.7, 1.1, 1 - 1e-9, 2.5), dtype)
        x = self.pick(g.Mul, g.Div, g.Sub)(sizes, factor)
        x = self.pick(g.Floor, g.Ceil, g.Identity, g.Neg, g.Abs)(g.Concat(x, sizes, axis=0))
        whole = g.Cast(x, to=TensorProto.INT64)
        whole = self.pick(g.Div, g.Mod, g.Max)(whole, [self.pick(-3, 2, 4)])
        return self.shown(g.Where(g.Equal(whole, [0]), g.Pow([3], [self.pick(0, 2)]), whole))

    def Bytes(self):
        g = self.g
        g.dtype, g.opset = np.dtype(np.uint8), max(g.opset, 14)
        scales = np.float32([1, 1, 2, 1.5])
        moves = [
            lambda x: x,
            lambda x: g.Transpose(x, perm=[0, 2, 3, 1]),
            lambda x: g.Pad(x, [0, 0, 1, 0, 0, 0, 0, 2], np.uint8(7)),
            lambda x: g.Concat(x, x, axis=self.pick(1, 2)),
            lambda x: g.MaxPool(x, kernel_shape=[2, 2]),
            lambda x: g.Clip(x, np.uint8(20), np.uint8(200)),
            lambda x: g.Max(x, np.uint8(90)),
            lambda x: g.Resize(x, "", scales, mode=self.pick("nearest", "linear")),
            lambda x: g.Cast(x, to=code(self.pick(*INTEGERS, "?"))),
            lambda x: self.pick(g.Add, g.Sub, g.Mul, g.Div)(x, np.uint8(7)),
        ]
        x = g.Cast(self.pick(*moves)("x"), to=TensorProto.FLOAT)
        return g.Cast(g.Div(x, np.float32(2)), to=code(self.pick(*["f4"] * 9, "u1")))

    def Floats(self):
        g = self.g
        kind = self.pick(TensorProto.BFLOAT16, TensorProto.FLOAT16, TensorProto.DOUBLE)
        g.opset = max(g.opset, 13)
        dtype = helper.tensor_dtype_to_np_dtype(kind)
        weights = self.typed(self.random.normal(size=self.shape[-1]), dtype)
        return g.Mul("x", g.Cast(weights, to=TensorProto.FLOAT))

    def window(self, **more):
        pads = [self.pick(0, 1) for _ in range(4)]
        padding = self.pick({}, {"pads": pads}, {"pads": pads}, {"auto_pad": "VALID"}, None)
        if padding is None:  # with dilations, sfumo follows the text and not the runtime
            more.pop("dilations", None)
            padding = {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER")}
        return padding | self.some(strides=[[1, 2], [2, 2], [2, 2], [1, 4]], **more)

    def Convolutions(self):
        g, groups = self.g, self.pick(1, self.shape[1])
        taps, settings = [self.pick(2, 3), self.pick(2, 3)], self.window(dilations=[[1, 2]])
        if self.pick(0, 1):
            weights = g.weights(2 * groups, self.shape[1] // groups, *taps)
            return g.Conv("x", weights, g.weights(2 * groups), group=groups, **settings)
        if "SAME" in settings.get("auto_pad", ""):  # beyond the kernel, sfumo follows the text
            settings["strides"] = [self.pick(1, 2), 2]
        if "auto_pad" not in settings and settings.get("strides") == [2, 2]:
            settings |= self.some(output_padding=[[1, 0], [1, 1]])
        return g.ConvTranspose("x", g.weights(self.shape[1], 2, *taps), group=groups, **settings)

    def Pools(self):
        kind = self.pick("MaxPool", "AveragePool")
        more = {"storage_order": [1]} if kind == "MaxPool" else {"count_include_pad": [1]}
        if kind == "MaxPool" or self.g.opset >= 19:
            more["dilations"] = [[1, 2]]
        taps = [self.pick(2, 3), self.pick(2, 3)]
        return getattr(self.g, kind)("x", kernel_shape=taps, **self.window(ceil_mode=[1], **more))

    def Resizing(self):
        g, mode = self.g, self.pick("nearest", "linear", "cubic")
        transforms = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
        settings = self.some(
            coordinate_transformation_mode=transforms + ["half_pixel_symmetric"] * (g.opset > 18),
            nearest_mode=["round_prefer_ceil", "floor", "ceil"],
        )
        if mode == "cubic":
            settings |= self.some(cubic_coeff_a=[-0.5], exclude_outside=[1])
        if mode != "nearest" and g.opset >= 18:
            settings |= self.some(antialias=[1])
        none = np.float32([])
        scales = np.float32([1, 1, self.pick(0.5, 1, 1.05, 1.5, 2), self.pick(0.75, 1.08, 2, 3)])
        sizes = [*self.shape[:2], self.pick(1, 3, 16), self.pick(4, 9)]
        return g.Resize("x", none, *self.pick([scales], [none, sizes]), mode=mode, **settings)

    def Means(self):
        return self.with_axes("ReduceMean", 18, "x", self.axes(), **self.some(keepdims=[0]))

    def Sampling(self):
        g, axes = self.g, self.axes(2)
        starts = [self.pick(0, 1, -2, 99, -(2**63)) for _ in axes]
        steps = [self.pick(1, 2, -1) for _ in axes]
        ends = [
            self.pick(-1, 3, 2**63 - 1) if step > 0 else self.pick(-99, 2**63 - 1) for step in steps
        ]
        pads = [0, 0, self.pick(-1, 0, 2), 1, 0, 0, self.pick(0, 1), self.pick(-1, 2)]
        return self.pick(
            lambda: g.Slice("x", starts, ends, axes, steps),
            lambda: g.Gather("x", self.pick(0, [-1, 0], [[0], [-1]]), axis=axes[0]),
            lambda: g.Pad("x", pads, mode=self.pick("constant", "edge", "reflect")),
            lambda: g.Concat("x", g.weights(*self.shape), "x", axis=axes[0]),
            lambda: g.Tile("x", [self.pick(1, 2) for _ in range(4)]),
            lambda: g.Flatten("x", axis=axes[0]),
            lambda: self.with_axes("Unsqueeze", 13, "x", axes),
        )()

    def Arithmetic(self):
        g = self.g
        shape = [self.pick(length, 1) for length in self.shape][self.pick(0, 1, 2, 3, 4) :]
        other = self.random.uniform(0.5, 2, shape)
        x = g.Sigmoid("x")
        if self.pick(0, 0, 1):
            x = g.Reshape(x, [1, *self.shape])
        kind = self.pick(g.Add, g.Sub, g.Mul, g.Div, g.Max, g.Min, g.Sum)
        x = kind(*self.pick([x, other], [other, x]))
        return self.pick(
            lambda: g.Clip(x, *self.pick([0.6, 1.5], ["", 1.0], [1.5, 0.6])),
            lambda: self.pick(g.Elu, g.LeakyRelu)(g.Neg(x), **self.some(alpha=[0.3, 2.0])),
            lambda: g.HardSigmoid(x, **self.some(alpha=[-0.3, 0.5], beta=[0.1])),
            lambda: g.PRelu(g.Neg(x), other),
        )()


@pytest.mark.parametrize("family", [name for name in vars(Case) if name[0].isupper()])
def test_equal_or_refused(tmp_path, family):
    refusals, agreed = [], 0
    for seed in range(CASES):
        case = Case(seed)
        model = case.g.model(output := getattr(case, family)())
        (port,) = model.graph.output
        port.CopyFrom(helper.make_empty_tensor_value_info(output))
        onnx.save(model, path := tmp_path / f"{seed}.onnx")
        array = case.input()
        try:
            expected = run_onnxruntime(model, array).astype(np.float32)
        except RUNTIME_ERRORS:  # it lacks some types
            continue
        try:
            got = sf.infer(array, model=path, device="cpu")
        except ValueError as error:
            refusals.append(str(error))
            continue
        text = f"seed {seed}: {onnx.printer.to_text(model.graph)}"
        assert got.shape == expected.shape, text
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-4, err_msg=text)
        agreed += 1
    assert all(re.search(r"\.onnx: [a-z]+\d+: ", refusal) for refusal in refusals), refusals
    assert agreed > CASES * 0.6, refusals


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize("transform", ["half_pixel", "half_pixel_symmetric", "asymmetric"])
def test_the_nearest_pixel_is_the_runtimes(tmp_path, transform, rounding):
    """At many of these lengths, exact arithmetic would pick its neighbour."""
    g = Graph([1, 1, 1, "w"], opset=19)
    settings = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
    rows = [g.Resize("x", "", "", [1, 1, 1, length], **settings) for length in range(1, 40)]
    g.save(output := g.Concat(*rows, axis=3), tmp_path / "m.onnx")
    for length in range(1, 30):
        row = np.arange(length, dtype=np.float32).reshape(1, 1, 1, -1)
        got = sf.infer(row, model=tmp_path / "m.onnx", device="cpu")
        np.testing.assert_array_equal(got, run_onnxruntime(g.model(output), row))


def on_bytes(build):
    def with_input_of_bytes(g):
        g.dtype = np.dtype(np.uint8)
        return build(g)

    return with_input_of_bytes


def sparse(g):
    values = numpy_helper.from_array(np.float32([2]), "weights")
    g.sparse.append(helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([1])), [4]))
    return g.Add("x", "weights")


def of_type(kind):
    def build(g):
        g.constants.append(helper.make_tensor("weights", kind, [1], [1]))
        return g.Add("x", g.Cast("weights", to=TensorProto.FLOAT))

    return build


def as_float(g, x):
    return g.Add("x", g.Cast(x, to=TensorProto.FLOAT))


@pytest.mark.parametrize(
    ("build", "saying"),
    [
        (on_bytes(lambda g: g.Div("x", np.uint8(2))), "div0: Div on uint8 is not supported"),
        (on_bytes(lambda g: g.Add(np.uint8(2), "x")), "add0: Add on uint8 is not supported"),
        (on_bytes(lambda g: g.Neg(g.Cast("x", to=6))), "neg1: Neg on int32 is not supported"),
        (lambda g: g.Cast("x", to=TensorProto.INT32), "Cast from float to int32 is not"),
        (lambda g: g.Cast("x", to=TensorProto.BFLOAT16), "Cast from float to bfloat16 is not"),
        (lambda g: g.Add("x", 2), "add0: Add cannot take both float and int64"),
        (lambda g: as_float(g, g.ReduceMean(g.Shape("x"))), "ReduceMean on int64 is not"),
        (lambda g: as_float(g, g.Div(g.Shape("x"), 0)), "div1: Div divides an integer by 0"),
        (lambda g: as_float(g, g.Cast(300.0, to=TensorProto.UINT8)), "300 does not fit uint8"),
        (lambda g: as_float(g, np.uint64(2**63)), "a uint64 of 2^63 or more is not supported"),
        (of_type(TensorProto.INT4), "weights: ONNX's data type 22 is not supported: it is int4"),
        (sparse, "weights: sparse initializers are not supported"),
        (lambda g: g.Add("x", g.DequantizeLinear(np.int8(1), 0.5)), "operators: DequantizeLinear"),
        (lambda g: g.Relu("x", alpha=0.5), "relu0: Relu of opset 13 with the attribute 'alpha'"),
        (lambda g: g.Add("x", [1.0], axis=0), "add0: Add of opset 13 with the attribute 'axis'"),
        (lambda g: g.Pad("x", [0] * 4, mode=1), "pad0: Pad of opset 13 with the attribute 'mode'"),
        (lambda g: g.conv(g.Unsqueeze("x", [2, 3]), 4, 1, auto_pad="VALID", pads=[1] * 4), "both"),
        (lambda g: g.Add("x", "x", "x"), "add0: Add takes at most 2 inputs"),
        (lambda g: g.Relu("x", domain="com.example"), "unsupported operators: com.example.Relu"),
        (lambda g: g.Crop("x", domain="ncnn"), "unsupported operators: ncnn.Crop"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_is_not_heeded_is_refused(sfumo, build, saying):
    g = Graph([1, 4])
    g.save(build(g), sfumo.folder / "m.onnx")
    np.save(sfumo.folder / "in.npy", np.ones((1, 4), g.dtype))
    sfumo.fails("infer", "--model", "m.onnx", "in.npy", "-o", "out.npy", status=1, saying=saying)
