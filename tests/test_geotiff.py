"""A GeoTIFF keeps its place. Its samples here are their own positions on the map."""

import numpy as np
import pytest
import tifffile
from pictures import COPY, tiff

TURNED = [24.0, 7, 0, 500, 7, -24, 0, 4000, 0, 0, 0, 0, 0, 0, 0, 1]
PLACES = {
    "grid": [(33550, "d", 3, (30, 20, 0)), (33922, "d", 6, (2, 1, 0, 500, 4000, 0))],
    "matrix": [(34264, "d", 16, TURNED)],
    "points": [(33922, "d", 18, (0, 0, 0, 9, 70, 0, 24, 0, 0, 240, 90, 0, 3, 16, 0, 50, -80, 0))],
}


def positions(path):
    """Those of the pixels' centres, by the tags."""
    with tifffile.TiffFile(path) as file:
        page = file.pages[0]
        tags = {tag.code: np.array(tag.value) for tag in page.tags if tag.code > 30000}
    y, x = np.indices(page.shape[:2]) + (0 if tags[34735][7] == 2 else 0.5)
    if 34264 in tags:
        assert 33922 not in tags
        affine = tags[34264].reshape(4, 4)[:2, [0, 1, 3]].T
    elif 33550 in tags:
        (across, down, _), (column, row, _, east, north, _) = tags[33550], tags[33922]
        affine = np.array([[across, 0], [0, -down], [east - column * across, north + row * down]])
    else:
        points = tags[33922].reshape(3, 6)
        affine = np.linalg.solve(np.c_[points[:, :2], np.ones(3)], points[:, 3:5])
    return np.dstack([x, y, np.ones_like(x)]) @ affine


def write_map(path, place, raster_type=1, *more):
    keys = (34735, "H", 12, (1, 1, 0, 2, 1025, 0, 1, raster_type, 3072, 0, 1, 32633))
    tags = [*PLACES[place], keys, (42113, "s", 0, "-9999"), *more]
    settings = {"photometric": "minisblack", "planarconfig": "contig", "extratags": tags}
    path.write_bytes(tiff(np.zeros((16, 24, 2), np.float32), **settings))
    path.write_bytes(tiff(positions(path).astype(np.float32), **settings))


@pytest.mark.parametrize("raster_type", [1, 2])
@pytest.mark.parametrize("place", PLACES)
def test_pixels_stay_in_their_place(sfumo, place, raster_type):
    write_map(sfumo.folder / "in.tif", place, raster_type)
    for pipeline in [
        "resize --scale 0.5 --method area",
        "resize --width 40 --height 20 --method linear",
        "slice --index 3:,5:-2",
        "slice --index ::-1,1::3",
        "slice --index 2:,::-2 | box --size 3 | resize --scale 2 --method linear",
    ]:
        sfumo("run", pipeline, "in.tif", "-o", output := sfumo.folder / "out.tif")
        error = tifffile.imread(output) - positions(output)
        assert np.abs(error[3:-3, 3:-3]).max() < 0.5, pipeline


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_map_that_is_turned_upright(sfumo, orientation):
    for place in PLACES:
        write_map(sfumo.folder / "in.tif", place, 1, (274, "H", 1, orientation))
        sfumo("slice", "--index", "1:,2:", "in.tif", "-o", output := sfumo.folder / "out.tif")
        assert np.abs(tifffile.imread(output) - positions(output)).max() < 0.01


def test_leaving_the_map(sfumo):
    write_map(sfumo.folder / "in.tif", "grid")
    sfumo(*COPY, "in.tif", "-o", "out.tif", "--metadata", "none")
    with tifffile.TiffFile(sfumo.folder / "out.tif") as file:
        assert [tag.code for tag in file.pages[0].tags if tag.code > 30000] == [42113]
    done = sfumo("slice", "--index", ":,:,0", "in.tif", "-o", "out.pfm")
    assert "its place on the map" in done.stderr
