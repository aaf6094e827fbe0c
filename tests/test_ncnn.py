"""Generated ncnn models against ncnn itself, and broken ones."""

import numpy as np
import pytest
from conftest import precisions
from graphs import assert_agrees
from ncnn_nets import Net


def dense_blocks(net, width=24, growth=10):
    leaky = "9=2 -23310=1,2.000000e-01"
    x = start = net.conv(0, 3, width)
    for _ in range(2):
        maps = [x]
        for n in range(5):
            joined = net.add("Concat", list(maps)) if n else x
            outputs, more = (growth, leaky) if n < 4 else (width, "")
            maps.append(net.conv(joined, width + n * growth, outputs, more, half=n % 2))
        x = net.add("Eltwise", [maps[-1], x], "0=1 -23301=2,2.000000e-01,1.000000e+00")
    x = net.add("Eltwise", [x, start], "0=1 -23301=2,2.000000e-01,1.000000e+00")
    x = net.conv(net.add("Interp", [x], "0=1 1=2.0 2=2.0"), width, width, leaky)
    net.conv(x, width, 3)


def other_layers(net):
    x = net.conv(0, 3, 6, "1=5 11=1 2=2 4=4 14=1 15=3 16=0 9=3 -23310=2,-0.5,1.5", taps=5)
    x = net.conv(x, 2, 9, "7=3 3=2 13=1", "ConvolutionDepthWise")
    for low in (-0.2, -0.2, 0.3, -0.2):
        net.floats(9, low)
    x = net.add("BatchNorm", [x], "0=9 1=0.001")
    x = net.conv(x, 3, 6, "7=3 3=2 18=1 9=4", "DeconvolutionDepthWise")
    x = net.add("Padding", [x], "0=1 1=2 2=3 3=1 4=2")
    x = net.add("Crop", [x], "-23309=2,1,2 -23310=2,-1,-233 -23311=2,1,2")
    x = net.add("Pooling", [net.add("ELU", [x], "0=0.7")], "0=0 1=3 2=2 3=1")
    x = net.add("BinaryOp", [net.add("Swish", [x])], "0=7 1=1 2=0.25")
    x = net.add("Interp", [net.add("TanH", [x])], "0=2 3=24 4=30")
    x = net.add("PixelShuffle", [net.add("Reorg", [x], "0=2")], "0=2 1=1")
    net.floats(6)
    net.floats(6)
    x = net.add("Scale", [net.add("HardSwish", [x])], "0=6 1=1")
    net.conv(net.add("Crop", [x], "0=1 1=2 2=1 3=7 4=5 5=4"), 140, 11, "9=1", "InnerProduct", 1)


def edge_cases(net):
    x = net.add("Interp", [0], "0=2 1=0.5 2=1.5 6=1")
    x = net.conv(x, 3, 3, "3=2 4=-233", "Deconvolution")
    for settings in "0=1 1=3 2=2 5=2", "0=1 1=3 2=2 6=1", "0=0 1=2 2=2 3=1":
        x = net.add("Pooling", [x], settings)
    net.floats(3)
    x = net.add("BinaryOp", [x, net.add("MemoryData", [], "0=1 1=1 2=3")], "0=4")
    gate = net.add("Reshape", [net.add("Pooling", [x], "0=1 7=1 8=1")], "0=3")
    x = net.add("BinaryOp", [x, net.add("Reshape", [gate], "0=1 1=1 2=-1")], "0=2")
    net.add("Eltwise", [net.add("Interp", [x, 0], "0=3 5=1"), 0], "0=2")


@pytest.mark.parametrize("build", [dense_blocks, other_layers, edge_cases])
def test_agrees_with_ncnn(sfumo, device, build):
    net = Net()
    build(net)
    net.save(sfumo.folder)
    planes = np.random.default_rng(2).random((3, 19, 23), np.float32)
    expected = net.run_in_ncnn(sfumo.folder, planes).squeeze()
    for precision in precisions(device):
        got = sfumo.apply("infer --model m.param", planes[None], device, "--precision", precision)
        assert_agrees(got.squeeze(), expected, precision)


@pytest.mark.parametrize(
    ("old", "new", "weights", "saying"),
    [
        ("", "", lambda b: b[:-9], "l2: the .bin file ends before"),
        ("", "", lambda b: b + bytes(8), "the .bin file has 8 bytes left after l2"),
        ("7767517", "7767516", None, "not an ncnn model"),
        ("\n3 3\n", "\n4 4\n", None, "ends after 3 of its 4 layers"),
        ("0=4 ", "0=5 ", None, "l1: 108 weights do not make 5 kernels of 3x3"),
        ("6=108", "6=2147483628", None, "l1: the .bin file ends before"),
        ("4=1", "4=x", None, "l1: cannot read the parameter '4=x'"),
        ("4=1", "4=1 8=2", None, "l1: Convolution with 8=2 is not supported"),
        ("b0 b1", "b2 b1", None, "l1: is part of a cycle"),
        ("b0 b1", "b9 b1", None, "l1: needs 'b9'"),
        ("0=3 1=3", "0=3 1=3 11=1", None, "l2: weights of 3x12x1x3 in 1 group do not fit"),
        ("Convolution l1", "LSTM l1", None, "unsupported operators: LSTM"),
    ],
)
def test_broken_models(sfumo, picture, old, new, weights, saying):
    net = Net()
    net.conv(net.conv(0, 3, 4), 4, 3)
    assert old in net.text()
    (sfumo.folder / "m.param").write_text(net.text().replace(old, new, 1))
    (sfumo.folder / "m.bin").write_bytes(weights(net.weights) if weights else net.weights)
    words = ["upscale", "--model", "m.param", "picture.npy", "-o", "o.png"]
    sfumo.fails(*words, status=1, saying=f"m.param: {saying}")


