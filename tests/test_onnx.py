"""Generated graphs against ONNX Runtime, and broken ones."""

import cv2
import numpy as np
import onnx
import pytest
from conftest import cases_on_devices, precisions
from graphs import Graph, assert_agrees, run_onnxruntime

CHANNELS = [1, 2, 3, 5, 7, 13, 17, 24, 33, 67]


def add_conv(g, x, c, pick):
    outputs, kernel = pick(CHANNELS), pick([(3, 3), (3, 3), (1, 1), (2, 2), (5, 3), (1, 4), (7, 7)])
    pads = [pick([0, 1, 2]) + taps // 2 for taps in kernel * 2]
    if pick([0, 0, 1]):
        return g.conv(x, c, outputs, kernel, pads=pads, strides=[pick([1, 2]), pick([2, 3])])
    if pick([0, 0, 1]):
        return g.conv(
            x, c, outputs, kernel, pads=[2 * pad for pad in pads], dilations=[2, pick([1, 2])]
        )
    return g.conv(x, c, outputs, kernel, pads=pads)


def add_grouped(g, x, c, pick):
    groups = pick([c, 2, 3])
    inputs = c if groups == c else groups * pick([2, 35])
    x = g.conv(x, c, inputs, 1)
    return g.conv(x, inputs, groups * pick([1, 1, 3]), group=groups, pads=[1] * 4)


def add_transposed(g, x, c, pick):
    stride, groups = pick([1, 2, 2, 3]), pick([1, 1, c])
    outputs = pick(CHANNELS[:7]) if groups == 1 else pick([1, 2])
    return g.ConvTranspose(
        x,
        g.weights(c, outputs, pick([2, 3, 4]), pick([3, 4])),
        g.weights(outputs * groups),
        strides=[stride, pick([2, stride])],
        pads=[pick([0, 1]), pick([0, 1]), 0, 1],
        dilations=[pick([1, 1, 2]), 1],
        output_padding=[pick([0, stride - 1]), 0],
        group=groups,
    )


def add_activation(g, x, c, pick):
    kind = pick(["Relu", "LeakyRelu", "PRelu", "Elu", "Sigmoid", "Tanh", "Clip", "HardSigmoid"])
    further = {"PRelu": [g.weights(c, 1, 1)], "Clip": [-0.3, 0.8]}.get(kind, [])
    return getattr(g, kind)(x, *further)


def add_norm(g, x, c, _):
    return g.BatchNormalization(x, *(g.random.uniform(0.5, 1.5, c) for _ in range(4)))


def add_residual(g, x, c, pick):
    branch = add_activation(g, g.conv(x, c, c, pads=[1] * 4), c, pick)
    return getattr(g, pick(["Add", "Add", "Sub", "Mul"]))(
        g.Mul(branch, 0.5) if pick([0, 1]) else branch, x
    )


def add_concat(g, x, c, pick):
    return g.Concat(x, g.conv(x, c, pick(CHANNELS), pads=[1] * 4), x, axis=1)


def add_shuffle(g, x, c, pick):
    size, mode = pick([2, 3]), pick(["DCR", "CRD"])
    shuffled = g.DepthToSpace(g.conv(x, c, c * size**2, pads=[1] * 4), blocksize=size, mode=mode)
    if pick([0, 1]):
        return shuffled
    nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return g.Add(shuffled, g.Resize(x, "", np.float32([1, 1, size, size]), **nearest))


def add_attention(g, x, c, _):
    return g.Mul(x, g.Sigmoid(g.conv(g.Relu(g.conv(g.GlobalAveragePool(x), c, 5, 1)), 5, c, 1)))


def add_pool(g, x, _, pick):
    kind = pick([g.MaxPool, g.AveragePool])
    return kind(x, kernel_shape=[3, pick([2, 3])], pads=[1] * 4, strides=[pick([1, 2])] * 2)


def add_sampling(g, x, _, pick):
    x = g.Pad(x, [0, 0, 2, 1, 0, 0, 1, 2], mode=pick(["constant", "edge"]))
    x = g.Slice(x, [1, pick([0, 1])], [-1, 2**62], [2, 3], [1, pick([1, 2])])
    return g.Resize(x, "", np.float32([1, 1, 1.5, pick([1, 2])]), mode=pick(["linear", "cubic"]))


def add_detour(g, x, c, pick):
    """Through channels-last, and a product along the channels."""
    last = g.Add(g.Transpose(x, perm=[0, 2, 3, 1]), g.weights(c))
    return g.Transpose(g.MatMul(last, g.weights(pick(CHANNELS), c).T), perm=[0, 3, 1, 2])


BLOCKS = [add_conv, add_conv, add_conv, add_grouped, add_transposed, add_activation, add_activation]
BLOCKS += [add_norm, add_residual, add_concat, add_shuffle, add_attention, add_pool, add_sampling]
BLOCKS += [add_detour]


def random_graph(seed):
    random = np.random.default_rng(seed)

    def pick(choices):
        return choices[random.integers(len(choices))]

    array = random.normal(size=(pick([1, 1, 3]), pick(CHANNELS), 21, 37)).astype(np.float32)
    g, x, result = Graph(["n", array.shape[1], "h", "w"], seed), "x", array
    for _ in range(5):
        small = result.size < 100_000 and min(result.shape[2:]) > 2
        x = (pick(BLOCKS) if small else add_pool)(g, x, result.shape[1], pick)
        result = run_onnxruntime(g.model(x), array)
    return g.model(x), array, result


@pytest.mark.parametrize(("device", "seed"), cases_on_devices(range(60), lambda seed: seed < 4))
def test_random_graphs(sfumo, device, seed):
    model, array, expected = random_graph(seed)
    onnx.save(model, sfumo.folder / "model.onnx")
    for on in [device, "reference"] if device == "cpu" else [device]:
        for precision in precisions(on):
            got = sfumo.apply("infer --model model.onnx", array, on, "--precision", precision)
            assert_agrees(got, expected, precision)


@pytest.mark.parametrize(("device", "seed"), cases_on_devices(range(30), lambda seed: seed < 4))
def test_random_graphs_in_the_least_memory(sfumo, device, seed):
    model, array, expected = random_graph(seed)
    onnx.save(model, sfumo.folder / "model.onnx")
    np.save(sfumo.folder / "in.npy", array)
    words = ["infer", "--model", "model.onnx", "in.npy", "-o", "out.npy", "--threads", "1"]
    refusal = sfumo(*words, "--device", device, "--memory", "1", status=1).stderr
    sfumo.run_on(device, *words, "--memory", refusal.split("--memory ")[1].split()[0])
    assert_agrees(np.load(sfumo.folder / "out.npy"), expected)


@pytest.mark.parametrize("images", [1, 3])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1), (0, 3, 1, 2), (1, 0, 2, 3)])
def test_dense_layers_on_flattened_maps(sfumo, images, order):
    g = Graph(["n", 3, 5, 6])
    array = g.random.normal(size=(images, 3, 5, 6)).astype(np.float32)
    flat = g.Reshape(g.Transpose(g.conv("x", 3, 17), perm=order), [-1, 17 * 3 * 4])
    output = g.Gemm(flat, g.weights(9, 17 * 3 * 4), g.weights(9), transB=1)
    g.save(output, sfumo.folder / "m.onnx")
    assert_agrees(
        sfumo.apply("infer --model m.onnx", array), run_onnxruntime(g.model(output), array)
    )


