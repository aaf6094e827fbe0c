"""Seeded random cases against OpenCV and Pillow. The C tests extend the results to every device."""

import cv2
import numpy as np
import pytest
from PIL import Image

BORDERS = {
    "reflect101": cv2.BORDER_REFLECT_101,
    "reflect": cv2.BORDER_REFLECT,
    "replicate": cv2.BORDER_REPLICATE,
    "wrap": cv2.BORDER_WRAP,
    "constant": cv2.BORDER_CONSTANT,
}
TYPES = {"u8": np.uint8, "u16": np.uint16, "s16": np.int16, "f32": np.float32}

seeds = pytest.mark.parametrize("seed", range(40))
types = pytest.mark.parametrize("kind", TYPES)


class Case:
    """A random picture and border."""

    def __init__(self, seed, kind, channels=None):
        self.random = random = np.random.default_rng([seed, list(TYPES).index(kind)])
        self.dtype = TYPES[kind]
        channels = channels or self.integer(1, 4)
        shape = (self.integer(1, 70), self.integer(1, 70), channels)[: 2 + (channels > 1)]
        if kind == "f32":
            self.picture = random.uniform(-100, 300, shape).astype(np.float32)
        else:
            limits = np.iinfo(self.dtype)
            self.picture = random.integers(limits.min, limits.max, shape, self.dtype, endpoint=True)
            if seed % 4 == 0:
                self.picture = random.choice([limits.min, limits.max], shape).astype(self.dtype)
        self.border = list(BORDERS)[seed % len(BORDERS)]
        self.value = self.integer(0, 255)
        self.flags = f" --border {self.border}"
        if self.border == "constant":
            self.flags += f" --border-value {self.value}"

    def integer(self, low, high):
        return int(self.random.integers(low, high, endpoint=True))

    def padded(self, function, reach):
        """OpenCV has no border value, and wraps only in some filters: so pad, filter and crop."""
        border, value = BORDERS[self.border], (self.value,) * 4
        larger = cv2.copyMakeBorder(self.picture, reach, reach, reach, reach, border, value=value)
        return function(larger)[reach:-reach, reach:-reach]

    def assert_close(self, got, expected, gain=1.0, levels=1):
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        largest = max(np.abs(self.picture.astype(float)).max(), self.value)
        tolerance = 1e-5 * gain * largest if got.dtype == np.float32 else levels
        assert np.abs(got.astype(float) - expected).max() <= tolerance


def text(kernel):
    return "'" + "; ".join(" ".join(f"{tap:.9g}" for tap in row) for row in kernel) + "'"


def rounded(values, dtype):
    if dtype == np.float32:
        return values.astype(dtype)
    return np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


@types
@pytest.mark.parametrize("seed", range(120))
def test_blur(sfumo, seed, kind):
    case = Case(seed, kind)
    size = (2 * case.integer(0, 50 if seed % 2 else 5) + 1, 2 * case.integer(0, 12) + 1)
    sigmas = np.exp(case.random.uniform(np.log(0.1), np.log(30), 2)).tolist()
    size, sigmas = [(size, sigmas), ((0, 0), sigmas), (size, (0, 0))][seed % 3]
    pipeline = f"blur --size {size[0]}x{size[1]} --sigma {sigmas[0]!r},{sigmas[1]!r}"

    def blur(picture, **border):
        return cv2.GaussianBlur(picture, size, sigmas[0], sigmaY=sigmas[1], **border)

    exact = kind in ("u8", "u16")
    got = sfumo.apply(pipeline + case.flags, case.picture)
    case.assert_close(got, case.padded(blur, 121), levels=0 if exact else 1)
    if exact:
        got = sfumo.apply(f"{pipeline} --border {case.border}", case.picture)
        case.assert_close(got, blur(case.picture, borderType=BORDERS[case.border]), levels=0)


