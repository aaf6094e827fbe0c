"""components and canny."""

import ctypes as c
import functools
from typing import Any

import cv2
import npp
import numpy as np
from library import Array
from vision_rows import Call, Row, photo

NORM_INF, NORM_L1, NORM_L2 = range(3)
SOBEL, MASK_3X3, MASK_5X5 = 0, 200, 201


def cells(width: int, height: int) -> Array:
    """Discs on a fifth of the picture, some of which touch."""
    mask, random = np.zeros((height, width), np.uint8), np.random.default_rng(1)
    for x, y, radius in random.integers(
        (0, 0, 6), (width, height, 24), (width * height // 3500, 3)
    ):
        cv2.circle(mask, (int(x), int(y)), int(radius), 255, cv2.FILLED)
    return mask


def same_but_for_order(ours: Array, theirs: Array) -> bool:
    """OpenCV's quickest method numbers by blocks of 2x2 pixels."""
    renumbered = np.zeros(theirs.max() + 1, np.int32)
    renumbered[theirs] = ours
    return bool(ours.max() == theirs.max()) and np.array_equal(renumbered[theirs], ours)


def same_rows(ours: Array, theirs: tuple[Array, Array]) -> bool:
    table = np.hstack(theirs)[1:]
    return np.array_equal(ours[np.lexsort(ours.T)], table[np.lexsort(table.T)])


def npp_labels(connectivity: int, _: Any, mask: Any) -> Call:
    """Labels, and then their numbering. NPP's statistics would come on top of both."""
    import cupy  # only a machine with a GPU has it

    library, sizes = c.CDLL("libnppif.so"), (c.c_int(), c.c_int())
    library.nppiLabelMarkersUFGetBufferSize_32u_C1R(npp.size(mask), c.byref(sizes[0]))
    library.nppiCompressMarkerLabelsGetBufferSize_32u_C1R(mask.size, c.byref(sizes[1]))
    scratch = cupy.empty(max(size.value for size in sizes), np.uint8)
    labels = *npp.rows(cupy.empty(mask.shape, np.uint32)), npp.size(mask)
    norm = NORM_INF if connectivity == 8 else NORM_L1
    label = npp.bind("f", "LabelMarkersUF_8u32u_C1R", *npp.rows(mask), *labels, norm, scratch)
    number = npp.bind(
        "f", "CompressMarkerLabelsUF_32u_C1IR", *labels, mask.size, c.pointer(c.c_int()), scratch
    )
    return lambda: (label(), number())


def components(name: str, mask: Array, connectivity: int = 8) -> list[Row]:
    labels = np.zeros(mask.shape, np.int32)
    stage = f"components --connectivity {connectivity}"
    peer = functools.partial(npp_labels, connectivity)
    return [
        Row(
            f"components, {name}",
            stage,
            {"in": mask},
            lambda out, mask: cv2.connectedComponents(mask, out, connectivity)[1],
            peer,
            same_but_for_order,
        ),
        Row(
            f"components --stats, {name}",
            f"{stage} --stats",
            {"in": mask},
            lambda _, mask: cv2.connectedComponentsWithStats(
                mask, labels, None, None, connectivity
            )[2:],
            peer,
            same_rows,
        ),
    ]


def canny(name: str, picture: Array, low: int, high: int, size: int = 3, l2: bool = False) -> Row:
    def peer(out: Any, source: Any) -> Call:
        import cupy  # only a machine with a GPU has it

        scratch = c.c_int()
        c.CDLL("libnppif.so").nppiFilterCannyBorderGetBufferSize(npp.size(out), c.byref(scratch))
        return npp.bind(
            "f",
            f"FilterCannyBorder_8u_{'C3C1R' if source.ndim == 3 else 'C1R'}",
            *(*npp.rows(source), npp.size(source), npp.Pair(), *npp.rows(out), npp.size(out)),
            *(SOBEL, MASK_3X3 if size == 3 else MASK_5X5, c.c_short(low), c.c_short(high)),
            *(NORM_L2 if l2 else NORM_L1, npp.BORDER_REPLICATE),
            cupy.empty(scratch.value, np.uint8),
        )

    return Row(
        f"canny, {name}",
        f"canny --low {low} --high {high} --size {size}{' --l2' * l2}",
        {"in": picture},
        lambda out, picture: cv2.Canny(picture, low, high, out, size, l2),
        peer,
    )


def rows(width: int, height: int) -> list[Row]:
    grey, discs = photo(width, height, 1), cells(width, height)
    bright = cv2.threshold(grey, 0, 255, cv2.THRESH_OTSU)[1]
    return [
        *components("cells", discs),
        *components("a photo's bright parts", bright),
        *components("the same, 4 neighbours", bright, 4),
        canny("grey", grey, 100, 200),
        canny("grey, blurred", cv2.GaussianBlur(grey, (5, 5), 1.4), 50, 150),
        canny("a mask", discs, 50, 150),
        canny("RGB", photo(width, height), 100, 200),
        canny("grey, L2", grey, 100, 200, l2=True),
        canny("grey, size 5", grey, 1200, 2400, 5),
    ]
