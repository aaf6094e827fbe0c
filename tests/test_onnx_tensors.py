"""Views, reductions, products, normalisation and sampling, against ONNX Runtime."""

import math
import re

import numpy as np
import pytest
from conftest import cases_on_devices, compiles_slowly, device_ids, precisions
from graphs import Graph, assert_agrees, run_onnxruntime


def windows(g):
    """Attention in shifted windows, as exporters write it."""
    x = g.Transpose(g.Reshape(g.conv("x", 3, 20, 1), [2, 20, -1]), perm=[0, 2, 1])
    rolled = g.Reshape(x, [2, 8, 12, 20])
    rolled = g.Concat(g.Slice(rolled, [2], [8], [1]), g.Slice(rolled, [0], [2], [1]), axis=1)
    tokens = g.Transpose(g.Reshape(rolled, [2, 2, 4, 3, 4, 20]), perm=[0, 1, 3, 2, 4, 5])
    tokens = g.MatMul(g.Reshape(tokens, [12, 16, 20]), g.weights(60, 20).T)
    heads = g.Transpose(g.Reshape(tokens, [12, 16, 3, 2, 10]), perm=[2, 0, 3, 1, 4])
    q, k, v = (g.Gather(heads, i) for i in range(3))
    scores = g.Reshape(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), [2, 6, 2, 16, 16])
    scores = g.Reshape(g.Add(scores, g.weights(1, 6, 1, 16, 16) * 9), [12, 2, 16, 16])
    mixed = g.Transpose(g.MatMul(g.Softmax(scores), v), perm=[0, 2, 1, 3])
    back = g.Transpose(g.Reshape(mixed, [2, 2, 3, 4, 4, 20]), perm=[0, 1, 3, 2, 4, 5])
    return g.Add(x, g.Reshape(back, [2, 96, 20]))


def channel_attention(g):
    """Its sums are long enough to be split."""
    x = g.Reshape("x", [1, 2, 9, -1])
    x = g.Div(x, g.ReduceL2(x, axes=[-1]))
    return g.MatMul(g.Softmax(g.MatMul(x, g.Transpose(x, perm=[0, 1, 3, 2]))), g.Mul(x, 50.0))


def product(first, second, order=None):
    def build(g):
        a, b = (g.Slice("x", [0], [math.prod(shape)]) for shape in (first, second))
        a, b = g.Reshape(a, first), g.Reshape(g.Neg(b), second)
        return g.MatMul(g.Transpose(a, perm=order) if order else a, b)

    return [max(math.prod(first), math.prod(second))], build


def einsum(equation, *shapes):
    def build(g):
        terms = [g.Slice("x", [i], [i + math.prod(shape)]) for i, shape in enumerate(shapes)]
        return g.Einsum(*map(g.Reshape, terms, shapes), equation=equation)

    return [2000], build


def group_norm(g, x="x"):
    grouped = g.Reshape(x, [0, 3, -1])
    grouped = g.InstanceNormalization(grouped, np.ones(3), np.zeros(3))
    return g.Mul(g.Reshape(grouped, g.Shape(x)), g.weights(18, 1, 1))


def sampling(**attributes):
    def build(g):
        grid = g.Mul(g.conv("x", 19, 2, strides=[1, 2]), 0.9)
        return g.GridSample("x", g.Transpose(grid, perm=[0, 2, 3, 1]), **attributes)

    return [2, 19, 7, 11], build, 20


def assignment(*picks):
    """x[np.ix_(*picks)] = -x[np.ix_(*picks)], as exporters write it."""
    indices = np.stack(np.meshgrid(*picks, indexing="ij"), -1)
    return MAP, lambda g: g.ScatterND("x", indices, g.Neg(g.GatherND("x", indices)))


def large_mask(g):
    """It compares the 64 pixels of each of 1,100 windows, and is too large to fold."""
    regions = g.ScatterND(
        np.zeros((1100, 64)), [[7], [1099]], g.random.integers(3, size=(2, 64)) / 1
    )
    gaps = g.Sub(g.Unsqueeze(regions, [1]), g.Unsqueeze(regions, [2]))
    return g.ReduceSum(g.Mul("x", g.Where(g.Not(g.Equal(gaps, 0.0)), -100.0, gaps)), [2])


