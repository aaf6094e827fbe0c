"""However a network is cut, and wherever its maps live, the result is that of the whole."""

import re

import numpy as np
import pytest
from conftest import cases_on_devices, precisions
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


BLOCKS = [dense, ragged_dense, partial, gate, odd_slices, joined_twice, valley, pooled, dilated]


def upscaler(blocks, seed=0):
    g = Graph([1, 3, "rows", "columns"], seed)
    x = first = g.conv("x", 3, WIDTH, **SAME)
    for block in blocks:
        x = block(g, x)
    last = g.conv(g.Add(x, first), WIDTH, 12, **SAME)
    return g.model(g.DepthToSpace(last, blocksize=2, mode="CRD"))


def random_upscaler(seed):
    random = np.random.default_rng(seed)
    picks = [seed % len(BLOCKS), *random.integers(0, len(BLOCKS), 4)]
    return upscaler([BLOCKS[i] for i in random.permutation(picks)], seed)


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


@pytest.mark.parametrize(
    ("device", "seed"), cases_on_devices(range(len(BLOCKS)), lambda seed: seed == 0)
)
def test_random_networks_agree_however_they_are_cut(sfumo, device, seed):
    model, picture = random_upscaler(seed), noise(261 + seed, 33 + 2 * seed, seed)
    expected = expected_of(model, picture)
    for precision in precisions(device):
        options = [device, "--precision", precision]
        got, plan = upscale(sfumo, model, picture, *options)
        assert "1 tile of" in plan and "bands" not in plan
        assert_agrees(got, expected, precision)
        got, tiled = upscale(sfumo, model, picture, *options, "--tile", 19)
        assert "tiles of" in tiled
        assert_agrees(got, expected, precision)
        for share in 0.3, 0.2:
            got, banded = upscale(
                sfumo, model, picture, *options, "--memory", int(share * arena(plan))
            )
            assert "bands of" in banded and repetition(banded) == 1
            assert_agrees(got, expected, precision)


def test_dense_blocks_copy_nothing(sfumo):
    _, plan = upscale(sfumo, upscaler([dense, dense, gate]), noise(9, 11), "cpu")
    assert len(re.findall(r" in place +->", plan)) == 6
    assert not re.search(r" (join|gather) +->", plan)
