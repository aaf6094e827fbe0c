"""The built-in models: what they restore, what they leave alone, and how they are chosen."""

import json
import shutil
import subprocess

import cv2
import numpy as np
import pytest
from conftest import ROOT, psnr

MODELS = ["fast", "best"]


def rgb(path):
    return cv2.imread(str(path))[..., ::-1]


def luma(picture):
    return np.round(16 + picture @ [65.481, 128.553, 24.966] / 255)[2:-2, 2:-2]


def shrink(picture, scale=2):
    return cv2.resize(picture, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA)


def lanczos(picture, scale=2):
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_LANCZOS4)


def through_file(picture, extension, *options):
    return cv2.imdecode(cv2.imencode(extension, picture[..., ::-1], options)[1], 1)[..., ::-1]


def noisy(picture, sigma, seed=0):
    return np.random.default_rng(seed).normal(picture, sigma).round().clip(0, 255).astype(np.uint8)


DAMAGE = {
    "jpeg": lambda picture: through_file(picture, ".jpg", cv2.IMWRITE_JPEG_QUALITY, 40),
    "webp": lambda picture: through_file(picture, ".webp", cv2.IMWRITE_WEBP_QUALITY, 40),
    "noise": lambda picture: noisy(picture, 10),
    "blur": lambda picture: cv2.GaussianBlur(picture, (0, 0), 1),
}


@pytest.fixture
def parrot(data):
    """Training leaves this photograph out."""
    return rgb(data / "photos/kodim23.png")[160:320, 96:288]


def test_the_models_keep_to_their_budgets(sfumo):
    fast, best = json.loads(sfumo("models", "--json", *MODELS).stdout)
    assert 100_000 < fast["multiply_adds"] <= 160_000 < best["multiply_adds"] <= 800_000
    assert sum(path.stat().st_size for path in (ROOT / "models").iterdir()) < 8_000_000


@pytest.mark.parametrize(
    ("options", "least"),
    [("", 37.0), ("--strength 0", 37.4), ("--model best --strength 0", 37.68)],
)
def test_clean_pictures_come_out_sharp(sfumo, data, options, least):
    smalls = sorted((data / "sr-eval/Set5").glob("*_LR.png"))
    results = [sfumo.apply(f"upscale {options}", rgb(path)) for path in smalls]
    truths = [rgb(str(path).replace("_LR", "_HR")) for path in smalls]
    assert len(truths) == 5
    assert np.mean([psnr(luma(a), luma(b)) for a, b in zip(results, truths, strict=True)]) >= least


@pytest.mark.parametrize("scale", [1, 2, 4])
@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_is_undone_untold(sfumo, parrot, kind, scale):
    given = DAMAGE[kind](shrink(parrot, scale))
    fast, best = (sfumo.apply(f"upscale --scale {scale} --model {name}", given) for name in MODELS)
    assert min(psnr(fast, parrot), psnr(best, parrot)) > psnr(lanczos(given, scale), parrot) + 0.5


