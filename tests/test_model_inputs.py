"""A model's further inputs, its branches, and where its data may lie."""

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Graph, assert_agrees, run_onnxruntime
from onnx import TensorProto, helper
from PIL import Image

import sfumo as sf


@pytest.fixture
def inpainter(sfumo):
    """Saves m.onnx, and returns its inputs and its result."""
    g = Graph([1, 3, 9, 14])
    sizes = g.Reshape(g.Cast("sizes:0", to=1), [1, 2, 1, 1])
    model = g.model(g.Mul(g.conv(g.Concat("x", "mask", axis=1), 4, 2), sizes))
    model.graph.input.append(helper.make_tensor_value_info("mask", 1, [1, 1, "h", "w"]))
    model.graph.input.append(helper.make_tensor_value_info("sizes:0", TensorProto.INT64, [1, 2]))
    onnx.save(model, sfumo.folder / "m.onnx")
    given = {
        "x": g.random.random(g.shape, np.float32),
        "mask": g.random.integers(0, 256, (1, 1, 9, 14)).astype(np.float32),
        "sizes:0": np.array([[3, 5]]),
    }
    np.save(sfumo.folder / "x.npy", given["x"])
    Image.fromarray(given["mask"][0, 0].astype(np.uint8)).save(sfumo.folder / "mask.png")
    return given, onnxruntime.InferenceSession(model.SerializeToString()).run(None, given)[0]


def test_the_command_takes_pictures_and_numbers(sfumo, inpainter, device):
    further = ["--with", "mask=mask.png", "--with", "sizes_0=3,5"]
    sfumo.run_on(device, "infer", "--model", "m.onnx", "x.npy", "-o", "o.npy", *further)
    assert_agrees(np.load(sfumo.folder / "o.npy"), inpainter[1])


def test_an_input_may_be_an_earlier_result(sfumo, inpainter):
    pipeline = "mask = half | calc --expr 2*x; infer --model m.onnx"
    np.save(sfumo.folder / "half.npy", inpainter[0]["mask"][0, 0] / 2)
    got = sfumo.apply(
        pipeline, inpainter[0]["x"], "cpu", "--with=half=half.npy", "--with=sizes_0=3,5"
    )
    assert_agrees(got, inpainter[1])


def test_python_takes_keywords(sfumo, inpainter):
    (x, mask, sizes), model = inpainter[0].values(), sfumo.folder / "m.onnx"
    assert_agrees(sf.infer(x, model=model, mask=mask, sizes_0=sizes, device="cpu"), inpainter[1])
    with pytest.raises(TypeError, match="give sizes_0="):
        sf.infer(x, model=model, mask=mask)


def test_inputs_that_are_missing_or_do_not_fit(sfumo, inpainter):
    words = ["--model", "m.onnx", "x.npy", "-o", "o.npy"]
    sfumo.fails("infer", *words, status=2, saying="give --with mask=FILE")
    sfumo.fails("upscale", *words, status=1, saying="has a further input, 'mask': try infer")
    further = ["--with", "mask=x.npy", "--with", "sizes_0=3,5"]
    sfumo.fails("infer", *words, *further, status=1, saying="its input 'mask': takes 1x1x?x?")


def test_upscale_gives_an_alpha_of_1(sfumo, picture):
    g = Graph([1, 3, "h", "w"])
    model = g.model(
        g.DepthToSpace(g.Mul(g.Tile("x", [1, 4, 1, 1]), g.Cast("alpha", to=1)), blocksize=2)
    )
    model.graph.input.append(helper.make_tensor_value_info("alpha", TensorProto.INT64, []))
    onnx.save(model, sfumo.folder / "m.onnx")
    assert np.array_equal(sfumo.apply("upscale --model m.onnx", picture)[::2, ::2], picture)


def test_upscale_takes_a_graph_of_one_size(sfumo):
    g = Graph([1, 3, 72, 80])
    tokens = g.Softsign(g.Reshape("x", [1, 3, 72 * 80]))
    x = g.Tile(g.Reshape(g.Div(tokens, g.Sub(1.0, tokens)), g.shape), [1, 4, 1, 1])
    g.save(g.DepthToSpace(x, blocksize=2), sfumo.folder / "m.onnx")
    for size in (72, 80), (9, 75), (150, 75):
        picture = g.random.integers(0, 256, (*size, 3), np.uint8)
        expected = picture.repeat(2, 0).repeat(2, 1)
        for options in "", "--tta":
            result = sfumo.apply(f"upscale --model m.onnx {options}", picture)
            assert np.array_equal(result, expected)
    words = "upscale", "--model", "m.onnx", "--scale", "4", "in.npy", "-o", "o.npy"
    sfumo.fails(*words, status=1, saying="was exported for 80x72 pixels only")


