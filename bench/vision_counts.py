"""Thresholds, lookups, equalisation, histograms and statistics."""

import ctypes as c
from collections.abc import Callable
from typing import Any

import cv2
import npp
import numpy as np
from library import Array
from vision_rows import Call, Row, photo

NPP_GREATER = 3
SCRATCH_BYTES = 64 << 20  # more than any of NPP's functions here asks for
TABLE = np.random.default_rng(1).permutation(256).astype(np.uint8)


def format_of(picture: Any) -> str:
    depth = {"uint8": "8u", "uint16": "16u", "float32": "32f"}[picture.dtype.name]
    return f"{depth}_C{1 if picture.ndim == 2 else 3}"


def on_card(count: int, dtype: Any) -> Any:
    import cupy  # only a machine with a GPU has it

    return cupy.zeros(count, dtype)


def in_turn(*calls: Call) -> Call:
    return lambda: [call() for call in calls]


def npp_threshold(out: Any, picture: Any) -> Call:
    places = *npp.rows(picture), c.c_ubyte(127), *npp.rows(out), npp.size(out)
    return npp.bind("tc", "CompareC_8u_C1R", *places, NPP_GREATER)


def npp_adaptive(out: Any, picture: Any) -> Call:
    places = *npp.rows(picture), npp.size(picture), npp.Pair(), *npp.rows(out), npp.size(out)
    settings = npp.Pair(15, 15), c.c_float(5), c.c_ubyte(255), c.c_ubyte(0), npp.BORDER_REPLICATE
    return npp.bind("f", "FilterThresholdAdaptiveBoxBorder_8u_C1R", *places, *settings)


def npp_lut(out: Any, picture: Any, table: Any) -> Call:
    """The palette's functions index the table directly, where the others search for a level."""
    tables = table if picture.ndim == 2 else (c.c_void_p * 3)(*[table.data.ptr] * 3)
    places = *npp.rows(picture), *npp.rows(out), npp.size(out)
    call = npp.bind("cc", f"LUTPalette_{format_of(picture)}R", *places, tables, 8)
    return lambda: (call(), table)


def npp_histogram(_: Any, picture: Any) -> Call:
    counts = on_card(3 * 256, np.int32)
    settings: list[Any] = [counts, 257, 0, np.iinfo(picture.dtype).max + 1]
    if picture.ndim == 3:
        starts = (c.c_void_p * 3)(*(counts[256 * i :].data.ptr for i in range(3)))
        settings = [starts, *((c.c_int * 3)(*[number] * 3) for number in settings[1:])]
    places = *npp.rows(picture), npp.size(picture)
    scratch = on_card(SCRATCH_BYTES, np.uint8)
    call = npp.bind("st", f"HistogramEven_{format_of(picture)}R", *places, *settings, scratch)
    return lambda: (call(), counts)


def npp_stats(_: Any, picture: Any) -> Call:
    places, kind = (*npp.rows(picture), npp.size(picture)), format_of(picture)
    scratch = on_card(SCRATCH_BYTES, np.uint8)
    least, most, mean, deviation = (on_card(3, np.float64) for _ in range(4))
    moments = (
        [(f"Mean_StdDev_{kind}R",)]
        if picture.ndim == 2
        else [(f"Mean_StdDev_{kind}CR", channel) for channel in (1, 2, 3)]
    )
    return in_turn(
        npp.bind("st", f"MinMax_{kind}R", *places, least, most, scratch),
        *(npp.bind("st", str(n), *places, *rest, scratch, mean, deviation) for n, *rest in moments),
    )


def opencv_histogram(_: Array, picture: Array) -> Array:
    end, channels = np.iinfo(picture.dtype).max + 1, 1 if picture.ndim == 2 else 3
    counts = [cv2.calcHist([picture], [i], None, [256], [0, end]) for i in range(channels)]
    return np.stack([each.ravel() for each in counts], 1)


def opencv_stats(_: Array, picture: Array) -> Array:
    """The sum follows from the mean."""
    ranges = [cv2.minMaxLoc(plane)[:2] for plane in planes_of(picture)]
    mean, deviation = cv2.meanStdDev(picture)
    return np.hstack([ranges, mean, deviation, mean * picture.shape[0] * picture.shape[1]])


