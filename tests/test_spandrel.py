"""State dicts and their ONNX exports against PyTorch and ONNX Runtime: `make test-models`."""

import functools

import numpy as np
import pytest
from conftest import cases_on_devices

spandrel = pytest.importorskip("spandrel", reason="`make test-models` has spandrel and PyTorch")

import spandrel_models as seeded  # noqa: E402
import torch  # noqa: E402

torch.set_num_threads(1)
pytestmark = pytest.mark.filterwarnings("ignore")  # of PyTorch about spandrel's code

ONLY_AS_ONNX = [name for name in seeded.SMALL if name.startswith(("srformer", "rgt"))]
NATIVE = [name for name in seeded.SMALL if name not in ONLY_AS_ONNX]
NINE = ["esrgan", "compact", "span", "cugan", "realplksr", "omnisr", "swinir", "dat", "hat"]
ELEVEN = [*NINE, "srformer", "rgt"]

# In levels of 255. The promise is 1, but a small mistake in one seeded layer may stay below that.
TOLERANCE = 0.05


@functools.cache
def network(name):
    return seeded.make("small/" + name)


def load(path):
    return spandrel.ModelLoader().load_from_file(path).eval()


def as_array(tensor):
    return np.ascontiguousarray(tensor[0].permute(1, 2, 0).numpy())


def assert_close(result, expected):
    assert result.shape == expected.shape
    assert np.mean((expected > 0) & (expected < 1)) > 0.5
    assert np.abs(result.clip(0, 1) - expected.clip(0, 1)).max() * 255 < TOLERANCE


def upscale(sfumo, path, picture, device="cpu", options=""):
    stage = f"upscale --model {path} --white 1 {options}"
    result = sfumo.apply(stage, as_array(picture), device, "--precision", "fp32")
    return result.reshape(*result.shape[:2], -1)


def compare(sfumo, path, size, device="cpu", reference=None, options=""):
    """Against spandrel's result for the same file, or for `reference`."""
    model = load(reference or path)
    picture = seeded.picture(model.input_channels, *size, seed=1)
    assert_close(upscale(sfumo, path, picture, device, options), as_array(model(picture)))


def save(tmp_path, weights, name="model.pth"):
    torch.save(weights, tmp_path / name)
    return tmp_path / name


def saved(tmp_path, name):
    return save(tmp_path, seeded.weights_of(network(name)), name + ".pth")


def odd_size(name):
    """Except where spandrel can unshuffle only whole windows."""
    return (29, 45) if name == "swinir_unshuffle" else (37, 51)


def runs_slowly_compiled(name):
    return name in ("span_grey_1x", "swinir_denoise")


@pytest.mark.parametrize(("device", "name"), cases_on_devices(NATIVE, runs_slowly_compiled))
def test_state_dicts_match_spandrel(sfumo, tmp_path, device, name):
    compare(sfumo, saved(tmp_path, name), odd_size(name), device)


@pytest.mark.parametrize(("device", "name"), cases_on_devices(NINE, lambda _: False))
def test_bytes_at_the_default_precision(sfumo, tmp_path, device, name):
    path, picture = saved(tmp_path, name), seeded.picture(3, 37, 51, seed=1)
    result = sfumo.apply(
        f"upscale --model {path}", np.uint8(as_array(picture * 255).round()), device
    )
    assert np.abs(result - as_array(load(path)(picture) * 255).round()).max() <= 2


@pytest.mark.parametrize("name", NATIVE)
def test_tiny_pictures_and_whole_windows(sfumo, tmp_path, name):
    path = saved(tmp_path, name)
    for size in [(1, 1), (5, 14), (31, 48) if name == "swinir_unshuffle" else (16, 32)]:
        compare(sfumo, path, size)


@pytest.mark.parametrize("name", [*NINE, "realplksr_dysample", "swinir_grey_jpeg"])
def test_tiles_match_spandrel(sfumo, tmp_path, name):
    compare(sfumo, saved(tmp_path, name), (83, 101), options="--tile 48")