def run_lines(sfumo, *lines):
    """The words that run these layers on a row of 1 to 6."""
    text = ["7767517", f"{len(lines) + 1} 9", "Input in 0 1 x", *lines, ""]
    (sfumo.folder / "m.param").write_text("\n".join(text))
    (sfumo.folder / "m.bin").write_bytes(b"")
    np.save(sfumo.folder / "in.npy", np.arange(1, 7, dtype=np.float32).reshape(1, 1, 1, 6))
    return "infer", "--model", "m.param", "in.npy", "-o", "out.npy", "--device", "cpu"


VECTORS = ["Flatten f 1 1 x v", "Split s 1 2 v a b", "BinaryOp t 1 1 b c 0=2 1=1 2=10.0"]


def nested(depth):
    return 'Reshape r 1 1 x y 6="' + "abs(" * depth + "0w" + ")" * depth + '"'


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["Crop c 1 1 x y 0=1 3=4 4=1 5=1 6=2"], [2, 3, 4]),
        ([*VECTORS, "Concat j 2 1 a c y 0=-1"], [1, 2, 3, 4, 5, 6, 10, 20, 30, 40, 50, 60]),
        ([*VECTORS, "Noop n 2 2 a c d e", "Noop m 1 1 e y"], [10, 20, 30, 40, 50, 60]),
        (['Crop c 1 1 x y 19="//(0w,2)" 20="-(0w,1)" 21="-1"'], [4, 5]),
        (["ReLU r 1 1 x y -23330=4,3,6,1,1 31=1"], [1, 2, 3, 4, 5, 6]),
        ([nested(32)], [1, 2, 3, 4, 5, 6]),
    ],
)
def test_known_results(sfumo, lines, expected):
    sfumo(*run_lines(sfumo, *lines))
    assert np.load(sfumo.folder / "out.npy").ravel().tolist() == expected


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("ReLU r 1 1 x y 1=2", "r: ReLU with 1=2 is not supported"),
        ("Split s 1 1 x y 0=0", "s: Split with 0=0 is not supported"),
        ("ReLU r 1 1 x y 0=0.1,0.2", "r: cannot read the parameter '0=0.1,0.2': ReLU takes a"),
        ("Concat c 1 1 x y 0=1.0", "c: cannot read the parameter '0=1.0': Concat takes a whole"),
        ("Eltwise e 2 1 x x y 0=1 -23301=2,0.5,1", "e: cannot read the parameter"),
        ("Eltwise e 2 1 x x y 0=1 -23301=1,0.5", "e: Eltwise with -23301=1,0.5 is not supported"),
        ("ReLU r 2 1 x x y", "r: ReLU with these parameters takes 1 input, not 2"),
        ("BinaryOp b 1 1 x y", "b: BinaryOp with these parameters takes 2 inputs, not 1"),
        ("ReLU r 1 2 x y z", "r: ReLU has one output, not 2"),
        ("BinaryOp b 1 1 x y 0=10 1=1 2=2.0", "b: BinaryOp with 0=10 is not supported"),
        ("Reshape r 1 1 x y 0=6 12=0 13=0", "r: Reshape with 12=0 is not supported"),
        ("Concat c 2 1 x x y 0=-4", "c: there is no axis -4 in a blob of 1x1x6"),
        ("Crop c 1 1 x y 3=4", "c: cannot crop 0 from position 0"),
        (nested(33), "r: its expression has more than 32 levels of nesting"),
        (nested(60), "r: cannot read the parameter"),
        ('Reshape r 1 1 x y 6="//(0w,0)"', "r: its expression has '//(0w,0)', which is unknown"),
        ('Reshape r 1 1 x y 6="cbrt(0w)"', "r: its expression has 'cbrt(0w)'"),
        ('Reshape r 1 1 x y 6="1w"', "r: its expression has '1w'"),
        ('Reshape r 1 1 x y 6="+(0w,1"', "r: its expression lacks a closing bracket"),
        ('Reshape r 1 1 x y 6="0w)"', "r: its expression goes on after its end"),
        ('Reshape r 1 1 x y 6="1,1,1,1,6"', "r: its expression has more than 4 values"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_not_heeded_is_refused(sfumo, line, saying):
    sfumo.fails(*run_lines(sfumo, line), status=1, saying=f"m.param: {saying}")