def planes_of(picture: Array) -> Any:
    return [picture] if picture.ndim == 2 else cv2.split(picture)


def on_luma(equalize: Callable[[Any], Any]) -> Callable[[Array, Array], object]:
    def in_colour(out: Array, picture: Array) -> object:
        cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb, out)
        cv2.insertChannel(equalize(cv2.extractChannel(out, 0)), out, 0)
        return cv2.cvtColor(out, cv2.COLOR_YCrCb2RGB, out)

    return in_colour


def thresholds(grey: Array, deep: Array) -> list[Row]:
    def by(method: int) -> Callable[..., object]:
        return lambda out, a: cv2.threshold(a, 127, np.iinfo(a.dtype).max, method, out)[1]

    def around(method: int) -> Callable[..., object]:
        return lambda out, a: cv2.adaptiveThreshold(a, 255, method, cv2.THRESH_BINARY, 15, 5, out)

    local = "threshold --size 15 --offset 5 --method"
    mean, gaussian = cv2.ADAPTIVE_THRESH_MEAN_C, cv2.ADAPTIVE_THRESH_GAUSSIAN_C
    u8 = {"in": grey}
    return [
        Row("threshold, u8", "threshold --value 127", u8, by(0), npp_threshold),
        Row("Otsu, u8", "threshold --method otsu", u8, by(cv2.THRESH_OTSU)),
        Row("Otsu, u16", "threshold --method otsu", {"in": deep}, by(cv2.THRESH_OTSU)),
        Row("triangle, u8", "threshold --method triangle", u8, by(cv2.THRESH_TRIANGLE)),
        Row("adaptive mean 15, u8", f"{local} mean", u8, around(mean), npp_adaptive),
        Row(
            "adaptive Gaussian 15, u8",
            f"{local} gaussian",
            u8,
            around(gaussian),
            agrees=lambda ours, theirs: bool(np.mean(ours != theirs) < 1e-5),
        ),
    ]


def mappings(grey: Array, colour: Array, deep: Array) -> list[Row]:
    def lut(out: Array, picture: Array, table: Array) -> object:
        return cv2.LUT(picture, table, out)

    clahe, limited = cv2.createCLAHE(2), "clahe --limit 2"
    return [
        Row("lut, u8", "lut --table t", {"in": grey, "t": TABLE}, lut, npp_lut),
        Row("lut, u8 x3", "lut --table t", {"in": colour, "t": TABLE}, lut, npp_lut),
        Row("equalize, u8", "equalize", {"in": grey}, lambda out, a: cv2.equalizeHist(a, out)),
        Row("equalize, u8 x3", "equalize", {"in": colour}, on_luma(cv2.equalizeHist), agrees=6),
        Row("clahe, u8", limited, {"in": grey}, lambda out, a: clahe.apply(a, out)),
        Row("clahe, u16", limited, {"in": deep}, lambda out, a: clahe.apply(a, out)),
    ]


def rows(width: int, height: int) -> list[Row]:
    grey, colour = photo(width, height, 1), photo(width, height)
    noise = np.random.default_rng(2).integers(0, 256, grey.shape, np.uint8)
    deep = grey.astype(np.uint16) * 256 + noise
    counted = {"u8": grey, "u8, flat": np.full_like(grey, 200), "u8, noise": noise}
    counted |= {"u8 x3": colour, "u16": deep}
    summed = {"u8": grey, "u8 x3": colour, "u16": deep, "f32": deep / np.float32(65535)}

    def near(ours: Array, theirs: Array) -> bool:
        return np.allclose(ours, theirs, 1e-6, 0)

    return [
        *thresholds(grey, deep),
        *mappings(grey, colour, deep),
        *(
            Row(f"histogram, {name}", "histogram", {"in": a}, opencv_histogram, npp_histogram)
            for name, a in counted.items()
        ),
        *(
            Row(f"stats, {name}", "stats", {"in": a}, opencv_stats, npp_stats, near)
            for name, a in summed.items()
        ),
    ]
