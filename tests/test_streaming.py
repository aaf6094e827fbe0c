"""Large pictures go from file to file in bands, with the pixels of the whole."""

import resource
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from conftest import BUILD
from PIL import Image

import sfumo as sf

PIPELINE = "box --size 3 | resize --scale 0.1 --method area"


@pytest.fixture(scope="module")
def picture():
    """Just large enough to be streamed. No two of its rows are alike, but it compresses quickly."""
    rng = np.random.default_rng(1)
    rows, columns = rng.integers(0, 256, (8003, 1, 3)), rng.integers(0, 256, (1, 30, 3))
    return rows.astype(np.uint8) + np.repeat(columns, 100, 1).astype(np.uint8)


def run(command, pipeline, source, output, **settings):
    words = "run", pipeline, source, "-o", output, "--device", "cpu", "--explain"
    done = command(*words, **settings)
    return "region:" in done.stdout + done.stderr


def whole(pipeline, pixels):
    return sf.Pipeline(pipeline, "cpu")(pixels)


WRITERS = {
    "strips.tif": lambda path, pixels: tifffile.imwrite(path, pixels, rowsperstrip=37),
    "tiles.tif": lambda path, pixels: tifffile.imwrite(path, pixels, tile=(256, 256), bigtiff=True),
    "in.png": lambda path, pixels: Image.fromarray(pixels).save(path, compress_level=0),
    "in.jpg": lambda path, pixels: Image.fromarray(pixels).save(path),
    "in.ppm": lambda path, pixels: Image.fromarray(pixels).save(path),
    "in.npy": np.save,
}


@pytest.mark.parametrize(
    ("name", "output"),
    list(zip(WRITERS, ["o.tif", "o.png", "o.jpg", "o.ppm", "o.npy", "o.tif"], strict=True)),
)
def test_each_format_is_streamed(sfumo, tmp_path, picture, name, output):
    WRITERS[name](tmp_path / name, picture)
    pixels = np.asarray(Image.open(tmp_path / name)) if name == "in.jpg" else picture
    assert run(sfumo, PIPELINE, name, output)
    (tmp_path / name).unlink()
    np.save(tmp_path / "whole.npy", whole(PIPELINE, pixels))
    assert not run(sfumo, "slice --index :", "whole.npy", f"whole-{output}")
    read = np.load if output == "o.npy" else Image.open
    np.testing.assert_array_equal(read(tmp_path / output), read(tmp_path / f"whole-{output}"))


@pytest.fixture(scope="module")
def stored(picture, tmp_path_factory):
    path = tmp_path_factory.mktemp("streaming") / "in.tif"
    tifffile.imwrite(path, picture, rowsperstrip=37)
    yield path
    path.unlink()


@pytest.mark.parametrize(
    ("pipeline", "is_streamed"),
    [
        ("slice --index '3000:7000:3, 5:90' | blur --size 5", True),
        ("slice --index '::-1, :9'", False),
        ("slice --index ':, :9' | box --border wrap", False),
    ],
)
def test_rows_are_skipped_but_never_read_twice(
    sfumo, tmp_path, picture, stored, pipeline, is_streamed
):
    assert run(sfumo, pipeline, stored, "o.npy") == is_streamed
    np.testing.assert_array_equal(np.load(tmp_path / "o.npy"), whole(pipeline, picture))


@pytest.mark.parametrize("kind", ["alpha", "no data"])
def test_hidden_samples_are_as_in_the_whole(sfumo, tmp_path, picture, kind):
    """Some bands have none. A job that writes to a pipe holds its picture whole."""
    if kind == "alpha":
        pixels = np.dstack([picture[:6000], np.full((6000, 3000), 255, np.uint8)])
        pixels[2000:2700:3, ::5, 3] = 0
        tifffile.imwrite(tmp_path / "in.tif", pixels, extrasamples=["unassalpha"])
    else:
        pixels = picture[:6000, :, 0].astype(np.float32)
        pixels[2000:2700:3, ::5] = -9999
        tifffile.imwrite(tmp_path / "in.tif", pixels, extratags=[(42113, "s", 0, "-9999")])
    pipeline = "slice --index ':, :200' | unsharp | resize --scale 0.5"
    assert run(sfumo, pipeline, "in.tif", "o.tif")
    piped = sfumo("run", pipeline, "in.tif", "-o", "-", "--device", "cpu", text=False).stdout
    (tmp_path / "in.tif").unlink()
    assert piped == (tmp_path / "o.tif").read_bytes()


def test_memory_is_less_than_the_picture(tmp_path, picture, stored):
    """A small process in between, as a child starts with its parent's peak."""
    words = BUILD / "sfumo", "run", PIPELINE, stored, "-o", tmp_path / "o.tif", "--device", "cpu"
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = subprocess.check_output([sys.executable, "-c", script, *words, "--threads", "2"])
    assert int(peak) << 10 < picture.nbytes * 0.9


def test_a_failure_on_the_way_leaves_no_output(sfumo, tmp_path, picture, stored):
    Image.fromarray(picture).save(tmp_path / "in.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "in.jpg").read_bytes()[:-50000])
    for pipeline in PIPELINE, "slice --index :4000":
        assert "cut.jpg" in sfumo("run", pipeline, "cut.jpg", "-o", "o.tif", status=1).stderr

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    words = "run", "box", stored, "-o", "o.tif", "--compression", "0"
    assert "o.tif" in sfumo(*words, status=1, preexec_fn=limit_files).stderr
    assert not list(tmp_path.glob("*o.tif*"))
