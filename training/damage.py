"""What happens to real pictures: blur, resizing, noise and compression, all drawn at random."""

import io
import subprocess
import tempfile
from typing import Any

import cv2
import numpy as np
from drawings import Picture
from numpy.typing import NDArray
from PIL import Image
from truths import Levels, Random

TO_VIDEO = np.array(  # BT.601, with its limited range
    [[0.2568, 0.5041, 0.0979, 16], [-0.1482, -0.291, 0.4392, 128], [0.4392, -0.3678, -0.0714, 128]]
)
FROM_VIDEO = np.linalg.inv(np.vstack([TO_VIDEO, [0, 0, 0, 1]]))[:3]


def to_bytes(picture: NDArray[Any]) -> Picture:
    return np.asarray((picture + 0.5).clip(0, 255), np.uint8)


def resize(picture: Levels, side: int, method: int) -> Levels:
    return np.asarray(cv2.resize(picture, (side, side), interpolation=method), np.float32)


def shrink(picture: Levels, scale: int, sharpness: float | None = 0.5) -> Levels:
    """By Keys's cubic, widened to keep aliases out. Without a sharpness, by plain means."""
    if sharpness is None:
        return resize(picture, len(picture) // scale, cv2.INTER_AREA)
    x = abs(np.arange(4 * scale) + 0.5 - 2 * scale) / scale
    near = (2 - sharpness) * x**3 - (3 - sharpness) * x**2 + 1
    taps = np.where(x < 1, near, -sharpness * (x - 1) * (x - 2) ** 2) / scale
    anchor = (3 * scale // 2,) * 2
    return np.asarray(cv2.sepFilter2D(picture, -1, taps, taps, anchor=anchor)[::scale, ::scale])


def blur(picture: Levels, scale: int, random: Random) -> Levels:
    """Sizes are in pixels of the picture once it has been shrunk by `scale`."""
    kind, sigma = random.random(), scale * random.triangular(0.45, 0.8, 1.5)
    if kind < 0.55:
        return np.asarray(cv2.GaussianBlur(picture, (0, 0), sigma))
    if kind < 0.8:  # it was enlarged before
        smaller = int(len(picture) / scale * random.uniform(0.45, 0.8))
        method = random.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC])
        return resize(resize(picture, smaller, cv2.INTER_AREA), len(picture), method)
    y, x = np.mgrid[-3 * scale : 3 * scale + 1, -3 * scale : 3 * scale + 1]
    angle, narrow = random.uniform(0, np.pi), random.uniform(0.25, 1)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    radius = np.hypot(along, across / narrow)
    # A lens out of focus or a shaken camera spreads a point evenly.
    is_even = random.random() < 0.4
    spread = (1.8 * sigma - radius).clip(0, 1) if is_even else np.exp(-((radius / sigma) ** 2) / 2)
    return np.asarray(cv2.filter2D(picture, -1, spread / spread.sum()))


def sharpen(picture: Levels, random: Random) -> Levels:
    """As cameras and editors do, which leaves halos."""
    soft = np.asarray(cv2.GaussianBlur(picture, (0, 0), random.uniform(0.7, 2)))
    return picture + np.float32(random.uniform(0.4, 1.3)) * (picture - soft)


def add_noise(picture: Levels, random: Random, is_grey: bool) -> Levels:
    noise = random.standard_normal(picture.shape, np.float32)
    colourful = 0 if is_grey else random.choice([0, random.random(), 1, 1])
    noise = noise[..., :1] + np.float32(colourful) * (noise - noise[..., :1])
    if random.random() < 0.3:  # as after a camera's demosaicing
        noise = np.asarray(cv2.GaussianBlur(noise, (0, 0), random.uniform(0.4, 0.9)), np.float32)
    noise *= random.triangular(2, 7, 26) / noise.std()
    if random.random() < 0.25:  # shot noise grows with the light
        noise *= np.sqrt(picture.clip(0) / 160 + 0.1)
    return picture + noise


def through_file(picture: Picture, kind: str, **options: object) -> Levels:
    Image.fromarray(picture).save(file := io.BytesIO(), kind, **options)
    return np.asarray(Image.open(file), np.float32)


