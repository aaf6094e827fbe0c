"""Attention and layer normalisation, as exporters spell them, become single layers."""

import numpy as np
import pytest
from graphs import Graph, assert_agrees, run_onnxruntime
from onnx import TensorProto


def layers_run(sfumo, g, output, x):
    """Checks the result against ONNX Runtime's, and names the kinds of layer that gave it."""
    g.save(output, sfumo.folder / "model.onnx")
    np.save(sfumo.folder / "in.npy", x.transpose(0, 2, 3, 1).copy())
    words = ("--model", "model.onnx", "in.npy", "-o", "out.npy", "--device", "cpu", "--profile")
    lines = sfumo("infer", *words).stderr.splitlines()
    assert_agrees(np.load(sfumo.folder / "out.npy"), run_onnxruntime(g.model(output), x))
    steps = {line.split(": ")[-1] for line in lines if ": " in line}
    return {step for step in steps if not step.startswith("conv_")} - {"load", "store"}


def noise(g):
    return g.random.normal(size=g.shape).astype(np.float32)


def attend(g, tokens, count, change=lambda scores: scores, einsum=False, axis=-1):
    """Two heads of 6 channels, on [batch][count][12]."""
    qkv = g.Add(g.MatMul(tokens, g.weights(12, 36) * 2), g.weights(36))
    qkv = g.Transpose(g.Reshape(qkv, [-1, count, 3, 2, 6]), perm=[2, 0, 3, 1, 4])
    q, k, v = (g.Gather(qkv, role) for role in range(3))
    if einsum:
        scores = g.Div(g.Einsum(q, k, equation="b h i d, b h j d -> b h i j"), 2.0)
        mixed = g.Einsum(g.Softmax(change(scores), axis=axis), v, equation="bhij,bhjd->bhid")
    else:
        scores = g.MatMul(g.Mul(q, 0.7), g.Mul(0.6, g.Transpose(k, perm=[0, 1, 3, 2])))
        mixed = g.MatMul(g.Softmax(change(scores), axis=axis), v)
    mixed = g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [-1, count, 12])
    return g.Add(g.MatMul(mixed, g.weights(12, 12)), g.weights(12))


CAUSAL = np.triu(np.full((35, 35), -np.inf), 1)

# What is done to the scores, other options, and whether the layer can take that.
SEQUENCES = {
    "plain": (lambda g, s: s, {}, True),
    "einsum": (lambda g, s: s, {"einsum": True}, True),
    "causal": (lambda g, s: g.Add(CAUSAL, s), {}, True),
    "scaled bias": (lambda g, s: g.Mul(g.Add(s, g.weights(2, 1, 35) * 9), 1.5), {}, True),
    "bias for each image": (lambda g, s: g.Add(s, g.weights(2, 1, 1, 35) * 9), {}, False),
    "bias from features": (lambda g, s: g.Add(s, g.Relu(s)), {}, False),
    "softmax of columns": (lambda g, s: s, {"axis": 2}, False),
}


@pytest.mark.parametrize("case", SEQUENCES)
def test_attention_over_a_sequence(sfumo, case):
    change, options, is_recognised = SEQUENCES[case]
    g = Graph([2, 12, 1, 35], opset=17)
    tokens = g.Transpose(g.Reshape("x", [2, 12, 35]), perm=[0, 2, 1])
    tokens = attend(g, tokens, 35, lambda scores: change(g, scores), **options)
    layers = layers_run(sfumo, g, g.Reshape(g.Transpose(tokens, perm=[0, 2, 1]), g.shape), noise(g))
    assert layers == {"window_attention"} if is_recognised else "window_attention" not in layers


def roll(g, x, shifts):
    for axis, shift in enumerate(shifts, 1):
        x = g.Concat(
            g.Slice(x, [shift], [9999], [axis]), g.Slice(x, [0], [shift], [axis]), axis=axis
        )
    return x


