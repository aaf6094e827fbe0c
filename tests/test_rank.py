"""Morphology and medians against OpenCV. The C tests extend the results to every device."""

import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from test_hidden import noise, on_terrain, repainted, run
from test_opencv import BORDERS, Case, types

import sfumo as sf

SHAPES = {"rect": cv2.MORPH_RECT, "ellipse": cv2.MORPH_ELLIPSE, "cross": cv2.MORPH_CROSS}
OPERATIONS = ["erode", "dilate", "open", "close", "gradient", "tophat", "blackhat"]


def apply(pipeline, picture):
    return sf.Pipeline(pipeline, device="cpu")(picture)


def stage(operation):
    return operation if operation in ("erode", "dilate") else f"morph --op {operation}"


def opencv(operation, picture, kernel, **settings):
    code = getattr(cv2, f"MORPH_{operation.upper()}")
    return cv2.morphologyEx(picture, code, kernel, **settings)


def windows(picture, side, **padding):
    """Along the last axis."""
    padded = np.pad(picture, [(side // 2,) * 2] * 2 + [(0, 0)] * (picture.ndim - 2), **padding)
    return sliding_window_view(padded, (side, side), (0, 1)).reshape(*picture.shape, -1)


def lower_median(samples):
    """Of those that are not NaN."""
    middle = np.maximum((~np.isnan(samples)).sum(-1, keepdims=True) - 1, 0) // 2
    return np.take_along_axis(np.sort(samples), middle, -1)[..., 0]


@types
def test_morphology_equals_opencv(kind):
    for seed in range(280):
        case, operation = Case(seed, kind), OPERATIONS[seed % len(OPERATIONS)]
        largest = case.random.choice([3, 5, 9, 40, 90])
        width, height = case.integer(1, largest), case.integer(1, largest)
        if seed % 3 == 0:
            width = height = int(case.random.choice([3, 5]))
        shape = case.random.choice([*SHAPES, "kernel"])
        if shape == "kernel":
            kernel = case.random.integers(0, 2, (height, width), np.uint8)
            kernel[height // 2, width // 2] = 1
            anchor = width // 2, height // 2
            flags = "--kernel '" + ";".join(" ".join(map(str, row)) for row in kernel) + "'"
        else:
            kernel = cv2.getStructuringElement(SHAPES[shape], (width, height))
            anchor = case.integer(0, width - 1), case.integer(0, height - 1)
            anchor = anchor if shape == "rect" and seed % 2 else (width // 2, height // 2)
            flags = f"--shape {shape} --size {width}x{height}"
        if anchor != (width // 2, height // 2):
            flags += f" --anchor {anchor[0]},{anchor[1]}"
        settings = {"anchor": anchor, "iterations": case.integer(1, 3)}
        flags += f" --iterations {settings['iterations']}"
        if case.border != "wrap" and case.integer(0, 1):
            flags += case.flags
            settings |= {"borderType": BORDERS[case.border], "borderValue": (case.value,) * 4}
        got = apply(f"{stage(operation)} {flags}", case.picture)
        expected = opencv(operation, case.picture, kernel, **settings)
        assert np.array_equal(got, expected), (seed, operation, flags)


@pytest.mark.parametrize("size", ["3", "5", "7x2", "1x20", "31", "2x47", "300x3"])
@pytest.mark.parametrize("shape", SHAPES)
def test_morphology_of_a_picture_with_many_blocks_and_bands(size, shape):
    sides = [int(side) for side in size.split("x")]
    kernel = cv2.getStructuringElement(SHAPES[shape], (sides[0], sides[-1]))
    for picture in noise(1, 130, 4100), noise(2, 70, 1500, 3), noise(3, 70, 4200).view("u2"):
        got = apply(f"morph --op open --size {size} --shape {shape}", picture)
        assert np.array_equal(got, opencv("open", picture, kernel))


@types
@pytest.mark.parametrize("side", [1, 3, 5, 7, 9, 11, 15, 17, 41])
def test_a_median_is_the_middle_of_the_sorted_window(kind, side):
    for seed in range(5):
        case = Case(seed + side, kind)
        got = apply(f"median --size {side}", case.picture)
        assert np.array_equal(got, lower_median(windows(case.picture, side, mode="edge")))
        if (kind == "u8" and case.picture.shape[2:] != (2,)) or side <= 5:
            assert np.array_equal(got, cv2.medianBlur(case.picture, side))


@pytest.mark.parametrize(
    "pipeline", [*map(stage, OPERATIONS), "median", "morph --op tophat --size 2"]
)
def test_a_mask_of_bool_stays_one(pipeline):
    mask = noise(1, 30, 50) < 170
    got = apply(pipeline, mask)
    assert got.dtype == bool
    assert np.array_equal(got.view("u1"), apply(pipeline, mask.view("u1")))


def test_the_largest_median_counts_without_overflow():
    picture = np.where(noise(1, 40, 900) < 128, 0, 255).astype("u1")
    picture[:, :300], picture[:, 600:] = 0, 255
    expected = cv2.medianBlur(picture, 255)
    assert np.array_equal(apply("median --size 255", picture), expected)
    assert np.array_equal(
        apply("median --size 255", picture * np.uint16(3)), expected * np.uint16(3)
    )


@pytest.mark.parametrize("side", [3, 5, 7, 9, 13])
def test_nans_are_left_out(side):
    picture = noise(1, 50, 90).astype("f4") - 99
    picture[noise(2, 50, 90) < 30] = np.nan
    picture[10:30, 10:30] = -np.float32("nan")
    picture[40, 40:44] = np.inf, -np.inf, np.inf, -np.inf
    samples = windows(picture, side, mode="edge")
    expected = np.fmin.reduce(samples, -1), np.fmax.reduce(samples, -1), lower_median(samples)
    for name, values in zip(["erode", "dilate", "median"], expected, strict=True):
        assert np.array_equal(apply(f"{name} --size {side}", picture), values, equal_nan=True)


@pytest.mark.parametrize("pipeline", ["erode", "dilate", "median", "median --size 13"])
def test_negative_zero_comes_before_zero(pipeline):
    signs = np.where(noise(1, 20, 40) < 128, -1, 1).astype("f4")
    assert np.array_equal(np.signbit(apply(pipeline, signs * 0)), apply(pipeline, signs) < 0)


@pytest.mark.parametrize("pipeline", [*map(stage, OPERATIONS), "median", "erode --size 9"])
def test_hidden_colour_never_shows(sfumo, pipeline):
    pixels = noise(1, 20, 64, 4)
    pixels[:, :32, 3] = 255
    pixels[4:12, 40:50, 3] = pixels[::3, 56::2, 3] = 0
    got, plain = run(sfumo, pipeline, pixels), apply(pipeline, pixels)
    assert np.array_equal(got, run(sfumo, pipeline, repainted(pixels)))
    assert np.array_equal(got[:, :24, :3], plain[:, :24, :3])
    is_difference = pipeline.endswith(("gradient", "hat"))
    assert np.array_equal(got[..., 3], (pixels if is_difference else plain)[..., 3])


@pytest.mark.parametrize(("kind", "no_data"), [("i2", -9999), ("u2", 0), ("f4", 9999)])
def test_missing_samples_stay_missing_and_count_for_nothing(sfumo, kind, no_data):
    heights = noise(1, 20, 30).astype(kind) + 1
    missing = noise(2, 20, 30) < 60
    samples = windows(np.where(missing, np.nan, heights), 3, mode="edge")
    least, greatest = np.fmin.reduce(samples, -1), np.fmax.reduce(samples, -1)
    heights[missing] = no_data
    for pipeline, expected in [
        ("erode", least),
        ("dilate", greatest),
        ("median", lower_median(samples)),
        ("morph --op gradient", greatest - least),
    ]:
        got, stated = on_terrain(sfumo, pipeline, heights, no_data)
        assert np.array_equal(got == stated, missing)
        assert np.array_equal(got[~missing], expected[~missing])


@pytest.mark.parametrize(
    ("pipeline", "saying"),
    [
        ("morph", "give --op"),
        ("erode --op open", "unknown option"),
        ("erode --kernel '1 1' --size 3", "not both"),
        ("dilate --kernel '0 0'", "all 0"),
        ("dilate --anchor 3,0", "outside the 3x3 window"),
        ("erode --size 101 --iterations 41", "the limit is 4095"),
        ("erode --border-value 3", "needs --border constant"),
        ("median --size 4", "must be odd"),
        ("median --size 257", "255"),
    ],
)
def test_refusals(sfumo, picture, pipeline, saying):
    sfumo.fails("run", pipeline, "picture.npy", "-o", "out.npy", status=2, saying=saying)
