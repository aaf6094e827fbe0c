"""Pipelines in Python with further inputs and outputs, and on batches."""

import pickle

import numpy as np
import pytest
from test_python import noise, same

import sfumo as sf

BRANCHES = "g = gray; soft = g | blur --sigma 1; g | sobel --dx 1"


def test_further_inputs_are_keywords_and_numbers_plan_nothing(device):
    now, old = noise(9, 14, 3), noise(9, 14, 3)[::-1]
    pipeline = sf.Pipeline("calc --expr '(x - before) * gain'", device)
    for gain in (2, 0.5, np.float64(3), np.array(4)):
        same(pipeline(now, gain=gain, before=old), (now.astype("f4") - old) * np.float32(gain))
    assert pipeline._plan.cache_info().misses == 1
    same(pipeline(now, before=0, gain=[1, 2, 3]), now * np.float32([1, 2, 3]))
    assert pipeline.explain(now, before=old, gain=1).startswith("device: " + device.split(":")[0])


def test_a_statement_may_start_from_an_input():
    pipeline = sf.Pipeline("soft = mask | box; gray", "cpu", also="soft")
    image, mask = noise(9, 14, 3), noise(5, 6)
    same(pipeline(image, mask=mask)[1], sf.box(mask))
    with pytest.raises(TypeError, match="reads 'mask', which is no stage"):
        pipeline(image)
    with pytest.raises(TypeError, match="no input 'musk'"):
        pipeline(image, mask=mask, musk=mask)
    with pytest.raises(ValueError, match="unknown stage 'grey'"):
        sf.Pipeline("grey | box")
    with pytest.raises(ValueError, match="cannot be named 'out'"):
        sf.Pipeline("gray; out | box")


def test_further_outputs_come_as_a_tuple_and_survive_pickling():
    image = noise(9, 14, 3)
    pipeline = pickle.loads(pickle.dumps(sf.Pipeline(BRANCHES, "cpu", also=["soft", "g"])))
    mine = np.empty((9, 14), np.uint8)
    edges, soft, g = pipeline(image, out=(None, mine, None))
    assert soft is mine
    same(g, sf.gray(image))
    same(soft, sf.blur(g, sigma=1))
    same(edges, sf.sobel(g, dx=1))
    with pytest.raises(ValueError, match="each of 3 results"):
        pipeline(image, out=mine)
    with pytest.raises(ValueError, match="unknown name 'hard'"):
        sf.Pipeline(BRANCHES, also="hard")


def test_a_batch_gives_each_items_result(device):
    stack = noise(3, 12, 17, 3)
    expected = np.stack([sf.blur(item, size=5, device="reference") for item in stack])
    same(sf.blur(stack, size=5, batch="nhwc", device=device), expected)
    planar = sf.Pipeline("blur --size 5", device, batch="nchw")
    same(planar(stack.transpose(0, 3, 1, 2).copy()), expected.transpose(0, 3, 1, 2))


def test_a_batch_of_tables_is_a_list(picture):
    stack = np.stack([picture, picture * 0])
    found, none = sf.corners(stack, geom=14, batch="nhwc", device="cpu")
    same(found, sf.corners(picture, geom=14))
    assert len(found)
    assert none.shape == (0, 3)
    with pytest.raises(ValueError, match="batch takes"):
        sf.gray(stack, batch="hwcn")