def test_small_outputs_of_any_sizes_share_one_run(sfumo):
    g = Graph([1, 3, 24, 20])
    trunk = g.Relu(g.conv(g.conv("x", 3, 32), 32, 32, 5))
    boxes = g.Transpose(g.Reshape(g.conv(trunk, 32, 6, strides=[2, 2]), [1, 2, 3, -1]))
    outputs = [g.conv(trunk, 32, 2), boxes, g.ReduceMax(g.conv(trunk, 32, 5), axes=[2, 3])]
    model = g.model(outputs[0])
    model.graph.output.extend(g.model(name).graph.output[0] for name in outputs[1:])
    onnx.save(model, path := sfumo.folder / "m.onnx")
    x = g.random.random(g.shape, np.float32)
    pipeline = sf.Pipeline(f"infer --model {path}", "cpu", also=outputs[1:])
    assert pipeline.explain(x).count("conv_3to32") == 1
    expected = onnxruntime.InferenceSession(path).run(None, {"x": x})
    for got, wanted in zip(pipeline(x), expected, strict=True):
        assert_agrees(got, wanted)


def choose(g, condition, *branches):
    """An If whose branches hold the nodes that two functions add."""
    graphs = []
    for build in branches:
        first, output = len(g.nodes), build()
        graphs.append(
            helper.make_graph(g.nodes[first:], output, [], [onnx.ValueInfoProto(name=output)])
        )
        del g.nodes[first:]
    return g.If(condition, then_branch=graphs[0], else_branch=graphs[1])


@pytest.mark.parametrize("shape", [(2, 1, 1), (2, 1, 4), (2, 3, 1)])
def test_only_the_branch_that_is_taken_has_to_fit(sfumo, shape):
    g = Graph(["a", "b", "c"])
    is_1 = [g.Equal(g.Gather(g.Shape("x"), [axis]), [1]) for axis in range(3)]

    def inner():
        return choose(g, is_1[2], lambda: g.Squeeze("x", [1, 2]), lambda: g.Squeeze("x", [1]))

    output = g.Neg(choose(g, is_1[1], inner, lambda: g.Relu("x")))
    g.save(output, sfumo.folder / "m.onnx")
    x = g.random.normal(size=shape).astype(np.float32)
    assert_agrees(sfumo.apply("infer --model m.onnx", x), run_onnxruntime(g.model(output), x))


def test_branches_that_are_refused(sfumo, picture):
    def refuse(g, output, saying):
        g.save(output, sfumo.folder / "m.onnx")
        sfumo.fails("infer", "--model", "m.onnx", "picture.npy", status=1, saying=saying)

    def nest(depth):
        return choose(g, True, lambda: nest(depth - 1), lambda: g.Neg("x")) if depth else g.Neg("x")

    g = Graph([1, 3, "h", "w"])
    is_dark = g.Less(g.ReduceMax("x", keepdims=0), 9.0)
    refuse(g, choose(g, is_dark, lambda: g.Neg("x"), lambda: g.Abs("x")), "depends only on shapes")
    g = Graph([1, 3, "h", "w"])
    refuse(g, g.Add(choose(g, True, lambda: g.Neg("x"), lambda: g.Abs("x")), "abs1"), "not taken")
    g = Graph([1, 3, "h", "w"])
    refuse(g, nest(9), "nest more than 8 deep")


def test_data_opens_from_a_hugging_face_cache(sfumo, picture):
    g = Graph([1, 3, "h", "w"])
    output = g.conv("x", 3, 4)
    blobs, snapshot = sfumo.folder / "blobs", sfumo.folder / "snapshots/1/onnx"
    for folder in blobs, snapshot, blobs / "deeper":
        folder.mkdir(parents=True)
    expected = run_onnxruntime(g.model(output), picture.transpose(2, 0, 1)[None].astype("f4"))
    g.save(output, blobs / "a1", save_as_external_data=True, location="data", size_threshold=0)
    (snapshot / "m.onnx").symlink_to("../../../blobs/a1")
    (blobs / "data").rename(blobs / "b2")
    (snapshot / "data").symlink_to("../../../blobs/b2")
    assert_agrees(sfumo.apply(f"infer --model {snapshot}/m.onnx", picture), expected)

    words = ["infer", "--model", snapshot / "m.onnx", "picture.npy"]
    for elsewhere in sfumo.folder / "b2", blobs / "deeper/b2":
        elsewhere.write_bytes((blobs / "b2").read_bytes())
        (snapshot / "data").unlink()
        (snapshot / "data").symlink_to(elsewhere)
        sfumo.fails(*words, status=1, saying="lies outside the folder")
