"""bilateral and corners; and how reliably each method finds the same corners again."""

import ctypes as c
import statistics
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import npp
import numpy as np
from library import DATA, Array, Device, GraphJob
from measure import Table
from vision_rows import Call, Row, photo

SIGMA = 50
SOBEL, THREE_BY_THREE = 0, 200  # NPP's constants
METHODS = ["susan", "harris", "shi-tomasi", "fast"]
KEPT, NEAR = 300, 2.0  # the strongest corners of each picture, and the pixels that one may move


def bilateral(picture: Array, size: int) -> Row:
    channels = picture.size // (picture.shape[0] * picture.shape[1])

    def with_npp(out: Any, source: Any) -> Call:
        return npp.bind(
            "f",
            f"FilterBilateralGaussBorder_8u_C{channels}R",
            *(*npp.rows(source), npp.size(source), npp.Pair(), *npp.rows(out), npp.size(out)),
            *(size // 2, 1, c.c_float(SIGMA**2), c.c_float(SIGMA**2), npp.BORDER_REPLICATE),
        )

    return Row(
        f"bilateral {size}, u8 x{channels}",
        f"bilateral --size {size} --sigma-color {SIGMA} --sigma-space {SIGMA}",
        {"in": picture},
        lambda out, source: cv2.bilateralFilter(source, size, SIGMA, SIGMA, out),
        with_npp,
        agrees=1,
    )


def harris_response(_table: Any, source: Any) -> Call:
    """NPP gives only the response, and leaves it to its caller to find and order the peaks."""
    import cupy  # only a machine with a GPU has it

    size, out = c.c_int(), cupy.empty(source.shape, np.float32)
    c.CDLL("libnppif.so").nppiFilterHarrisCornersBorderGetBufferSize(npp.size(out), c.byref(size))
    return npp.bind(
        "f",
        "FilterHarrisCornersBorder_8u32f_C1R",
        *(*npp.rows(source), npp.size(source), npp.Pair(), *npp.rows(out), npp.size(out)),
        *(SOBEL, THREE_BY_THREE, THREE_BY_THREE, c.c_float(0.04), c.c_float(1)),
        *(npp.BORDER_REPLICATE, cupy.empty(size.value, np.uint8)),
    )


def places(points: Array) -> set[tuple[float, ...]]:
    return set(map(tuple, points.tolist()))


def good_features(picture: Array, method: str, most: int, distance: int) -> Row:
    def agrees(ours: Array, theirs: Array) -> bool:
        """The mirrored photograph repeats each corner, and OpenCV's rounding breaks those ties."""
        shared = places(ours[:, :2]) & places(theirs[:, 0])
        return len(shared) > 0.95 * max(len(ours), len(theirs))

    return Row(
        f"corners, {method}" + (f", {most} at least {distance} apart" if most else ""),
        f"corners --method {method}" + (f" --max {most} --min-distance {distance}" if most else ""),
        {"in": picture},
        lambda _, source: cv2.goodFeaturesToTrack(
            source, most, 0.01, distance, useHarrisDetector=method == "harris"
        ),
        harris_response if method == "harris" and not most else None,
        agrees,
    )


def fast(picture: Array) -> Row:
    """An empty mask drops OpenCV's corners once it has them all, so Python wraps none of them."""
    detector, nowhere = cv2.FastFeatureDetector.create(), np.zeros_like(picture)

    def agrees(ours: Array, _: object) -> bool:
        return places(ours) == {(*it.pt, it.response) for it in detector.detect(picture)}

    return Row(
        "corners, fast",
        "corners --method fast",
        {"in": picture},
        lambda _, source: detector.detect(source, nowhere),
        agrees=agrees,
    )


def rows(width: int, height: int) -> list[Row]:
    grey, colour = photo(width, height, 1), photo(width, height)
    return [
        *(bilateral(picture, size) for size in (5, 9) for picture in (grey, colour)),
        good_features(grey, "harris", 0, 0),
        good_features(grey, "shi-tomasi", 0, 0),
        good_features(grey, "shi-tomasi", 1000, 10),
        fast(grey),
    ]


def corners_of(picture: Array, method: str) -> Array:
    quality = " --quality 0" if method in ("harris", "shi-tomasi") else ""
    job = GraphJob(Device("cpu", 1), f"corners --method {method}{quality}", {"in": picture})
    job()
    return job.filled()[:, :2]


def nearest(points: Array, others: Array) -> Array:
    distances: Array = np.linalg.norm(points[:, None] - others, axis=2).min(axis=1, initial=np.inf)
    return distances


def repeatability(picture: Array, method: str, angle: float, noise: float) -> float:
    """Of the strongest corners in the disc that a rotation keeps, the share that is found again."""
    height, width = picture.shape
    centre = np.array([width - 1, height - 1]) / 2
    turn = cv2.getRotationMatrix2D(centre.tolist(), angle, 1)
    changed = cv2.warpAffine(picture, turn, (width, height), flags=cv2.INTER_CUBIC)
    noisy = np.rint(np.random.default_rng(1).normal(changed, noise)).clip(0, 255).astype(np.uint8)
    before, after = (
        found[np.linalg.norm(found - centre, axis=1) < centre.min() - 8][:KEPT]
        for found in (corners_of(picture, method), corners_of(noisy, method))
    )
    return float((nearest(before @ turn[:, :2].T + turn[:, 2], after) <= NEAR).mean())


def misplacement(method: str) -> str:
    """How far the vertices of smooth triangles are from the nearest corner."""
    distances = []
    for angle in np.random.default_rng(1).uniform(0, 2 * np.pi, 40):
        turns = angle + np.arange(3) * 2 * np.pi / 3
        vertices = np.rint(16 * (32 + 24 * np.stack([np.cos(turns), np.sin(turns)], 1)))
        fine = np.full((1024, 1024), 50, np.uint8)
        cv2.fillConvexPoly(fine, vertices.astype(np.int32), 200)
        picture = cv2.resize(fine, (64, 64), interpolation=cv2.INTER_AREA)
        distances += list(nearest((vertices + 0.5) / 16 - 0.5, corners_of(picture, method)))
    return f"{statistics.median(distances):.1f}"


def reliability() -> Iterator[Table]:
    changes = {"Turned 30°": (30, 0), "Noise of 10": (0, 10), "Both": (30, 10)}
    table = Table("corner-methods", ["Found again", *changes, "Pixels from a vertex"])
    paths = [*DATA.glob("photos/*.png"), *DATA.glob("sr-eval/Set5/*HR.png")]
    pictures = [np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)) for path in paths]
    for method in METHODS:
        shares = (
            statistics.mean(repeatability(picture, method, *change) for picture in pictures)
            for change in changes.values()
        )
        table.add(f"`{method}`", *(f"{share:.0%}" for share in shares), misplacement(method))
    table.note(
        f"The {KEPT} strongest corners of each of {len(pictures)} photographs, within {NEAR:g} "
        "pixels. The last column is the median on clean triangles."
    )
    yield table


SECTIONS: list[Callable[[], Iterator[Table]]] = [reliability]
