"""libvips's Gaussian, from memory to memory, with as many taps as sfumo's."""

import cv2
import numpy as np
import pyvips
from cases import SIGMAS, Case
from library import Array


class Gaussian:
    def __init__(self, case: Case, source: Array, threads: int) -> None:
        pyvips.cache_set_max(0)  # or it would answer from the run before
        pyvips.concurrency_set(threads)
        self.case, self.out = case, np.zeros_like(source)
        self.picture = pyvips.Image.new_from_array(source)
        taps = cv2.getGaussianKernel(case.size, SIGMAS[case.size]).ravel()
        self.precision = "integer" if case.kind == "u8" else "float"
        if case.kind == "u8":  # only whole taps reach its vector code
            taps = np.rint(1024 * taps)
        self.mask = pyvips.Image.new_from_list([taps.tolist()], scale=taps.sum())

    def run(self) -> None:
        blurred = self.picture.convsep(self.mask, precision=self.precision)
        shape = blurred.width, blurred.height, blurred.bands, blurred.format
        blurred.write(pyvips.Image.new_from_memory(self.out.data.cast("B"), *shape))

    def check(self, expected: Array) -> None:
        """Away from the edges, which it repeats. On bytes its taps are coarse."""
        inner = (slice(self.case.size, -self.case.size),) * 2
        error = cv2.norm(self.out[inner], expected[inner], cv2.NORM_INF)
        if not error <= (self.case.tolerance or 6):
            raise AssertionError(f"libvips's {self.case.name} differs by {error}")
