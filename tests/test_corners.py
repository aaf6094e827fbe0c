import numpy as np
import pytest
from PIL import Image


def expected_corners(path):
    """ArrayFire's file: its x is the row."""
    words = path.read_text().split()
    count = int(words[6])
    rows, columns, scores = np.array(words[12:], float).reshape(5, count)[:3]
    return dict(zip(zip(columns, rows, strict=True), scores, strict=True))


@pytest.mark.parametrize(
    ("source", "name", "geom"),
    [("square.png", "square", 10), ("square.png", "square", 20), ("man_grey_f32.npy", "man", 10)],
)
def test_arrayfires_files(sfumo, data, device, source, name, geom):
    expected = expected_corners(data / f"susan/{name}_t32_g{geom}.test")
    sfumo.run_on(device, "corners", "--geom", geom, data / "susan" / source, "-o", "corners.csv")
    head, *lines = (sfumo.folder / "corners.csv").read_text().splitlines()
    got = {(x, y): score for x, y, score in (map(float, line.split(",")) for line in lines)}
    assert head == "x,y,score"
    assert len(lines) == len(expected)
    assert got == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("radius", range(1, 10))
def test_one_bright_pixel_and_the_mask(sfumo, radius):
    """A bright pixel is alike only to itself; one that differs by `diff` is 1/e alike to all."""
    mask = [1, 9, 25, 45, 69, 109, 145, 193, 249][radius - 1]
    image = np.zeros((40, 50), np.uint8)
    image[15, 30] = 255
    got = sfumo.apply(f"corners --radius {radius} --geom 300", image)
    assert got.tolist() == ([[30, 15, 299]] if radius > 1 else [])
    image[15, 30] = 32
    got = sfumo.apply(f"corners --radius {radius} --geom 300", image)
    assert got[:, 2] == pytest.approx([300 - 1 - (mask - 1) / np.e] * (radius > 1), abs=1e-3)


def test_the_cap_keeps_the_strongest_in_order(sfumo, device):
    noise = np.random.default_rng(1).integers(0, 2, (128, 128), np.uint8) * 90  # many ties
    noise += np.random.default_rng(2).integers(0, 2, noise.shape, np.uint8) * 30
    everything = sfumo.apply("corners --ratio 1 --geom 14", noise, device).tolist()
    assert len(everything) > 819
    assert everything == sorted(everything, key=lambda c: (-c[2], c[1], c[0]))
    assert sfumo.apply("corners --geom 14", noise, device).tolist() == everything[:819]
    assert sfumo.apply("corners --geom 14 --max 7", noise, device).tolist() == everything[:7]


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (500, 8)])
def test_thin_pictures_have_none(sfumo, shape):
    noise = np.random.default_rng(1).integers(0, 256, shape, np.uint8)
    assert sfumo.apply("corners", noise).shape == (0, 3)


def test_colour_goes_through_gray(sfumo, picture):
    got = sfumo.apply("corners", picture)
    assert len(got) > 10
    assert np.array_equal(got, sfumo.apply("corners", sfumo.apply("gray", picture)))


def test_draw_marks_the_picture_that_was_searched(sfumo):
    image = np.full((40, 50), 20, np.uint8)
    image[15, 30] = 255
    np.save(sfumo.folder / "dot.npy", image)
    done = sfumo("run", "slice --index 5: | corners --draw marks.png", "dot.npy")
    assert done.stdout == "x,y,score\n30,10,9\n"
    drawn = np.asarray(Image.open(sfumo.folder / "marks.png"))
    red = np.argwhere((drawn == (255, 0, 0)).all(axis=2))
    assert drawn.shape == (35, 50, 3)
    assert red.mean(axis=0).tolist() == [10, 30]
    assert (drawn[0] == 20).all()
