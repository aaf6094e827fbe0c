"""What upscale does around any model: sizes, passes, TTA and alpha."""

import cv2
import numpy as np
import pytest
from conftest import cases_on_devices, psnr


@pytest.fixture
def smooth(picture):
    return cv2.GaussianBlur(picture, (0, 0), 1.5)[:21, :30]


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ("", (42, 60)),
        ("--scale 1", (21, 30)),
        ("--scale 1.5", (32, 45)),
        ("--scale 5", (105, 150)),
        ("--scale 0.5", (10, 15)),
        ("--width 100", (70, 100)),
        ("--height 21", (21, 30)),
        ("--width 25 --height 90", (90, 25)),
    ],
)
def test_sizes(sfumo, smooth, options, size):
    got = sfumo.apply(f"upscale --strength 0 {options}", smooth)
    assert got.shape[:2] == size
    plain = cv2.resize(smooth, size[::-1], interpolation=cv2.INTER_CUBIC)
    assert np.array_equal(got, smooth) if size == (21, 30) else psnr(got, plain) > 36


@pytest.mark.parametrize(
    ("options", "passes"),
    [
        ("--scale 1 --strength 0", 0),
        ("--scale 1", 1),
        ("--scale 0.5 --strength 0.5", 1),
        ("--scale 3", 1),
        ("--scale 4", 1),
        ("--scale 6", 1),
        ("--scale 8", 2),
        ("--scale 16", 2),
    ],
)
def test_the_number_of_passes(sfumo, picture, options, passes):
    plan = sfumo("upscale", *options.split(), "picture.npy", "-o", "o.npy", "--explain").stderr
    assert plan.count("conv_3to") == passes


def test_tta_is_the_mean_of_the_orientations(sfumo, smooth, device):
    given, results = smooth[:9, :14].astype(np.float32) / 255, []
    for turns in range(4):
        for step in 1, -1:
            turned = sfumo.apply("upscale --strength 0.3", np.rot90(given[::step], turns))
            results.append(np.rot90(turned, -turns)[::step])
    got = sfumo.apply("upscale --strength 0.3 --tta --tile 6", given, device, "--precision", "fp32")
    assert np.abs(got - np.mean(results, 0)).max() < 1e-4
    assert np.abs(got - results[0]).max() > 1e-3


def test_a_folder_of_models(sfumo, smooth, models):
    def run(options):
        return sfumo.apply(f"upscale {options}", smooth.astype(np.float32) / 255)

    cunet, vgg = models / "cunet", models / "vgg_7/rgb"
    assert np.array_equal(
        run(f"--model '{cunet}'"), run(f"--model '{cunet}/scale2.0x_model.param'")
    )
    in_turn = run(
        f"--model '{vgg}/noise1_model.json' | upscale --model '{vgg}/scale2.0x_model.json'"
    )
    assert np.abs(run(f"--model '{vgg}' --noise 1") - in_turn).max() < 1e-4
    words = "picture.npy", "-o", "o.png", "--noise", 2, "--model"
    sfumo.fails("upscale", *words, vgg, status=1, saying="has no noise2_model")
    sfumo.fails(
        "upscale", *words, vgg / "noise1_model.json", status=2, saying="must then name a folder"
    )


KINDS = [(np.uint8, 3), (np.uint8, 1), (np.uint16, 3), (np.uint16, 1)]


@pytest.mark.parametrize(("device", "kind"), cases_on_devices(KINDS, lambda kind: kind == KINDS[0]))
def test_hidden_colour_does_not_show(sfumo, device, kind):
    dtype, colours = kind
    white, random = np.iinfo(dtype).max, np.random.default_rng(3)
    alpha = cv2.circle(np.zeros((30, 44), np.uint8), (15, 15), 9, 255, -1, cv2.LINE_AA).astype(
        dtype
    ) * (white // 255)
    colour, results = np.array([0.8, 0.2, 0.4][:colours]) * white, []
    for hidden in 0, white, random.integers(0, white, (30, 44, colours)):
        sprite = np.dstack([np.where(alpha[..., None] > 0, colour, hidden), alpha]).astype(dtype)
        results.append(sfumo.apply("upscale", sprite, device))
    big = results[0]
    assert all(np.array_equal(other, big) for other in results)
    assert np.abs(big[big[..., -1] > 0, :-1] - colour).max() <= 2 * white / 255
    assert (big[22:38, 22:38, -1] == white).all()
    assert not big[:, 56:, -1].any()
    assert psnr(big[..., -1] * (255 / white), cv2.resize(alpha, (88, 60)) * (255 / white)) > 25
