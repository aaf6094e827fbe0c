"""The jobs in examples/ against their OpenCV twins. test_classify.py has one more."""

import os
import runpy
import subprocess
import sys

import cv2
import numpy as np
import pytest
from conftest import BUILD, ROOT
from twins import Twin, in_order

import sfumo as sf


def example(name):
    return runpy.run_path(ROOT / f"examples/{name}.py")


def run_on(device, job, *inputs, batch=None, **further):
    pipeline = sf.Pipeline(job["GRAPH"], device, batch=batch)
    assert pipeline.explain(*inputs, **further).startswith("device: " + device.split(":")[0])
    return pipeline(*inputs, **further)


@pytest.fixture(params=["kodim05.png", "kodim23.png"])
def photo(request, data):
    return sf.read(data / "photos" / request.param)


def test_scanning_a_document(device, photo):
    job, corners = example("scan_document"), [(90, 20), (700, 45), (750, 500), (30, 470)]
    view = job["find_view"](corners)
    ends = cv2.perspectiveTransform(np.array([[[0.0, 0], [2479, 3507]]]), view)
    np.testing.assert_allclose(ends[0], corners[::2])
    page = run_on(device, job, photo, view=view)
    expected = Twin().scan_document(np.empty_like(page), photo, view)
    assert 100 < np.count_nonzero(expected == 0) > 100 * np.count_nonzero(page != expected)


def test_counting_cells(device, photo):
    stack = np.moveaxis(photo, 2, 0) * np.uint16(200) + np.uint16(900)
    tables = run_on(device, example("count_cells"), stack, batch="nhwc")
    for table, expected in zip(tables, Twin().count_cells(None, stack), strict=True):
        assert len(expected) > 2
        np.testing.assert_array_equal(in_order(table), in_order(expected))


def test_finding_lanes(device, photo):
    job, frame = example("find_lanes"), photo[::-1].copy()
    camera = job["look_ahead"](768, 512)
    above = cv2.warpPerspective(camera["road"], camera["view"], (768, 512), None, 16)
    assert above[8:-8, 8:-8].all()
    lanes = run_on(device, job, frame, **camera)
    expected = Twin().find_lanes(np.empty_like(lanes), frame, *camera.values())
    assert expected.any()
    assert np.abs(lanes - expected.astype(int)).max() <= 1


def test_detecting_motion(device, photo):
    before = photo.copy()
    before[100:400, 200:600] = photo[108:408, 190:590]
    boxes = run_on(device, example("detect_motion"), photo, before=before)
    expected = Twin().detect_motion(None, photo, before)
    assert len(expected) > 2
    np.testing.assert_array_equal(in_order(boxes), in_order(expected))


def test_the_examples_run_as_programs(tmp_path):
    def run(name, *words):
        command = [sys.executable, ROOT / f"examples/{name}.py", *words]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    environment = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "SFUMO_DEVICE": "cpu"}
    empty, spot = np.zeros((2, 100, 120, 3), np.uint8)
    spot[70:90, 50:70] = 255
    for name, pages in {"a.png": empty, "b.png": spot, "ab.tif": [empty, spot]}.items():
        sf.write(tmp_path / name, pages)
    sf.write(tmp_path / "stack.tif", [spot[..., 0] * np.uint16(99)] * 2)
    assert run("detect_motion", "a.png", "b.png") == "32x32 at 44,64\n"
    assert run("count_cells", "stack.tif").splitlines()[1].startswith("page 2: 1 cells, on 3")
    run("find_lanes", "ab.tif", "lanes.tif")
    assert [page.any() for page in sf.read(tmp_path / "lanes.tif", page="all")] == [False, True]
    run("scan_document", "b.png", "page.png", "0,0", "119,0", "119,99", "0,99")
    assert set(np.unique(sf.read(tmp_path / "page.png"))) == {0, 255}
