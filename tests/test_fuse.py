"""sfumo.fuse, against the same functions run by NumPy on float32."""

import collections
import math
import pickle

import numpy as np
import pytest
from test_python import noise, same

import sfumo as sf

RGB, GREY = noise(11, 19, 3), noise(11, 19)


def edges(image, mask):
    g = sf.gray(image)
    dx, dy = sf.sobel(g, dx=1, type="f32"), sf.sobel(g, dy=1, type="f32")
    return np.where(mask > 0, np.sqrt(dx * dx + dy * dy), 0)


def stages_of(fused, *arguments):
    text = fused.explain(*arguments).splitlines()[0]
    return [part.split()[0] for part in text.split(" | ")[1:] if part[0].isalpha()]


def on_cpu(function, **settings):
    return sf.fuse(function, device="cpu", **settings)


def test_stages_and_arithmetic_become_one_pipeline(device):
    fused = sf.fuse(device=device)(edges)
    same(fused(RGB, GREY > 99), edges(RGB, GREY > 99))
    assert stages_of(fused, RGB, GREY) == ["gray;", "sobel", "sobel", "calc"]
    assert f"\ndevice: {device.split(':')[0]}" in fused.explain(RGB, GREY)


GAINS = np.float32([0.5, 1, 2])

ON_FLOATS = [
    lambda a, g: (a - 100) * 0.25 / (a + 1) + abs(-a) % 7 - a // 3,
    lambda a, g: 2 - np.square(a) + a**2 + np.floor(a / 3) + np.ceil(a / 7) + np.trunc(3 - a / 9),
    lambda a, g: np.round(a / 4) + np.round(a / 7, 1) + (a / 3).clip(9, 40) + np.clip(a, None, 7),
    lambda a, g: a * g[..., None] * GAINS + g[:, :, None],
    lambda a, g: np.minimum(a[..., 0], g) - np.maximum(a[:, :, -1], 77),
    lambda a, g: np.stack([g, a[..., 1] * 2, np.zeros_like(g)], axis=-1),
    lambda a, g: np.concatenate([a[..., ::-1], a[..., [1]]], axis=2) + 1,
    lambda a, g: g[1:, ::-2] - (g * 2)[:-1, ::2] + a[1:, ::2, 0],
    lambda a, g: (g > 50) & ~(g >= 200) | np.logical_and(g, a[..., 0] == 3),
    lambda a, g: a - a[2, 3] + g[4, 5],
    lambda a, g: (a * 0.7).astype(np.uint8),
    lambda a, g: (50 - a * 0.7).astype(np.int16).astype(np.float32) * a.shape[2] * g.ndim,
    lambda a, g: np.clip(np.rint(a * 1.3), 0, 255).astype("u1"),
    lambda a, g: sf.calc(a, "x * k - other", other=g, k=2) + sf.Pipeline("box | box")(a),
    lambda a, g: sf.blur(np.dstack([a, g]), sigma=1, alpha="weighted") * 2,
]


@pytest.mark.parametrize("function", ON_FLOATS)
def test_arithmetic_is_numpys_on_float32(function):
    a, g = RGB.astype("f4"), GREY.astype("f4")
    same(on_cpu(function)(a, g), function(a, g))


def test_the_other_functions_are_close_to_numpys():
    def function(g):
        return np.exp(g / 99) + np.log(g + 1) + np.arctan2(g, 9) + np.hypot(g, 3) + g**0.3

    np.testing.assert_allclose(on_cpu(function)(GREY), function(GREY.astype("f4")), rtol=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, g: np.where(g[..., None] > 99, a, 7),
        lambda a, g: np.dstack([np.maximum(a[..., 2], g), ~g, g & 15, np.clip(g, 9, 99)]),
        lambda a, g: np.where(g > 9, np.uint8(255), np.uint8(0)),
        lambda a, g: (g > 99)[::2],
        lambda a, g: (g, {"same": g, "flipped": a[::-1]}),
    ],
)
def test_choices_keep_their_type(function):
    got, expected = on_cpu(function)(RGB, GREY), function(RGB, GREY)
    np.testing.assert_equal(got, expected)
    assert getattr(got, "dtype", None) == getattr(expected, "dtype", None)


def test_integers_neither_wrap_nor_broadcast_as_rows():
    same(on_cpu(lambda a, g: a - g)(RGB, GREY), RGB - GREY[..., None].astype("f4"))
    same(on_cpu(lambda g: (g * 2).astype("u1"))(GREY), np.minimum(GREY, 127) * 2 + (GREY > 127))
    with pytest.raises(ValueError, match=r"shapes \(11, 19\) and \(19,\)"):
        on_cpu(lambda g: g * np.arange(19))(GREY)


