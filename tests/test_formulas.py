"""The functions of a network's pointwise layers, against their definitions."""

import math

import numpy as np
import pytest
from conftest import cases_on_devices, compiles_slowly, device_ids, precisions
from graphs import Graph, assert_agrees, run_onnxruntime

erf = np.vectorize(math.erf)


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def gelu(x):
    return x * (1 + erf(x / math.sqrt(2))) / 2


def mish(x):
    return x * np.tanh(np.logaddexp(0, x))


# What the graph computes, and its definition.
GROUPS = {
    "activations": {
        "sigmoid": (lambda g, x: g.Sigmoid(x), sigmoid),
        "swish": (lambda g, x: g.Mul(g.Sigmoid(x), x), lambda x: x * sigmoid(x)),
        "mish": (lambda g, x: g.Mish(x), mish),
        "gelu": (lambda g, x: g.Gelu(x), gelu),
    },
    "spelled_out": {
        "mish": (lambda g, x: g.Mul(x, g.Tanh(g.Softplus(x))), mish),
        "gelu": (lambda g, x: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5), gelu),
        "halved": (lambda g, x: g.Mul(g.Mul(0.5, x), g.Add(1.0, g.Erf(g.Mul(x, 0.5**0.5)))), gelu),
        "normal": (
            lambda g, x: g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0),
            lambda x: 1 + erf(x / 2**0.5),
        ),
        "not_gelu": (
            lambda g, x: g.Mul(x, g.Add(g.Erf(g.Div(x, 1.4)), 1.0)),
            lambda x: x * (1 + erf(x / np.float32(1.4))),
        ),
        "hard_swish": (
            lambda g, x: g.Mul(x, g.HardSigmoid(x, alpha=1 / 6)),
            lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
        ),
        "not_hard_swish": (
            lambda g, x: g.Mul(x, g.HardSigmoid(x)),
            lambda x: x * np.clip(x / 5 + 0.5, 0, 1),
        ),
    },
    "curves": {
        "tanh": (lambda g, x: g.Tanh(x), np.tanh),
        "erf": (lambda g, x: g.Erf(x), erf),
        "softplus": (lambda g, x: g.Softplus(x), lambda x: np.logaddexp(0, x)),
        "elu": (lambda g, x: g.Elu(x), lambda x: np.where(x < 0, np.expm1(np.minimum(x, 0)), x)),
        "exp": (lambda g, x: g.Exp(g.Min(x, 9.0)), lambda x: np.exp(np.minimum(x, 9))),
        "log": (lambda g, x: g.Log(g.Abs(x)), lambda x: np.log(abs(x))),
        "sin": (lambda g, x: g.Sin(x), np.sin),
        "root": (lambda g, x: g.Pow(g.Abs(x), -0.5), lambda x: abs(x) ** -0.5),
        "power": (lambda g, x: g.Pow(g.Abs(x), 0.3), lambda x: abs(x) ** 0.3),
    },
    "steps": {
        "round": (lambda g, x: g.Round(x), np.rint),
        "ceil": (lambda g, x: g.Ceil(x), np.ceil),
        "sign": (lambda g, x: g.Sign(x), np.sign),
        "modulo": (lambda g, x: g.Mod(x, -3.0), lambda x: x % -3),
        "where": (
            lambda g, x: g.Where(g.And(g.Greater(x, -1.0), g.Not(g.Less(2.0, x))), x, 7.0),
            lambda x: np.where((x > -1) & (x <= 2), x, 7),
        ),
        "count": (
            lambda g, x: g.Cast(g.Xor(g.Equal(x, 0.5), g.LessOrEqual(x, 4.0)), to=1),
            lambda x: (x == 0.5) ^ (x <= 4),
        ),
    },
}


@pytest.mark.parametrize(
    ("device", "group"),
    [
        *cases_on_devices(GROUPS, lambda group: False),
        *(("cpu:baseline", group) for group in GROUPS if "cpu:baseline" not in device_ids()),
    ],
)
def test_a_function_keeps_to_its_definition(sfumo, device, group):
    sizes = np.r_[np.geomspace(1e-3, 3e3, 200), np.arange(1, 801) / 64].astype(np.float16)
    x = np.stack([sizes, -sizes]).astype(np.float32)[None, None]
    g = Graph(x.shape, opset=20)
    results = [build(g, "x") for build, _ in GROUPS[group].values()]
    g.save(g.Concat(*results, axis=1), sfumo.folder / "m.onnx")
    for precision in precisions(device):
        got = sfumo.apply("infer --model m.onnx", x, device, "--precision", precision)
        tolerance = 2e-3 if precision == "fp16" else 5e-6
        for plane, (name, (_, define)) in zip(got[0], GROUPS[group].items(), strict=True):
            expected = define(x[0, 0].astype(np.float64))
            np.testing.assert_allclose(plane, expected, tolerance, tolerance, err_msg=name)


def test_the_ends_of_exp_and_log(sfumo):
    x = np.float32([[0, -1, 1e-42, 1e-30, 3e38, np.inf, -np.inf, np.nan, 80, -80, 100, -200]])
    g = Graph(x.shape)
    g.save(g.Concat(g.Exp("x"), g.Log("x"), axis=0), sfumo.folder / "m.onnx")
    with np.errstate(all="ignore"):
        expected = np.concatenate([np.exp(x), np.log(x)])
    np.testing.assert_allclose(sfumo.apply("infer --model m.onnx", x), expected, 2e-5)


def test_a_rectifier_takes_the_logarithm_of_zero(sfumo):
    g = Graph((1, 2))
    g.save(g.Relu(g.Log("x")), sfumo.folder / "m.onnx")
    got = sfumo.apply("infer --model m.onnx", np.float32([[0, math.e]]))
    np.testing.assert_allclose(got, [[0, 1]], 1e-6)


def test_a_quotient_that_is_rounded_stays_exact(sfumo, device):
    x = np.arange(0, 41 * 64, 41, np.float32)[None]
    assert (np.floor(x * np.float32(1 / 41)) != x / 41).any()
    g = Graph(x.shape)
    g.save(g.Floor(g.Div("x", 41.0)), sfumo.folder / "m.onnx")
    np.testing.assert_array_equal(sfumo.apply("infer --model m.onnx", x, device), x / 41)


@pytest.mark.parametrize("device", [name for name in device_ids() if not compiles_slowly(name)])
def test_channels_that_pad_stay_finite(sfumo, device):
    """They hold zeros, whose logarithm would spoil the next convolution's sums."""
    g = Graph((1, 3, 9, 9))
    y = g.Log(g.Conv("x", g.random.uniform(0.5, 1, (21, 3, 3, 3))))
    y = g.conv(g.Div(y, g.MaxPool(y, kernel_shape=[3, 3], pads=[1] * 4)), 21, 5)
    x = g.random.uniform(0.5, 1, g.shape).astype(np.float32)
    g.save(y, sfumo.folder / "m.onnx")
    for precision in precisions(device):
        got = sfumo.apply("infer --model m.onnx", x, device, "--precision", precision)
        assert_agrees(got, run_onnxruntime(g.model(y), x), precision)