@pytest.mark.parametrize("model", MODELS)
def test_strength_goes_from_keeping_grain_to_removing_it(sfumo, model):
    given = noisy(np.full((64, 64, 3), 120), 10)
    results = [sfumo.apply(f"upscale --model {model} --strength {s}", given) for s in (0, 0.5, 1)]
    plain = cv2.resize(given, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    left = [shrink(each).std() / shrink(plain).std() for each in results]
    assert np.allclose(left, [1, 0.5, 0], atol=[0.1, 0.15, 0.25])


@pytest.mark.parametrize(("level", "strength"), [(0, 0.5), (1, 0.7), (2, 0.85), (3, 1)])
def test_noise_picks_a_strength(sfumo, picture, level, strength):
    results = [
        sfumo.apply(f"upscale {option}", picture)
        for option in (f"--noise {level}", f"--strength {strength}", "")
    ]
    assert np.array_equal(results[0], results[1])
    assert np.array_equal(results[0], results[2]) == (strength == 1)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("options", ["", "--scale 1", "--scale 3", "--scale 4", "--strength 0.3"])
def test_flat_colours_stay_up_to_the_edge(sfumo, model, options):
    for colour in (0, 0, 0), (255, 255, 255), (255, 0, 255), (200, 30, 90):
        flat = np.full((13, 18, 3), colour, np.uint8)
        assert (sfumo.apply(f"upscale --model {model} {options}", flat) == colour).all()


@pytest.mark.parametrize("model", MODELS)
def test_flat_colours_of_16_bits_stay(sfumo, model):
    flat = np.full((16, 16, 3), (65535, 300, 40000), np.uint16)
    assert np.abs(sfumo.apply(f"upscale --model {model}", flat) - flat[0, 0].astype(int)).max() <= 1


@pytest.mark.parametrize("model", MODELS)
def test_grey_stays_grey(sfumo, parrot, model):
    grey = DAMAGE["jpeg"](np.repeat(parrot[..., 1:2], 3, 2))
    tint = np.ptp(sfumo.apply(f"upscale --model {model}", grey), axis=2)
    assert tint.max() <= 2
    assert tint.mean() < 0.2


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("slope", [0.05, 0.3, 1.5])
def test_gradients_get_no_bands(sfumo, model, slope):
    y, x = np.mgrid[:64, :128] + 0.5
    truth = np.dstack([20 + slope * x, 240 - slope * (x + y / 3), 60 + slope * y])
    result = sfumo.apply(f"upscale --model {model}", shrink(truth).round().astype(np.uint8))
    assert np.abs(result - truth)[4:-4, 4:-4].max() < 1.5 + slope


@pytest.mark.parametrize("model", MODELS)
def test_text_and_lines_get_no_ringing(sfumo, model):
    page = np.full((384, 768, 3), 210, np.uint8)
    cv2.putText(page, "Ring 48", (20, 150), cv2.FONT_HERSHEY_SIMPLEX, 5, (40,) * 3, 12)
    cv2.ellipse(page, (380, 280), (300, 60), 5, 0, 360, (40,) * 3, 10)
    given = shrink(page, 8)

    paper = cv2.erode(shrink(page, 4), np.ones((3, 3))) == 210

    def halo(result):
        return np.sqrt(np.mean((result[paper] - 210.0) ** 2))

    assert halo(sfumo.apply(f"upscale --model {model}", given)) < halo(lanczos(given)) / 3


def test_a_still_scene_flickers_less_than_it_came(sfumo, parrot):
    filmed = np.stack([noisy(shrink(parrot), 3, seed) for seed in range(8)])
    raw = "-f rawvideo -pix_fmt rgb24 -s 96x80"
    for words in f"{raw} -i - -c:v libx264 -qp 26 -g 3 clip.mkv", f"-i clip.mkv {raw} frames":
        command = ["ffmpeg", "-v", "error", *words.split()]
        subprocess.run(command, input=filmed.tobytes(), cwd=sfumo.folder, check=True)
    frames = np.fromfile(sfumo.folder / "frames", np.uint8).reshape(filmed.shape)
    flicker = np.var([sfumo.apply("upscale", frame) for frame in frames], axis=0).mean()
    assert flicker < np.var([lanczos(frame) for frame in frames], axis=0).mean()


def test_a_file_wins_over_a_built_in_name_but_a_folder_of_results_does_not(sfumo, picture):
    fast, best = (sfumo.apply(f"upscale --model {name}", picture) for name in MODELS)
    assert np.array_equal(fast, sfumo.apply("upscale", picture))
    assert not np.array_equal(fast, best)
    (sfumo.folder / "best").mkdir()
    (sfumo.folder / "best/fashion_model.png").touch()
    assert np.array_equal(sfumo.apply("upscale --model best", picture), best)
    shutil.copy(ROOT / "models/best.onnx", sfumo.folder / "fast")
    assert np.array_equal(sfumo.apply("upscale --model fast", picture), best)
    assert np.array_equal(sfumo.apply("upscale", picture), fast)


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        ("--strength 1.5", "--strength"),
        ("--strength 0 --scale 0.5 --model best", "--model does nothing"),
        ("--strength 0.5 --noise 1", "either --strength or --noise"),
        (f"--strength 0.5 --model {ROOT}/models/fast.onnx", "is for the built-in models"),
    ],
)
def test_strengths_that_are_refused(sfumo, picture, options, saying):
    sfumo.fails("upscale", *options.split(), "picture.npy", "-o", "o.png", status=2, saying=saying)