def test_espcn(sfumo, data, device):
    """An early file, whose pixel shuffle has 224x224 baked into it."""
    path = data / "models/espcn/super_resolution.onnx"
    grey = cv2.imread(str(data / "photos/rocket_640x360.png"), 0)[60:284, 200:424] / np.float32(255)
    old = onnx.load(path).graph
    arrays = [onnx.numpy_helper.to_array(constant) for constant in old.initializer]
    g, x = Graph([1, 1, 224, 224]), "x"  # ONNX Runtime no longer opens the file itself
    for weights, bias in zip(arrays[::2], arrays[1::2], strict=True):
        x = g.Conv(x if x == "x" else g.Relu(x), weights, bias, pads=[weights.shape[2] // 2] * 4)
    x = g.Reshape(
        g.Transpose(g.Reshape(x, [1, 1, 3, 3, 224, 224]), perm=[0, 1, 4, 2, 5, 3]), [1, 1, 672, 672]
    )
    expected = run_onnxruntime(g.model(x), grey[None, None])
    assert_agrees(sfumo.apply(f"infer --model '{path}'", grey, device), expected)
    part = sfumo.apply(f"upscale --model '{path}'", grey[:50, :70], device, "--precision", "fp32")
    assert_agrees(part[:135, :195], expected[0, 0, :135, :195])


def unshuffle_then_shuffle(g):
    """As exporters write Real-ESRGAN's 2x model, with the sizes computed in the graph."""
    height, width = (g.Unsqueeze(g.Div(g.Gather(g.Shape("x"), axis), 2), [0]) for axis in (2, 3))
    x = g.Reshape("x", g.Concat([1, 3], height, [2], width, [2], axis=0))
    x = g.Reshape(g.Transpose(x, perm=[0, 1, 3, 5, 2, 4]), g.Concat([1, 12], height, width, axis=0))
    return g.DepthToSpace(g.conv(x, 12, 48, pads=[1] * 4), blocksize=4, mode="CRD")


def padded_to_fit(g):
    """Pads itself to a multiple of 4, goes down and up again, and crops."""
    size = g.Slice(g.Shape("x"), [2], [4])
    x = g.Pad("x", g.Concat([0] * 6, g.Mod(g.Sub(4, g.Mod(size, 4)), 4), axis=0), mode="reflect")
    low = g.conv(g.MaxPool(x, kernel_shape=[4, 4], strides=[4, 4]), 3, 3, pads=[1] * 4)
    x = g.Add(x, g.Resize(low, "", "", g.Shape(x), mode="linear"))
    return g.Slice(g.Resize(x, "", np.float32([1, 1, 3, 3])), [0, 0], g.Mul(size, 3), [2, 3])


def unshuffle_without_shapes(g):
    x = g.Reshape(g.Reshape(g.Unsqueeze("x", [3]), [0, 0, -1, 2, 0]), [0, 0, 0, 0, -1, 2])
    x = g.Squeeze(g.Reshape(g.Transpose(x, perm=[0, 1, 3, 5, 2, 4]), [0, -1, 1, 1, 0, 0]), [2, 3])
    return g.DepthToSpace(g.conv(x, 12, 48, pads=[1] * 4), blocksize=4)


def repeats_as_keras_does(g):
    x = g.Transpose("x", perm=[0, 2, 3, 1])
    x = g.Tile(g.Unsqueeze(x, [2]), [1, 1, 2, 1, 1])
    x = g.Reshape(x, g.Mul(g.Gather(g.Shape("x"), [0, 2, 3, 1]), [1, 2, 1, 1]))
    x = g.Reshape(g.Tile(g.Unsqueeze(x, [3]), [1, 1, 1, 2, 1]), [0, 0, -1, 3])
    return g.conv(g.Transpose(x, perm=[0, 3, 1, 2]), 3, 3, pads=[1] * 4)


def repeated_channels(g):
    x = g.Add(g.conv("x", 3, 12, pads=[1] * 4), g.Tile("x", [1, 4, 1, 1]))
    return g.DepthToSpace(x, blocksize=2)


def for_one_size(g):
    g.shape = [1, 3, 22, 38]
    return g.conv(g.Resize("x", "", "", [1, 3, 44, 76], mode="linear"), 3, 3, pads=[1] * 4)


def spatial_attention(g):
    gate = g.conv(g.ReduceMean("x", axes=[1]), 1, 1, pads=[1] * 4)
    x = g.Sub(g.Mul("x", g.Sigmoid(gate)), g.ReduceMean(g.ReduceMean("x", axes=[3]), axes=[2]))
    return g.Resize(x, "", np.float32([1, 1, 2, 2]))


def channels_last(g):
    g.shape = [1, "h", "w", 3]
    x = g.conv(g.Transpose("x", perm=[0, 3, 1, 2]), 3, 12, pads=[1] * 4)
    return g.Transpose(g.DepthToSpace(x, blocksize=2), perm=[0, 2, 3, 1])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    "build",
    [
        unshuffle_then_shuffle,
        unshuffle_without_shapes,
        padded_to_fit,
        repeats_as_keras_does,
        repeated_channels,
        for_one_size,
        spatial_attention,
        channels_last,
    ],
)
def test_upscalers_as_exporters_write_them(sfumo, build, dtype):
    picture = np.random.default_rng(1).random((22, 38, 3)).astype(dtype)
    g = Graph([1, 3, "h", "w"], dtype=dtype)
    output = build(g)
    g.save(output, sfumo.folder / "m.onnx", save_as_external_data=True, size_threshold=200)
    order = (0, 1, 2) if build is channels_last else (2, 0, 1)
    expected = run_onnxruntime(g.model(output), picture.transpose(order)[None])[0]
    got = sfumo.apply("upscale --model m.onnx --tile 9", picture.astype(np.float32))
    assert_agrees(got.transpose(order), expected, "fp16" if dtype is np.float16 else "fp32")
    assert (
        "rearrange"
        not in sfumo("upscale", "--model", "m.onnx", "in.npy", "-o", "o.npy", "--explain").stderr
    )
    odd = sfumo.apply("upscale --model m.onnx", picture[:-1, :-3].astype(np.float32))
    assert odd.shape[:2] == (21 * len(got) // 22, 35 * len(got) // 22)


@pytest.mark.parametrize("gives_last", [False, True])
@pytest.mark.parametrize("shape", ["n3hw", "nchw", "nhw3", "nhwc", None])
def test_either_layout_at_either_end(sfumo, shape, gives_last):
    takes_last = not shape or shape[1] == "h"
    g = Graph(shape and [3 if axis == "3" else axis for axis in shape])
    x = g.Transpose(g.Sub("x", g.weights(3)), perm=[0, 3, 1, 2]) if takes_last else "x"
    x = g.DepthToSpace(g.conv(x, 3, 12, pads=[1] * 4), blocksize=2)
    g.save(x := g.Transpose(x, perm=[0, 2, 3, 1]) if gives_last else x, sfumo.folder / "m.onnx")
    picture = g.random.random((3, 11, 3), np.float32)
    expected = run_onnxruntime(
        g.model(x), (picture if takes_last else picture.transpose(2, 0, 1))[None]
    )
    assert_agrees(sfumo.apply("infer --model m.onnx", picture), expected)
    got = sfumo.apply("upscale --model m.onnx", picture)
    assert_agrees(got if gives_last else got.transpose(2, 0, 1), expected[0])


def test_a_shuffle_may_be_reshaped_to_anything(sfumo):
    g = Graph(["n", 3, 8, 8])
    output = g.Reshape(
        g.Transpose(g.Reshape("x", [1, 3, 4, 2, 4, 2]), perm=[0, 1, 3, 5, 2, 4]), [1, -1, 1, 1]
    )
    g.save(output, sfumo.folder / "m.onnx")
    array = g.random.random((1, 3, 8, 8), np.float32)
    assert_agrees(
        sfumo.apply("infer --model m.onnx", array), run_onnxruntime(g.model(output), array)
    )


def test_a_model_for_one_image_takes_a_batch(sfumo):
    g = Graph([1, 3, 8, 8])
    output = g.MatMul(g.Reshape(g.conv("x", 3, 2), [1, -1]), g.weights(72, 5))
    g.save(output, sfumo.folder / "m.onnx")
    array = g.random.random((4, 3, 8, 8), np.float32)
    expected = np.concatenate([run_onnxruntime(g.model(output), one[None]) for one in array])
    assert_agrees(sfumo.apply("infer --model m.onnx", array), expected)


def test_early_resizing_rounds_up_when_it_shrinks(sfumo):
    g = Graph([1, 1, 10, 10], opset=10)
    g.save(output := g.Resize("x", np.float32([1, 1, 0.6, 1.7])), sfumo.folder / "m.onnx")
    array = g.random.random((1, 1, 10, 10), np.float32)
    assert_agrees(
        sfumo.apply("infer --model m.onnx", array), run_onnxruntime(g.model(output), array)
    )


def aligned(mode):
    settings = {"mode": mode, "coordinate_transformation_mode": "align_corners"}
    return lambda g: g.Resize("x", "", np.float32([1, 1, 0.65, 1.3]), **settings)


def cropped_and_resized(g):
    region, scales = np.float32([[0, 0, 0.1, 0.2], [1, 1, 0.9, 0.7]]), np.float32([1, 1, 1.4, 1.5])
    settings = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"}
    return g.Resize("x", region.ravel(), scales, **settings)


def in_proportion(policy):
    settings = {"mode": "linear", "axes": [3, 2], "keep_aspect_ratio_policy": policy}
    return lambda g: g.Resize("x", "", "", [9, 13], **settings)


def cropped_and_padded(mode):
    return lambda g: g.Pad("x", [0, 0, 2, -2, 0, 0, -1, 3], mode=mode)


def through_booleans(g):
    flags = g.Cast(np.float32([0.5, 0, 2, -1, 3, 0, 1]), to=onnx.TensorProto.BOOL)
    return g.Mul("x", g.Cast(flags, to=onnx.TensorProto.FLOAT))


def large_integer(g):
    filled = g.ConstantOfShape([1], value=onnx.numpy_helper.from_array(np.int64([2**24 + 1])))
    return g.Slice("x", g.Sub(filled, [2**24]), [9], [3])


@pytest.mark.parametrize(
    "build",
    [
        *map(aligned, ["linear", "cubic"]),
        cropped_and_resized,
        *map(in_proportion, ["not_larger", "not_smaller"]),
        *map(cropped_and_padded, ["constant", "edge", "reflect", "wrap"]),
        through_booleans,
        large_integer,
    ],
)
def test_fine_print(sfumo, build):
    g = Graph([1, 2, 6, 7], opset=19)
    g.save(output := build(g), sfumo.folder / "m.onnx")
    array = g.random.random(g.shape, np.float32)
    assert_agrees(
        sfumo.apply("infer --model m.onnx", array), run_onnxruntime(g.model(output), array)
    )


def test_the_first_upsample(sfumo):
    g = Graph([1, 1, 4, 5], opset=6)
    g.save(g.Upsample("x", height_scale=2.0, width_scale=3.0), sfumo.folder / "m.onnx")
    array = g.random.random(g.shape, np.float32)
    assert_agrees(sfumo.apply("infer --model m.onnx", array), array.repeat(2, 2).repeat(3, 3))


def test_external_data_counts_only_where_it_is_chosen(sfumo, picture):
    g = Graph([1, 3, "h", "w"])
    output = g.conv("x", 3, 4)
    g.constants[0].external_data.add(key="location", value="absent")
    g.save(output, sfumo.folder / "m.onnx")
    sfumo("infer", "--model", "m.onnx", "picture.npy", "-o", "out.npy")


def cycle(g):
    return g.Relu(g.Add("x", "relu1"))


def unsupported(g):
    return g.Det(g.NonZero(g.Unique(g.Det("x"))))


def short_weights(g):
    output = g.conv("x", 3, 4)
    g.constants[0].raw_data = g.constants[0].raw_data[:-4]
    return output


def huge_shape(g):
    output = g.conv("x", 3, 4)
    g.constants[0].dims[:] = [2**40] * 4
    return output


def outside_the_folder(g):
    output = g.conv("x", 3, 4)
    onnx.external_data_helper.set_external_data(g.constants[0], "../secret")
    g.constants[0].ClearField("raw_data")
    return output


@pytest.mark.parametrize(
    ("build", "saying"),
    [
        (cycle, "add0: is part of a cycle"),
        (unsupported, "unsupported operators: Det, Unique, NonZero"),
        (lambda g: g.Add("x", "lost"), "add0: needs 'lost'"),
        (lambda g: g.Conv("x"), "conv0: Conv needs 2 inputs"),
        (lambda g: g.conv(g.conv("x", 3, 4), 5, 3), "conv1: weights of 3x5x3x3 in 1 group do not"),
        (lambda g: g.conv("x", 3, 3, strides=[0, 1]), "conv0: its strides has 0"),
        (lambda g: g.conv("x", 3, 3, 41), "conv0: its input, 1x3x40x56, is smaller"),
        (lambda g: g.Add("x", g.weights(7)), "add0: the shapes 1x3x40x56 and 7 do not match"),
        (lambda g: g.Reshape("x", [7, -1, 11]), "reshape0: cannot reshape"),
        (lambda g: g.Pad("x", [0, 0, 2**62, 0, 0, 0, 2**62, 0]), "pad0: cannot pad"),
        (lambda g: g.Resize("x", "", np.float32([1, 1, 1e30, 1])), "resize0: would make"),
        (lambda g: g.Expand("x", [2**25, 2**25, 3, 40, 56]), "expand0: a size of"),
        (lambda g: g.Dropout("x", 0.5, True), "dropout0: training mode is not supported"),
        (short_weights, "constant0: its shape promises 108 numbers, but it holds 107"),
        (huge_shape, "constant0: its shape promises"),
        (outside_the_folder, "constant0: ../secret: lies outside the folder"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_broken_graphs(sfumo, picture, build, saying):
    g = Graph([1, 3, "h", "w"])
    (sfumo.folder / "inner").mkdir()
    (sfumo.folder / "secret").write_bytes(bytes(1000))
    (sfumo.folder / "inner/m.onnx").write_bytes(g.model(build(g)).SerializeToString())
    sfumo.fails(
        "infer", "--model", "inner/m.onnx", "picture.npy", status=1, saying=f"m.onnx: {saying}"
    )


def test_truncated_file(sfumo, picture):
    g = Graph([1, 3, "h", "w"])
    (sfumo.folder / "m.onnx").write_bytes(g.model(g.conv("x", 3, 4)).SerializeToString()[:300])
    sfumo.fails("infer", "--model", "m.onnx", "picture.npy", status=1, saying="m.onnx: not a whole")
