"""No argument is ignored or reinterpreted, and no file is used after it has changed."""

import os
import time

import cv2
import dask.array as da
import graphs
import numpy as np
import pytest

import sfumo as sf
from sfumo.dask import map_chunks

PICTURE = np.random.default_rng(1).integers(0, 256, (20, 30), np.uint8)
FILTERS = [
    *("blur --size 3", "box", "unsharp", "sobel --dx 1", "scharr --dx 1", "laplacian"),
    *("filter --kernel 1", "sepfilter --kx 1"),
]


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        *((f"{stage} --border-value 9", "needs --border constant") for stage in FILTERS),
        ("box --border wrap --border-value 0", "needs --border constant"),
        ("blur --sigma 1 --sigma 2", "--sigma is given twice"),
        ("filter --kernel '1 2' --kernel '1; 2'", "--kernel is given twice"),
        ("blur --sigma 2,0 --size 5", "leaves its axis sharp"),
        ("blur --size 5x0", "height of 0"),
        ("convert --scale auto --offset 1", "leave out --offset"),
        ("upscale --scale 0.5 --tta", "--tta does nothing"),
        ("upscale --model-scale 2", "--model that names a file"),
    ],
)
def test_options_that_would_do_nothing_are_refused(text, saying):
    with pytest.raises(ValueError, match=saying):
        sf.Pipeline(text)


def test_verify_does_not_ignore_draw(sfumo, picture):
    words = ("verify", "corners --draw marks.png", "picture.npy", "--device", "cpu")
    sfumo.fails(*words, status=2, saying="--draw")


@pytest.mark.parametrize(("sigma", "size"), [((2, 0), (13, 1)), ((0, 2), (1, 13))])
def test_a_sigma_of_0_leaves_its_axis_sharp(sigma, size):
    assert np.array_equal(sf.blur(PICTURE, sigma=sigma), cv2.GaussianBlur(PICTURE, size, 2))


@pytest.mark.parametrize(
    ("stage", "good", "bad"),
    [
        (sf.slice, {"index": (1, 2)}, {"index": [1, 2]}),
        (sf.slice, {"index": 1}, {"index": True}),
        (sf.slice, {"index": 1}, {"index": np.array([1])}),
        (sf.slice, {"index": np.s_[1:, 2]}, {"index": np.s_[1:, [2]]}),
        (sf.slice, {"index": np.s_[1:, 2]}, {"index": ("1:", 2)}),
        (sf.filter, {"kernel": np.ones((3, 3))}, {"kernel": np.ones((3, 3, 3))}),
        (sf.box, {"size": 3}, {"size": 3.0}),
        (sf.box, {"size": (3, 5)}, {"size": [[3], [5]]}),
        (sf.blur, {"sigma": 1}, {"sigma": True}),
        (sf.upscale, {"tta": False}, {"tta": "no"}),
    ],
)
def test_python_refuses_what_it_would_reinterpret(stage, good, bad):
    stage(PICTURE, **good)
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        stage(PICTURE, **bad)


def test_a_mask_is_not_dropped():
    masked = np.ma.masked_less(PICTURE, 99)
    chunks = map_chunks(sf.Pipeline("box"), da.from_array(masked, 10, asarray=False))
    for call in (
        lambda: sf.box(masked),
        lambda: sf.box(PICTURE, out=masked),
        lambda: sf.filter(PICTURE, kernel=masked),
        lambda: chunks.compute(scheduler="sync"),
    ):
        with pytest.raises(ValueError, match="mask"):
            call()
    assert np.array_equal(sf.box(np.ma.array(PICTURE)), sf.box(PICTURE))


def save_model(path, factor):
    g = graphs.Graph([1, 4])
    external = {"save_as_external_data": True, "size_threshold": 0, "location": "weights"}
    path.parent.mkdir(exist_ok=True)
    g.save(g.Mul("x", np.full((1, 4), float(factor))), path, **external)


def test_a_model_is_found_from_the_current_folder(tmp_path, monkeypatch):
    ones = np.ones((1, 4), np.float32)
    for factor in (2, 3):
        save_model(tmp_path / str(factor) / "model.onnx", factor)
    time.sleep(0.05)  # or the files are read again for being so new
    for factor in (2, 3, 2):
        monkeypatch.chdir(tmp_path / str(factor))
        assert (sf.infer(ones, model="model.onnx") == factor).all()
    (tmp_path / "2" / "weights").write_bytes((ones * 7).tobytes())
    assert (sf.infer(ones, model="model.onnx") == 7).all()
    pipeline = sf.Pipeline("infer --model model.onnx")
    monkeypatch.chdir(tmp_path)
    assert (pipeline(ones) == 7).all()
    with pytest.raises(OSError, match=r"model\.onnx"):
        sf.infer(ones, model="model.onnx")


@pytest.mark.parametrize("pause", [0, 0.05])
def test_a_changed_kernel_is_read_again(tmp_path, pause):
    path, ones = tmp_path / "kernel.txt", np.ones((4, 4), np.uint8)
    path.write_text("1")
    pipeline = sf.Pipeline(f"filter --kernel @{path}", "cpu")
    names = set()
    for factor in range(2, 6):
        path.write_text(str(factor))
        os.utime(path, (0, 0))
        time.sleep(pause)
        chunks = map_chunks(pipeline, da.from_array(ones, 2))
        names.add(chunks.name)
        assert (sf.filter(ones, kernel=f"@{path}") == factor).all()
        assert (pipeline(ones) == factor).all()
        assert (chunks.compute(scheduler="sync") == factor).all()
    assert len(names) == 4
