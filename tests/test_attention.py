"""The layers of transformers, against their definitions in NumPy."""

import numpy as np
import pytest
from conftest import cases_on_devices, device_ids, precisions
from graphs import Graph, assert_agrees, run_onnxruntime


def softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def pad_to(x, multiple):
    return np.pad(
        x, [(0, 0)] * 3 + [(0, -n % m) for n, m in zip(x.shape[3:], multiple, strict=True)]
    )


def cut(x, window, grid):
    """[image][head][channel][y][x] to [image][row][column][head][pixel][channel]."""
    (rows, columns), (h, w) = np.array(x.shape[3:]) // window, window
    if grid:
        x = x.reshape(*x.shape[:3], h, rows, w, columns).transpose(0, 4, 6, 1, 3, 5, 2)
    else:
        x = x.reshape(*x.shape[:3], rows, h, columns, w).transpose(0, 3, 5, 1, 4, 6, 2)
    return x.reshape(*x.shape[:4], h * w, -1)


def join(windows, shape, window, grid):
    joined = np.empty(np.prod(shape))
    joined[cut(np.arange(joined.size).reshape(shape), window, grid)] = windows
    return joined.reshape(shape)


def overlapping(x, window, keys):
    margins = [((k - w) // 2, (k - w + 1) // 2) for k, w in zip(keys, window, strict=True)]
    x = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0)] * 3 + margins), keys, (3, 4))
    x = x[:, :, :, :: window[0], :: window[1]].transpose(0, 3, 4, 1, 5, 6, 2)
    return x.reshape(*x.shape[:4], np.prod(keys), -1)


def attend_to_pixels(qkv, bias, window, shift=(0, 0), key_window=None, grid=0, multiple=None):
    """As Swin does: roll the map, and mask the pairs of which only one has wrapped around."""
    height, width = qkv[0].shape[3:]
    q, k, v = (np.roll(pad_to(x, multiple or window), np.negative(shift), (3, 4)) for x in qkv)
    y, x = np.indices(q.shape[3:])
    wrapped = (y >= len(y) - shift[0]) + 2 * (x >= x.shape[1] - shift[1])
    wrapped = cut(wrapped[None, None, None], window, grid)
    k, v = (
        overlapping(x, window, key_window) if key_window else cut(x, window, grid) for x in (k, v)
    )
    scores = cut(q, window, grid) @ k.swapaxes(-1, -2) / np.sqrt(q.shape[2]) + bias
    if any(shift):
        scores = np.where(wrapped == wrapped.swapaxes(-1, -2), scores, -np.inf)
    result = join(softmax(scores) @ v, q.shape, window, grid)
    return np.roll(result, shift, (3, 4))[..., :height, :width]


def attend_crosswise(qkv, bias, window, shift, multiple):
    half = qkv.shape[2] // 2
    first = attend_to_pixels(qkv[:, :, :half], bias[:half], window, shift, multiple=multiple)
    second = attend_to_pixels(
        qkv[:, :, half:], bias[half:], window[::-1], shift[::-1], multiple=multiple
    )
    return np.concatenate([first, second], 1)


def attend_to_channels(qkv, temperature, window, grid=0):
    padded = [pad_to(x, window) for x in qkv]
    window = np.array(padded[0].shape[3:]) // window if grid else window
    q, k, v = (cut(x, window, grid).swapaxes(-1, -2) for x in padded)
    q, k = (x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-12) for x in (q, k))
    mixed = softmax(q @ k.swapaxes(-1, -2) * temperature) @ v
    result = join(mixed.swapaxes(-1, -2), padded[0].shape, window, grid)
    return result[..., : qkv.shape[4], : qkv.shape[5]]


def attention_graph(kind, heads, depth, size, constant, **attributes):
    g = Graph(["n", 3 * heads * depth, *size])
    parts = [g.Slice("x", [i * heads * depth], [(i + 1) * heads * depth], [1]) for i in range(3)]
    parts += [] if constant is None else [constant]
    return g, getattr(g, kind)(*parts, domain="sfumo", heads=heads, **attributes)


def check(sfumo, device, g, output, x, expected, options=""):
    g.save(output, sfumo.folder / "model.onnx")
    for precision in precisions(device):
        pictures = np.ascontiguousarray(x.transpose(0, 2, 3, 1), np.float32)
        pipeline = f"infer --model model.onnx {options}"
        assert_agrees(
            sfumo.apply(pipeline, pictures, device, "--precision", precision), expected, precision
        )