def grid_for_each_group(g):
    """The grid repeats within the channels of a large map, as DySample's does."""
    x = g.Relu(g.Resize("x", "", [1.0, 1.0, 250.0, 240.0]))
    x = g.Add(g.Reshape(x, [1, 2, 9, 250, 240]), g.random.normal(size=(1, 2, 1, 250, 240)))
    return g.ReduceMax(g.Abs(x), axes=[1])


MAP = [2, 19, 5, 37]
CASES = {
    "windows": ([2, 3, 8, 12], windows),
    "channel_attention": ([1, 18, 64, 66], channel_attention),
    "product": product([2, 3, 70, 21], [2, 3, 21, 75]),
    "product_repeats": product([2, 1, 3, 9, 17], [4, 1, 17, 33]),
    "product_transposed": product([3, 40, 13], [3, 40, 2], [0, 2, 1]),
    "einsum_heads": einsum("b h i d, b h j d -> b h i j", [2, 3, 9, 8], [2, 3, 11, 8]),
    "einsum_masks": einsum("bqc,bchw->bqhw", [2, 5, 12], [2, 12, 6, 7]),
    "einsum_three": einsum("...ij,jk,kKz->...Ki", [2, 3, 4, 5], [5, 6], [6, 7, 2]),
    "einsum_trace": einsum("iji,aj->a", [4, 5, 4], [3, 5]),
    "group_norm": ([2, 18, 9, 31], group_norm),
    "instance_norm": (MAP, lambda g: g.InstanceNormalization("x", g.weights(19), g.weights(19))),
    "sampling": sampling(),
    "sampling_cubic": sampling(mode="cubic", padding_mode="reflection"),
    "sampling_nearest": sampling(mode="nearest", padding_mode="border", align_corners=1),
    "argmax": (MAP, lambda g: g.Cast(g.ArgMax(g.Relu("x"), axis=1), to=1)),
    "argmin_last": (
        MAP,
        lambda g: g.Cast(g.ArgMin(g.Relu("x"), axis=3, select_last_index=1), to=1),
    ),
    "slice_assignment": assignment(range(2), range(3, 11)),
    "scattered_assignment": assignment([1], [4, -1, 0], [2, 3]),
    "large_mask": ([64], large_mask),
    "repeated": ([3, 1, 5], lambda g: g.Mul(g.Expand("x", [3, 20, 5]), g.weights(20, 1))),
    "grid_for_each_group": ([1, 18, 1, 1], grid_for_each_group),
    "long_softmax": ([1, 20000], lambda g: g.Mul(g.Softmax("x"), 1000.0)),
    "old_softmax": (MAP, lambda g: g.LogSoftmax("x", axis=2), 11),
}
for axis in range(4):
    CASES[f"softmax_{axis}"] = (MAP, lambda g, axis=axis: g.Softmax("x", axis=axis))
