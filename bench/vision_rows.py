"""What the benchmarks of the vision stages share.

Each family's module, vision_NAME.py, has `rows(width, height) -> list[Row]`.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from library import DATA, NO_BATCH, Array

Call = Callable[[], object]


@dataclass
class Row:
    name: str
    pipeline: str
    inputs: dict[str, Array]  # the first is "in"

    # Takes an array like sfumo's result, and the inputs. Returns the peer's result.
    opencv: Callable[..., object]

    # Takes the same as CuPy's arrays, once for each set of buffers. Returns the call to be timed.
    npp: Callable[..., Call] | None = None

    # The most that a sample may differ from OpenCV's, or a check of (sfumo's result, OpenCV's).
    agrees: float | Callable[..., bool] = 0

    batch: int = NO_BATCH

    def check(self, ours: Array, theirs: object) -> None:
        if callable(self.agrees):
            agrees = self.agrees(ours, theirs)
        else:
            expected = np.asarray(theirs).reshape(ours.shape)
            agrees = np.array_equal(ours, expected) or bool(
                np.abs(np.subtract(ours, expected, dtype=np.float32)).max() <= self.agrees
            )
        if not agrees:
            raise AssertionError(f"{self.name} differs from OpenCV")


@functools.cache
def photo(width: int, height: int, channels: int = 3) -> Array:
    """A photograph, mirrored until it fills the size, so that it keeps its fine detail."""
    tile = np.asarray(cv2.imread(str(DATA / "photos/kodim05.png")))
    tile = cv2.cvtColor(tile, cv2.COLOR_BGR2RGB if channels == 3 else cv2.COLOR_BGR2GRAY)
    below, beside = height - tile.shape[0], width - tile.shape[1]
    return cv2.copyMakeBorder(tile, 0, below, 0, beside, cv2.BORDER_REFLECT_101)
