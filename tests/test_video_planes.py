"""What Y4M keeps: its planes, their range and matrix, its fields and the pixel aspect."""

from fractions import Fraction

import numpy as np
import pytest
from test_video import bars_of, chart, encode

HALVED = {"420": (1, 1), "422": (0, 1), "444": (0, 0)}


def shapes_of(height, width, space):
    if space.startswith("mono"):
        return [(height, width)]
    down, across = HALVED[space[:3]]
    return [(height, width)] + 2 * [(height + down >> down, width + across >> across)]


def type_of(space):
    return "<u2" if space.endswith("10") else "u1"


def noise(height, width, space):
    rng, top = np.random.default_rng(4), 1024 if space.endswith("10") else 256
    return [rng.integers(0, top, shape) for shape in shapes_of(height, width, space)]


def flat(height, width, space, levels):
    shapes = shapes_of(height, width, space)
    return [np.full(shape, level) for shape, level in zip(shapes, levels, strict=False)]


def through(sfumo, pipeline, planes, space, tags=""):
    """Returns the result's planes, and its tags by their letters."""
    height, width = planes[0].shape
    video = f"YUV4MPEG2 W{width} H{height} F25:1 {tags} C{space}\nFRAME\n".encode()
    video += b"".join(plane.astype(type_of(space)).tobytes() for plane in planes)
    got = sfumo("run", pipeline, "-", "-o", "-", input=video, text=False).stdout
    head, _, body = got.split(b"\n", 2)
    tags = {tag[0]: tag[1:] for tag in head.decode().split()[1:]}
    shapes = shapes_of(int(tags["H"]), int(tags["W"]), space)
    parts = np.split(np.frombuffer(body, type_of(space)), np.cumsum(np.prod(shapes, 1))[:-1])
    return [
        part.reshape(shape).astype(int) for part, shape in zip(parts, shapes, strict=True)
    ], tags


@pytest.mark.parametrize("tags", ["Ip", "It XCOLORRANGE=LIMITED"])
@pytest.mark.parametrize("space", ["420jpeg", "420mpeg2", "420p10", "422", "444", "mono"])
def test_a_copy_or_crop_gives_the_planes_as_they_came(sfumo, space, tags):
    planes = noise(15, 21, space)
    got, _ = through(sfumo, "slice --index ':, :'", planes, space, tags)
    assert all(map(np.array_equal, got, planes))
    got, _ = through(sfumo, "slice --index '4:12, 2:18'", planes, space, tags)
    for ours, plane in zip(got, planes, strict=True):
        down, across = (int(a < b) for a, b in zip(plane.shape, (15, 21), strict=True))
        assert np.array_equal(ours, plane[4 >> down : 12 >> down, 2 >> across : 18 >> across])


def test_a_flip_gives_the_planes_as_they_came(sfumo):
    planes = noise(16, 20, "420jpeg")
    got, _ = through(sfumo, "slice --index '::-1, ::-1'", planes, "420jpeg")
    assert all(np.array_equal(a, b[::-1, ::-1]) for a, b in zip(got, planes, strict=True))


@pytest.mark.parametrize("index", ["1:-1, 3:-1", "::-1, ::-1"])
def test_a_slice_off_the_chromas_sites_keeps_luma_and_moves_chroma(sfumo, index):
    def planes_at(y, x):  # MPEG-2 has chroma on even columns, and between rows
        rows, columns = (y[::2] + y[1::2]) / 2, x[::2]
        return [20 + 8 * rows[:, None] + 0 * columns, 20 + 8 * columns + 0 * rows[:, None]]

    y, x, luma = np.arange(16), np.arange(20), noise(16, 20, "mono")[0]
    got, _ = through(sfumo, f"slice --index '{index}'", [luma, *planes_at(y, x)], "420mpeg2")
    rows, columns = (np.s_[1:-1], np.s_[3:-1]) if "3" in index else (np.s_[::-1],) * 2
    assert np.array_equal(got[0], luma[rows, columns])
    for ours, expected in zip(got[1:], planes_at(y[rows], x[columns]), strict=True):
        assert np.array_equal(ours[1:-1, 1:-1], expected[1:-1, 1:-1])


