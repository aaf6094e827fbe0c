"""components and canny, against OpenCV."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

HEIGHT, WIDTH = 333, 592  # several strips on a CPU, and several tiles on a GPU


def noise(*shape, seed=1):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def smooth(*shape):
    return cv2.normalize(cv2.GaussianBlur(noise(*shape), (0, 0), 2), None, 0, 255, cv2.NORM_MINMAX)


def spiral():
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    for n in range(0, HEIGHT // 2 - 2, 2):
        right, bottom = WIDTH - 1 - n, HEIGHT - 1 - n
        turn = [(max(n - 2, 0), n), (right, n), (right, bottom), (n, bottom), (n, n + 2)]
        cv2.polylines(mask, [np.int32(turn)], False, 1)
    return mask


def hard_masks():
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    dots = noise(HEIGHT, WIDTH)
    masks = [
        *(dots < level for level in (0, 20, 105, 152, 245)),
        x >= 0,
        spiral(),
        (x + y) % 2 == 0,
        (x % 2 == 0) & (y % 2 == 0),
        (x % 2 == 0) | (y == HEIGHT - 1),  # a comb, whose teeth meet last
        (x % 2 == 0) | ((y == 0) & (x % 4 == 1)) | ((y == HEIGHT - 1) & (x % 4 == 3)),
        (x + y) % 3 == 0,
        (x - y) % 3 == 0,
        smooth(HEIGHT, WIDTH) > 128,
    ]
    return np.uint8(masks) * np.maximum(noise(HEIGHT, WIDTH, seed=2), 1)


def opencv_components(mask, connectivity=8):
    """Wu's method is the one that numbers in raster order."""
    _, labels, boxes, centres = cv2.connectedComponentsWithStatsWithAlgorithm(
        np.uint8(mask), connectivity, cv2.CV_32S, cv2.CCL_WU
    )
    return labels, np.hstack([boxes, centres])[1:]


def opencv_canny(picture, low, high, size=3, l2=False):
    """Without IPP, which OpenCV takes only on one thread, and which rounds L2 to floats."""
    used = cv2.ipp.useIPP()
    cv2.ipp.setUseIPP(False)
    edges = cv2.Canny(picture, low, high, apertureSize=size, L2gradient=l2)
    cv2.ipp.setUseIPP(used)
    return edges


@pytest.mark.parametrize("connectivity", [4, 8])
def test_a_batch_of_hard_masks_has_opencvs_labels_and_statistics(sfumo, device, connectivity):
    masks = hard_masks()
    stage, batch = f"components --connectivity {connectivity}", ["--batch", "nhwc"]
    labels = sfumo.apply(stage, masks, device, *batch)
    tables = sfumo.apply(f"{stage} --stats", masks, device, *batch)
    assert (labels.dtype, tables.dtype) == (np.int32, np.float64)
    for mask, own_labels, own_table in zip(masks, labels, tables, strict=True):
        expected, table = opencv_components(mask, connectivity)
        assert np.array_equal(own_labels, expected)
        assert np.array_equal(own_table[: len(table)], table)
        assert np.isnan(own_table[len(table) :]).all()


@pytest.mark.parametrize("threads", [1, 3, 16])
def test_threads_share_one_mask(sfumo, threads):
    mask = np.vstack(hard_masks())[:, 3:]
    labels, table = opencv_components(mask)
    assert labels.nbytes > 10 << 20
    assert np.array_equal(sfumo.apply("components", mask, "cpu", "--threads", threads), labels)
    assert np.array_equal(
        sfumo.apply("components --stats", mask, "cpu", "--threads", threads), table
    )


def test_large_labels_and_sums_beyond_32_bits(sfumo, device):
    mask = np.ones((101, 33333), np.uint8)
    mask[:50] = noise(50, 33333) > 150
    labels, table = opencv_components(mask)
    assert (table[:, 4] * table[:, 5]).max() > 2**35
    assert np.array_equal(sfumo.apply("components", mask, device), labels)
    assert np.array_equal(sfumo.apply("components --stats", mask, device), table)


