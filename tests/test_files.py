"""Picture files, against independent readers and writers."""

import os

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

COPY = ("slice", "--index", ":")


def decode(sfumo, path):
    sfumo(*COPY, path, "-o", "decoded.npy")
    return np.load(sfumo.folder / "decoded.npy")


def opencv(path):
    image = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    return image if image.ndim == 2 else image[..., [2, 1, 0, 3][: image.shape[2]]]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    ("name", "channels"),
    [*(("a.png", n) for n in (1, 2, 3, 4)), ("a.pgm", 1), ("A.PPM", 3), ("a.pam", 2), ("a.pam", 4)],
)
def test_lossless_round_trips(sfumo, dtype, name, channels):
    shape = (5, 7, channels)[: 2 + (channels > 1)]
    array = np.random.default_rng(1).integers(0, np.iinfo(dtype).max, shape, dtype)
    np.save(sfumo.folder / "in.npy", array)
    sfumo(*COPY, "in.npy", "-o", name)
    assert decode(sfumo, name).tobytes() == array.tobytes()
    if channels != 2 and name != "a.pam":
        assert np.array_equal(opencv(sfumo.folder / name), array)


def test_jpeg(sfumo, picture):
    smooth = cv2.GaussianBlur(picture, (0, 0), 2)
    np.save(sfumo.folder / "in.npy", smooth.astype(np.uint16) * 257)
    assert "cannot hold 16-bit" in sfumo(*COPY, "in.npy", "-o", "a.jpg").stderr
    assert not sfumo(*COPY, "in.npy", "-o", "a.jpg", "--quiet").stderr
    theirs = np.asarray(Image.open(sfumo.folder / "a.jpg")).astype(int)
    assert np.abs(theirs - smooth).max() <= 6
    assert np.abs(theirs - decode(sfumo, "a.jpg")).max() <= 1


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"P1 3 2 010\n1 0 # note\n1", [[255, 0, 255], [0, 255, 0]]),
        (b"P4 3 2\n\x40\xa0", [[255, 0, 255], [0, 255, 0]]),
        (b"P2\n# note\n3 1 15\n0 5 15", [[0, 85, 255]]),
        (b"P3 1 1 1023 0 341 1023\n", [[[0, 21845, 65535]]]),
        (b"P5 2 1 255\n\n ", [[10, 32]]),
        (b"P5\r\n2 1\r\n255\r\nAB", [[65, 66]]),
    ],
)
def test_pnm_variants(sfumo, content, expected):
    (sfumo.folder / "misnamed.png").write_bytes(content)
    assert decode(sfumo, "misnamed.png").tolist() == expected


def test_npy_variants(sfumo):
    array = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    for variant in np.asfortranarray(array), array.astype(">i2"):
        assert np.array_equal(sfumo.apply("slice --index :", variant), array)
    with open(sfumo.folder / "v2.npy", "wb") as file:
        np.lib.format.write_array(file, array, (2, 0))
    assert np.array_equal(decode(sfumo, "v2.npy"), array)


def test_pngsuite(sfumo, data):
    paths = sorted((data / "pngsuite").glob("*.png"))
    assert paths
    for path in paths:
        if path.name.startswith("x"):
            sfumo.fails(*COPY, path, "-o", "o.png", status=1, saying="PNG")
            continue
        got, theirs = np.atleast_3d(decode(sfumo, path)), np.atleast_3d(opencv(path))
        assert np.array_equal(got[..., 0], theirs[..., 0]), path
        if got.shape[2] > 2:
            assert np.array_equal(got, theirs), path


def test_orientation_is_applied(sfumo, data):
    for number in range(1, 9):
        path = data / f"exif/Portrait_{number}.jpg"
        upright = np.asarray(ImageOps.exif_transpose(Image.open(path))).astype(int)
        assert np.abs(decode(sfumo, path) - upright).mean() < 0.1


@pytest.mark.parametrize("name", ["pil_sample_cmyk.jpg", "hopper_gray.jpg", "progressive_cat.jpg"])
def test_unusual_jpegs(sfumo, data, name):
    theirs = Image.open(data / "oddities" / name)
    theirs = np.asarray(theirs if theirs.mode == "L" else theirs.convert("RGB")).astype(int)
    assert np.abs(decode(sfumo, data / "oddities" / name) - theirs).max() <= 2


@pytest.mark.parametrize("output", ["a.png", "a.jpg"])
def test_colour_profiles_are_kept_while_they_apply(sfumo, data, output):
    source = data / "oddities/rgb-to-gbr-test.jpg"
    sfumo("blur", "--sigma", 1, source, "-o", output)
    assert (
        Image.open(sfumo.folder / output).info["icc_profile"]
        == Image.open(source).info["icc_profile"]
    )
    sfumo("gray", source, "-o", output)
    assert "icc_profile" not in Image.open(sfumo.folder / output).info


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.ppm", "a.pam", "a.npy"])
def test_truncated_files(sfumo, picture, name):
    sfumo(*COPY, "picture.npy", "-o", name)
    whole = (sfumo.folder / name).read_bytes()
    for size in 0, 1, 9, 30, len(whole) // 2, len(whole) - 20:
        (sfumo.folder / name).write_bytes(whole[:size])
        saying = "truncated" if size > 30 else name
        sfumo.fails(*COPY, name, "-o", "out.png", status=1, saying=saying)


def test_links_modes_and_pipes(sfumo, picture):
    (sfumo.folder / "real.npy").touch(0o600)
    os.symlink("real.npy", sfumo.folder / "link.npy")
    sfumo(*COPY, "picture.npy", "-o", "link.npy")
    assert np.array_equal(np.load(sfumo.folder / "real.npy"), picture)
    assert (sfumo.folder / "real.npy").stat().st_mode & 0o777 == 0o600
    done = sfumo("slice", "--index", ":, ::-1", "-", "-o", "-", input=b"P5 2 1 255 AB", text=False)
    assert done.stdout == b"P5\n2 1\n255\nBA"


def test_several_inputs_go_to_a_folder(sfumo, picture):
    np.save(sfumo.folder / "other.npy", picture[:9])
    done = sfumo("gray", "picture.npy", "absent.npy", "other.npy", "-o", "out/", status=1)
    assert "absent.npy" in done.stderr
    assert np.load(sfumo.folder / "out/other.npy").shape == (9, 56)
    sfumo.fails(
        "gray", "other.npy", "out/other.npy", "-o", "new/", status=2, saying="would both be written"
    )
    sfumo.fails("gray", "other.npy", "-o", ".", status=2, saying="would be overwritten")
    sfumo.fails("gray", "other.npy", "picture.npy", "-o", "a.png", status=2, saying="need a folder")
