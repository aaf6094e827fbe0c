"""The filters that are timed, each as a sfumo pipeline and as OpenCV's calls."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from library import BUILD, DATA, Array

SIGMAS = {5: 1.1, 7: 1.4, 9: 1.7, 15: 2.5, 31: 5.0, 63: 10.0}
PIXELS = {"u8": np.uint8, "u16": np.uint16, "f32": np.float32}


@dataclass
class Work:
    """The least that gives a filter's result."""

    floats: float = 0  # multiply-adds for each sample of the result
    integers: float = 0  # the same, of bytes, where the sums are exact
    read: float = 1  # the share of the input's rows


@dataclass
class Case:
    name: str
    pipeline: str
    kind: str
    channels: int
    opencv: Callable[[Any, Any], Any]  # source, destination
    tolerance: float = 0
    size: int = 0
    kernel: Array | None = None
    narrower: int = 0  # pixels to take off the width
    work: Work = field(default_factory=Work)

    def picture(self, width: int, height: int) -> Array:
        return noise(width - self.narrower, height, self.kind, self.channels)

    def check(self, got: Array, source: Array) -> None:
        error = cv2.norm(got, self.opencv(source, None), cv2.NORM_INF)
        if not error <= self.tolerance:
            raise AssertionError(f"{self.name} differs from OpenCV by {error}")


def noise(width: int, height: int, kind: str = "u8", channels: int = 3) -> Array:
    shape = (height, width, channels) if channels > 1 else (height, width)
    random = np.random.default_rng(1)
    if kind == "f32":
        return random.random(shape, np.float32)
    dtype = np.dtype(PIXELS[kind])
    return np.frombuffer(random.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)


def gaussian(size: int, kind: str, channels: int, narrower: int = 0) -> Case:
    sigma = SIGMAS[size]
    products = {"u8": Work(integers=2 * size), "u16": Work(integers=8 * size)}
    return Case(
        f"Gaussian {size}, {kind} x{channels}" + (", odd width" if narrower else ""),
        f"blur --size {size} --sigma {sigma}",
        kind,
        channels,
        lambda source, out: cv2.GaussianBlur(source, (size, size), sigma, out),
        1e-5 if kind == "f32" else 0,
        size,
        narrower=narrower,
        work=products.get(kind, Work(floats=2 * size)),
    )


def random_kernel(size: int) -> tuple[Array, str]:
    kernel = np.random.default_rng(size).uniform(-1, 3, (size, size)).astype(np.float32) / size**2
    return kernel, "; ".join(" ".join(f"{tap:.9g}" for tap in row) for row in kernel)


def dense(size: int, kind: str, channels: int) -> Case:
    kernel, text = random_kernel(size)
    return Case(
        f"filter2D {size}x{size}, {kind} x{channels}",
        f"filter --kernel '{text}'",
        kind,
        channels,
        lambda source, out: cv2.filter2D(source, -1, kernel, out),
        1e-5 if kind == "f32" else 1,
        size,
        kernel,
        work=Work(floats=size**2),
    )


def box(size: int) -> Case:
    return Case(
        f"Box {size}, u8 x3",
        f"box --size {size}",
        "u8",
        3,
        lambda source, out: cv2.blur(source, (size, size), out),
        1,
    )


def chain() -> Case:
    kernel, text = random_kernel(3)
    kept: list[Any] = [None] * 3  # OpenCV's intermediate pictures, allocated once

    def opencv(source: Array, out: Array) -> Any:
        kept[0] = cv2.cvtColor(source, cv2.COLOR_RGB2GRAY, kept[0])
        kept[1] = np.empty(source.shape[:2], np.float32) if kept[1] is None else kept[1]
        np.copyto(kept[1], kept[0])  # cv2 has no convertTo
        kept[2] = cv2.GaussianBlur(kept[1], (5, 5), SIGMAS[5], kept[2])
        return cv2.filter2D(kept[2], -1, kernel, out)

    return Case(
        "Chain: gray, f32, Gaussian 5, 3x3",
        f"gray | convert --type f32 | blur --size 5 --sigma {SIGMAS[5]} | filter --kernel '{text}'",
        "u8",
        3,
        opencv,
        3e-3,
        work=Work(floats=2 * 5 + 3**2, integers=3),
    )


def headline() -> list[Case]:
    pixels = [("u8", 3), ("f32", 1)]
    return [
        *(gaussian(size, *pixel) for pixel in pixels for size in (5, 15, 31)),
        *(dense(size, *pixel) for pixel in pixels for size in (3, 7)),
        chain(),
    ]


