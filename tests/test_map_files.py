"""map_files keeps only what is up to date, and replaces nothing that it should not."""

import os

import numpy as np
import pytest
from distributed import Client
from PIL import Image

import sfumo as sf
from sfumo.dask import map_files


@pytest.fixture(scope="module")
def client():
    with Client(
        processes=False,
        n_workers=1,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        set_as_default=False,
    ) as client:
        yield client


def test_a_change_of_input_pipeline_or_kernel_makes_an_output_again(client, tmp_path):
    source, kernel, target = tmp_path / "a.npy", tmp_path / "k.txt", tmp_path / "out/a.npy"

    def run(more=""):
        pipeline = sf.Pipeline(f"filter --kernel @{kernel} {more}", "cpu", 1)
        report = map_files(pipeline, [source], target.parent, client=client)
        assert report.done + report.skipped == [source]
        return np.load(target)[0, 0] if report.done else "skipped"

    np.save(source, np.full((4, 4), 10, np.uint8))
    kernel.write_text("2")
    assert [run(), run()] == [20, "skipped"]
    target.chmod(0o604)
    os.setxattr(target, "user.rating", b"5")
    np.save(source, np.full((4, 5), 11, np.uint8))
    assert [run(), run()] == [22, "skipped"]
    assert [run("--delta 1"), run("--delta 1")] == [23, "skipped"]
    assert (target.stat().st_mode & 0o777, os.getxattr(target, "user.rating")) == (0o604, b"5")
    assert os.listdir(target.parent) == ["a.npy"]


def test_refusals_come_before_the_work(client, tmp_path):
    (album := tmp_path / "album").mkdir()
    for name in "a.jpg", "a.png":
        Image.new("L", (4, 4)).save(album / name)
    np.save(tmp_path / "a.npy", np.ones((1, 1)))
    (tmp_path / "a.tif").mkdir()
    pipeline = sf.Pipeline(f"filter --kernel @{tmp_path}/a.npy", "cpu", 1)
    for folder, suffix, error, saying in [
        (album, ".png", ValueError, "may be an original"),
        (tmp_path, ".npy", ValueError, "this job reads it"),
        (tmp_path, ".xyz", ValueError, "must end in"),
        (tmp_path, ".tif", OSError, "Is a directory"),
    ]:
        with pytest.raises(error, match=saying):
            map_files(pipeline, [album / "a.jpg"], folder, suffix=suffix, client=client)
    for each in pipeline, sf.Pipeline("gray", "cpu", 1):
        assert map_files(each, [album / "a.jpg"], album, suffix=".tif", client=client).done


def test_pages_are_numbered_and_alpha_gets_a_background(client, tmp_path):
    pages = [Image.new("RGBA", (8, 8), (0, 0, 0, alpha)) for alpha in (255, 0)]
    pages[0].save(source := tmp_path / "a.tif", save_all=True, append_images=pages[1:])

    def run(suffix):
        pipeline = sf.Pipeline("gray", "cpu", 1)
        return map_files(pipeline, [source], tmp_path / "out", suffix=suffix, client=client)

    assert run(".jpg").done == run(".jpg").skipped == run(None).done == [source]
    assert sorted(os.listdir(tmp_path / "out")) == ["a-1.jpg", "a-2.jpg", "a.tif"]
    assert [Image.open(tmp_path / f"out/a-{n}.jpg").getpixel((0, 0)) for n in (1, 2)] == [0, 255]
    whole = Image.open(tmp_path / "out/a.tif")
    assert (whole.n_frames, whole.mode) == (2, "LA")