@types
@seeds
@pytest.mark.parametrize("separable", [False, True])
def test_filter(sfumo, seed, kind, separable):
    case = Case(seed, kind)
    width, height = case.integer(1, 17), case.integer(1, 17)
    anchor, delta = (case.integer(-1, width - 1), case.integer(-1, height - 1)), case.integer(-9, 9)
    out = list(TYPES)[case.integer(0, 3)]
    flags = f" --anchor {anchor[0]},{anchor[1]} --delta {delta} --type {out}{case.flags}"
    if separable:
        kx, ky = (case.random.uniform(-1, 3, (1, n)) / n for n in (width, height))
        kernel, pipeline = ky.T @ kx, f"sepfilter --kx {text(kx)} --ky {text(ky)}"
        expected = case.padded(
            lambda p: cv2.sepFilter2D(p.astype(float), -1, kx, ky, None, anchor, delta), 17
        )
    else:
        kernel = case.random.uniform(-1, 3, (height, width)) / (width * height)
        pipeline = f"filter --kernel {text(kernel)}"
        expected = case.padded(
            lambda p: cv2.filter2D(p.astype(float), -1, kernel, None, anchor, delta), 17
        )
    got = sfumo.apply(pipeline + flags, case.picture)
    case.assert_close(got, rounded(expected, TYPES[out]), np.abs(kernel).sum())


@types
@seeds
def test_box(sfumo, seed, kind):
    case = Case(seed, kind)
    size = (case.integer(1, 16 if seed % 3 else 90), case.integer(1, 16 if seed % 3 else 90))
    area = size[0] * size[1]
    exact = kind == "u8" and area <= 256 and area & (area - 1)
    got = sfumo.apply(f"box --size {size[0]}x{size[1]}{case.flags}", case.picture)
    sums = case.padded(lambda p: cv2.boxFilter(p.astype(float), -1, size, normalize=False), 90)
    if kind == "u8" and area <= 256:  # ties go up
        case.assert_close(got, np.floor(sums / area + 0.5).astype(np.uint8), levels=0)
    else:
        case.assert_close(got, rounded(sums / area, case.dtype), levels=0)
    if exact:
        case.assert_close(got, case.padded(lambda p: cv2.blur(p, size), 90), levels=0)


def derivative(case, seed):
    """A pipeline, OpenCV's function for it, and the sum of its taps' magnitudes."""
    size = [1, 3, 5, 7, 9, 11, 15][seed % 7]
    dx = case.integer(0, max(size - 1, 2) if size < 7 else 2)
    dy = case.integer(0 if dx else 1, 2)
    if seed % 4 == 0:
        size = min(size, 9)
        gain = 8 * 4.0 ** max(size - 2, 1)
        return (
            f"laplacian --size {size}",
            lambda p, d, **k: cv2.Laplacian(p, d, ksize=size, **k),
            gain,
        )
    if seed % 9 == 0:
        dx, dy = seed % 2, 1 - seed % 2
        return f"scharr --dx {dx} --dy {dy}", lambda p, d, **k: cv2.Scharr(p, d, dx, dy, **k), 32
    gain = np.prod([np.abs(taps).sum() for taps in cv2.getDerivKernels(dx, dy, size)])
    pipeline = f"sobel --dx {dx} --dy {dy} --size {size}"
    return pipeline, lambda p, d, **k: cv2.Sobel(p, d, dx, dy, ksize=size, **k), gain


@pytest.mark.parametrize("seed", range(80))
def test_derivatives_from_u8_to_s16_are_exact(sfumo, seed):
    case = Case(seed, "u8")
    if seed % 2:  # gentle slopes on a bright ground, which do not saturate
        case.picture = 250 + case.picture // 200
    pipeline, function, _ = derivative(case, seed)
    got = sfumo.apply(f"{pipeline} --type s16{case.flags}", case.picture)
    expected = case.padded(lambda p: function(p.astype(float), -1), 8)
    case.assert_close(got, rounded(expected, np.int16), levels=0)
    if seed % 7 < 5:  # beyond 9 taps OpenCV's own sums can round or overflow
        case.assert_close(got, case.padded(lambda p: function(p, cv2.CV_16S), 8), levels=0)


@types
@seeds
def test_scaled_derivatives(sfumo, seed, kind):
    case = Case(seed, kind)
    pipeline, function, gain = derivative(case, seed)
    scale = 1 / float(gain)
    options = f"--scale {scale!r} --delta 100 --type {kind}{case.flags}"
    got = sfumo.apply(f"{pipeline} {options}", case.picture)
    expected = case.padded(lambda p: function(p.astype(float), -1, scale=scale, delta=100), 8)
    case.assert_close(got, rounded(expected, case.dtype))


@pytest.mark.parametrize("seed", range(10))
def test_large_laplacians(sfumo, seed):
    case, size = Case(seed, "u8"), 11 + 2 * seed
    got = sfumo.apply(f"laplacian --size {size} --type f32{case.flags}", case.picture)
    expected = case.padded(lambda p: cv2.Laplacian(p.astype(float), -1, ksize=size), 16)
    case.assert_close(got, expected.astype(np.float32), 4.0 ** (size - 2))