for i, kind in enumerate(["L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare"]):
    axes = [i % 4, (i + 1 + i // 4) % 4]
    CASES[kind] = (MAP, lambda g, kind=kind, axes=axes: getattr(g, "Reduce" + kind)("x", axes=axes))
QUICK_DEVICES = [name for name in device_ids() if not compiles_slowly(name)]
ON_SLOW_COMPILERS = {"long_softmax"}  # cases.c has each kernel


def check(sfumo, g, output, array, device, *options):
    g.save(output, sfumo.folder / "model.onnx")
    expected = run_onnxruntime(g.model(output), array)
    for precision in precisions(device):
        words = ("--precision", precision, *options)
        got = sfumo.apply("infer --model model.onnx", array, device, *words)
        assert_agrees(got, expected, precision)


def noise(g):
    """Numbers that f16 holds, so that no precision has other ties."""
    return g.random.normal(size=g.shape).astype(np.float16).astype(np.float32)


@pytest.mark.parametrize(
    ("device", "name"),
    [("reference", name) for name in CASES]
    + cases_on_devices(CASES, ON_SLOW_COMPILERS.__contains__),
)
def test_operators(sfumo, device, name):
    shape, build, *opset = CASES[name]
    g = Graph(shape, opset=opset[0] if opset else 13)
    check(sfumo, g, build(g), noise(g), device)


def random_shape(random, count):
    shape = [1] * random.integers(1, 9)
    for prime in (2, 3, 5, 7):
        while count % prime == 0:
            shape[random.integers(len(shape))] *= prime
            count //= prime
    shape[-1] *= count
    return shape


def random_step(g, x, shape):
    """One operator on a view, and the new shape."""
    random, axis = g.random, int(g.random.integers(len(shape)))
    length = shape[axis]

    def resized(length):
        return [*shape[:axis], int(length), *shape[axis + 1 :]]

    match random.integers(12):
        case 0 | 1 | 2:
            shape = random_shape(random, math.prod(shape))
            return g.Reshape(x, shape), shape
        case 3 | 4 | 5:
            order = random.permutation(len(shape)).tolist()
            return g.Transpose(x, perm=order), [shape[i] for i in order]
        case 6:
            start, step = int(random.integers(length)), int(random.choice([1, 1, 2, -1]))
            part = g.Slice(x, [start], [step * 10**9], [axis], [step])
            return part, resized(len(range(length)[start::step]))
        case 7:
            return g.Sub(x, g.ReduceMax(x, axes=[axis])), shape
        case 8:
            return g.Add(
                x, random.normal(size=np.where(random.integers(2, size=len(shape)), shape, 1))
            ), shape
        case 9:
            other = g.Reshape(g.Transpose(x), shape)
            return g.Concat(x, g.Mul(g.Add(other, x), 0.5), axis=axis), resized(2 * length)
        case 10:
            return g.Gather(x, random.integers(length, size=3), axis=axis), resized(3)
        case _:
            return g.MatMul(x, g.weights(6, shape[-1]).T), [*shape[:-1], 6]


def random_views(seed):
    g = Graph([2, 24, 6, 10], seed)
    x, shape = "x", g.shape
    for _ in range(12):
        if math.prod(shape) < 20000:
            x, shape = random_step(g, x, shape)
    return g, x


@pytest.mark.parametrize(("device", "seed"), cases_on_devices(range(20), lambda seed: False))
def test_chains_of_views(sfumo, device, seed):
    g, x = random_views(seed)
    check(sfumo, g, x, noise(g), device)


def layers_of(sfumo, g, output, *options):
    g.save(output, sfumo.folder / "model.onnx")
    np.save(sfumo.folder / "in.npy", noise(g))
    words = "infer", "--model", "model.onnx", "in.npy", "-o", "out.npy", "--device", "cpu"
    return sfumo(*words, "--explain", *options).stderr


def test_a_chain_of_views_is_one_move_and_a_round_trip_none(sfumo):
    g = Graph([1, 16, 8, 12])
    x = g.Transpose(g.Reshape("x", [1, 16, 2, 4, 3, 4]), perm=[0, 2, 4, 3, 5, 1])
    x = g.Reshape(g.Transpose(g.Reshape(x, [6, 16, 4, 4]), perm=[0, 2, 1, 3]), [24, 64])
    assert layers_of(sfumo, g, x).count("rearrange") == 1
    x = g.Transpose(g.Reshape(x, [2, 3, 4, 4, 4, 4]), perm=[2, 5, 0, 3, 1, 4])
    assert "rearrange" not in layers_of(sfumo, g, g.Reshape(x, g.shape))


@pytest.mark.parametrize("device", QUICK_DEVICES)
def test_shuffles_and_group_norms_run_in_tiles(sfumo, device):
    g = Graph([1, 3, 202, 190])
    x = g.Transpose(g.Reshape("x", [3, 101, 2, 95, 2]), perm=[4, 0, 2, 1, 3])
    x = g.Transpose(g.Reshape(g.Relu(x), [1, 4, 3, 101, 95]), perm=[0, 2, 1, 3, 4])
    x = group_norm(g, g.Pad(g.Reshape(x, [1, 12, 101, 95]), [0, 0, 0, 0, 0, 6, 0, 0]))
    x = g.ReduceMax(x, axes=[1])
    check(sfumo, g, x, noise(g), device, "--memory", "600K")
    assert re.search(r"\d tiles|\d bands", layers_of(sfumo, g, x, "--memory", "600K"))


def test_a_large_mean_leaves_the_variance_alone(sfumo, device):
    g = Graph([1, 18, 40, 50])
    g.save(g.InstanceNormalization("x", np.ones(18), np.zeros(18)), sfumo.folder / "model.onnx")
    array = noise(g) + 3000
    exact = array - array.mean((2, 3), np.float64, keepdims=True)
    got = sfumo.apply("infer --model model.onnx", array, device)
    assert np.abs(got - exact / exact.std((2, 3), keepdims=True)).max() < 1e-3
