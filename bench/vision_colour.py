"""color, inrange and normalize."""

import ctypes as c
from collections.abc import Callable
from typing import Any

import cv2
import npp
import numpy as np
from library import Array
from vision_rows import Call, Row, photo

LOW, HIGH = (20, 60, 40), (200, 180, 230)
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
NORMALIZE = "normalize --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225"
NORMALIZED = (np.arange(256)[:, None] / 255 - MEAN) / STD
AT_MOST, AT_LEAST = 1, 3  # NppCmpOp


def in_turn(*calls: Call) -> Call:
    return lambda: [call() for call in calls]


def hues_agree(ours: Array, theirs: Array) -> bool:
    distance = np.abs(np.subtract(ours, theirs, dtype=np.int16))
    return bool((distance[..., 0] % 179).max() <= 1 and distance[..., 1:].max() <= 1)


def conversion(picture: Array, space: str, function: str, agrees: Any) -> Row:
    """NPP has Lab only from BGR, and YCrCb only in another order, both for the same work."""
    code = getattr(cv2, f"COLOR_RGB2{space}")
    library, order = ("dei", [(c.c_int * 3)(2, 1, 0)]) if space == "BGR" else ("cc", [])
    return Row(
        f"RGB to {space}",
        f"color --to {space.lower()}",
        {"in": picture},
        lambda out, rgb: cv2.cvtColor(rgb, code, out),
        lambda out, rgb: npp.bind(
            library, f"{function}_8u_C3R", *npp.rows(rgb), *npp.rows(out), npp.size(rgb), *order
        ),
        agrees,
    )


def npp_inrange(out: Any, rgb: Any) -> Call:
    def compare(bounds: tuple[int, ...], mask: Any, test: int) -> Call:
        arguments = *npp.rows(rgb), (c.c_ubyte * 3)(*bounds), *npp.rows(mask), npp.size(rgb), test
        return npp.bind("tc", "CompareC_8u_C3R", *arguments)

    below = out.copy()
    both = npp.bind("al", "And_8u_C1IR", *npp.rows(below), *npp.rows(out), npp.size(out))
    return in_turn(compare(LOW, out, AT_LEAST), compare(HIGH, below, AT_MOST), both)


def npp_normalize(out: Any, rgb: Any) -> Call:
    twist = np.column_stack([np.diag(1 / (255 * STD)), -MEAN / STD])
    matrix = (c.c_float * 12)(*twist.ravel())
    return in_turn(
        npp.bind("dei", "Convert_8u32f_C3R", *npp.rows(rgb), *npp.rows(out), npp.size(out)),
        npp.bind("cc", "ColorTwist_32f_C3IR", *npp.rows(out), npp.size(out), matrix),
    )


def opencv_planes(picture: Array) -> Callable[[Array, Array], Array]:
    """Tables are several times as fast as blobFromImage, and can hold f16."""
    planes = list(np.zeros((3, *picture.shape[:2]), np.uint8))
    tables = NORMALIZED.T.astype(np.float16, order="C").view(np.uint16)

    def look_up(out: Array, rgb: Array) -> Array:
        for plane, table, to in zip(cv2.split(rgb, planes), tables, out, strict=True):
            cv2.LUT(plane, table, to.view(np.uint16))
        return out

    return look_up


def rows(width: int, height: int) -> list[Row]:
    picture, table = photo(width, height), NORMALIZED[None].astype(np.float32)
    return [
        conversion(picture, "HSV", "RGBToHSV", hues_agree),
        conversion(picture, "HLS", "RGBToHLS", hues_agree),
        conversion(picture, "Lab", "BGRToLab", 3),
        conversion(picture, "YCrCb", "RGBToYCbCr", 0),
        conversion(picture, "BGR", "SwapChannels", 0),
        Row(
            "In-range, RGB",
            "inrange --low {},{},{} --high {},{},{}".format(*LOW, *HIGH),
            {"in": picture},
            lambda out, rgb: cv2.inRange(rgb, np.array(LOW), np.array(HIGH), out),
            npp_inrange,
        ),
        Row(
            "Normalize to f32",
            NORMALIZE,
            {"in": picture},
            lambda out, rgb: cv2.LUT(rgb, table, out),
            npp_normalize,
            1e-6,
        ),
        Row(
            "Normalize to f16 planes",
            f"{NORMALIZE} --layout chw --type f16",
            {"in": picture},
            opencv_planes(picture),
            agrees=2e-3,
        ),
    ]
