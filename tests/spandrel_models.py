"""Community architectures with seeded weights, made by spandrel's own classes.

    python tests/spandrel_models.py FOLDER NAME.pth NAME.safetensors small/NAME.onnx ...

Freshly initialised networks hide mistakes: their branches start near zero, and their results lie
outside 0..1. So every weight is drawn anew, and one pass over a picture scales each layer.
"""

import importlib
import re
import sys
import warnings
from pathlib import Path
from unittest import mock

import torch
from torch import nn

warnings.filterwarnings("ignore", message="torch.meshgrid")


def swin(width, depths, heads, window, **more):
    """The settings that SwinIR, HAT and SRFormer share."""
    return dict(
        embed_dim=width,
        depths=depths,
        num_heads=[heads] * len(depths),
        window_size=window,
        mlp_ratio=2,
        **more,
    )


def dual(width, depths, heads, window, **more):
    """The settings that DAT and RGT share."""
    return dict(
        embed_dim=width, depth=depths, num_heads=[heads] * len(depths), split_size=window, **more
    )


def esrgan(blocks, **more):
    return "ESRGAN.ESRGAN", dict(num_filters=16, num_blocks=blocks, **more)


def realplksr(scale, **more):
    return "PLKSR.RealPLKSR", dict(dim=16, n_blocks=2, upscaling_factor=scale, **more)


def swinir(*sizes, **more):
    return "SwinIR.SwinIR", swin(*sizes, **more)


def span(channels, features, scale, **more):
    ends = {"num_in_ch": channels, "num_out_ch": channels}
    return "SPAN.SPAN", dict(feature_channels=features, upscale=scale, **ends, **more)


def compact(channels, features, layers, scale):
    ends = {"num_in_ch": channels, "num_out_ch": channels}
    return "Compact.Compact", dict(num_feat=features, num_conv=layers, upscale=scale, **ends)


DIRECT = "pixelshuffledirect"

# The sizes that people download. A name maps to spandrel's class and its settings.
FULL = {
    "esrgan": ("ESRGAN.ESRGAN", {}),
    "compact": compact(3, 64, 16, 2),
    "span": span(3, 48, 2),
    "cugan": ("RealCUGAN.UpCunet2x", {}),
    "realplksr": ("PLKSR.RealPLKSR", {}),
    "omnisr": ("OmniSR.OmniSR", {"res_num": 5}),
    "swinir": swinir(180, [6] * 6, 6, 8, upscale=4, upsampler="pixelshuffle"),
    "swinir_light": swinir(60, [6] * 4, 6, 8, upscale=4, upsampler=DIRECT),
    "dat": ("DAT.DAT", dual(180, [6] * 6, 6, [8, 32], expansion_factor=4, upscale=4)),
    "dat_light": (
        "DAT.DAT",
        dual(
            60,
            [18],
            6,
            [8, 32],
            expansion_factor=2,
            upscale=4,
            upsampler=DIRECT,
            resi_connection="3conv",
        ),
    ),
    "hat": ("HAT.HAT", swin(180, [6] * 6, 6, 16, upscale=4)),
}