@pytest.mark.parametrize("dtype", ["bool", "u2", "i2", "i4", "f2", "f4", "f8"])
def test_any_value_but_zero_and_nan_is_set(sfumo, dtype):
    mask = noise(20, 30) > 160
    values = (mask * {"u": 256, "i": -256, "f": -0.25, "b": 1}[dtype[0]]).astype(dtype)
    if dtype[0] == "f":
        values[::2][~mask[::2]] = np.nan
    assert np.array_equal(sfumo.apply("components", values), opencv_components(mask)[0])


def test_the_table_as_csv(sfumo):
    mask = np.uint8([[0, 0, 0, 9], [1, 1, 0, 9], [1, 0, 0, 0]])
    Image.fromarray(mask).save(sfumo.folder / "mask.png")
    assert sfumo("components", "--stats", "mask.png").stdout.splitlines() == [
        "label,x,y,width,height,area,cx,cy",
        "1,3,0,1,2,2,3,0.5",
        f"2,0,1,2,2,3,{1 / 3},{4 / 3}",
    ]
    assert sfumo.apply("components --stats", mask * 0).shape == (0, 7)


def test_a_table_is_never_cut(sfumo, device):
    mask = noise(40, 50) > 220
    count = len(opencv_components(mask)[1])
    assert len(sfumo.apply(f"components --stats --max {count}", mask, device)) == count
    words = ["components", "--stats", "--max", count - 1, "in.npy", "-o", "cut.csv"]
    saying = f"found {count}, and the table has room for {count - 1}: raise --max"
    sfumo.fails(*words, "--device", device, status=1, saying=saying)


