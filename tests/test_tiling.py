"""However a network is cut, and wherever its maps live, the result is that of the whole."""

import re

import numpy as np
import pytest
from conftest import cases_on_devices, compiles_slowly, device_ids, precisions
from graphs import Graph, assert_agrees, run_onnxruntime

WIDTH = 32  # channels between the blocks of a random network
SAME = {"pads": [1] * 4}


def channels(g, x, start, end):
    return g.Slice(x, [start], [end], [1])


def dense(g, x, growth=16):
    parts = [x]
    for i in range(3):
        joined = g.Concat(*parts, axis=1)
        parts.append(g.LeakyRelu(g.conv(joined, WIDTH + i * growth, growth, **SAME), alpha=0.2))
    return g.Add(x, g.conv(g.Concat(*parts, axis=1), WIDTH + 3 * growth, WIDTH, **SAME))


def ragged_dense(g, x):
    return dense(g, x, 6)


def partial(g, x):
    first = g.conv(channels(g, x, 0, 16), 16, 16, 5, pads=[2] * 4)
    return g.Concat(first, channels(g, x, 16, WIDTH), axis=1)


def gate(g, x):
    both = g.conv(x, WIDTH, 2 * WIDTH, 1)
    return g.Mul(channels(g, both, 0, WIDTH), g.Sigmoid(channels(g, both, WIDTH, 2 * WIDTH)))


def odd_slices(g, x):
    parts = [channels(g, x, 16, 27), channels(g, x, 3, 16), channels(g, x, 8, 16)]
    return g.conv(g.Concat(*parts, axis=1), WIDTH, WIDTH, **SAME)


def joined_twice(g, x):
    y = g.conv(x, WIDTH, WIDTH, **SAME)
    return g.conv(g.Add(g.Concat(x, y, axis=1), g.Concat(y, y, axis=1)), 2 * WIDTH, WIDTH, 1)


def valley(g, x):
    wider = g.Pad(x, [0, 0, 2, 2, 0, 0, 2, 2], mode="reflect")
    low = g.conv(g.conv(wider, WIDTH, 16, strides=[2, 2], **SAME), 16, 16, **SAME)
    high = g.ConvTranspose(low, g.weights(16, 16, 4, 4), strides=[2, 2], **SAME)
    rows_and_columns = g.Slice(g.Shape(x), [2], [4])
    high = g.Slice(high, [2, 2], g.Add(rows_and_columns, [2, 2]), [2, 3])
    return g.conv(g.Concat(x, high, axis=1), WIDTH + 16, WIDTH, 1)


def pooled(g, x):
    return g.Sub(x, g.MaxPool(x, kernel_shape=[5, 3], pads=[4, 1, 0, 1]))


def dilated(g, x):
    return g.Tanh(g.conv(x, WIDTH, WIDTH, dilations=[3, 1], pads=[3, 1, 3, 1]))


def joined_only(g, x):
    return g.Concat(g.Relu(channels(g, x, 16, WIDTH)), channels(g, x, 0, 16), axis=1)


def swollen(g, x):
    """Much memory behind a long reach, which no small tile could hold."""
    x = g.conv(g.Relu(g.conv(x, WIDTH, 256, 1)), 256, WIDTH, 1)
    tall = g.AveragePool(x, kernel_shape=[61, 1], pads=[30, 0, 30, 0])
    return g.Add(x, g.AveragePool(tall, kernel_shape=[1, 31], pads=[0, 15, 0, 15]))


BLOCKS = [dense, ragged_dense, partial, gate, odd_slices, joined_twice, valley, pooled, dilated]


def upscaler(blocks, seed=0):
    g = Graph([1, 3, "rows", "columns"], seed)
    x = first = g.conv("x", 3, WIDTH, **SAME)
    for block in blocks:
        x = block(g, x)
    last = g.conv(g.Add(x, first), WIDTH, 12, **SAME)
    return g.model(g.DepthToSpace(last, blocksize=2, mode="CRD"))