# Small networks that cover the variants.
SMALL = {
    "esrgan": esrgan(2),
    "esrgan_plus": esrgan(1, scale=2, plus=True, in_nc=4, out_nc=4),
    "esrgan_grey_1x": esrgan(1, scale=1, in_nc=1, out_nc=1),
    "esrgan_unshuffle_2x": esrgan(1, in_nc=12, shuffle_factor=2),
    "esrgan_unshuffle_1x": esrgan(1, in_nc=48, shuffle_factor=4),
    "compact": compact(3, 24, 3, 2),
    "compact_rgba_3x": compact(4, 16, 2, 3),
    "compact_grey_1x": compact(1, 20, 2, 1),
    "span": span(3, 24, 2),
    "span_no_norm": span(3, 16, 4, norm=False),
    "span_grey_1x": span(1, 12, 1, norm=False),
    "cugan": ("RealCUGAN.UpCunet2x", {}),
    "cugan_pro_3x": ("RealCUGAN.UpCunet3x", {"pro": True}),
    "cugan_4x": ("RealCUGAN.UpCunet4x", {}),
    "cugan_fast": ("RealCUGAN.UpCunet2x_fast", {}),
    "plksr": ("PLKSR.PLKSR", {"dim": 16, "n_blocks": 2, "upscaling_factor": 2, "kernel_size": 9}),
    "realplksr": realplksr(4),
    "realplksr_no_ea_1x": realplksr(1, kernel_size=13, use_ea=False),
    "realplksr_dysample": realplksr(2, layer_norm=True, dysample=True),
    "realplksr_dysample_3x": realplksr(3, kernel_size=7, dysample=True),
    "omnisr": ("OmniSR.OmniSR", {"num_feat": 32, "res_num": 2, "up_scale": 2}),
    "omnisr_no_pe": ("OmniSR.OmniSR", {"num_feat": 16, "block_num": 2, "pe": False, "bias": False}),
    "omnisr_window_4": ("OmniSR.OmniSR", {"num_feat": 24, "window_size": 4, "up_scale": 3}),
    "swinir": swinir(24, [2, 2], 2, 8, upscale=4, upsampler="pixelshuffle"),
    "swinir_light": swinir(30, [3], 3, 8, upscale=3, upsampler=DIRECT),
    "swinir_real": swinir(
        32, [2], 4, 8, upscale=4, upsampler="nearest+conv", resi_connection="3conv"
    ),
    "swinir_grey_jpeg": swinir(24, [2], 2, 7, in_chans=1, img_size=28, img_range=255.0),
    "swinir_denoise": swinir(24, [2], 3, 8),
    "swinir_unshuffle": swinir(
        24, [2], 2, 8, upscale=4, upsampler="nearest+conv", start_unshuffle=2
    ),
    "dat": ("DAT.DAT", dual(64, [3, 2], 4, [4, 8], expansion_factor=2, img_size=16)),
    "dat_light": (
        "DAT.DAT",
        dual(60, [4], 6, [8, 16], expansion_factor=2, upscale=3, upsampler=DIRECT, img_size=16)
        | {"resi_connection": "3conv", "qkv_bias": False},
    ),
    "hat": ("HAT.HAT", swin(36, [2, 2], 3, 8, upscale=2, squeeze_factor=6)),
    "hat_window_16": ("HAT.HAT", swin(30, [2], 1, 16, upscale=3, squeeze_factor=5, num_feat=16)),
    "srformer": ("SRFormer.SRFormer", swin(32, [2], 2, 8, upscale=2, upsampler="pixelshuffle")),
    "srformer_light": ("SRFormer.SRFormer", swin(24, [2, 2], 2, 16, upscale=3, upsampler=DIRECT)),
    "rgt": ("RGT.RGT", dual(64, [4], 4, [4, 8], mlp_ratio=2, img_size=16)),
    "rgt_3x": ("RGT.RGT", dual(64, [2, 2], 2, [8, 16], mlp_ratio=2, upscale=3, img_size=16)),
}

# The layers that write the picture.
LAST = re.compile(r"conv_last|conv_final|upsampler\.0|up\.0|unet\d\.conv_bottom")
LINEAR = (nn.Conv2d, nn.ConvTranspose2d, nn.Linear)


def find_class(path):
    module, name = path.split(".")
    if module != "SRFormer":
        return getattr(importlib.import_module(f"spandrel.architectures.{module}"), name)
    with mock.patch("torch.jit.script", lambda function: function):
        return importlib.import_module("spandrel_extra_arches.architectures.SRFormer").SRFormer


