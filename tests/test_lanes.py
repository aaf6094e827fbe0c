"""Expressions that the CPU runs in bytes and words give the reference's bytes."""

import random

import cv2
import numpy as np
import pytest
from conftest import compiles_slowly, device_ids

import sfumo as sf

CPUS = [name for name in device_ids() if name.startswith("cpu")]
FORMS = [
    *["(@ + @)", "(@ - @)", "(@ * @)", "(-@)", "abs(@)", "abs(@ - @)", "min(@, @)", "max(@, @)"],
    *["max(@ - @, 0)", "min(@ + @, 255)", "min(@ + @, 300)", "clip(@, 3, 200)", "(255 - @)"],
    *["(@ < @)", "(@ <= @)", "(@ == @)", "(@ != @)", "((@ > @) & ~(@ >= @))", "(@ > @) * 255"],
    *["where(@ > @, @, @)", "where(@ <= @, @, 0)", "where(@, 0, @)", "(@ > level)", "(@ < 99.5)"],
    *["(@ & 60)", "(@ | @)", "(@ ^ @)", "(@ // 7)", "(@ % 10)", "round(@ / 3)", "round(@ / 4)"],
    *["floor(@ * 0.3)", "(@ * @ / 255)", "(@ * m + @ * (255 - m))", "(@ * 0.5)", "min(level, @)"],
    *["round((@ * m + (255 - m) * @) / 255)", "round((b * 255 + (@ - b) * m) * (1/255))"],
    *[
        "round((x * m + b * (256 - m)) / 255)",
        "round(@ / max(@, 1))",
        "((x >= 9) & (x < 200))",
        "((b >= step) & (b <= 40000))",
    ],
]
LEAVES = [*"xxxxbbbmm", "x[0]", "x[1]", "b[2]", "0", "1", "7", "-3", "255", "256", "step", "level"]
TYPES = {"u8": np.uint8, "u16": np.uint16, "s16": np.int16, "f32": np.float32, "f16": np.float16}


def draw(rng, depth):
    if not depth or rng.random() < 0.15:
        return rng.choice(LEAVES)
    first, *rest = rng.choice(FORMS).split("@")
    return first + "".join(draw(rng, depth - 1) + part for part in rest)


def picture(rng, dtype, shape):
    """Half of its samples are at the ends of the ranges, or next to them."""
    edges = np.array([0, 1, 127, 128, 254, 255, 256, 32767, 32768, 65535])
    noise = rng.integers(0, 65536, shape)
    return np.where(rng.random(shape) < 0.5, rng.choice(edges, shape), noise).astype(dtype)


def assert_agrees(device, text, x, **further):
    further = {name: value for name, value in further.items() if name in text}
    got, expected = (
        sf.Pipeline(text, on, inputs=further)(x, **further) for on in (device, "reference")
    )
    got, expected = (np.where(each == each, each, 9).tobytes() for each in (got, expected))
    assert got == expected, text


@pytest.mark.parametrize("device", CPUS)
def test_random_expressions_on_integers(device):
    rng, pixels = random.Random(2), np.random.default_rng(2)
    for _ in range(1500):
        kind = rng.choice(["u8"] * 4 + ["u16", "s16"])
        shape = 2, rng.choice([5, 140, 401]), 3
        parts = [
            f"({draw(rng, rng.randint(1, 2))})[0]" if rng.random() < 0.3 else "x[2]"
            for _ in range(3)
        ]
        text = f"[{', '.join(parts)}]" if rng.random() < 0.2 else draw(rng, rng.randint(1, 4))
        assert_agrees(
            device,
            f"calc --expr '{text}' --type {rng.choice([kind, kind, *TYPES])}",
            picture(pixels, TYPES[kind], shape),
            b=picture(pixels, TYPES[rng.choice([kind, "u8"])], shape),
            m=picture(pixels, np.uint8, shape[:2]),
            step=picture(pixels, rng.choice([np.uint8, np.int16]), [1]),
            level=np.float32([rng.choice([-0.5, 0, 17, 127.5, 255, 255.5, 7e4, np.nan, -np.inf])]),
        )


@pytest.mark.parametrize("device", CPUS)
@pytest.mark.parametrize("divisor", [2, 3, 7, 10, 2.5, 255, 256, 257, 1000, 65535])
def test_quotients_of_all_words(device, divisor):
    words = np.arange(65536, dtype=np.uint16).reshape(16, -1)
    for dividend in "x", "min(x, 65025)", "min(x, 255)":
        for text in f"{dividend} / {divisor}", f"floor({dividend} * (1 / {divisor}))":
            assert_agrees(device, f"calc --expr '{text}' --type u16", words)


@pytest.mark.parametrize("device", CPUS)
@pytest.mark.parametrize("offset", [0, 1, 16])
@pytest.mark.parametrize("gap", [0, 5])
def test_results_that_are_written_past_the_cache(device, offset, gap):
    rgb = np.random.default_rng(3).integers(0, 256, (1030, 4099, 3), np.uint8)
    row = rgb[0].size + gap
    for text, expected in [
        ("color --to bgr", rgb[..., ::-1]),
        ("calc --expr [x[1],x[0],x[2]] --type u8", rgb[..., [1, 0, 2]]),
        ("calc --expr 255-x --type u8", ~rgb),
    ]:
        rows = np.full(offset + 1030 * row, 7, np.uint8)[offset:].reshape(1030, row)
        out = rows[:, : rgb[0].size].reshape(rgb.shape)
        sf.Pipeline(text, device)(rgb, out=out)
        assert np.array_equal(out, expected)
        assert (rows[:, rgb[0].size :] == 7).all()


@pytest.mark.parametrize("device", [name for name in device_ids() if not compiles_slowly(name)])
@pytest.mark.parametrize("space", ["bgr", "hsv", "hls", "lab", "ycrcb"])
def test_shortcuts_give_what_their_expressions_give_for_all_colours(device, space):
    """A fourth channel keeps the CPU from its shortcut. GPUs divide in a way of their own."""
    rgba = np.arange(1 << 24, dtype="<u4").view(np.uint8).reshape(4096, 4096, 4)
    for source, rows in ("rgb", rgba), ("bgr", rgba[::61]):
        text = f"color --from {source} --to {space}"
        got = sf.Pipeline(text, device)(cv2.cvtColor(rows, cv2.COLOR_RGBA2RGB))
        assert np.array_equal(got, cv2.cvtColor(sf.Pipeline(text, "cpu")(rows), cv2.COLOR_RGBA2RGB))


@pytest.mark.parametrize("device", CPUS)
@pytest.mark.parametrize("offset", [0, 1, 4])
def test_floats_that_are_written_past_the_cache(device, offset):
    grey = np.random.default_rng(4).integers(0, 256, (801, 4099), np.uint8)
    out = np.zeros(offset + 4 * grey.size, np.uint8)[offset:].view(np.float32).reshape(grey.shape)
    sf.Pipeline("calc --expr x/2", device)(grey, out=out)
    assert np.array_equal(out, grey / 2)