def random_upscaler(seed):
    if not seed:  # few kernels
        return upscaler([swollen, joined_only])
    random = np.random.default_rng(seed)
    picks = [*range(seed % 4, len(BLOCKS), 4), *random.integers(0, len(BLOCKS), 2)]
    return upscaler([swollen, *(BLOCKS[i] for i in random.permutation(picks))], seed)


def upscale(sfumo, model, picture, device, *options):
    """The result and the plan."""
    (sfumo.folder / "m.onnx").write_bytes(model.SerializeToString())
    np.save(sfumo.folder / "in.npy", picture)
    words = ["upscale", "in.npy", "-o", "out.npy", "--model", "m.onnx", "--white", "1"]
    plan = sfumo(*words, "--device", device, "--threads", 1, "--explain", *options).stderr
    assert "device: " + device.split(":")[0] in plan
    return np.load(sfumo.folder / "out.npy"), plan


def expected_of(model, picture):
    return run_onnxruntime(model, picture.transpose(2, 0, 1)[None])[0].transpose(1, 2, 0)


def arena(plan):
    return float(re.search(r"arena: +([0-9.]+) MiB", plan)[1]) * 2**20


def repetition(plan):
    return float(re.search(r"arithmetic: ([0-9.]+) times", plan)[1])


def noise(rows, columns, seed=0):
    return np.random.default_rng(seed).random((rows, columns, 3), np.float32)


@pytest.mark.parametrize(("device", "seed"), cases_on_devices(range(5), lambda seed: seed == 0))
def test_random_networks_agree_however_they_are_cut(sfumo, device, seed):
    model, picture = random_upscaler(seed), noise(261 + seed, 27 + 2 * seed, seed)
    expected = expected_of(model, picture)
    for precision in precisions(device):
        options = [device, "--precision", precision]
        got, plan = upscale(sfumo, model, picture, *options)
        assert "1 tile of" in plan
        assert "bands" not in plan
        assert_agrees(got, expected, precision)
        got, tiled = upscale(sfumo, model, picture, *options, "--tile", 99)
        assert "tiles of" in tiled
        assert_agrees(got, expected, precision)
        got, banded = upscale(sfumo, model, picture, *options, "--memory", int(arena(plan) / 5))
        assert "bands of" in banded
        assert repetition(banded) == 1
        assert_agrees(got, expected, precision)


def test_dense_blocks_copy_nothing(sfumo):
    _, plan = upscale(sfumo, upscaler([dense, ragged_dense, gate]), noise(9, 11), "cpu")
    assert len(re.findall(r" in place +->", plan)) == 6
    assert not re.search(r" (join|gather) +->", plan)


def lifted_by_the_brightest(g, x):
    return g.Add(x, g.GlobalMaxPool(x))


def lifted_by_the_mean(g, x):
    return g.Add(x, g.GlobalAveragePool(x))


def plain(block):
    g = Graph([1, 3, "rows", "columns"])
    return g.model(g.Resize(block(g, "x"), "", [1.0, 1, 2, 2]))


def is_quick(device):
    return not compiles_slowly(device) and not device.startswith("cpu:")


def slope(rows, columns):
    y, x = np.mgrid[:rows, :columns]
    return np.repeat((y / rows + x / columns)[..., None] / 4, 3, 2).astype(np.float32)


@pytest.mark.parametrize(
    "options",
    [[], ["--scale", 1.3], ["--scale", 4], ["--border", "wrap", "--width", 100], ["--tta"]],
    ids=str,
)
def test_blending_is_exact_where_the_overlap_covers_the_reach(sfumo, options):
    model = upscaler([])  # reaches 2 pixels, and 3 in two passes
    picture = np.dstack([noise(83, 131), noise(83, 131, 1)[..., :1] / 2 + 0.5])
    expected, _ = upscale(sfumo, model, picture, "cpu", *options)
    got, plan = upscale(sfumo, model, picture, "cpu", *options, "--tile", 61, "--overlap", 24)
    assert "not exact: blends" in plan
    assert_agrees(got, expected)