def picture(channels, height, width, seed=0):
    """Smooth patches with grain, 1 x channels x height x width, in whole 255ths."""
    random = torch.Generator().manual_seed(seed)
    coarse = torch.rand(1, channels, height // 6 + 2, width // 6 + 2, generator=random)
    smooth = nn.functional.interpolate(coarse, (height, width), mode="bilinear")
    grain = torch.rand(1, channels, height, width, generator=random)
    return ((0.75 * smooth + 0.25 * grain) * 255).round() / 255


def input_channels(settings):
    named = [settings[key] for key in ("in_nc", "num_in_ch", "in_chans") if key in settings]
    return named[0] // settings.get("shuffle_factor", 1) ** 2 if named else 3


def draw(model):
    for module in model.modules():
        for name, value in module.named_parameters(recurse=False):
            if isinstance(module, nn.PReLU):
                value.uniform_(0.05, 0.4)
            elif name == "bias":
                value.normal_(0, 0.1)
            elif isinstance(module, LINEAR):
                value.normal_(0, max(value.shape[1:].numel(), 1) ** -0.5)
            elif name == "temperature":
                value.uniform_(2, 6)
            elif value.dim() == 1:
                value.uniform_(0.7, 1.3)
            else:
                value.normal_(0, 1)
        if isinstance(module, nn.BatchNorm2d):
            module.running_mean.normal_(0, 0.2)
            module.running_var.uniform_(0.6, 1.5)


def magnitude(values):
    return float(values.square().mean().sqrt())


def rescale(layer, factor):
    # Coarse steps, so that machines which round differently still make the same weights.
    factor = 2 ** (round(4 * torch.tensor(factor).log2().item()) / 4)
    for value in layer.parameters():
        value *= factor
    return factor


def calibrate(model, sample):
    """Scales each layer's result to about 1, and the picture to the middle of 0..1."""
    layers = {name: m for name, m in model.named_modules() if isinstance(m, LINEAR)}
    outputs = [m for name, m in layers.items() if LAST.fullmatch(name)][-2:]
    if hasattr(model, "conv_final") or not outputs:
        outputs = [m for name, m in layers.items() if not re.search("offset|scope", name)][-1:]
    unit = model.img_range if hasattr(model, "conv_first") else 1

    def hook(name):
        def scale(layer, inputs, result):
            wanted = 1.0
            if layer in outputs:
                wanted = 0.1 * unit
            elif ".RDB" in name:  # ESRGAN's trunk grows from block to block.
                wanted = magnitude(inputs[0])
            elif name.endswith("cab.2"):  # HAT weighs this branch by 0.01.
                wanted = 50.0
            result = result * rescale(layer, wanted / magnitude(result))
            if layer in outputs and layer.bias is None:  # The inputs' means stand in for one.
                means = inputs[0].mean((2, 3), keepdim=True)
                layer.weight += means / means.square().sum() / 18
            return result

        return scale

    hooks = [layer.register_forward_hook(hook(name)) for name, layer in layers.items()]
    for module in model.modules():  # SPAN runs its branches only while training.
        module.training = hasattr(module, "eval_conv")
    model(sample)
    for handle in hooks:
        handle.remove()
    level = float(model.eval()(sample).mean())
    if outputs[-1].bias is not None:
        outputs[-1].bias += round(0.5 - level, 1) * unit


def build(path, settings, seed=0):
    """The network in evaluation mode."""
    torch.manual_seed(seed)
    with torch.no_grad():
        model = find_class(path)(**settings)
        draw(model)
        side = 40 if "fast" in path else 32
        calibrate(model, picture(input_channels(settings), side, side))
    return model


def make(name):
    """The network called NAME in FULL, or small/NAME in SMALL."""
    return build(*describe(name))


def describe(name):
    return SMALL[name.removeprefix("small/")] if name.startswith("small/") else FULL[name]


def export(model, sample, path):
    """Traces the network. Tracing keeps only the branches that the sample's size takes."""
    free = {"input": {2: "height", 3: "width"}, "output": {2: "rows", 3: "columns"}}
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            nn.Sequential(model).eval(),  # Or optional arguments would become inputs.
            (sample,),
            str(path),
            input_names=["input"],
            output_names=["output"],
            dynamic_axes=free,
            opset_version=17,
            dynamo=False,
        )


def weights_of(model):
    """The state dict, under the names that such a network's files have."""
    weights = model.state_dict()
    if getattr(model, "start_unshuffle", 1) > 1:
        return {key.replace("conv_first", "conv_first.1"): value for key, value in weights.items()}
    return weights


def write(name, path, model=None):
    """Writes the network in the format that the path's suffix names."""
    model, path = model or make(name), Path(path)
    if path.suffix == ".pth":
        torch.save(weights_of(model), path)
    elif path.suffix == ".safetensors":
        from safetensors.torch import save_file

        save_file({key: value.contiguous() for key, value in weights_of(model).items()}, path)
    else:
        # An odd size makes the trace include the padding, which then suits every size.
        size = (43, 47) if "fast" in name else (27, 29)
        export(model, picture(input_channels(describe(name)[1]), *size), path)


if __name__ == "__main__":
    for file in sys.argv[2:]:
        target = Path(sys.argv[1], file)
        target.parent.mkdir(parents=True, exist_ok=True)
        write(file.removesuffix(target.suffix), target)
