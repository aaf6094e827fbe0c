import json
import shutil

import cv2
import numpy as np
import pytest


def read(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED).astype(int)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_vgg7_matches_waifu2x_converter(sfumo, data, vgg7, device, precision):
    half = precision == "fp16" and device.startswith("cuda")  # other devices stay in fp32
    golden = data / "golden/w2x"
    model = ["--model", vgg7 / "scale2.0x_model.json", "--precision", precision]
    sfumo.run_on(device, "upscale", *model, golden / "in/cat.png", "-o", "big.png")
    error = read(sfumo.folder / "big.png") - read(golden / "out/cat_scale2.png")
    assert np.abs(error).max() <= (2 if half else 1)
    assert error.mean() == pytest.approx(0.5, abs=0.1)  # that tool truncates, and sfumo rounds


@pytest.mark.parametrize(
    ("model", "source", "expected", "counts"),
    [("noise1", "astronaut_q40", "astronaut_noise1", 1), ("scale2.0x", "cat16", "cat16_scale2", 4)],
)
def test_denoising_and_16_bits(sfumo, data, vgg7, model, source, expected, counts):
    golden, model = data / "golden/w2x", vgg7 / f"{model}_model.json"
    sfumo.run_on("cpu", "upscale", "--model", model, golden / f"in/{source}.png", "-o", "out.png")
    assert (
        np.abs(read(sfumo.folder / "out.png") - read(golden / f"out/{expected}.png")).max()
        <= counts
    )


def test_grey_and_alpha(sfumo, vgg7, picture):
    upscale = f"upscale --model '{vgg7 / 'scale2.0x_model.json'}'"
    small = cv2.GaussianBlur(picture[:12, :15], (0, 0), 1)
    grey, alpha = small[..., 0], picture[:12, :15, 1]
    got = sfumo.apply(upscale, np.dstack([small, alpha]))
    assert np.array_equal(got[..., :3], sfumo.apply(upscale, small))
    assert np.array_equal(got[..., 3], sfumo.apply("resize --scale 2 --method cubic", alpha))
    as_colour = sfumo.apply(upscale, np.dstack([grey] * 3)).mean(axis=2)
    assert np.abs(sfumo.apply(upscale, grey) - as_colour).max() <= 1


def layer(inputs=3, outputs=3, **changes):
    weight = np.zeros((outputs, inputs, 3, 3))
    weight[:, :, 1, 1] = np.eye(outputs, inputs)
    fields = {"weight": weight.tolist(), "bias": [0] * outputs, "kW": 3, "kH": 3}
    return {"nInputPlane": inputs, "nOutputPlane": outputs, **fields, **changes}


def test_the_name_or_the_flag_gives_the_scale(sfumo, picture):
    (sfumo.folder / "mine.json").write_text(json.dumps([layer(3, 5), layer(5, 3)]))
    sfumo.fails(
        "upscale",
        "--model",
        "mine.json",
        "picture.npy",
        "-o",
        "o.png",
        status=2,
        saying="--model-scale",
    )
    doubled = picture.repeat(2, 0).repeat(2, 1)
    assert np.array_equal(
        sfumo.apply("upscale --model mine.json --model-scale 2 --tile 9", picture), doubled
    )
    shutil.copy(sfumo.folder / "mine.json", sfumo.folder / "noise2_model.json")
    assert np.array_equal(sfumo.apply("upscale --model noise2_model.json", picture), picture)


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        (json.dumps([layer()])[:200], "JSON breaks at byte"),
        ("", "not a waifu2x model"),
        ("{}", "not a waifu2x model"),
        ("[]", "not a waifu2x model"),
        ("[" * 100000, "not a waifu2x model"),
        (json.dumps([layer(), 7]), 'layer 2: "nInputPlane"'),
        (
            json.dumps([layer(3, 4), layer(5, 3)]),
            "layer 2: takes 5 channels, but the layer before gives 4",
        ),
        (json.dumps([layer(nInputPlane=4000)]), 'layer 1: "weight" must be 3x4000x3x3'),
        (json.dumps([layer(bias=[0, 1e300, 0])]), 'layer 1: "bias"'),
        (json.dumps([layer(dW=2)]), '"dW" is 2'),
        (
            json.dumps([layer(class_name="nn.SpatialFullConvolution")]),
            "FullConvolution is not supported",
        ),
        (json.dumps([layer(1, 1)]), "only RGB models"),
    ],
    ids=lambda value: value[:24],
)
def test_broken_models(sfumo, picture, text, saying):
    (sfumo.folder / "scale2.json").write_text(text)
    sfumo.fails(
        "upscale", "--model", "scale2.json", "picture.npy", "-o", "o.png", status=1, saying=saying
    )