@pytest.mark.parametrize("device", [name for name in device_ids() if is_quick(name)])
def test_what_sees_all_and_does_not_fit_is_blended_without_seams(sfumo, device):
    model, picture = plain(lifted_by_the_brightest), slope(401, 515)
    whole, plan = upscale(sfumo, model, picture, device, "--precision", "fp32")
    assert "blends" not in plan
    memory = ["--memory", int(arena(plan) / 8)]
    got, plan = upscale(sfumo, model, picture, device, "--precision", "fp32", *memory)
    assert int(re.search(r"not exact: blends (\d+) overlapping", plan)[1]) >= 4
    error = got - whole
    assert np.abs(error[-50:, -50:]).max() < 1e-5
    assert error[0, 0, 0] < -0.1
    for axis in 0, 1:  # butted tiles would step by a third or more of the largest error
        assert np.abs(np.diff(error, axis=axis)).max() < np.abs(error).max() / 40


def test_a_picture_that_outgrows_an_axis_of_the_model_is_blended(sfumo):
    def flattened(g, x):  # as an exported GroupNorm does, here to 96 numbers for each pixel
        wide = g.Concat(*[x] * 32, axis=1)
        back = g.Reshape(g.Reshape(wide, [0, 1, -1]), g.Shape(wide))
        return channels(g, back, 0, 3)

    picture = slope(830, 850)
    got, plan = upscale(sfumo, plain(flattened), picture, "cpu")
    assert "not exact: blends" in plan
    assert_agrees(got, picture.repeat(2, 0).repeat(2, 1))


def test_few_means_stay_exact_and_many_are_blended(sfumo):
    picture = noise(150, 330)
    for count in 1, 24:
        model = upscaler([dilated, lambda g, x: g.Tanh(lifted_by_the_mean(g, x))] * count)
        whole, plan = upscale(sfumo, model, picture, "cpu")
        got, plan = upscale(sfumo, model, picture, "cpu", "--memory", int(arena(plan) * 0.7))
        assert ("blends" in plan) == (count > 1) != ("passes for means" in plan)
        assert np.abs(got - whole).max() < (0.1 if count > 1 else 1e-4) * np.abs(whole).max()


def test_a_wasteful_plan_is_refused_with_the_memory_that_it_needs(sfumo):
    model, picture = upscaler([dilated] * 40), noise(150, 420)
    whole, _ = upscale(sfumo, model, picture, "cpu")
    words = ["upscale", "in.npy", "-o", "no.npy", "--model", "m.onnx", "--device", "cpu"]
    said = sfumo(*words, "--threads", 1, "--memory", "2M", status=1).stderr
    assert "repeat most of its work" in said
    assert "--overlap" in said
    needed = int(re.search(r"needs --memory (\d+)M", said)[1])
    got, plan = upscale(sfumo, model, picture, "cpu", "--memory", f"{needed}M")
    assert re.search(r"tiles of \d+x300 output pixels, in \d+ bands", plan)
    assert 1 < repetition(plan) <= 2
    assert arena(plan) <= needed * 2**20
    assert_agrees(got, whole)
    sfumo.fails(*words, "--tile", 30, "--overlap", 16, status=2, saying="more than half")
    np.save(sfumo.folder / "in.npy", np.zeros((1500, 1500, 3), np.uint8))
    sfumo.fails(*words, "--tile", 16, status=2, saying="leave --tile out, or add --overlap")


def test_deep_networks_keep_rows_instead_of_repeating_them(sfumo):
    model, picture = upscaler([dense] * 12), noise(300, 90)
    whole, plan = upscale(sfumo, model, picture, "cpu")
    got, plan = upscale(sfumo, model, picture, "cpu", "--memory", int(arena(plan) / 2))
    assert "bands of" in plan
    assert repetition(plan) == 1
    assert_agrees(got, whole)
