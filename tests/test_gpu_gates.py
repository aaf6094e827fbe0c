"""On Hopper, the readers of a map that is scaled for each channel do that for themselves."""

import re

import numpy as np
import pytest
from graphs import Graph, assert_agrees, run_onnxruntime
from other_gpus import RTX_3090
from other_gpus import with_cards as with_cards
from test_gpu_cascades import TINY_HOPPER
from test_gpu_cascades import hopper as hopper


def excite(g, x, channels):
    gate = g.Sigmoid(g.conv(g.GlobalAveragePool(x), channels, channels, (1, 1)))
    return g.Mul(gate, x) if channels % 2 else g.Mul(x, gate)


def pointwise(g, x):
    return g.conv(excite(g, x, 75), 75, 20, (1, 1))


def cropped(g, x):
    x = g.Slice(excite(g, x, 75), *np.array([[3, 5], [-1, -2], [2, 3]]))
    return g.conv(x, 75, 20, (5, 5), pads=[2] * 4)


def u_net(g, x):
    """The first gate is both convolved and added. The second joins it in the same layer."""
    x = excite(g, g.conv(x, 75, 40, pads=[1] * 4), 40)
    inner = excite(g, g.Relu(g.conv(x, 40, 48, (2, 2), strides=[2, 2])), 48)
    return g.Add(g.Relu(g.DepthToSpace(g.conv(inner, 48, 160, (1, 1)), blocksize=2)), x)


def pooled_too(g, x):
    x = excite(g, x, 75)
    return g.Add(g.conv(x, 75, 75, (1, 1)), g.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4))


# How many layers get a gate, and how many passes for gates remain.
NETWORKS = {pointwise: (1, 0), cropped: (1, 0), u_net: (2, 0), pooled_too: (0, 1)}


def infer(sfumo, network, *more, **settings):
    """Each channel of each image has its own mean, and so its own factor."""
    g = Graph([2, 75, 134, 150])
    x = network(g, g.Relu("x"))
    array = g.random.normal(size=g.shape) + g.random.uniform(0, 2, (2, 75, 1, 1))
    g.save(x, sfumo.folder / "m.onnx")
    np.save(sfumo.folder / "in.npy", array.astype(np.float32))
    words = "infer", "--model", "m.onnx", "in.npy", "-o", "out.npy", "--precision", "fp16"
    plan = sfumo(*words, "--device", "cuda", "--explain", *more, **settings).stderr
    assert "network_f16" in plan
    counts = plan.count("_gated_"), len(re.findall("pointwise_f16", plan)) - 1  # the rectifier
    return counts, lambda: run_onnxruntime(g.model(x), array.astype(np.float32))


@pytest.mark.parametrize("network", NETWORKS)
def test_a_gate_goes_only_if_every_reader_takes_it(sfumo, with_cards, network):
    assert infer(sfumo, network, env=with_cards(TINY_HOPPER))[0] == NETWORKS[network]


def test_other_cards_keep_the_pass(sfumo, with_cards):
    assert infer(sfumo, pointwise, env=with_cards(RTX_3090))[0] == (0, 1)


@pytest.mark.parametrize("memory", ["8G", "4M"])  # the second cuts the maps
@pytest.mark.parametrize("network", NETWORKS)
def test_results(sfumo, hopper, network, memory):
    counts, expected = infer(sfumo, network, "--memory", memory)
    assert counts == NETWORKS[network]
    assert_agrees(np.load(sfumo.folder / "out.npy"), expected(), "fp16")
