"""Warps, remapping and pads."""

import ctypes as c
from collections.abc import Iterator
from typing import Any

import cv2
import npp
import numpy as np
from library import Array
from vision_rows import Call, Row, photo

NPP_LINEAR = 2
MARGIN = 32


def text(matrix: Array) -> str:
    return "'" + "; ".join(" ".join(map(repr, row)) for row in matrix.tolist()) + "'"


def matrix_row(name: str, pipeline: str, picture: Array, matrix: Array) -> Row:
    is_affine, channels = len(matrix) == 2, picture[0, 0].size
    warp = cv2.warpAffine if is_affine else cv2.warpPerspective

    def on_npp(out: Any, source: Any) -> Call:
        return npp.bind(
            "g",
            f"Warp{'Affine' if is_affine else 'Perspective'}_8u_C{channels}R",
            source,
            npp.size(source),
            source.strides[0],
            npp.area(source),
            *npp.rows(out),
            npp.area(out),
            (c.c_double * matrix.size)(*matrix.flat),
            NPP_LINEAR,
        )

    size = picture.shape[1::-1]
    return Row(
        name, pipeline, {"in": picture}, lambda out, it: warp(it, matrix, size, out), on_npp, 1
    )


def lens(width: int, height: int) -> tuple[Array, Array]:
    """The maps that undo a lens's barrel distortion."""
    camera = np.array([[0.8 * width, 0, width / 2], [0, 0.8 * width, height / 2], [0, 0, 1]])
    distortion = np.array([-0.25, 0.08, 0.001, -0.001])
    x, y = cv2.initUndistortRectifyMap(
        camera, distortion, np.eye(3), camera, (width, height), cv2.CV_32FC1
    )
    return x, y


def remap_row(name: str, picture: Array, maps: tuple[Array, Array]) -> Row:
    def on_npp(out: Any, source: Any, both: Any) -> Call:
        return npp.bind(
            "g",
            f"Remap_8u_C{picture[0, 0].size}R",
            source,
            npp.size(source),
            source.strides[0],
            npp.area(source),
            *npp.rows(both[..., 0].copy()),
            *npp.rows(both[..., 1].copy()),
            *npp.rows(out),
            npp.size(out),
            NPP_LINEAR,
        )

    return Row(
        name,
        "remap --map map",
        {"in": picture, "map": np.dstack(maps)},
        lambda out, it, _: cv2.remap(it, *maps, cv2.INTER_LINEAR, out),
        on_npp,
        1,
    )


def pad_row(name: str, picture: Array) -> Row:
    channels = picture[0, 0].size

    def on_npp(out: Any, source: Any) -> Call:
        return npp.bind(
            "dei",
            f"CopyConstBorder_8u_C{channels}R",
            *npp.rows(source),
            npp.size(source),
            *npp.rows(out),
            npp.size(out),
            MARGIN,
            MARGIN,
            (c.c_uint8 * channels)() if channels > 1 else c.c_uint8(),
        )

    def on_opencv(out: Array, it: Array) -> object:
        return cv2.copyMakeBorder(it, MARGIN, MARGIN, MARGIN, MARGIN, cv2.BORDER_CONSTANT, out)

    margins = " ".join(f"--{side} {MARGIN}" for side in ("top", "bottom", "left", "right"))
    return Row(name, f"pad {margins}", {"in": picture}, on_opencv, on_npp)


def each_row(width: int, height: int) -> Iterator[Row]:
    size = np.array([width, height], np.float32)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * size
    page = np.array([[0.12, 0.08], [0.9, 0.03], [0.97, 0.95], [0.04, 0.9]], np.float32) * size
    affine = cv2.getAffineTransform(page[:3], corners[:3])
    perspective = cv2.getPerspectiveTransform(page, corners)
    turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), 30, 1)
    maps = lens(width, height)
    for kind, channels in ("grey", 1), ("RGB", 3):
        picture = photo(width, height, channels)
        for name, matrix in ("affine", affine), ("perspective", perspective):
            yield matrix_row(
                f"warp, {name}, {kind}", f"warp --matrix {text(matrix)}", picture, matrix
            )
        yield matrix_row(f"rotate by 30 degrees, {kind}", "rotate --angle 30", picture, turn)
        yield remap_row(f"remap, a lens, {kind}", picture, maps)
        yield pad_row(f"pad by {MARGIN}, {kind}", picture)


def rows(width: int, height: int) -> list[Row]:
    return list(each_row(width, height))