def other_shapes() -> list[Case]:
    """Sizes and types that the headline rows lack, where a cliff would show."""
    return [
        *(gaussian(size, *pixel) for pixel in [("u8", 3), ("f32", 1)] for size in (7, 9, 63)),
        gaussian(5, "u8", 3, narrower=1),
        gaussian(5, "f32", 1, narrower=1),
        gaussian(5, "u8", 4),
        gaussian(15, "f32", 4),
        gaussian(5, "u16", 3),
        gaussian(15, "u16", 3),
        dense(9, "f32", 1),
        dense(15, "f32", 1),
        *(box(size) for size in (3, 31, 301)),
    ]


def resize(method: str, scale: float, kind: str, channels: int) -> Case:
    flags = {
        "nearest": cv2.INTER_NEAREST_EXACT,
        "linear": cv2.INTER_LINEAR,
        "cubic": cv2.INTER_CUBIC,
        "area": cv2.INTER_AREA,
    }
    taps = {"nearest": 1, "linear": 2, "cubic": 4, "area": 1 / scale}[method]
    products = 0 if method == "nearest" else taps * (1 + 1 / scale)
    is_exact = kind == "u8" and scale in (0.5, 2)
    return Case(
        f"Resize by {scale}, {method}, {kind} x{channels}",
        f"resize --scale {scale} --method {method}",
        kind,
        channels,
        lambda source, out: cv2.resize(source, None, out, scale, scale, flags[method]),
        1e-3 if kind == "f32" else 1,
        work=Work(products * (not is_exact), products * is_exact, min(taps * scale, 1)),
    )


def sobel(size: int, kind: str, channels: int) -> Case:
    result, depth = ("s16", cv2.CV_16S) if kind == "u8" else ("f32", cv2.CV_32F)
    return Case(
        f"Sobel {size}, {kind} x{channels} to {result}",
        f"sobel --dx 1 --size {size} --type {result}",
        kind,
        channels,
        lambda source, out: cv2.Sobel(source, depth, 1, 0, out, size),
        1e-4,
        work=Work(integers=2 * size) if kind == "u8" else Work(floats=2 * size),
    )


def other_stages() -> list[Case]:
    return [
        sobel(3, "u8", 1),
        sobel(3, "u8", 3),
        sobel(5, "u8", 3),
        sobel(3, "f32", 1),
        Case(
            "Laplacian, u8 x3 to s16",
            "laplacian --type s16",
            "u8",
            3,
            lambda source, out: cv2.Laplacian(source, cv2.CV_16S, out),
        ),
        box(5),
        Case(
            "Gray, u8",
            "gray",
            "u8",
            3,
            lambda source, out: cv2.cvtColor(source, cv2.COLOR_RGB2GRAY, out),
        ),
        *(resize(method, 2, "u8", 3) for method in ("nearest", "linear", "cubic")),
        resize("cubic", 2, "u8", 1),
        *(resize(method, 0.3, "u8", 3) for method in ("linear", "cubic", "area")),
        *(resize("area", 0.5, *pixel) for pixel in [("u8", 3), ("u8", 1), ("f32", 1)]),
    ]


SLICES = {
    "1 KiB from each row of 1,056 bytes": ((65536, 1056), ":, 13:1037"),
    "1 KiB from each row of 1,500 bytes": ((65536, 1500), ":, 203:1227"),
    "a crop of 8K RGB": ((4320, 7680, 3), "11:-10, 11:-10"),
}


def photograph_4k() -> Array:
    """A busy photograph, repeated to fill 4K at its own sharpness, in grey."""
    grey = cv2.cvtColor(
        np.asarray(cv2.imread(str(DATA / "photos/kodim05.png"))), cv2.COLOR_BGR2GRAY
    )
    return np.tile(grey, (5, 5))[:2160, :3840].copy()


def command_json(*words: object) -> Any:
    command = [str(word) for word in (BUILD / "sfumo", *words, "--json")]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def device_name(prefix: str) -> str:
    devices = command_json("devices")
    return next((str(each["name"]) for each in devices if each["id"].startswith(prefix)), "")


def sliced(source: Array, index: str) -> Array:
    """For indices made of start:stop ranges."""
    ranges = [
        [int(end) if end.strip() else None for end in part.split(":")] for part in index.split(",")
    ]
    return source[tuple(slice(*ends) for ends in ranges)]
