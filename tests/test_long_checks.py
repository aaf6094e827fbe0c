"""verify and bench on a network that is too deep for windows."""

import os
import pty
import subprocess

import numpy as np
import pytest
from conftest import BUILD
from graphs import Graph


@pytest.fixture
def words(sfumo):
    g = Graph([1, 3, "h", "w"])
    x = g.conv("x", 3, 32, pads=[1] * 4)
    for _ in range(72):
        x = g.Tanh(g.conv(x, 32, 32, pads=[1] * 4))
    g.save(g.Add(g.conv(x, 32, 3, pads=[1] * 4), "x"), sfumo.folder / "deep.onnx")
    np.save(sfumo.folder / "in.npy", g.random.integers(0, 256, (128, 128, 3), np.uint8))
    return "upscale --model deep.onnx", "in.npy", "--device", "cpu"


def test_a_deep_network_is_checked_on_a_crop(sfumo, words):
    verdict = sfumo("verify", *words).stdout
    assert f" of {32 * 32 * 3} samples differ" in verdict
    assert "checked on a crop" in verdict


@pytest.mark.parametrize("command", ["verify", "bench"])
def test_a_terminal_shows_progress(sfumo, words, command):
    ours, theirs = pty.openpty()
    line = [BUILD / "sfumo", command, *words]
    subprocess.run(line, cwd=sfumo.folder, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    os.set_blocking(ours, False)
    shown = os.read(ours, 1 << 16).decode()
    assert "cpu: checking [" in shown
    assert " left" in shown