@types
@pytest.mark.parametrize("seed", range(10))
def test_unsharp(sfumo, seed, kind):
    case = Case(seed, kind)
    sigma, amount = 0.3 + seed / 3, seed / 4
    size = (round((6 if kind == "u8" else 8) * sigma + 1) | 1,) * 2
    blurred = case.padded(lambda p: cv2.GaussianBlur(p.astype(float), size, sigma), 20)
    expected = rounded(case.picture + amount * (case.picture - blurred), case.dtype)
    got = sfumo.apply(f"unsharp --sigma {sigma!r} --amount {amount}{case.flags}", case.picture)
    case.assert_close(got, expected, 1 + 2 * amount)
    assert kind != "u8" or np.mean(got != expected) < 0.01  # rounded once


@pytest.mark.parametrize("kind", ["u8", "u16", "f32"])
@pytest.mark.parametrize("seed", range(10))
def test_gray(sfumo, seed, kind):
    case = Case(seed, kind, channels=3 + seed % 2)
    expected = cv2.cvtColor(case.picture, cv2.COLOR_RGB2GRAY)
    case.assert_close(sfumo.apply("gray", case.picture), expected, levels=0)


def test_gray_is_exact_for_every_colour(sfumo):
    colours = np.arange(1 << 24, dtype="<u4").view(np.uint8).reshape(4096, 4096, 4)[..., :3].copy()
    assert np.array_equal(sfumo.apply("gray", colours), cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY))


def test_convert_rounds_ties_to_even_and_clamps(sfumo):
    values = np.array([[1, 3, 5, 7, -9, 600, np.nan, np.inf, -np.inf]], np.float32)
    got = sfumo.apply("convert --type u8 --scale 0.5", values)
    assert got.tolist() == [[0, 2, 2, 4, 0, 255, 0, 255, 0]]
    assert sfumo.apply("convert --scale 0 --offset 3", values[:, :6]).tolist() == [[3] * 6]
    got = sfumo.apply("convert --type s16 --scale 100 --offset 0.5", values)
    assert got.tolist() == [[100, 300, 500, 700, -900, 32767, 0, 32767, -32768]]


METHODS = {
    "nearest": cv2.INTER_NEAREST_EXACT,
    "linear": cv2.INTER_LINEAR,
    "cubic": cv2.INTER_CUBIC,
    "area": cv2.INTER_AREA,
}


@types
@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("method", METHODS)
def test_resize(sfumo, seed, kind, method):
    case = Case(seed, kind)
    height, width = case.picture.shape[:2]
    size = [
        (case.integer(1, 150), case.integer(1, 150)),
        (case.integer(1, width), case.integer(1, height)),
    ][seed % 2]
    got = sfumo.apply(
        f"resize --width {size[0]} --height {size[1]} --method {method}", case.picture
    )
    expected = cv2.resize(case.picture, size, interpolation=METHODS[method])
    case.assert_close(got, expected, 1.9 if method == "cubic" else 1, method != "nearest")


@types
@seeds
def test_lanczos_is_pillows(sfumo, seed, kind):
    case = Case(seed, kind, channels=1)
    size = (case.integer(1, 150), case.integer(1, 150))
    got = sfumo.apply(f"resize --width {size[0]} --height {size[1]}", case.picture)
    expected = Image.fromarray(case.picture.astype(np.float32)).resize(size, Image.LANCZOS)
    case.assert_close(got, rounded(np.asarray(expected), case.dtype), 2.4)


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ("--scale 1.5", (60, 84)),
        ("--width 28", (20, 28)),
        ("--height 10", (10, 14)),
        ("--scale 1/999", (1, 1)),
    ],
)
def test_resize_sizes(sfumo, picture, options, shape):
    assert sfumo.apply(f"resize {options}", picture).shape == (*shape, 3)


def test_the_largest_kernels(sfumo, device):
    case = Case(3, "u8", channels=3)
    got = sfumo.apply("blur --size 4095 --sigma 600", case.picture, device)
    case.assert_close(got, cv2.GaussianBlur(case.picture, (4095, 4095), 600), levels=0)
    kernel = case.random.uniform(-1, 3, (127, 127)) / 127**2
    np.save(sfumo.folder / "kernel.npy", kernel)
    got = sfumo.apply("filter --kernel @kernel.npy", case.picture, device)
    case.assert_close(got, cv2.filter2D(case.picture, -1, kernel))