def through_jpeg(picture: Picture, quality: int, random: Random) -> Levels:
    """With the standard's tables, or with others, as cameras and editors have their own."""
    sampling = str(random.choice(["4:2:0", "4:2:2", "4:4:4"], p=[0.72, 0.05, 0.23]))
    if random.random() < 0.75:
        return through_file(picture, "JPEG", quality=quality, subsampling=sampling)
    frequency = np.hypot(*np.mgrid[:8, :8]).ravel()
    shapes = (1 + frequency / 2) ** random.uniform(0.2, 1.5) * random.uniform(0.85, 1.15, (2, 64))
    tables = shapes / shapes[0, 27] * (103 - quality) * [[0.7], [random.uniform(0.7, 1.6)]]
    steps = tables.clip(1, 255).astype(int).tolist()
    return through_file(picture, "JPEG", qtables=steps, subsampling=sampling)


def through_video(picture: Picture, random: Random) -> Levels:
    """A key frame of H.264, or the frame after it in a pan."""
    side, frames = len(picture), []
    for shift in [tuple(random.integers(-3, 4, 2))] * (random.random() < 0.3) + [(0, 0)]:
        planes = cv2.transform(np.roll(picture, shift, (0, 1)).astype(np.float32), TO_VIDEO)
        chroma = resize(np.asarray(planes), side // 2, cv2.INTER_AREA)
        frames += [to_bytes(each) for each in (planes[..., 0], chroma[..., 1], chroma[..., 2])]
    options = ["--qp", str(random.integers(22, 43)), "--input-res", f"{side}x{side}"]
    options += ["--preset", random.choice(["veryfast", "medium"]), "--threads", "1"]
    with tempfile.NamedTemporaryFile() as file:
        command = ["x264", *options, "--dump-yuv", file.name, "-o", "/dev/null", "-"]
        subprocess.run(command, input=b"".join(frames), capture_output=True, check=True)  # type: ignore[arg-type]
        last = np.fromfile(file.name, np.uint8)[-side * side * 3 // 2 :].astype(np.float32)
    method = random.choice([cv2.INTER_NEAREST, cv2.INTER_LINEAR])
    halves = last[side * side :].reshape(2, side // 2, -1)
    planes = np.dstack(
        [last[: side * side].reshape(side, -1), *(resize(each, side, method) for each in halves)]
    )
    return np.asarray(cv2.transform(planes, FROM_VIDEO))


def compress(picture: Levels, random: Random) -> Levels:
    kind, stored = random.random(), to_bytes(picture)
    if kind < 0.25:
        return through_video(stored, random)
    quality = int(random.triangular(10, 75, 100))
    if kind < 0.35:
        return through_file(stored, "WEBP", quality=min(quality, 95))
    if kind < 0.43:
        return through_file(stored, "AVIF", quality=quality * 3 // 4, speed=9, max_threads=1)
    return through_jpeg(stored, quality, random)


def spoil(
    picture: Levels, random: Random, noisy: bool, sharpened: bool, compressed: bool
) -> Picture:
    """All that comes after the lens. A grey picture stays grey."""
    side, is_grey = len(picture), not np.ptp(picture[::8, ::8], axis=2).any()
    if noisy:
        picture = add_noise(picture, random, is_grey and random.random() < 0.7)
    if sharpened:
        picture = sharpen(picture, random)
    if compressed and random.random() < 0.15:  # saved, resized, and perhaps saved again
        larger = resize(picture, int(side * random.uniform(0.45, 0.8)) * 2, cv2.INTER_LANCZOS4)
        picture = resize(compress(larger, random), side, cv2.INTER_CUBIC)
        compressed = random.random() < 0.7
    if compressed:
        picture = compress(picture, random)
    if compressed and random.random() < 0.15:  # cropped, and saved again with care
        shift = random.integers(8, size=2) * (random.random() < 0.6)
        moved = np.pad(to_bytes(picture), [(shift[0], 0), (shift[1], 0), (0, 0)], "edge")
        picture = through_jpeg(moved, int(random.integers(80, 100)), random)[-side:, -side:]
    return to_bytes(picture)