@pytest.mark.parametrize(
    ("device", "file"),
    cases_on_devices(
        [
            "compact/realesr-animevideov3.pth",
            "compact/2x.StarSample.V1.0.safetensors",
            "dat/DAT_light_x2.pth",
        ],
        lambda _: False,
    ),
)
def test_real_weights_match_spandrel(sfumo, models, device, file):
    compare(sfumo, models / "community" / file, (37, 51), device)


def fill_from_ncnn(model, path):
    """Its layers are in the module's order, with weights of fp16 after a tag, and fp32 biases."""
    with open(path, "rb") as file, torch.no_grad():
        for layer in (each for each in model.modules() if isinstance(each, seeded.LINEAR)):
            transposed = isinstance(layer, torch.nn.ConvTranspose2d)
            weight = layer.weight.transpose(0, 1) if transposed else layer.weight
            assert file.read(4) == bytes.fromhex("476b3001")
            for values, kind in (weight, "<f2"), (layer.bias, "<f4"):
                stored = np.fromfile(file, kind, values.numel())
                values.copy_(torch.from_numpy(stored).reshape(values.shape))
        assert not file.read()


CONVERTED = {
    "esrgan/realesrgan-x4plus-anime": ("ESRGAN.ESRGAN", {"num_blocks": 6}),
    "realcugan/models-se/up4x-conservative": ("RealCUGAN.UpCunet4x", {}),
    "realcugan/models-pro/up2x-conservative": ("RealCUGAN.UpCunet2x", {"pro": True}),
}


@pytest.mark.parametrize(("device", "name"), cases_on_devices(CONVERTED, lambda _: False))
def test_real_weights_out_of_ncnn_match_spandrel(sfumo, tmp_path, models, device, name):
    path, settings = CONVERTED[name]
    model = seeded.find_class(path)(**settings)
    fill_from_ncnn(model, models / "community" / f"{name}.bin")
    compare(sfumo, save(tmp_path, model.state_dict()), (33, 35), device)


@pytest.mark.parametrize("device", [name for name, _ in cases_on_devices([0], lambda _: False)])
def test_real_slim_span_matches_spandrels_network(sfumo, models, device, monkeypatch):
    path = models / "community/span/team38_span_ch28_slim.pth"
    model = seeded.find_class("SPAN.SPAN")(**seeded.span(3, 28, 4)[1]).eval()
    monkeypatch.setattr(type(model.conv_1), "update_params", lambda _: None)
    weights = torch.load(path, map_location="cpu")
    assert not model.load_state_dict(weights, strict=False).unexpected_keys
    picture = seeded.picture(3, 37, 51)
    assert_close(upscale(sfumo, path, picture, device), as_array(model(picture).detach()))


@pytest.mark.parametrize("name", NINE)
def test_half_precision_safetensors(sfumo, tmp_path, name):
    from safetensors.torch import save_file

    weights = seeded.weights_of(network(name)).items()
    halves = {k: (v.half() if v.is_floating_point() else v).contiguous() for k, v in weights}
    save_file(halves, tmp_path / "model.safetensors")
    compare(sfumo, tmp_path / "model.safetensors", (19, 23))


@pytest.mark.parametrize(
    "names",
    [
        ("RRDB_trunk", "RDB", "trunk_conv", "upconv1", "upconv2", "HRconv"),
        ("body", "rdb", "conv_body", "conv_up1", "conv_up2", "conv_hr"),
    ],
)
def test_esrgans_later_names(sfumo, tmp_path, names):
    blocks, dense, trunk, first_up, second_up, sharpen = names
    changes = {
        "model.0.": "conv_first.",
        "model.1.sub.2.": trunk + ".",
        "model.1.sub": blocks,
        "model.3": first_up,
        "model.6": second_up,
        "model.8": sharpen,
        "model.10": "conv_last",
        "RDB": dense,
        ".0.weight": ".weight",
        ".0.bias": ".bias",
    }

    def rename(key):
        return functools.reduce(lambda key, change: key.replace(*change), changes.items(), key)

    weights = {rename(key): value for key, value in network("esrgan").state_dict().items()}
    compare(sfumo, save(tmp_path, {"params_ema": weights}), (19, 23))