@pytest.mark.parametrize("l2", [False, True])
@pytest.mark.parametrize(
    ("size", "low", "high"), [(3, 30.5, 120), (5, 400, 1500.7), (7, 5007, 26009)]
)
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_canny_is_opencvs(sfumo, channels, size, low, high, l2):
    shape = (70, 131, channels)
    gentle = smooth(*shape).reshape(shape)
    picture = np.vstack([gentle, gentle // 32 * 32, noise(*shape), noise(*shape) // 128 * 255])
    expected = opencv_canny(picture, low, high, size, l2)
    assert 0.05 < (expected > 0).mean() < (opencv_canny(picture, low, low, size, l2) > 0).mean()
    stage = f"canny --low {low} --high {high} --size {size}{' --l2' * l2}"
    assert np.array_equal(sfumo.apply(stage, picture), expected)


def test_one_strong_spot_reaches_the_end_of_a_spiral(sfumo, device):
    y, x = np.mgrid[:HEIGHT, :WIDTH] - HEIGHT // 2
    radius = np.hypot(x, y)
    wave = np.cos(radius / 1.5 - np.arctan2(y, x)) * (radius / 9).clip(0, 1)
    faint = np.uint8(128 + 20 * wave)
    seeded = np.uint8(128 + 20 * wave * (1 + 3 * np.exp(-(np.hypot(x - 30, y) ** 2) / 200)))
    pictures = [faint, seeded, seeded[::-1], seeded[:, ::-1], smooth(HEIGHT, WIDTH)]
    expected = [opencv_canny(np.ascontiguousarray(picture), 20, 200) for picture in pictures]
    assert not expected[0].any()
    got = sfumo.apply("canny --low 20 --high 200", np.stack(pictures), device, "--batch", "nhwc")
    assert np.array_equal(got, expected)
    assert np.count_nonzero(expected[1]) > 4000
    alone = sfumo.apply("canny --low 20 --high 200", seeded, device, "--threads", 4)
    assert np.array_equal(alone, expected[1])


@pytest.mark.parametrize(("dtype", "gain"), [("u2", 257), ("i2", -100), ("f4", 1 / 256)])
def test_canny_finds_the_same_edges_at_any_depth(sfumo, dtype, gain):
    picture = smooth(60, 90, 3)
    stage = f"canny --low {40 * abs(gain)} --high {110 * abs(gain)}"
    got = sfumo.apply(stage, (picture * float(gain)).astype(dtype))
    assert np.array_equal(got, opencv_canny(picture, 40, 110))


def test_thresholds_may_be_values_of_the_run_and_in_either_order(sfumo, device):
    picture = smooth(60, 90, 2)
    np.save(sfumo.folder / "t.npy", np.float32(30.5))
    expected = opencv_canny(picture, 30.5, 90, l2=True)
    for limits in "--low t --high 90", "--low 90 --high t", "--low 90 --high 30.5":
        further = ["--with", "t=t.npy"] if " t" in limits else []
        assert np.array_equal(
            sfumo.apply(f"canny {limits} --l2", picture, device, *further), expected
        )


def test_each_item_of_a_batch_may_have_its_own_threshold(sfumo, device):
    pictures = np.stack([noise(60, 90, 2) // divisor for divisor in (1, 2, 3)])
    pipeline = "t = stats | slice --index 0,1; canny --low t --high 20 --l2"
    expected = [opencv_canny(item, 20, int(item[..., 0].max()), l2=True) for item in pictures]
    assert all(edges.any() for edges in expected)
    assert np.array_equal(sfumo.apply(pipeline, pictures, device, "--batch", "nhwc"), expected)


def run_on_file(sfumo, pipeline, name):
    sfumo.run_on("cpu", "run", pipeline, name, "-o", "out.npy")
    return np.load(sfumo.folder / "out.npy")


@pytest.mark.parametrize("stored", ["alpha.png", "holes.tif"])
def test_hidden_samples_have_no_edges_and_are_no_component(sfumo, stored):
    picture = np.maximum(smooth(50, 80), 10)
    picture[:, 40:] = 100
    visible = np.ones_like(picture, bool)
    visible[10:40, 55:60] = visible[:, 70] = False
    if stored == "alpha.png":
        colours = np.where(visible, picture, noise(50, 80))
        Image.fromarray(np.dstack([colours, np.uint8(visible) * 255])).save(sfumo.folder / stored)
    else:
        no_data = [(42113, "s", 0, "3", True)]
        tifffile.imwrite(sfumo.folder / stored, np.where(visible, picture, 3), extratags=no_data)
    edges = run_on_file(sfumo, "canny --low 40 --high 110", stored)
    assert np.array_equal(edges, opencv_canny(picture, 40, 110))
    assert np.array_equal(run_on_file(sfumo, "components", stored), opencv_components(visible)[0])


def test_opaque_alpha_is_left_out(sfumo):
    picture = smooth(50, 80, 3)
    Image.fromarray(picture).convert("RGBA").save(sfumo.folder / "in.png")
    sfumo("canny", "--low", 40, "--high", 110, "in.png", "-o", "out.png")
    assert np.array_equal(Image.open(sfumo.folder / "out.png"), opencv_canny(picture, 40, 110))


@pytest.mark.parametrize(
    ("pipeline", "status", "saying"),
    [
        ("components", 1, "takes a mask of one channel, not 3"),
        ("gray | components --connectivity 6", 2, "--connectivity is 4 or 8, not 6"),
        ("gray | components --max 9", 2, "--max needs --stats"),
        ("canny --low 9", 2, "give both thresholds"),
        ("canny --low -1 --high 9", 2, "--low"),
        ("canny --low 1 --high 9 --size 4", 2, "--size is 3, 5 or 7, not 4"),
        ("canny --low in --high 9", 1, "--low takes one number, and in is 40x56x3 u8"),
    ],
)
def test_refusals(sfumo, picture, pipeline, status, saying):
    sfumo.fails("run", pipeline, "picture.npy", "-o", "out.npy", status=status, saying=saying)