@pytest.mark.parametrize(
    ("pipeline", "tolerance"),
    [
        ("blur --sigma 1", 0),
        ("box | unsharp", 0),
        ("filter --kernel '0 -1 0; -1 5 -1; 0 -1 0'", 0),
        ("resize --scale 1.5", 0),
        ("upscale", 2),
        ("slice --index '::-1, 2:' | upscale --scale 3 | unsharp", 3),
    ],
)
@pytest.mark.parametrize(("space", "tags"), [("420jpeg", "Ip"), ("422p10", "It")])
def test_values_beyond_rgb_are_kept(sfumo, pipeline, tolerance, space, tags):
    """Sub-black, super-white, and two colours out of gamut, in squares."""
    step, levels = (
        4 if "10" in space else 1,
        [[4, 254, 128, 40], [128, 128, 240, 30], [128, 128, 240, 20]],
    )
    planes = [
        step * np.kron(np.reshape(each, (2, 2)), np.ones(shape, int))
        for each, shape in zip(levels, shapes_of(24, 24, space), strict=True)
    ]
    got, _ = through(sfumo, pipeline, planes, space, tags)
    for plane, each in zip(got, levels, strict=True):
        height, width = plane.shape
        centres = plane[height // 4 :: height // 2, width // 4 :: width // 2] / step
        centres = centres[::-1] if "::-1" in pipeline else centres
        assert np.abs(centres.ravel() - each).max() <= tolerance


def test_gray_keeps_super_white(sfumo):
    got, _ = through(sfumo, "gray", flat(4, 4, "444", (250, 128, 128)), "444")
    assert [np.unique(plane).tolist() for plane in got] == [[250], [128], [128]]


def test_stages_that_change_levels_see_rgb(sfumo):
    planes = flat(4, 4, "444", (60, 128, 128))
    got, _ = through(sfumo, "filter --kernel 2", planes, "444")
    assert [plane[1, 1] for plane in got] == [104, 128, 128]
    got, _ = through(sfumo, "filter --kernel '1 0 0' --border constant", planes, "444")
    assert [plane[1, 0] for plane in got] == [16, 128, 128]


@pytest.mark.parametrize(
    ("words", "before", "after"),
    [
        ("resize --width 1280 --height 32", (640, "bt601"), (1280, "bt709")),
        ("upscale", (640, "bt601"), (1280, "bt709")),
        ("resize --width 640 --height 32", (1280, "bt709"), (640, "bt601")),
        ("slice --index :,::2", (1280, "bt709"), (640, "bt601")),
        ("resize --width 1280 --height 32 --matrix 601", (640, "bt601"), (1280, "bt601")),
    ],
)
def test_the_result_has_the_matrix_that_players_assume(sfumo, words, before, after):
    frame = chart(before[0], 16 if words == "upscale" else 32)[:1]
    video = sfumo(
        *words.split(), "-", "-o", "-", input=encode(frame, "yuv420p", before[1]), text=False
    )
    got = bars_of(video.stdout, (32, after[0]), after[1])
    assert np.abs(got - chart()[0, 0, 8::16]).max() <= 4


@pytest.mark.parametrize(
    ("pipeline", "aspect", "expected"),
    [
        ("resize --width 128 --height 72", "32:27", "1:1"),
        ("resize --scale 2", "32:27", "32:27"),
        ("slice --index '8:, ::-1'", "32:27", "32:27"),
        ("slice --index '::2'", "1:1", "1:2"),
        ("slice --index ':24' | upscale --width 96 --height 48", "10:11", "15:11"),
        ("resize --width 128 --height 72", "0:0", "0:0"),
    ],
)
def test_the_pixel_aspect_keeps_the_shape(sfumo, pipeline, aspect, expected):
    _, tags = through(sfumo, pipeline, noise(48, 72, "420"), "420jpeg", f"A{aspect}")
    assert tags["A"] == expected


@pytest.mark.parametrize(
    ("pipeline", "space", "widths", "heights"),
    [
        ("resize --width 100", "420jpeg", [100], [66, 68]),
        ("upscale --scale 1.1", "420jpeg", [78, 80], [52, 54]),
        ("resize --scale 1.1", "422", [78, 80], [53]),
        ("resize --scale 1.1", "444", [79], [53]),
    ],
)
def test_sides_that_are_worked_out_suit_the_chroma(sfumo, pipeline, space, widths, heights):
    _, tags = through(sfumo, pipeline, noise(48, 72, space), space, "A32:27")
    assert int(tags["W"]) in widths
    assert int(tags["H"]) in heights
    shown = Fraction(tags["A"].replace(":", "/")) * int(tags["W"]) / int(tags["H"])
    assert shown == Fraction(16, 9)


@pytest.mark.parametrize(
    ("pipeline", "order"),
    [
        ("blur --sigma 2", "t"),
        ("resize --scale 1.5", "t"),
        ("resize --height 12", "t"),
        ("upscale", "t"),
        ("slice --index 1:-3", "b"),
        ("slice --index 2:-2", "t"),
        ("slice --index 2:", "t"),
        ("slice --index ::-1", "b"),
        ("slice --index ::-1 | blur --sigma 1", "b"),
        ("slice --index -2::-1", "t"),
        ("convert --offset 1", "t"),
    ],
)
@pytest.mark.parametrize("space", ["420mpeg2", "422"])
def test_fields_are_never_mixed_and_keep_their_order(sfumo, pipeline, order, space):
    first, second = (60, 110, 150), (180, 150, 100)
    planes = flat(24, 16, space, first)
    for plane, level in zip(planes, second, strict=True):
        plane[1::2] = level
    got, tags = through(sfumo, pipeline, planes, space, "It")
    assert tags["I"] == order
    for plane, early, late in zip(got, first, second, strict=True):
        assert np.abs(plane["tb".index(order) :: 2] - early).max() <= 3
        assert np.abs(plane["bt".index(order) :: 2] - late).max() <= 3


def test_one_field_alone_is_progressive(sfumo):
    planes = noise(16, 8, "444")
    got, tags = through(sfumo, "slice --index 1::2", planes, "444", "It")
    assert tags["I"] == "p"
    assert all(np.array_equal(a, b[1::2]) for a, b in zip(got, planes, strict=True))


@pytest.mark.parametrize("scale", [2, 0.5])
def test_fields_keep_their_vertical_phase(sfumo, scale):
    """A still ramp lies the same in both fields, and so does its chroma."""

    def ramps(height):
        rows = [(np.arange(count)[:, None] + 0.5) / count for count in (height, height // 2)]
        return [64 + 768 * rows[0], 128 + 768 * rows[1], 896 - 768 * rows[1]]

    planes = [ramp.repeat(8 if i else 16, 1) for i, ramp in enumerate(ramps(48))]
    got, _ = through(sfumo, f"resize --scale {scale} --method linear", planes, "420p10", "Ib")
    for plane, ramp in zip(got, ramps(int(48 * scale)), strict=True):
        inner = np.s_[len(plane) // 4 : -len(plane) // 4]
        assert np.abs(plane - ramp)[inner].max() <= 1


@pytest.mark.parametrize(("space", "step"), [("444", 1), ("420p10", 4)])
def test_a_derivative_shows_zero_at_mid_grey(sfumo, space, step):
    planes = flat(4, 12, space, (60 * step, 128 * step, 128 * step))
    planes[0][:, 4:8] = 90 * step
    luma = through(sfumo, "sobel --dx 1", planes, space)[0][0][1] / step
    assert abs(luma[1] - 125.5) <= 1
    assert luma[3] > 129
    assert abs(luma[3] + luma[8] - 2 * luma[1]) <= 1


@pytest.mark.parametrize(
    "pipeline",
    ["convert --type f32", "convert --type f32 --scale 1/255", "filter --kernel 1 --type s16"],
)
def test_a_result_of_another_type_keeps_its_look(sfumo, pipeline):
    got, _ = through(sfumo, pipeline, flat(4, 4, "444", (100, 110, 150)), "444")
    assert [plane[1, 1] for plane in got] == [100, 110, 150]