def test_span_takes_its_branches_or_else_their_sum(sfumo, tmp_path):
    whole, weights = saved(tmp_path, "span"), network("span").state_dict()
    stale = {key: value * 0 if "eval_conv" in key else value for key, value in weights.items()}
    slim = {key: value for key, value in weights.items() if not {"sk", "conv"} & {*key.split(".")}}
    assert len(slim) < len(weights) / 4
    for variant in stale, slim:
        compare(sfumo, save(tmp_path, variant), (19, 23), reference=whole)


@pytest.mark.parametrize(("name", "flag"), [("cugan", "pro"), ("span_no_norm", "no_norm")])
def test_a_flag_need_not_be_a_tensor(sfumo, tmp_path, name, flag):
    compare(sfumo, save(tmp_path, {**network(name).state_dict(), flag: 1}), (19, 23))


def refuse(sfumo, path, saying):
    np.save(path.with_name("in.npy"), np.zeros((20, 20, 3), np.uint8))
    sfumo.fails("upscale", "--model", path, "in.npy", "-o", "out.npy", status=1, saying=saying)


LOOK_ALIKES = {
    "Swin2SR.Swin2SR": seeded.swin(24, [2], 2, 8, upscale=2, upsampler="pixelshuffle"),
    "DRCT.DRCT": seeded.swin(36, [6], 2, 8, upscale=2, upsampler="pixelshuffle", gc=4),
    "PLKSR.PLKSR": {"dim": 16, "n_blocks": 1, "lk_type": "RectSparsePLK"},
    "HAT.HAT": seeded.swin(30, [2], 2, 8, img_size=16, ape=True),
    **{seeded.SMALL[name][0]: seeded.SMALL[name][1] for name in ONLY_AS_ONNX},
}


@pytest.mark.parametrize("path", LOOK_ALIKES)
def test_look_alikes_are_refused(sfumo, tmp_path, path):
    weights = seeded.find_class(path)(**LOOK_ALIKES[path]).state_dict()
    refuse(sfumo, save(tmp_path, weights), "torch.onnx.export")


def test_the_advice_for_other_architectures_works(sfumo, tmp_path, monkeypatch):
    path = save(
        tmp_path, seeded.build("Swin2SR.Swin2SR", LOOK_ALIKES["Swin2SR.Swin2SR"]).state_dict()
    )
    np.save(tmp_path / "in.npy", np.zeros((8, 8, 3), np.uint8))
    message = sfumo("upscale", "--model", path, "in.npy", "-o", "out.npy", status=1).stderr
    monkeypatch.chdir(tmp_path)
    exec(message.split("in Python, ")[1], {"torch": torch, "spandrel": spandrel, "FILE": path})
    compare(sfumo, "model.onnx", (37, 51), reference=path)


@pytest.mark.parametrize("name", NINE)
def test_weights_that_do_not_fit_are_refused(sfumo, tmp_path, name):
    weights = network(name).state_dict()
    refuse(sfumo, save(tmp_path, {**weights, "gain": torch.ones(1)}), "no use for 'gain'")
    biases = [key for key in weights if key.endswith(".bias")]
    for key in biases[1], biases[len(biases) // 2], biases[-1]:
        without = {other: value for other, value in weights.items() if other != key}
        refuse(sfumo, save(tmp_path, without), f"no tensor '{key}'")
        longer = torch.zeros(len(weights[key]) + 1)
        refuse(sfumo, save(tmp_path, {**weights, key: longer}), f"'{key}' has the shape")


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")

    @functools.cache
    def export(name):
        seeded.write("small/" + name, folder / f"{name}.onnx", network(name))
        return folder / f"{name}.onnx"

    return export


EXPORTS = [*ELEVEN, "esrgan_unshuffle_2x", "cugan_4x", "realplksr_dysample", "swinir_real"]


@pytest.mark.parametrize(("device", "name"), cases_on_devices(EXPORTS, lambda _: False))
def test_exports_match_onnx_runtime(sfumo, exported, device, name):
    import onnxruntime

    session = onnxruntime.InferenceSession(exported(name), providers=["CPUExecutionProvider"])
    picture = seeded.picture(3, 37, 51, seed=1)
    (expected,) = session.run(None, {"input": picture.numpy()})
    assert_close(upscale(sfumo, exported(name), picture, device), expected[0].transpose(1, 2, 0))