# Heads, their depth, the map's size, and the attributes.
WINDOWS = {
    "plain": (2, 16, (16, 24), {"window": (8, 8)}),
    "shifted": (6, 10, (24, 16), {"window": (8, 8), "shift": (4, 4)}),
    "large": (3, 30, (32, 48), {"window": (16, 16), "shift": (8, 8)}),
    "odd": (3, 7, (13, 20), {"window": (7, 7), "shift": (3, 2)}),
    "overlap": (2, 30, (32, 16), {"window": (16, 16), "key_window": (24, 24)}),
    "odd overlap": (2, 5, (9, 12), {"window": (3, 4), "key_window": (6, 5)}),
    "grid": (4, 16, (24, 40), {"window": (8, 8), "grid": 1}),
    "crossed": (
        6,
        30,
        (19, 37),
        {"window": (8, 32), "shift": (4, 16), "multiple": (32, 32), "crossed": 1},
    ),
    "whole": (3, 64, (1, 197), {}),
    "deep": (1, 200, (5, 7), {}),
    "single pixels": (2, 1, (3, 5), {"window": (1, 1)}),
}
CHANNELS = {
    "whole": (6, 10, (47, 71), {}),
    "wide": (3, 30, (37, 67), {}),
    "windows": (4, 16, (16, 24), {"window": (8, 8)}),
    "grid": (4, 16, (24, 40), {"window": (8, 8), "grid": 1}),
    "large grid": (1, 16, (96, 136), {"window": (2, 2), "grid": 1}),
    "odd": (3, 7, (13, 20), {"window": (5, 3)}),
    "deep": (1, 64, (5, 7), {}),
}


def on_devices(cases, *slowly_compiled):
    plain = [(name, case) for name in ("reference", "cpu:baseline") for case in cases]
    return pytest.mark.parametrize(
        ("name", "case"), plain + cases_on_devices(cases, slowly_compiled.__contains__)
    )


@on_devices(WINDOWS, "odd overlap")
def test_window_attention(sfumo, name, case):
    heads, depth, size, attributes = WINDOWS[case]
    random = np.random.default_rng(1)
    qkv = random.normal(size=(3, 2, heads, depth, *size)) * 1.5
    given = {"window": size} | attributes
    pixels = [np.prod(given.get(key, given["window"])) for key in ("window", "key_window")]
    bias = random.normal(size=(heads, *pixels)) if attributes else None
    attend = attend_crosswise if given.pop("crossed", 0) else attend_to_pixels
    expected = attend(qkv, 0 if bias is None else bias, **given).reshape(2, -1, *size)
    g, output = attention_graph("WindowAttention", heads, depth, size, bias, **attributes)
    check(sfumo, name, g, output, qkv.swapaxes(0, 1).reshape(2, -1, *size), expected)


@on_devices(CHANNELS)
def test_channel_attention(sfumo, name, case):
    heads, depth, size, attributes = CHANNELS[case]
    random = np.random.default_rng(2)
    qkv = random.normal(size=(3, 2, heads, depth, *size))
    qkv[1] += qkv[0, :, :, ::-1] * random.normal(size=(depth, 1, 1))
    temperature = random.uniform(2, 8, (heads, 1, 1))
    expected = attend_to_channels(qkv, temperature, **{"window": size} | attributes)
    g, output = attention_graph("ChannelAttention", heads, depth, size, temperature, **attributes)
    check(
        sfumo,
        name,
        g,
        output,
        qkv.swapaxes(0, 1).reshape(2, -1, *size),
        expected.reshape(2, -1, *size),
    )


def test_values_that_serve_twice_are_not_copied(sfumo):
    g = Graph([1, 5, 6, 7])
    x, weights = g.random.normal(size=g.shape), g.weights(30, 5, 1, 1)
    both = g.Conv("x", weights)
    q, k, v, again = (g.Slice(both, [i], [i + 10], [1]) for i in (0, 10, 20, 20))
    output = g.Mul(g.WindowAttention(q, k, v, domain="sfumo", heads=2), again)
    qkv = np.einsum("oi,niyx->noyx", weights[..., 0, 0], x).reshape(3, 1, 2, 5, 6, 7)
    expected = attend_to_pixels(qkv, 0, (6, 7)) * qkv[2]
    check(sfumo, "cpu", g, output, x, expected.reshape(1, 10, 6, 7))
    words = ("--model", "model.onnx", "in.npy", "-o", "again.npy", "--device", "cpu", "--profile")
    assert "gather" not in sfumo("infer", *words).stderr


