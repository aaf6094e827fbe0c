"""Morphology and medians."""

import ctypes as c
import time
from collections.abc import Callable
from typing import Any

import cv2
import npp
import numpy as np
from library import Array
from vision_rows import Call, Row, photo

ELLIPSE = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def quickest(*ways: list[Call]) -> Call:
    """NPP has several ways to each result, of one call or more."""
    import cupy  # only a machine with a GPU has it

    def seconds(way: list[Call]) -> float:
        start = time.perf_counter()
        for call in way * 3:
            call()
        cupy.cuda.runtime.deviceSynchronize()
        return time.perf_counter() - start

    best = ways[0] if len(ways) == 1 else min(ways, key=lambda way: min(seconds(way), seconds(way)))
    return lambda: [call() for call in best]


def suffix(picture: Any) -> str:
    return "_8u_C3R" if picture.ndim == 3 else "_8u_C1R"


def with_border(out: Any, picture: Any) -> tuple[Any, ...]:
    return *npp.rows(picture), npp.size(picture), npp.Pair(), *npp.rows(out), npp.size(out)


def inside(out: Any, picture: Any, width: int, height: int) -> tuple[Any, ...]:
    """For the functions without a border, which are let off the pixels that need one."""
    area = npp.Pair(out.shape[1] - width + 1, out.shape[0] - height + 1)
    return *npp.rows(picture[height // 2 :, width // 2 :]), *npp.rows(out), area


def window(width: int, height: int) -> tuple[npp.Pair, npp.Pair]:
    return npp.Pair(width, height), npp.Pair(width // 2, height // 2)


def extremes(name: str, out: Any, picture: Any, mask: Array) -> list[list[Call]]:
    import cupy

    height, width = mask.shape
    forms: list[tuple[str, str, tuple[Any, ...]]] = [
        ("m", name, (cupy.asarray(mask), *window(width, height)))
    ]
    if mask.all():
        forms.append(("f", "FilterMin" if name == "Erode" else "FilterMax", window(width, height)))
    if mask.all() and mask.shape == (3, 3):
        forms.append(("m", f"{name}3x3", ()))
    kind = suffix(picture)
    ways: list[list[Call]] = []
    for library, function, rest in forms:
        bordered = *with_border(out, picture), *rest, npp.BORDER_REPLICATE
        ways.append([npp.bind(library, f"{function}Border{kind}", *bordered)])
        plain = *inside(out, picture, width, height), *rest
        ways.append([npp.bind(library, function + kind, *plain)])
    return ways


def npp_square(name: str, side: int) -> Callable[..., Call]:
    def bind(out: Any, picture: Any) -> Call:
        square, between = np.ones((side, side), np.uint8), picture.copy()
        down = quickest(*extremes(name, between, picture, square[:, :1].copy()))
        across = quickest(*extremes(name, out, between, square[:1]))
        return quickest([down, across], *extremes(name, out, picture, square))

    return bind


def npp_open(out: Any, picture: Any) -> Call:
    between = picture.copy()
    erode = quickest(*extremes("Erode", between, picture, ELLIPSE))
    return quickest([erode, quickest(*extremes("Dilate", out, between, ELLIPSE))])


def median_call(side: int, out: Any, picture: Any, has_border: bool) -> Call:
    import cupy

    name, kind = "FilterMedian" + "Border" * has_border, suffix(picture)
    pictures = with_border(out, picture) if has_border else inside(out, picture, side, side)
    mask, border, size = window(side, side), (npp.BORDER_REPLICATE,) * has_border, c.c_uint()
    npp.bind("f", f"{name}GetBufferSize{kind}", pictures[-1], mask[0], c.byref(size), *border)()
    scratch = cupy.empty(size.value + 1, np.uint8)
    return npp.bind("f", name + kind, *pictures, *mask, scratch, *border)


def npp_median(side: int) -> Callable[..., Call]:
    borders = (False, True) if side <= 5 else (False,)  # at 15, that form faults in NPP 13
    return lambda out, picture: quickest(*([median_call(side, out, picture, it)] for it in borders))


def square(name: str, side: int, picture: Array, label: str) -> Row:
    function, kernel = getattr(cv2, name), np.ones((side, side), np.uint8)
    return Row(
        f"{name.title()} {side}x{side}, {label}",
        f"{name} --size {side}",
        {"in": picture},
        lambda out, picture: function(picture, kernel, dst=out),
        npp_square(name.title(), side),
    )


def median(side: int, picture: Array, label: str) -> Row:
    return Row(
        f"Median {side}x{side}, {label}",
        f"median --size {side}",
        {"in": picture},
        lambda out, picture: cv2.medianBlur(picture, side, dst=out),
        npp_median(side),
    )


def rows(width: int, height: int) -> list[Row]:
    grey, colour = photo(width, height, 1), photo(width, height)
    return [
        square("erode", 3, grey, "grey"),
        square("dilate", 3, colour, "RGB"),
        Row(
            "Open with an ellipse of 5x5, grey",
            "morph --op open --size 5 --shape ellipse",
            {"in": grey},
            lambda out, picture: cv2.morphologyEx(picture, cv2.MORPH_OPEN, ELLIPSE, dst=out),
            npp_open,
        ),
        square("dilate", 31, grey, "grey"),
        median(3, grey, "grey"),
        median(5, grey, "grey"),
        median(5, colour, "RGB"),
        median(15, grey, "grey"),
    ]
