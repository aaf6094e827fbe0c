"""Files of every kind as a model takes them, infer --top, and label files."""

import csv
import io
import json
import runpy

import numpy as np
import pytest
from conftest import ROOT
from graphs import Graph
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.numpy import load_file

import sfumo as sf

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
NAMES = ["red", "green, or lime", "l'été bleu"]


def table(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.fixture
def means(sfumo):
    """A classifier whose scores are the means of red, green and blue."""
    g = Graph(["n", 3, "h", "w"])
    g.save(g.Flatten(g.GlobalAveragePool("x")), sfumo.folder / "means.onnx")
    return sfumo.folder / "means.onnx"


@pytest.fixture
def album(sfumo):
    """Flat pictures of every kind, and the colour that each shows."""
    folder = sfumo.folder / "album"
    folder.mkdir()
    kinds = {
        "cmyk.tif": ("CMYK", (0, 255, 255, 0), (255, 0, 0)),
        "deep.png": ("I;16", 90 * 257, (90, 90, 90)),
        "grey.png": ("L", 90, (90, 90, 90)),
        "grey_alpha.png": ("LA", (5, 51), (205, 205, 205)),
        "hidden.png": ("RGBA", (10, 20, 30, 0), (255, 255, 255)),
        "opaque.png": ("RGBA", (10, 20, 30, 255), (10, 20, 30)),
        "rgb.png": ("RGB", (10, 20, 30), (10, 20, 30)),
        "translucent.png": ("RGBA", (5, 105, 205, 51), (205, 225, 245)),
    }
    for name, (mode, stored, _) in kinds.items():
        Image.new(mode, (16, 12), stored).save(folder / name)
    return {f"album/{name}": shown for name, (_, _, shown) in kinds.items()}


@pytest.mark.parametrize(
    ("before", "scale", "offset"),
    [
        ("", 1, 0),
        ("convert --type f32 --scale 1/255 |", 1 / 255, 0),
        ("normalize --mean 0.5 --std 0.5 --layout chw --type f16 |", 2 / 255, -1),
        (
            "resize --short 8 --antialias | crop --width 6 --height 6 |"
            " normalize --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --layout chw |",
            1 / 255 / np.array(STD),
            -np.divide(MEAN, STD),
        ),
    ],
)
def test_every_kind_of_file_enters_as_it_shows(sfumo, means, album, before, scale, offset):
    pipeline = f"{before} infer --model {means}"
    _, *rows = table(sfumo("run", pipeline, "album").stdout)
    assert [row[0] for row in rows] == list(album)
    got = np.array([row[1:] for row in rows], float)
    assert np.abs((got - offset) / scale - list(album.values())).max() < 0.1
    by_python = [sf.Pipeline(pipeline)(sfumo.folder / name)[0] for name in album]
    assert np.allclose(by_python, got, atol=1e-4)


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("channels", [1, 3])
def test_channels_follow_the_model(sfumo, album, channels, declared):
    g = Graph(["n", channels if declared else "c", "h", "w"])
    mean = g.Conv("x", np.full((1, channels, 1, 1), 1 / channels))
    g.save(g.Flatten(g.GlobalAveragePool(mean)), sfumo.folder / "m.onnx")
    _, *rows = table(sfumo("infer", "--model", "m.onnx", "album").stdout)
    weights = (0.299, 0.587, 0.114) if channels == 1 else (1 / 3,) * 3
    expected = np.dot(list(album.values()), weights)
    assert np.abs([float(row[1]) for row in rows] - expected).max() <= 0.5


def test_an_arrays_channels_are_not_taken_for_colours(sfumo, means):
    np.save(sfumo.folder / "bands.npy", np.zeros((20, 20, 4), np.uint8))
    g = Graph(["n", 3, 20, 20])
    g.save(g.conv("x", 3, 2), sfumo.folder / "m.onnx")
    sfumo.fails("infer", "--model", "m.onnx", "bands.npy", status=1, saying="gets 1x4x20x20")


@pytest.fixture
def negation(tmp_path):
    g = Graph(["n", 300])
    g.save(g.Neg("x"), tmp_path / "negation.onnx")
    return tmp_path / "negation.onnx"


def test_top_ranks_by_score_and_then_by_class(sfumo, negation, device):
    scores = np.random.default_rng(0).integers(-40, 40, (3, 300)).astype(np.float32)
    scores[1, [7, 200, 9]] = np.nan, np.inf, -np.inf
    got = sfumo.apply(f"infer --model {negation} --top 999", -scores, device)
    order = np.argsort(np.where(np.isnan(scores), -np.inf, -scores), kind="stable")
    assert np.array_equal(got[..., 0], order)
    assert np.array_equal(got[..., 1], np.take_along_axis(scores, order, 1), equal_nan=True)


@pytest.mark.parametrize(
    "content",
    [
        "red\ngreen, or lime\nl'été bleu",
        '\ufeffred\r\n"green, or lime"\r\nl\'été bleu \r\n\r\n',
        "red\rgreen, or lime\rl'été bleu\r".encode("utf-16"),
        "red\ngreen, or lime\nl'été bleu\n".encode("cp1252"),
        "n01440764 red\nn01443537 green, or lime\nn01484850\tl'été bleu\n",
        "1: green, or lime\n0: red\n2: l'été bleu\n",
        "0 red\n1 green, or lime\n2 l'été bleu\n",
        json.dumps(NAMES),
        json.dumps({"size": 3, "id2label": dict(reversed([*enumerate(NAMES)]))}, indent=1),
        json.dumps({i: ["n01440764", name] for i, name in enumerate(NAMES)}),
        json.dumps({name: i for i, name in enumerate(NAMES)}),
        repr(dict(enumerate(NAMES))).replace(", 1", ",\n 1").replace("}", ",}"),
        repr(NAMES),
    ],
    ids=range(13),
)
def test_label_files(sfumo, means, content):
    (sfumo.folder / "labels").write_bytes(content if type(content) is bytes else content.encode())
    Image.new("RGB", (4, 4), (20, 30, 10)).save(sfumo.folder / "a.png")
    text = sfumo("infer", "--model", means, "--top", "5", "--labels", "labels", "a.png").stdout
    assert table(text) == [
        ["name", "rank", "class", "label", "score"],
        ["a.png", "1", "1", NAMES[1], "30"],
        ["a.png", "2", "0", NAMES[0], "20"],
        ["a.png", "3", "2", NAMES[2], "10"],
    ]


def test_labels_stay_text(sfumo, means, picture):
    names = ["30 km/h", "=1+1", "[PAD]"]
    for first in range(3):
        (sfumo.folder / "labels").write_text("\n".join(names[first:] + names[:first]))
        text = sfumo("infer", "--model", means, "--top=3", "--labels=labels", "picture.npy").stdout
        assert sorted(row[3] for row in table(text)[1:]) == ["'=1+1", "30 km/h", "[PAD]"]


@pytest.mark.parametrize(
    ("content", "saying"),
    [
        ("a\nb\n", "has 2 labels, but means.onnx gives 3 classes"),
        ("name\na\nb\nc\n", "has 4 labels"),
        ("\n\n", "holds no labels"),
        ("a\0b", "not text"),
        ('{"1": "a", "2": "b", "3": "c"}', "numbered from 0 to 2"),
        ("0 a\n1 b\n1 c\n", "each once"),
        ('{"model": "a"}', "id2label"),
        ('["a", null, "c"]', "label 1 is not text"),
        ('["a", "b", "c"', "JSON"),
    ],
)
def test_bad_labels(sfumo, means, picture, content, saying):
    (sfumo.folder / "labels").write_text(content)
    line = "infer --model means.onnx --labels labels picture.npy -o o.csv"
    sfumo.fails(*line.split(), status=1, saying=saying)


def test_top_needs_scores(sfumo, picture):
    g = Graph(["n", 3, "h", "w"])
    g.save(g.Relu("x"), sfumo.folder / "m.onnx")
    line = "infer --model m.onnx --top 2 picture.npy"
    sfumo.fails(*line.split(), status=1, saying="one score for each class")


def test_top_in_python_and_in_batches(tmp_path, means):
    (tmp_path / "labels").write_text("\n".join(NAMES))
    batch = np.uint8([[1, 9, 5], [7, 2, 3]])[:, None, None].repeat(20, 1).repeat(20, 2)
    assert sf.infer(batch[0], model=means, top=2).tolist() == [[1, 9], [2, 5]]
    assert sf.infer(batch[0], model=means, labels=tmp_path / "labels") == [(1, NAMES[1], 9)]
    for layout, stack in ("nhwc", batch), ("nchw", batch.transpose(0, 3, 1, 2)):
        best = sf.infer(stack, model=means, top=2, labels=tmp_path / "labels", batch=layout)
        assert [[each.number for each in row] for row in best] == [[1, 2], [0, 2]]
    assert sf.Pipeline(f"infer --model {means} --top 2").verify(batch[0])


def save_resnet18(path):
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    g = Graph(["n", 3, 224, 224])

    def conv(x, name, norm, stride=1):
        taps = weights[f"{name}.weight"]
        x = g.Conv(x, taps, strides=[stride] * 2, pads=[taps.shape[-1] // 2] * 4)
        parts = "weight", "bias", "running_mean", "running_var"
        return g.BatchNormalization(x, *(weights[f"{norm}.{part}"] for part in parts))

    x = g.Relu(conv("x", "conv1", "bn1", 2))
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{layer}.{i}" for layer in range(1, 5) for i in range(2)):
        halves = f"{block}.downsample.0.weight" in weights
        y = g.Relu(conv(x, f"{block}.conv1", f"{block}.bn1", 1 + halves))
        x = conv(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if halves else x
        x = g.Relu(g.Add(conv(y, f"{block}.conv2", f"{block}.bn2"), x))
    x = g.Flatten(g.GlobalAveragePool(x))
    g.save(g.Gemm(x, weights["fc.weight"], weights["fc.bias"], transB=1), path)


def as_timm_prepares(picture):
    short = min(picture.shape[:2])
    height, width = (235 * side // short for side in picture.shape[:2])
    resized = np.asarray(Image.fromarray(picture).resize((width, height), Image.BICUBIC))
    top, left = round((height - 224) / 2), round((width - 224) / 2)
    cropped = resized[top : top + 224, left : left + 224]
    return ((cropped / 255 - MEAN) / STD).transpose(2, 0, 1).astype(np.float32)


def test_the_example_gives_timms_logits(tmp_path, data):
    import onnxruntime

    example = runpy.run_path(ROOT / "examples/classify.py")
    save_resnet18(model := tmp_path / "resnet18.onnx")
    session = onnxruntime.InferenceSession(model)
    photos = np.stack([sf.read(data / f"photos/kodim{number}.png") for number in ("05", "23")])
    for batch in photos, np.rot90(photos[:, :, 51:], axes=(1, 2)):
        twin = np.stack([as_timm_prepares(np.ascontiguousarray(each)) for each in batch])
        assert np.abs(example["prepare"](batch) - twin).max() < 1e-3  # half a step of f16
        logits = (example["prepare"] | f"infer --model {model}")(batch)
        assert np.abs(logits - session.run(None, {"x": twin})[0]).max() < 0.01

    (tmp_path / "labels.txt").write_text("\n".join(f"class {i}" for i in range(1000)))
    _, parrots = example["classify"](photos, str(model), str(tmp_path / "labels.txt"))
    assert (len(parrots), parrots[0].label) == (5, "class 88")  # macaw