@on_devices(["crossed"])
def test_scores_may_pass_the_range_of_fp16(sfumo, name, case):
    """Each pixel's query is its own key, and all have one length, so it sees only itself."""
    q, v = np.random.default_rng(3).normal(size=(2, 1, 6, 30, 19, 37))
    q *= 2000 / np.linalg.norm(q, axis=2, keepdims=True)
    g, output = attention_graph(
        "WindowAttention", 6, 30, (19, 37), np.zeros((6, 256, 256)), **WINDOWS[case][3]
    )
    x = np.concatenate([q, q, v], 1).reshape(1, -1, 19, 37)
    check(sfumo, name, g, output, x, v.reshape(1, -1, 19, 37))


@pytest.mark.parametrize("kind", ["WindowAttention", "ChannelAttention"])
@pytest.mark.parametrize("role", range(3))
@pytest.mark.parametrize("card", [name for name in device_ids() if "fp16" in precisions(name)])
def test_an_overflow_is_never_hidden(sfumo, card, kind, role):
    """Only one number overflows, and only a second run in fp32 comes this close."""
    qkv = np.random.default_rng(4).uniform(0.5, 1, (8, 8, 3, 32)).astype(np.float32)
    qkv[3, 3, role, 21] = -1e5
    g, output = attention_graph(kind, 2, 16, (8, 8), np.ones(2) if kind[0] == "C" else None)
    g.save(output, sfumo.folder / "model.onnx")
    pipeline, picture = "infer --model model.onnx", qkv.reshape(8, 8, -1)
    got = sfumo.apply(pipeline, picture, card, "--precision", "fp16")
    assert np.allclose(got, sfumo.apply(pipeline, picture, "reference"), rtol=2e-5, atol=0)


# The map's shape, the order of its axes, and the first axis that is normalised.
NORMS = {
    "channels": ((2, 60, 5, 7), (0, 2, 3, 1), -1),
    "many channels": ((1, 777, 3, 5), (0, 2, 3, 1), 3),
    "few channels": ((1, 3, 9, 33), (0, 2, 3, 1), -1),
    "columns": ((2, 3, 5, 21), (0, 1, 2, 3), -1),
    "images": ((2, 3, 5, 7), (0, 1, 2, 3), 1),
}


@on_devices(NORMS)
def test_layer_normalisation(sfumo, name, case):
    shape, order, axis = NORMS[case]
    g = Graph(shape, opset=17)
    x = (g.random.normal(size=shape) * 300 + 900).astype(np.float32)
    terms = g.random.normal(size=(2, *x.transpose(order).shape[axis:]))
    normalised = g.LayerNormalization(g.Transpose("x", perm=order), *terms, axis=axis)
    output = g.Transpose(normalised, perm=np.argsort(order).tolist())
    check(sfumo, name, g, output, x, run_onnxruntime(g.model(output), x))


@pytest.mark.parametrize(
    ("attributes", "saying"),
    [
        ({"window": (4, 4), "shift": (4, 0)}, "a shift of 4"),
        ({"window": (4, 4), "key_window": (3, 4)}, "with 3 keys"),
        ({"window": (4, 4), "multiple": (5, 4)}, "cannot cut 10 pixels"),
        ({"window": (0, 4)}, "its window must be two numbers"),
        ({"window": (2, 2)}, "its bias must be a constant of 32 numbers"),
    ],
)
def test_impossible_windows_are_refused(sfumo, attributes, saying):
    g, output = attention_graph(
        "WindowAttention", 2, 2, (8, 8), np.zeros((2, 16, 16)), **attributes
    )
    g.save(output, sfumo.folder / "model.onnx")
    np.save(sfumo.folder / "in.npy", np.zeros((8, 8, 12), np.float32))
    sfumo.fails(
        "infer", "--model", "model.onnx", "in.npy", "-o", "out.npy", status=1, saying=saying
    )
