"""What a call takes beside arrays: paths, Pillow's images, and whatever np.asarray takes."""

import os
import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._dlpack import Tensor
from ._numbers import PLAIN
from ._pictures import file_options, move_in_bands, opened

# Modes whose samples are not grey levels or RGB as they stand, and what holds their look.
PILLOW_MODES = {"1": "L", "La": "LA", "RGBa": "RGBA", "PA": "RGBA"}
PILLOW_MODES |= dict.fromkeys(("P", "CMYK", "YCbCr", "HSV", "LAB", "RGBX"), "RGB")

Picture = Tensor | ArrayLike | os.PathLike[str]
Source = tuple[Any, "_native.Meaning | None"]


def from_path(path: str | bytes | os.PathLike[str]) -> Source:
    with file_options() as options, opened(path, options) as (file, count):
        if count > 1:
            raise ValueError(
                f"{os.fsdecode(path)} has {count} pages: choose with sfumo.read, or use run_file"
            )
        (code, shape), *_ = _native.read_page(file, 1)
        move_in_bands(file, array := np.empty(shape, code))
        return array, _native.meaning(file)


def from_pillow(image: Any) -> Source:
    mode = PILLOW_MODES.get(image.mode, image.mode)
    if image.has_transparency_data:
        mode = {"L": "LA", "RGB": "RGBA"}.get(mode, mode)
    array = np.asarray(image if mode == image.mode else image.convert(mode))
    return array, (0, 0, 255 if mode in ("LA", "RGBA") else 0, None, True)


def from_numbers(value: Any) -> NDArray[Any]:
    """Python's ints have no type of their own, so they get the narrowest that holds them."""
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"a picture is an array, an image or a path, not a {type(value).__name__}")
    if isinstance(value, list | tuple) and array.dtype == np.int64 and array.size:
        for dtype in np.uint8, np.uint16, np.int16, np.int32:
            if np.iinfo(dtype).min <= array.min() and array.max() <= np.iinfo(dtype).max:
                return array.astype(dtype)
    return array


def is_pillow(value: object) -> bool:
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)


def is_array_like(value: object) -> bool:
    """Whether it offers NumPy an array, and is neither one itself nor a number."""
    kind = type(value)
    offers = hasattr(kind, "__array__") or hasattr(kind, "__array_interface__")
    return offers and not hasattr(kind, "__dlpack__") and not isinstance(value, PLAIN)


def load(value: Any) -> Source:
    """An array, with what a file or an image says of its samples."""
    if hasattr(value, "__dlpack__"):
        return value, None
    if isinstance(value, str | bytes | os.PathLike):
        return from_path(value)
    return from_pillow(value) if is_pillow(value) else (from_numbers(value), None)
