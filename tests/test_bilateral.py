import cv2
import numpy as np
import pytest
from pictures import noise
from test_hidden import on_terrain, run

BORDERS = {
    "reflect101": cv2.BORDER_REFLECT_101,
    "reflect": cv2.BORDER_REFLECT,
    "replicate": cv2.BORDER_REPLICATE,
    "wrap": cv2.BORDER_WRAP,
    "constant": cv2.BORDER_CONSTANT,
}


def formula(image, radius, color, space):
    """In doubles. A pixel with a sample that is not finite has no weight."""
    image = np.atleast_3d(image).astype(float)
    height, width = image.shape[:2]
    padded = np.pad(image, [(radius, radius), (radius, radius), (0, 0)], "reflect")
    sums, weights = np.zeros_like(image), np.zeros((height, width, 1))
    for dy, dx in np.ndindex(2 * radius + 1, 2 * radius + 1):
        if (square := (dx - radius) ** 2 + (dy - radius) ** 2) <= radius**2:
            other = padded[dy : dy + height, dx : dx + width]
            distance = np.abs(other - image).sum(axis=2, keepdims=True)
            weight = np.nan_to_num(np.exp(-(distance**2) / 2 / color**2 - square / 2 / space**2))
            sums += weight * np.nan_to_num(other)
            weights += weight
    return (sums / weights).squeeze()


@pytest.fixture
def photo(data):
    return cv2.imread(str(data / "photos/kodim05.png"))[100:200, :600]


@pytest.fixture
def _without_ipp():
    """It rounds small windows on grey down."""
    before = cv2.ipp.useIPP()
    cv2.ipp.setUseIPP(False)
    yield
    cv2.ipp.setUseIPP(before)


@pytest.mark.usefixtures("_without_ipp")
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("size", "color", "space"), [(5, 50, 50), (9, 75, 75), (4, 10, 1), (1, 30, 2), (0, 20, 3)]
)
def test_bytes_are_nearly_all_opencvs(sfumo, photo, channels, size, color, space):
    image = np.ascontiguousarray(photo[..., :channels].squeeze())
    pipeline = f"bilateral --sigma-color {color} --sigma-space {space}" + f" --size {size}" * (
        size > 0
    )
    differences = cv2.absdiff(
        sfumo.apply(pipeline, image), cv2.bilateralFilter(image, size, color, space)
    )
    assert differences.max() <= 1
    assert differences.mean() < 1e-3


@pytest.mark.parametrize("border", BORDERS)
def test_borders_are_opencvs(sfumo, border):
    image = noise(5, 30, 3).astype("f4")
    padded = cv2.copyMakeBorder(image, 6, 6, 6, 6, BORDERS[border])
    expected = cv2.bilateralFilter(padded, 13, 200, 4)[6:-6, 6:-6]
    got = sfumo.apply(f"bilateral --sigma-color 200 --sigma-space 4 --border {border}", image)
    assert got == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("dtype", "scale", "offset", "channels"),
    [("u1", 1, 0, 2), ("u2", 257, 0, 4), ("i2", 250, -32000, 1), ("f4", 1e-20, 0, 3)],
)
def test_every_type_follows_the_formula(sfumo, dtype, scale, offset, channels):
    image = (noise(23, 300, channels) * float(scale) + offset).astype(dtype).squeeze()
    got = sfumo.apply(f"bilateral --size 7 --sigma-color {90 * scale} --sigma-space 2", image)
    error = np.abs(got - formula(image, 3, 90 * scale, 2)).max()
    assert got.dtype == dtype
    assert error <= 0.5 * (dtype != "f4") + 4e-6 * 90 * scale


def test_the_defaults_follow_the_size_and_white(sfumo):
    image = noise(20, 30) // 4 + np.uint8(190)
    expected = formula(image, 2, 25.5, 4 / 3)
    assert sfumo.apply("bilateral", image) == pytest.approx(expected, abs=0.501)
    assert sfumo.apply("bilateral", image / np.float32(255)) * 255 == pytest.approx(expected, 1e-5)


def test_a_window_too_large_for_a_block(sfumo, device):
    image = noise(6, 9, 4).astype("f4")
    pipeline = "bilateral --size 127 --sigma-color 300"
    got = sfumo.apply(pipeline, image, device)
    assert np.array_equal(got, sfumo.apply(pipeline, image, "reference"))
    assert got == pytest.approx(formula(image, 63, 300, 42), abs=0.01)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_samples_that_are_not_finite_stay_and_spoil_nothing(sfumo):
    image = noise(20, 30).astype("f4")
    image[3, 4:7], image[10, 10] = [np.nan, np.inf, np.nan], -np.inf
    expected = np.where(np.isfinite(image), formula(image, 2, 80, 2), image)
    got = sfumo.apply("bilateral --size 5 --sigma-color 80 --sigma-space 2", image)
    assert got == pytest.approx(expected, abs=1e-3, nan_ok=True)


def test_flat_areas_and_steep_edges_keep_their_bits(sfumo):
    image = np.full((9, 20), 1e9 / 3, "f4")
    image[:, 10:] = 0.1
    assert np.array_equal(sfumo.apply("bilateral --sigma-color 1e7", image), image)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("border", ["reflect101", "constant"])
def test_hidden_colour_has_no_weight(sfumo, border):
    image = noise(20, 30, 4)
    image[..., 3] = np.where(noise(20, 30, seed=2) > 60, 255, 0)
    visible = np.where(image[..., 3:] > 0, image[..., :3], np.nan)
    margin = 2 * (border == "constant")
    visible = np.pad(visible, [(margin, margin)] * 2 + [(0, 0)], constant_values=np.nan)
    expected = formula(visible, 2, 200, 4 / 3)[margin : margin + 20, margin : margin + 30]
    got = run(sfumo, f"bilateral --sigma-color 200 --border {border}", image)
    assert np.array_equal(got[..., 3], image[..., 3])
    assert got[..., :3] == pytest.approx(np.nan_to_num(expected), abs=0.501)


def test_missing_samples_have_no_weight(sfumo):
    heights = np.full((9, 9), 12, "i2")
    heights[3:5, 3:6] = 10
    got = on_terrain(sfumo, "bilateral --sigma-color 100", heights, 10)[0]
    assert np.array_equal(got, heights)


@pytest.mark.parametrize(
    ("options", "channels", "status", "saying"),
    [
        (["--sigma-space", 75], 3, 2, "give a --size"),
        (["--size", 129], 3, 2, "127"),
        (["--sigma-color", 0], 3, 2, "--sigma-color"),
        (["--border-value", 3], 3, 2, "needs --border constant"),
        ([], 5, 1, "not 5 bands"),
    ],
)
def test_refusals(sfumo, options, channels, status, saying):
    np.save(sfumo.folder / "in.npy", noise(9, 9, channels))
    sfumo.fails("bilateral", *options, "in.npy", "-o", "out.npy", status=status, saying=saying)
