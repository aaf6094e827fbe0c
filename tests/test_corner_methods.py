import cv2
import numpy as np
import pytest
from pictures import noise
from test_hidden import on_terrain

FROM_SLOPES = ["harris", "shi-tomasi"]


@pytest.fixture
def photo(data):
    return cv2.imread(str(data / "photos/kodim05.png"), cv2.IMREAD_GRAYSCALE)


def places(table):
    return {(x, y) for x, y, *_ in table.tolist()}


def spaced(table, distance):
    kept = table[:0]
    for row in table:
        if (np.square(kept[:, :2] - row[:2]).sum(axis=1) >= distance**2).all():
            kept = np.vstack([kept, row])
    return kept


@pytest.mark.parametrize("method", FROM_SLOPES)
@pytest.mark.parametrize(
    ("dtype", "most", "quality", "distance"),
    [("u1", 0, 0.01, 0), ("u1", 500, 0.01, 10), ("f4", 0, 0.1, 3.5)],
)
def test_good_features_are_opencvs(sfumo, photo, method, dtype, most, quality, distance):
    image = photo.astype(dtype)
    options = f" --quality {quality}" * (quality != 0.01) + f" --max {most}" * (most > 0)
    got = sfumo.apply(f"corners --method {method} --min-distance {distance}{options}", image)
    is_harris = method == "harris"
    expected = cv2.goodFeaturesToTrack(image, most, quality, distance, useHarrisDetector=is_harris)
    assert len(places(got) ^ places(expected[:, 0])) <= len(got) / 1000
    scores = cv2.cornerHarris(image, 3, 3, 0.04) if is_harris else cv2.cornerMinEigenVal(image, 3)
    assert got[:, 2] == pytest.approx(scores[got[:, 1].astype(int), got[:, 0].astype(int)], 1e-4)


@pytest.mark.parametrize("method", FROM_SLOPES)
@pytest.mark.parametrize(
    ("side", "levels"),
    [
        (8, np.uint8([0, 255])),
        (13, np.uint8([[200, 30, 90], [10, 0, 40]])),
        (5, np.uint16([999, 60001])),
        (16, np.float32([0.1, 0.9])),
    ],
)
def test_each_inner_corner_of_a_chessboard_is_found_once(sfumo, method, side, levels):
    board = levels[(np.indices((7 * side, 9 * side)) // side).sum(axis=0) % 2]
    got = sfumo.apply(f"corners --method {method}", board)[:, :2] + 0.5
    crossings = np.rint(got / side)
    assert sorted(crossings.tolist()) == [[x, y] for x in range(1, 9) for y in range(1, 7)]
    assert np.abs(got - crossings * side).max() == 0.5


@pytest.mark.parametrize("threshold", [None, 1, 37.5, 254])
def test_fast_is_opencvs(sfumo, photo, threshold):
    image = np.vstack([photo[:99], noise(60, 768), noise(60, 768) // 240 * 255])
    got = sfumo.apply(
        "corners --method fast" + (f" --diff {threshold}" if threshold else ""), image
    )
    found = cv2.FastFeatureDetector.create(int(threshold or 10)).detect(image)
    expected = sorted(([*it.pt, it.response] for it in found), key=lambda c: (-c[2], c[1], c[0]))
    assert expected
    assert got.tolist() == expected


@pytest.mark.parametrize("method", [*FROM_SLOPES, "fast"])
def test_every_depth_has_the_same_corners(sfumo, photo, method):
    image, pipeline = photo[:100, :150], f"corners --method {method} --max 100"
    expected = sfumo.apply(pipeline, image)
    for deep in image.astype("u2") * 257, image / np.float32(255), image.astype("f4"):
        got = sfumo.apply(pipeline, deep)
        assert places(got) == places(expected)
        assert method != "fast" or np.array_equal(got, expected)


@pytest.mark.parametrize("method", ["susan", "harris", "fast"])
def test_quality_and_distance_choose_from_the_table(sfumo, method):
    image = np.pad(noise(60, 90), 8, constant_values=128)
    pipeline = f"corners --method {method} --ratio 1"
    everything = sfumo.apply(f"{pipeline} --quality 0", image)
    strong = everything[everything[:, 2] > 0.5 * everything[0, 2]]
    assert 0 < len(strong) < len(everything)
    assert np.array_equal(sfumo.apply(f"{pipeline} --quality 0.5", image), strong)
    for distance in 2.1, 5, 70, 1e7:
        got = sfumo.apply(f"{pipeline} --quality 0 --min-distance {distance} --max 150", image)
        assert np.array_equal(got, spaced(everything, distance)[:150])


def test_the_least_distance_in_a_batch(sfumo, device):
    """The first picture has more peaks than a GPU fetches at once, and the last has none."""
    stack = noise(3, 400, 500, 1)
    stack[1, 100:], stack[2] = 0, 0
    pipeline = "corners --method harris --min-distance 30 --max 300"
    got = sfumo.apply(pipeline, stack, device, "--batch", "nhwc")
    for table, image in zip(got, stack, strict=True):
        assert np.array_equal(table[table[:, 0] >= 0], sfumo.apply(pipeline, image, "reference"))


@pytest.mark.parametrize("method", [*FROM_SLOPES, "fast"])
@pytest.mark.parametrize("hole", [np.nan, -9999])
def test_a_hole_has_no_corners(sfumo, method, hole):
    heights = np.full((40, 40), 20, "f4")
    heights[28, 28] = 200
    pipeline = f"corners --method {method}"
    expected = sfumo.apply(pipeline, heights)
    heights[6:14, 6:14] = heights[20, 8] = hole
    on_terrain(sfumo, "convert", heights, -9999)
    sfumo("run", pipeline, "in.tif", "-o", "corners.npy")
    assert len(expected) == 1
    assert places(np.load(sfumo.folder / "corners.npy")) == places(expected)


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        ("--method fast --radius 3", "--radius is only for --method susan"),
        ("--method harris --geom 9", "--geom is only for --method susan"),
        ("--method shi-tomasi --diff 9", "use --quality"),
        ("--method fast --edge 1", "2 or more"),
        ("--quality 1", "use --max"),
        ("--min-distance -1", "--min-distance"),
    ],
)
def test_refusals(sfumo, options, saying):
    np.save(sfumo.folder / "in.npy", noise(9, 9))
    sfumo.fails("corners", *options.split(), "in.npy", status=2, saying=saying)