def swin_block(g, shift, masked_shift, computes_mask, grid=False):
    """Windows of 8x8. The mask is the one that goes with `masked_shift`."""
    images, _, height, width = g.shape
    rows, columns = height // 8, width // 8
    split, order = (
        ((8, rows, 8, columns), [0, 2, 4, 1, 3, 5])
        if grid
        else ((rows, 8, columns, 8), [0, 1, 3, 2, 4, 5])
    )

    def change(scores):
        scores = g.Add(scores, g.weights(1, 2, 64, 64) * 90)
        if not masked_shift:
            return scores
        y, x = np.indices((height, width))
        labels = 3.0 * (y >= height - masked_shift[0]) + (x >= width - masked_shift[1])
        labels = labels.reshape(1, *split, 1).transpose(order).reshape(-1, 64)
        if computes_mask:
            apart = g.Not(g.Equal(g.Sub(g.Unsqueeze(labels, [1]), g.Unsqueeze(labels, [2])), 0.0))
            mask = g.Where(g.Cast(apart, to=TensorProto.BOOL), -100.0, 0.0)
        else:
            mask = -100.0 * (labels[:, None] != labels[..., None])
        scores = g.Add(g.Reshape(scores, [images, -1, 2, 64, 64]), g.Unsqueeze(mask, [1]))
        return g.Reshape(scores, [-1, 2, 64, 64])

    x = g.Transpose("x", perm=[0, 2, 3, 1])
    x = g.Transpose(g.Reshape(roll(g, x, shift), [images, *split, 12]), perm=order)
    x = g.Reshape(
        attend(g, g.Reshape(x, [-1, 64, 12]), 64, change), [images, rows, columns, 8, 8, 12]
    )
    x = g.Reshape(g.Transpose(x, perm=np.argsort(order).tolist()), [images, height, width, 12])
    return g.Transpose(roll(g, x, [-each for each in shift]), perm=[0, 3, 1, 2])


# The map's size, the block, and whether nothing has to move.
BLOCKS = {
    "windows": ((2, 16, 24), ((), None, False), True),
    "grid": ((2, 16, 24), ((), None, False, True), True),
    "shifted": ((2, 16, 24), ((4, 3), (4, 3), False), True),
    "large mask": ((1, 264, 256), ((4, 4), (4, 4), True), True),
    "roll without a mask": ((1, 16, 24), ((4, 4), None, False), False),
    "mask of another roll": ((1, 16, 24), ((4, 4), (4, 2), False), False),
    "large mask of another roll": ((1, 264, 256), ((4, 4), (2, 4), True), False),
}


@pytest.mark.parametrize("case", BLOCKS)
def test_attention_in_windows(sfumo, case):
    (images, *size), block, stays = BLOCKS[case]
    g = Graph([images, 12, *size], opset=17)
    layers = layers_run(sfumo, g, swin_block(g, *block), noise(g))
    assert (layers == {"window_attention"}) == stays, layers


@pytest.mark.parametrize("form", ["powers", "products", "root mean square", "other axes"])
def test_spelled_out_normalisation(sfumo, form):
    g = Graph([2, 12, 5, 12], opset=17)

    def centred():
        mean = g.ReduceMean("x", axes=[3 if form == "other axes" else 1])
        return "x" if form == "root mean square" else g.Sub("x", mean)

    apart = centred()
    squares = g.Mul(apart, apart) if form == "products" else g.Pow(centred(), 2.0)
    x = g.Div(apart, g.Sqrt(g.Add(g.ReduceMean(squares, axes=[1]), 0.25)))
    x = g.Add(g.Mul(g.weights(12, 1, 1), x), g.weights(1, 12, 1, 1))
    assert (layers_run(sfumo, g, x, noise(g) + 1) == {"layer_norm"}) == (form != "other axes")


@pytest.mark.parametrize("attributes", [{}, {"scale": 0.9}, {"is_causal": 1}, {"softcap": 1.5}])
def test_the_attention_operator(sfumo, attributes):
    g = Graph([2, 3, 11, 6], opset=23)
    output = g.Attention("x", g.Relu("x"), g.Neg("x"), **attributes)
    assert ("window_attention" in layers_run(sfumo, g, output, noise(g))) == (
        set(attributes) <= {"scale"}
    )
