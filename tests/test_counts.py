"""threshold, lut, equalize, clahe, histogram and stats, beside OpenCV and exact arithmetic."""

import math
import re
from fractions import Fraction

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

import sfumo as sf

MODES = ["binary", "binary-inv", "trunc", "tozero", "tozero-inv"]
SIZES = [(1, 1), (3, 2), (37, 53), (64, 96), (400, 700)]


def run(pipeline, array, device="cpu", **further):
    return sf.Pipeline(pipeline, device)(array, **further)


def same(ours, theirs):
    np.testing.assert_array_equal(ours, theirs, strict=True)


def scene(shape, dtype="u1", seed=0):
    """Smooth shapes with noise, a skewed histogram, and a flat part."""
    random = np.random.default_rng(seed)
    coarse = random.random((5, 7, *shape[2:])) ** random.uniform(0.4, 3)
    smooth = cv2.resize(coarse, shape[1::-1]).reshape(shape) + random.normal(0, 0.02, shape)
    smooth[: shape[0] // 5, : shape[1] // 2] = 0.3
    if np.dtype(dtype).kind == "f":
        return smooth.astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return (low + smooth.clip(0, 1) * (high - low)).astype(dtype)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4", "f8"])
def test_threshold_by_value_equals_opencv(dtype):
    image = scene((37, 53, 3), dtype)
    for flag, mode in enumerate(MODES):
        for value in (float(np.median(image)), float(image[9, 9, 0]) + 0.5, -1e5, 1e5):
            expected = cv2.threshold(image, value, 200, flag)[1]
            words = f"threshold --mode {mode}" + " --max 200" * (flag < 2)
            if mode != "trunc" or value > -1e5:  # where OpenCV gives s16 a 0
                same(run(f"{words} --value {value!r}", image), expected)
                same(run(f"{words} --value t", image, t=value), expected)


def test_masks_of_bytes_at_the_ends_of_the_range_and_past_the_cache():
    large = np.tile(scene((400, 701)), (8, 6))
    same(run("threshold --value 99", large), (large > 99) * np.uint8(255))
    image = np.arange(3 * 256).astype("u1").reshape(4, 192)
    for level in (-0.5, 0, 254.9, 255, np.nan):
        for mode, is_set in ("binary", image > level), ("binary-inv", image <= level):
            same(run(f"threshold --value t --mode {mode}", image, t=level), is_set * np.uint8(255))


def test_threshold_keeps_f64(device):
    image = 1e9 + np.arange(24.0).reshape(4, 6) % 2
    for words in ("--value 1000000000.5", "--method mean --size 3", "--method gaussian"):
        same(sf.Pipeline(f"threshold {words}", device)(image), image - 1e9)


def test_threshold_takes_a_value_for_each_colour_and_another_type():
    image = scene((9, 14, 3), "u2")
    expected = (image > [9000, 20000, 40000]) * np.uint8(255)
    same(run("threshold --value 9000,20000,40000 --type u8", image), expected)
    same(run("threshold --value t --type u8", image, t=[9000, 20000, 40000]), expected)
    mean = run("m = stats | slice --index ':, 2'; threshold --value m", image)
    same(mean > 0, image > image.mean((0, 1)))


@pytest.mark.parametrize("shape", SIZES)
def test_otsu_and_triangle_equal_opencv(shape):
    for seed in range(12):
        image, deep = scene(shape, "u1", seed), scene(shape, "u2", seed)
        same(run("threshold", image), cv2.threshold(image, 0, 255, cv2.THRESH_OTSU)[1])
        same(run("threshold", deep), cv2.threshold(deep, 0, 65535, cv2.THRESH_OTSU)[1])
        expected = cv2.threshold(image, 0, 255, cv2.THRESH_TRIANGLE | cv2.THRESH_TOZERO)[1]
        same(run("threshold --method triangle --mode tozero", image), expected)


def test_a_level_that_was_found_is_a_further_result(sfumo):
    image = scene((64, 96))
    np.save(sfumo.folder / "in.npy", image)
    for name, flag in ("otsu", cv2.THRESH_OTSU), ("triangle", cv2.THRESH_TRIANGLE):
        level = cv2.threshold(image, 0, 255, flag)[0]
        words = "threshold", "--method", name, "in.npy", "-o", f"{name}.npy"
        sfumo(*words, "--also", f"{name}={name}.csv")
        assert (sfumo.folder / f"{name}.csv").read_text() == f"level\n{level:.0f}\n"
        same(
            run(f"threshold --method {name}; calc --expr 'x - {name}'", image),
            image - np.float32(level),
        )


def test_otsu_takes_the_lowest_of_equal_cuts(device):
    image = np.repeat(np.int16([[-30000, 1, 30002], [-30000, 1, 30002]]), 7, 1)
    image = np.dstack([image, image + (image > 1)])
    result = run("threshold --method otsu --type u8", image, device)
    same(result > 0, image > [-30000, 1])


def test_triangle_cuts_16_bits_where_it_cuts_their_bytes():
    random = np.random.default_rng(3)
    image = (20 + random.exponential(12, (300, 300))).clip(0, 180).astype("u1")
    level = cv2.threshold(image, 0, 255, cv2.THRESH_TRIANGLE)[0]
    for scale in (1, 16, 257):
        mask = run("threshold --method triangle", image.astype("u2") * scale)
        assert abs(image[mask == 0].max() - level) <= 2


@pytest.mark.parametrize("shape", SIZES[:4])
def test_adaptive_thresholds_equal_opencv(shape):
    image = scene(shape)
    for method, name in enumerate(["mean", "gaussian"]):
        for size, offset, flag in (3, 0, 0), (7, 2.5, 1), (15, -3.5, 0), (101, 4, 1):
            words = f"--method {name} --size {size} --offset {offset} --mode {MODES[flag]}"
            expected = cv2.adaptiveThreshold(image, 255, method, flag, size, offset)
            same(run(f"threshold {words}", image), expected)


def test_boxes_of_bytes_are_rounded_means():
    image = scene((70, 200, 3))
    image[..., 0], image[:, :90, 1] = image[..., 0] | 0xF0, 255
    small = [(4, 4), (5, 5), (50, 1), (3, 19), (8, 8), (13, 13), (64, 4), (1, 251), (7, 33)]
    for width, height in [*small, (17, 17), (5, 53), (51, 7), (63, 63), (20, 20), (9, 65)]:
        words = f"box --size {width}x{height}"
        same(run(words, image), run(words, image, "reference"))


def test_a_nan_spoils_no_neighbour_of_an_adaptive_threshold():
    image = np.ones((9, 9), "f4")
    image[4, 4] = np.nan
    same(run("threshold --method mean --size 5 --offset 0.1", image), np.nan_to_num(image))


@pytest.mark.parametrize("entries", ["u1", "i2", "f4", "i4", "f8"])
def test_lut_gives_the_type_of_a_named_table(entries):
    random = np.random.default_rng(4)
    for dtype, levels in ("u1", 256), ("u2", 65536), ("i2", 65536):
        image = scene((37, 553, 3), dtype)
        at = image.astype(int) - np.iinfo(dtype).min
        table = random.integers(0, 256, (levels, 3)).astype(entries)
        same(run("lut --table t", image, t=table[:, 1:2]), table[at, 1])
        same(run("lut --table t", image, t=table[::-1, 1][None].copy()), table[::-1][at, 1])
        same(run("lut --table t", image, t=table[None]), table[at, np.arange(3)])


def test_lut_of_bytes_equals_opencv():
    image, table = scene((37, 553, 3)), np.random.default_rng(4).permutation(256).astype("u1")
    same(run("lut --table t", image, t=table), cv2.LUT(image, table))
    same(run("lut --table t --type u8", image, t=table + 0.25), cv2.LUT(image, table))
    same(sf.lut(image, table=table), cv2.LUT(image, table))


def test_lut_keeps_alpha():
    image, curves = scene((9, 14, 4)), np.linspace(0, 1, 768).reshape(256, 3)
    opacity = image[..., 3] * np.float32(1 / 255)
    expected = np.dstack([curves[image[..., :3], np.arange(3)], opacity]).astype("f4")
    same(run("lut --table t --alpha weighted", image, t=curves), expected)
    inverted = run("lut --table t --alpha weighted", image, t=np.arange(256, dtype="u1")[::-1])
    same(inverted, np.dstack([~image[..., :3], image[..., 3]]))


def test_lut_reads_numbers_from_a_file(sfumo, picture):
    curves = 255 * np.linspace(0, 1, 256)[:, None] ** [0.5, 1, 2]
    np.savetxt(sfumo.folder / "curves.csv", curves, delimiter=",")
    expected = curves[picture, np.arange(3)]
    same(sfumo.apply("lut --table @curves.csv", picture), expected.round().astype("u1"))
    same(sfumo.apply("lut --table @curves.csv --type f32", picture), expected.astype("f4"))
    np.save(sfumo.folder / "deep.npy", np.arange(65536, dtype="u2")[::-1])
    same(sfumo.apply("lut --table @deep.npy", picture.astype("u2")), ~picture.astype("u2"))


@pytest.mark.parametrize("shape", SIZES)
def test_equalize_and_clahe_equal_opencv(shape):
    image, deep = scene(shape), scene(shape, "u2")
    same(run("equalize", image), cv2.equalizeHist(image))
    same(run("clahe", image), cv2.createCLAHE().apply(image))
    for limit, tiles in (2, (8, 8)), (0, (1, 1)), (3.3, (2, 5)), (0.01, (7, 4)):
        words = f"clahe --limit {limit} --tiles {tiles[0]}x{tiles[1]}"
        for picture in (image, deep):
            same(run(words, picture), cv2.createCLAHE(limit, tiles).apply(picture))


@pytest.mark.parametrize("dtype", ["u2", "i2"])
def test_equalize_spreads_16_bits_by_rank(dtype):
    image = scene((64, 96), dtype) // 16
    ranks = np.searchsorted(np.sort(image, None), image, "right")
    expected = (ranks - ranks.min()) / (image.size - ranks.min()) * np.iinfo(dtype).max
    assert np.abs(run("equalize", image) - expected).max() < 0.51


@pytest.mark.parametrize("stage", ["equalize", "clahe --tiles 3"])
def test_colours_change_only_in_brightness_and_bands_each_alone(stage):
    image = scene((37, 53, 5))
    grey = sf.gray(image[..., :3])
    change = run(stage, grey).astype(int) - grey
    expected = (image[..., :3] + change[..., None]).clip(0, 255).astype("u1")
    same(run(stage, image[..., :3]), expected)
    same(run(stage, image[..., :4]), np.dstack([expected, image[..., 3]]))
    same(run(stage, image), np.dstack([run(stage, image[..., c]) for c in range(5)]))


def test_clahe_keeps_the_look_of_a_file_with_12_bits(sfumo):
    image = scene((64, 96), "u2") >> 4
    (sfumo.folder / "in.pgm").write_bytes(b"P5 96 64 4095\n" + image.astype(">u2").tobytes())
    sfumo("clahe", "--limit", 2, "in.pgm", "-o", "out.png")
    assert np.asarray(Image.open(sfumo.folder / "out.png")).max() > 50000


@pytest.mark.parametrize(
    ("dtype", "bins", "low", "high"),
    [("u1", 256, 0, 256), ("u1", 7, 10, 200), ("u2", 1000, -5, 70001), ("f4", 90, -0.25, 0.8)],
)
def test_histogram_equals_opencv(dtype, bins, low, high):
    for shape in SIZES:
        image = scene((*shape, 2), dtype)
        counts = [cv2.calcHist([image], [c], None, [bins], [low, high]).ravel() for c in (0, 1)]
        result = run(f"histogram --bins {bins} --range {low},{high}", image)
        same(result, np.stack(counts, 1).astype("i4"))


def test_histogram_spans_an_integer_type():
    for dtype in ("u1", "u2", "i2"):
        image = scene((401, 701), dtype)
        image[300:] = np.random.default_rng(6).integers(0, 65536, (101, 701)).astype(dtype)
        bins = (image.astype(int) - np.iinfo(dtype).min) >> 8 * (image.itemsize - 1)
        same(run("histogram", image)[:, 0], np.bincount(bins.ravel(), minlength=256).astype("i4"))


def check_stats(row, samples):
    values, counts = np.unique(samples[samples == samples], return_counts=True)
    pairs = [(Fraction(float(value)), int(n)) for value, n in zip(values, counts, strict=True)]
    total = sum(value * n for value, n in pairs)
    mean = total / int(counts.sum())
    variance = sum((value - mean) ** 2 * n for value, n in pairs) / int(counts.sum())
    assert [row[0], row[1], row[4]] == [values[0], values[-1], float(total)]
    assert abs(Fraction(row[2]) - mean) <= math.ulp(row[2]) * Fraction(51, 100)
    step = Fraction(math.ulp(row[3])) * Fraction(51, 100)
    assert max(Fraction(row[3]) - step, 0) ** 2 <= variance <= (Fraction(row[3]) + step) ** 2


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4", "f8"])
def test_stats_are_correctly_rounded(dtype):
    for shape in [(1, 1, 1), (3, 2, 6), (50, 97, 2)]:
        image = scene(shape, dtype)
        for c, row in enumerate(run("stats", image)):
            check_stats(row, image[..., c])


@pytest.mark.parametrize(("dtype", "widest"), [("f4", 120), ("f8", 1010)])
def test_stats_of_floats_lose_nothing(dtype, widest, device):
    random = np.random.default_rng(5)
    noise = random.normal(size=(30, 90))
    wide = noise * 2.0 ** random.integers(-widest - 30, widest, noise.shape)
    wide[::3, ::7] = np.nan
    tiny, extreme = noise * 2.0 ** (-widest - 20), np.sign(noise) * np.finfo(dtype).max / 4096
    for image in wide, np.hstack([wide, -wide, noise]), 1e7 + noise, tiny, extreme, noise * 0 + 0.1:
        check_stats(run("stats", image.astype(dtype), device)[0], image.astype(dtype))


def test_stats_of_nothing_and_of_infinities():
    nan, inf = np.nan, np.inf
    image = np.float32([[[nan, 1, -inf], [nan, inf, inf]]])
    expected = [[nan, nan, nan, nan, 0], [1, inf, inf, nan, inf], [-inf, inf, nan, nan, nan]]
    same(run("stats", image), np.array(expected))


@pytest.mark.parametrize("pipeline", ["stats", "histogram", "threshold", "clahe --tiles 2x1"])
def test_threads_and_batches_change_nothing(pipeline):
    for dtype in ("u1", "u2"):
        images = np.stack([scene((520, 1100, 2), dtype, seed) for seed in range(3)])
        alone = np.stack([sf.Pipeline(pipeline, "cpu", threads=1)(image) for image in images])
        same(sf.Pipeline(pipeline, "cpu", threads=5)(images[0]), alone[0])
        same(sf.Pipeline(pipeline, "cpu", threads=2, batch="nhwc")(images), alone)
        same(run(pipeline, images[0], "reference"), alone[0])


@pytest.mark.parametrize(
    ("pipeline", "dtype"),
    [("stats", "f4"), ("threshold --type u8", "i2"), ("clahe --tiles 2x1", "u1")],
)
def test_a_device_merges_the_parts_of_large_pictures(device, pipeline, dtype):
    images = np.stack([scene((300, 700, 2), dtype, seed) for seed in range(2)])
    batched = sf.Pipeline(pipeline, device, batch="nhwc")
    assert batched.explain(images).startswith("device: " + device.split(":")[0])
    same(batched(images), np.stack([run(pipeline, image) for image in images]))


HIDING = [
    "threshold",
    "threshold --method triangle",
    "equalize",
    "clahe --tiles 2",
    "threshold --method mean --offset 3",
    "threshold --method gaussian --offset 3",
]


@pytest.mark.parametrize("pipeline", [*HIDING, "stats", "histogram"])
def test_colour_under_alpha_0_does_not_count(sfumo, pipeline):
    image, results = scene((40, 60, 4)), []
    image[..., 3], image[:, 35:, 3] = 255, 0
    for hidden in (0, 201):
        image[:, 35:, :3] = hidden
        Image.fromarray(image).save(sfumo.folder / "in.png")
        sfumo("run", pipeline, "in.png", "-o", f"{hidden}.npy")
        results.append(np.load(sfumo.folder / f"{hidden}.npy"))
    if pipeline in HIDING:
        same(results[0][..., 3], image[..., 3])
        results = [result[:, :35, :3] for result in results]
    same(*results)
    if pipeline in HIDING[:3]:
        same(results[0], run(pipeline, image[:, :35, :3]))
    elif pipeline == "stats":
        same(results[0], np.vstack([run("stats", image[:, :35, :3]), run("stats", image[..., 3])]))


@pytest.mark.parametrize("no_data", [0, 65535])
@pytest.mark.parametrize("pipeline", [*HIDING, "lut --table @table.npy"])
def test_missing_samples_do_not_count_and_stay_missing(sfumo, pipeline, no_data):
    image = scene((40, 60), "u2").clip(1, 65534)
    image[:, 35:] = no_data
    np.save(sfumo.folder / "table.npy", np.arange(65536)[::-1].astype("u2"))
    tifffile.imwrite(sfumo.folder / "in.tif", image, extratags=[(42113, "s", 0, str(no_data))])
    sfumo("run", pipeline, "in.tif", "-o", "out.tif")
    with tifffile.TiffFile(sfumo.folder / "out.tif") as file:
        result, mark = file.asarray(), float(file.pages[0].tags[42113].value)
    same(result == mark, image == no_data)
    if pipeline in HIDING[:3]:
        moved = np.abs(result[:, :35] - run(pipeline, image[:, :35]).astype(int))
        assert moved.max() <= (pipeline == "equalize")


def test_stats_leave_out_each_band_s_missing_samples(sfumo, device):
    image = scene((40, 64, 2), "f4")
    image[5:, 35:, 0] = image[:9, :, 1] = -9999
    tags = [(42113, "s", 0, "-9999")]
    tifffile.imwrite(
        sfumo.folder / "in.tif",
        image,
        photometric="minisblack",
        planarconfig="contig",
        extratags=tags,
    )
    sfumo.run_on(device, "stats", "in.tif", "-o", "stats.npy")
    for c, row in enumerate(np.load(sfumo.folder / "stats.npy")):
        check_stats(row, image[..., c][image[..., c] != -9999])


def test_the_command_prints_tables(sfumo):
    Image.fromarray(np.uint8([[1, 1, 200, 2]])).save(sfumo.folder / "in.png")
    assert sfumo("histogram", "--bins", 2, "in.png").stdout == "bin,count\n0,3\n1,1\n"
    head, row = sfumo("stats", "in.png").stdout.splitlines()
    assert head == "channel,min,max,mean,deviation,sum"
    assert [float(cell) for cell in row.split(",")] == [0, 1, 200, 51, math.sqrt(7400.5), 204]


@pytest.mark.parametrize(
    ("pipeline", "dtype", "saying"),
    [
        ("threshold --value 1 --method otsu", "u1", "not both"),
        ("threshold --value 1 --size 3", "u1", "--size needs --method mean or gaussian"),
        ("threshold --offset 0", "u1", "--offset needs"),
        ("threshold --mode trunc --max 0", "u1", "--max needs --mode binary"),
        ("threshold --method mean --size 4", "u1", "must be odd"),
        ("threshold --max 256", "u1", "does not fit u8"),
        ("threshold --value 1,2", "u1", "one for each colour"),
        ("threshold", "f4", "convert --type u16"),
        ("equalize", "f4", "convert --type u16"),
        ("clahe --tiles 33", "u2", "more than the 1024"),
        ("histogram", "f4", "give --range"),
        ("histogram --range 5,5", "u1", "HIGH is above LOW"),
        ("histogram --range -5", "u1", "is LOW,HIGH"),
        ("lut", "u1", "give --table"),
        ("lut --table 1,2,3", "u1", "needs 256 entries"),
        ("lut --table " + "1," * 255 + "1", "u2", "needs 65536 entries"),
        ("lut --table " + "1," * 255 + "256", "u1", "256 does not fit u8"),
        ("lut --table " + "1," * 255 + "0.5", "u1", "give --type f32"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals_name_the_way_on(pipeline, dtype, saying):
    with pytest.raises(ValueError, match=re.escape(saying)):
        run(pipeline, np.zeros((8, 8, 3), dtype))
