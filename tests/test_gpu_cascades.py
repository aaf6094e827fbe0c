"""On Hopper, 3x3 convolutions that feed only each other run as one kernel, with the same result."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pytest
from conftest import device_ids
from graphs import Graph, assert_agrees, run_onnxruntime
from other_gpus import RTX_3090
from other_gpus import with_cards as with_cards

TINY_HOPPER = "90 1 1980 NVIDIA H100"
SIZE = 2, 509, 757  # images, rows, columns: enough to keep a whole H100 busy


def prelu(g, x, channels):
    return g.PRelu(x, g.random.uniform(-1, 2, (channels, 1, 1)))


def offset_silu(g, x, channels):
    return g.Add(g.Mul(x, g.Sigmoid(x)), g.random.normal(size=(channels, 1, 1)))


def sigmoid(g, x, channels):
    return g.Sigmoid(x)


class Run(NamedTuple):
    """Each kernel's channels, from its input on. The next kernel starts where one ends."""

    kernels: list[tuple[int, ...]]
    activation: object = prelu
    pads: tuple[int, ...] = (1, 1, 1, 1)
    ending: str = ""


RUNS = {
    "lone planes": Run([(3, 24, 20, 7, 24, 17)]),
    "longest": Run([(8, 16, 16, 9, 16, 16, 16)]),
    "lagging": Run([(64, 64, 64)], ending="add"),
    "wide": Run([(3, 64, 64, 64), (64, 64, 61)], offset_silu),
    "unpadded": Run([(4, 16, 32, 64), (64, 128), (128, 150)], pads=(0, 0, 0, 0)),
    "lopsided": Run([(40, 33, 9)], sigmoid, pads=(2, 0, 1, 3)),
    "residual": Run([(48, 48, 48, 48)], offset_silu, ending="add"),
    "shuffled": Run([(3, 32, 32, 12)], ending="shuffle"),
    "skip": Run([(3, 32, 32), (32, 32, 32)], ending="skip"),
    "join": Run([(3, 32, 32), (32, 16, 16)], ending="join"),
}


def build(run, size):
    images, rows, columns = size
    g = Graph([images, run.kernels[0][0], rows, columns])
    x = "x"
    for channels in run.kernels:
        start = x
        for inputs, outputs in pairwise(channels):
            x = run.activation(g, g.conv(x, inputs, outputs, pads=run.pads), outputs)
    if run.ending == "shuffle":
        x = g.DepthToSpace(x, blocksize=2, mode="CRD")
        x = g.Add(x, g.Resize("x", "", np.float32([1, 1, 2, 2]), mode="nearest"))
    elif run.ending:
        x = g.Concat(start, x, axis=1) if run.ending == "join" else g.Add(x, start)
    return g, x


def infer(sfumo, g, x, array, *more, **settings):
    """Returns the channels of each kernel that works in rows."""
    g.save(x, sfumo.folder / "m.onnx")
    np.save(sfumo.folder / "in.npy", array.astype(np.float32))
    words = "infer", "--model", "m.onnx", "in.npy", "-o", "out.npy", "--precision", "fp16"
    plan = sfumo(*words, "--device", "cuda", "--explain", *more, **settings).stderr
    assert "network_f16" in plan
    names = re.findall(r"conv_([\dto]+)_3x3_rows", plan)
    return [tuple(map(int, name.split("to"))) for name in names]


def cascades_in(run):
    """The shuffle leaves a quarter of the last channels."""
    *others, last = run.kernels
    return [*others, (*last[:-1], last[-1] // 4) if run.ending == "shuffle" else last]


@pytest.mark.parametrize("name", ["lone planes", "wide", "residual", "skip", "join"])
def test_a_cascade_ends_where_its_room_does_or_another_layer_reads(sfumo, with_cards, name):
    g, x = build(RUNS[name], (1, 70, 111))
    array = np.zeros(g.shape)
    assert infer(sfumo, g, x, array, env=with_cards(TINY_HOPPER)) == cascades_in(RUNS[name])


@pytest.mark.parametrize(("card", "columns"), [(RTX_3090, 111), (TINY_HOPPER, 14)])
def test_other_cards_and_narrow_maps_get_none(sfumo, with_cards, card, columns):
    g, x = build(RUNS["lone planes"], (1, 70, columns))
    assert not infer(sfumo, g, x, np.zeros(g.shape), env=with_cards(card))


@pytest.fixture
def hopper(sfumo):
    if "cuda:0" not in device_ids() or not re.search(r"H[12]00", sfumo("devices").stdout):
        pytest.skip("needs a card with Hopper's warpgroups")


@pytest.mark.parametrize("memory", ["8G", "12M"])  # the second cuts the maps
@pytest.mark.parametrize("name", RUNS)
def test_results(sfumo, hopper, name, memory):
    g, x = build(RUNS[name], SIZE)
    array = g.random.normal(size=g.shape).astype(np.float32)
    assert infer(sfumo, g, x, array, "--memory", memory) == cascades_in(RUNS[name])
    assert_agrees(np.load(sfumo.folder / "out.npy"), run_onnxruntime(g.model(x), array), "fp16")


def test_a_cropped_map_ends_a_cascade(sfumo, hopper):
    g = Graph([SIZE[0], 16, *SIZE[1:]])
    x = g.Slice(g.conv("x", 16, 32), *np.array([[3, 5], [-1, -2], [2, 3]]))
    x = g.conv(g.Relu(g.conv(g.Relu(x), 32, 32)), 32, 16)
    array = g.random.normal(size=g.shape).astype(np.float32)
    assert infer(sfumo, g, x, array) == [(16, 32), (32, 32, 16)]
    assert_agrees(np.load(sfumo.folder / "out.npy"), run_onnxruntime(g.model(x), array), "fp16")


def test_an_overflow_within_a_cascade_leads_to_fp32(sfumo, hopper):
    """The second map exceeds fp16, and the sigmoid after the third would hide that."""
    g = Graph([SIZE[0], 3, *SIZE[1:]])
    x = g.Relu(g.conv("x", 3, 16))
    x = g.Relu(g.Conv(x, np.full((16, 16, 3, 3), 3000.0)))
    x = g.conv(g.Sigmoid(g.Conv(x, np.full((16, 16, 3, 3), 1e-4))), 16, 16)
    array = g.random.normal(size=g.shape).astype(np.float32)
    assert infer(sfumo, g, x, array) == [(3, 16, 16, 16, 16)]
    assert_agrees(np.load(sfumo.folder / "out.npy"), run_onnxruntime(g.model(x), array))
