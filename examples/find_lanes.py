"""Finds the outlines of white lane marks in each frame, and shows them from above.

python find_lanes.py frames.tif lanes.tif

For a video, give GRAPH to the command, with --with road=road.png --with view=view.npy.
"""

import sys
from typing import Any

import numpy as np

import sfumo

GRAPH = (
    "color --from rgb --to hls | inrange --low 0,190,0 --high 180,255,255"
    " | canny --low 50 --high 150 | calc --expr 'min(x, road)' --type u8"
    " | warp --matrix view --inverse"
)
HORIZON = 0.6  # of the height, where the road is a fifth as wide as the frame


def look_ahead(width: int, height: int) -> dict[str, Any]:
    """A mask of the road, and the perspective that takes a view from above to the frame."""
    y, x = np.ogrid[0 : 1 : height * 1j, -0.5 : 0.5 : width * 1j]
    nearness = (y - HORIZON) / (1 - HORIZON)
    road = (nearness >= 0) & (abs(x) <= 0.1 + 0.4 * nearness)
    unit_view = np.array([[0.2, -0.4, 0.4], [0, 0.2 - HORIZON, HORIZON], [0, -0.8, 1]])
    size = np.diag([width - 1.0, height - 1, 1])
    return {"road": road * np.uint8(255), "view": size @ unit_view @ np.linalg.inv(size)}


find_lanes = sfumo.Pipeline(GRAPH)

if __name__ == "__main__":
    frames = sfumo.read(sys.argv[1], page="all")
    camera = look_ahead(frames[0].shape[1], frames[0].shape[0])
    sfumo.write(sys.argv[2], [find_lanes(frame, **camera) for frame in frames])
