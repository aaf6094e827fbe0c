"""sfumo_files.h, through the examples."""

import subprocess

import numpy as np
import pytest
import tifffile
from conftest import BUILD, tree
from pictures import noise
from PIL import Image, ImageOps


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SFUMO_DEVICE", "cpu")


def example(name, *words, status=0):
    done = subprocess.run([BUILD / f"tests/example_{name}", *words], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def test_two_inputs():
    assert example("two_inputs") == "0:0 5:0 170:255 2:0\n"


def test_file_to_file_gives_what_the_command_does(sfumo):
    Image.fromarray(noise(20, 30, 4)).save("a.png", dpi=(300, 300))
    for pipeline, suffix in ("unsharp | resize --scale 0.5", "png"), ("corners", "npy"):
        example("file_to_file", pipeline, "a.png", f"ours.{suffix}")
        sfumo("run", pipeline, "a.png", "-o", f"its.{suffix}")
        ours, its = (sfumo.folder / f"{name}.{suffix}" for name in ("ours", "its"))
        assert ours.read_bytes() == its.read_bytes()
    np.save("k.npy", np.ones((1, 1)))
    assert "k.npy" in example("file_to_file", "filter --kernel k.npy", "a.png", "k.npy", status=1)
    assert np.load("k.npy").shape == (1, 1)
    assert "end in .csv or .npy" in example("file_to_file", "corners", "a.png", "c.png", status=1)


def test_rows_cross_bands_and_pages(tmp_path):
    pages = noise(2, 700, 600, 3)
    tifffile.imwrite("a.tif", pages, tile=(48, 48), metadata=None)
    example("copy_rows", "a.tif", "b.tif")
    assert np.array_equal(tifffile.imread("b.tif"), pages)
    assert "cannot hold 2 pages" in example("copy_rows", "a.tif", "b.jpg", status=1)
    np.save("f.npy", np.ones((9, 9), np.float32))
    assert "white" in example("copy_rows", "f.npy", "f.png", status=1)
    assert tree(tmp_path) == ["a.tif", "b.tif", "f.npy"]


def test_rows_are_upright_and_keep_their_metadata(tmp_path):
    exif = Image.Exif()
    exif[274], exif[315] = 6, "An artist"
    Image.fromarray(noise(20, 30, 4)).save("a.png", exif=exif)
    example("copy_rows", "a.png", "b.png")
    assert np.array_equal(Image.open("b.png"), ImageOps.exif_transpose(Image.open("a.png")))
    assert Image.open("b.png").getexif()[315] == "An artist"
    (tmp_path / "cut.png").write_bytes((tmp_path / "b.png").read_bytes()[:1500])
    assert "cut.png" in example("copy_rows", "cut.png", "c.png", status=1)
    assert not (tmp_path / "c.png").exists()
