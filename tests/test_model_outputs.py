"""A model's further outputs, and the stages that follow a model."""

import graphs
import ncnn_nets
import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

import sfumo as sf


def save(sfumo, g, *outputs):
    """Saves m.onnx and its input, and returns what ONNX Runtime gives for each output."""
    model = g.model(outputs[0])
    for name in outputs[1:]:
        model.graph.output.add().CopyFrom(g.model(name).graph.output[0])
    onnx.save(model, sfumo.folder / "m.onnx")
    x = g.random.random(g.shape, np.float32)
    np.save(sfumo.folder / "x.npy", x)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return dict(zip(outputs, session.run(None, {"x": x}), strict=True))


@pytest.fixture
def heads(sfumo):
    g = graphs.Graph([1, 3, 12, 20])
    trunk = g.Relu(g.conv("x", 3, 5))
    picture = g.Sigmoid(g.conv(trunk, 5, 3, pads=[1] * 4))
    last = g.Transpose(g.Tanh(trunk), perm=[0, 2, 3, 1])
    vector = g.Flatten(g.GlobalAveragePool(trunk))
    return save(sfumo, g, picture, last, vector, trunk)


def result(sfumo, pipeline):
    sfumo.run_on("cpu", "run", pipeline, "x.npy", "-o", "o.npy")
    return np.load(sfumo.folder / "o.npy")


def test_every_output_can_be_had(sfumo, heads):
    pipeline = sf.Pipeline(f"infer --model {sfumo.folder / 'm.onnx'}", "cpu", also=list(heads)[1:])
    results = pipeline(np.load(sfumo.folder / "x.npy"))
    for got, expected in zip(results, heads.values(), strict=True):
        graphs.assert_agrees(got, expected)


def test_later_statements_read_outputs_as_pictures(sfumo, heads):
    picture, last, _, trunk = heads
    planes = heads[trunk][0].transpose(1, 2, 0)
    for statement, expected in [
        (f"{trunk} | convert", planes),
        (f"{last} | convert", heads[last][0]),
        (f"{picture} | slice --index 0,1", heads[picture][0, 1]),
        (f"{trunk} | calc --expr 'x - {last}'", planes - heads[last][0]),
        (f"{trunk} = {last} | convert; {trunk}", heads[last][0]),
    ]:
        graphs.assert_agrees(result(sfumo, f"infer --model m.onnx; {statement}"), expected)


def test_heads_of_one_size_share_their_trunk(sfumo, heads):
    picture, last, *_ = heads
    pipeline = f"infer --model m.onnx; {last} | calc --expr 'x[0] + {picture}'"
    plan = sfumo("run", pipeline, "x.npy", "-o", "o.npy", "--explain").stderr
    assert plan.count("network") == 1


def test_a_result_becomes_a_picture_file(sfumo, heads):
    pipeline = "infer --model m.onnx | convert --type u8 --scale 255"
    sfumo("run", pipeline, "x.npy", "-o", "o.png")
    expected = next(iter(heads.values()))[0].transpose(1, 2, 0) * 255
    assert np.abs(np.asarray(Image.open(sfumo.folder / "o.png")) - expected).max() < 0.51
    guess = "infer --model m.onnx | convert --type u8 --scale auto"
    sfumo.fails("run", guess, "x.npy", "-o", "p.png", "--quiet", status=1, saying="give a number")


def test_an_output_that_cannot_be_built_matters_only_if_it_is_read(sfumo):
    g = graphs.Graph([1, 4])
    first, second = g.Relu("x"), g.Hardmax("x")
    expected = save(sfumo, g, first, second)[first]
    assert np.array_equal(result(sfumo, "infer --model m.onnx"), expected)
    words = ("run", f"infer --model m.onnx; {second}", "x.npy", "-o", "p.npy")
    sfumo.fails(*words, status=1, saying="further outputs: unsupported operators: Hardmax")


def test_the_unread_blobs_of_ncnn_are_outputs(sfumo):
    net = ncnn_nets.Net()
    mean, _ = net.add("Pooling", [0], "0=1 4=1"), net.add("ReLU", [0])
    (sfumo.folder / "m.param").write_text(net.text())
    (sfumo.folder / "m.bin").write_bytes(b"")
    x = np.random.default_rng(1).normal(size=(1, 3, 6, 7)).astype("f4")
    np.save(sfumo.folder / "x.npy", x)
    assert np.array_equal(result(sfumo, "infer --model m.param"), x.clip(0))
    got = result(sfumo, f"infer --model m.param; b{mean}")
    graphs.assert_agrees(got, x.mean((2, 3), keepdims=True))


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
def test_a_batch_takes_the_place_of_the_leading_1(sfumo, heads, layout):
    model = f"infer --model {sfumo.folder / 'm.onnx'}"
    planes = np.random.default_rng(2).random((2, 3, 12, 20), np.float32)
    axes = (0, 2, 3, 1) if layout == "nhwc" else (0, 1, 2, 3)
    for name in heads:
        expected = np.concatenate([sf.Pipeline(f"{model}; {name}")(x[None]) for x in planes])
        got = sf.Pipeline(f"{model}; {name}", batch=layout)(planes.transpose(axes))
        graphs.assert_agrees(got, expected)
    pictures = sf.Pipeline(f"{model} | convert", batch=layout)(planes.transpose(axes))
    graphs.assert_agrees(pictures, sf.Pipeline(model)(planes).transpose(axes))
