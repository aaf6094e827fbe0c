"""Flattens a photographed page into black on white.

python scan_document.py photo.jpg page.png X,Y X,Y X,Y X,Y

The points are the page's corners, clockwise from the top left.
"""

import sys

import numpy as np
from numpy.typing import ArrayLike, NDArray

import sfumo

WIDTH, HEIGHT = 2480, 3508  # A4 at 300 dpi
GRAPH = (
    f"gray | warp --matrix view --inverse --width {WIDTH} --height {HEIGHT} --border replicate"
    " | median --size 3 | threshold --method gaussian --size 25 --offset 10"
    " | morph --op open --size 3"
)


def find_view(corners: ArrayLike) -> NDArray[np.float64]:
    """The perspective that takes the page's pixels to the photograph's."""
    page = [(0, 0), (WIDTH - 1, 0), (WIDTH - 1, HEIGHT - 1), (0, HEIGHT - 1)]
    equations = []
    for (x, y), (u, v) in zip(page, np.asarray(corners), strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    return np.append(np.linalg.solve(equations, np.ravel(corners)), 1).reshape(3, 3)


scan = sfumo.Pipeline(GRAPH)  # the view is an input, so each photograph may have its own

if __name__ == "__main__":
    photo, page, *points = sys.argv[1:]
    corners = [[float(number) for number in point.split(",")] for point in points]
    sfumo.write(page, scan(photo, view=find_view(corners)))