def test_numbers_trace_again_only_as_options_or_on_another_branch():
    traces = []

    @sf.fuse(device="cpu")
    def step(image, level, *, size):
        traces.append(1)
        soft = sf.box(image, size=(size, 1))
        return np.where(soft > np.sqrt(level * 2), soft, 0) if level > 0 else soft / math.exp(level)

    for level, size, count in [(9.0, 3, 1), (5e3, 3, 1), (8.0, 5, 2), (0.0, 3, 3), (7e3, 3, 3)]:
        soft = sf.box(GREY, size=(size, 1))
        expected = np.where(soft > math.sqrt(level * 2), soft, 0) if level else soft.astype("f4")
        same(step(GREY, level, size=size), expected)
        assert len(traces) == count
    fill = on_cpu(lambda g, value: np.where(g > 9, g, value))
    assert [fill(GREY, value).dtype for value in (3, 300, 4)] == ["u1", "f4", "u1"]


def test_captured_arrays_and_matrices_are_read_at_each_call():
    dark = GREY.copy()
    fused = on_cpu(lambda m, g, t: np.where(dark > t, g * m[1, 0], g - dark))
    for t, m in [(50, np.eye(2)), (90, np.full((2, 2), 3.0))]:
        dark //= 2
        g = GREY.astype("f4")
        same(fused(m, GREY, t), np.where(dark > t, g * np.float32(m[1, 0]), g - dark))


def test_a_value_that_is_used_twice_is_computed_once():
    def function(g):
        root = np.sqrt(g)
        return sf.box(root + 1) - sf.box(root + 1) * root

    fused = on_cpu(function)
    same(fused(GREY), function(GREY.astype("f4")))
    assert stages_of(fused, GREY) == ["calc", "calc", "box;", "calc"]
    assert fused.explain(GREY).splitlines()[0].count("sqrt") == 1


def test_long_functions_are_cut_to_calcs_limits():
    def function(g):
        total = sum(sf.box(g, size=(size, 1)) for size in range(1, 21))
        for _ in range(150):
            total += total * 0.01
        return total

    same(on_cpu(function)(GREY.astype("f4")), function(GREY.astype("f4")))


@sf.fuse(device="cpu")
def split(image, level):
    return image > level, image * 2


def test_results_go_to_out_and_functions_nest_and_pickle():
    mask = np.empty(GREY.shape, bool)
    got, twice = pickle.loads(pickle.dumps(split))(GREY, 99, out=(mask, None))
    assert got is mask
    same(mask, GREY > 99)
    same(on_cpu(lambda g: split(g, 9)[1] + 1)(GREY), twice + 1)


def test_arrays_come_and_go_in_lists_and_named_tuples():
    pair = collections.namedtuple("Pair", "low high")
    ends = on_cpu(lambda frames: pair(np.minimum(*frames), np.maximum(*frames)))
    same(ends([GREY, GREY[::-1]]).high, np.maximum(GREY, GREY[::-1]))
    same(on_cpu(lambda g: ends(pair(g, g[::-1])).low)(GREY), np.minimum(GREY, GREY[::-1]))


def test_a_batch_is_traced_for_one_item():
    stack = noise(2, 11, 19, 3)
    expected = np.stack([edges(item, GREY) for item in stack])
    same(on_cpu(edges, batch="nchw")(stack.transpose(0, 3, 1, 2), GREY), expected)


def add_in_place(g):
    g += 1
    return g


@pytest.mark.parametrize(
    ("function", "saying"),
    [
        (np.sin, "np.sin"),
        (lambda g: np.fft.fft2(g), "np.fft.fft2"),
        (lambda g: g - g.mean(), r"\.mean"),
        (lambda g: np.add.reduce(g), "np.add.reduce"),
        (lambda g: g if g > 0 else -g, "`if`"),
        (lambda g: np.asarray(g), "needs an array's samples"),
        (lambda g: g[g > 0], "indexing by an array"),
        (lambda g: np.stack([g, g]), "axis=-1"),
        (lambda g: sf.box(g, out=GREY), "out="),
        (lambda g: sf.Pipeline("a = box; a | box")(g), "with names"),
        (lambda g: 3, "returns 3"),
        (add_in_place, "in place"),
    ],
)
def test_what_cannot_be_fused_is_named(function, saying):
    with pytest.raises((TypeError, AttributeError), match=f"cannot fuse.*{saying}"):
        on_cpu(lambda g: function(g))(GREY)
