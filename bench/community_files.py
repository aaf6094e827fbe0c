"""Writes a network with seeded weights for sfumo, and at one size of picture for each peer.

It needs PyTorch: `python community_files.py FOLDER NAME WIDTH HEIGHT`.
"""

import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import timm
import torch
import torchvision
from spandrel.architectures.OmniSR.__arch.layernorm import LayerNormFunction

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
import spandrel_models


def classifier(name: str, sample: Any) -> Any:
    """One batch in training mode gives the normalisations statistics that keep values alive."""
    torch.manual_seed(0)
    known = name in timm.list_models()
    model = timm.create_model(name) if known else torchvision.models.get_model(name)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.weight.uniform_(0.5, 1)
    model.train()(torch.cat([sample, torch.rand_like(sample), 1 - sample]))
    return model.eval()


def main(folder: Path, name: str, width: int, height: int) -> None:
    sample = spandrel_models.picture(3, height, width)
    if name in spandrel_models.FULL:
        spandrel_models.write(name, folder / f"{name}.pth", model := spandrel_models.make(name))
        for module in model.modules():  # SPAN's branches are merged once.
            if hasattr(module, "update_params"):
                module.update_params()
                module.update_params = lambda: None
        # TorchScript cannot save OmniSR's own autograd function.
        LayerNormFunction.apply = partial(LayerNormFunction.forward, mock.Mock())
        torch.jit.trace(model, sample, check_trace=False).save(folder / f"{name}.pt")
    else:
        model = classifier(name, sample)
    model = torch.nn.Sequential(model).eval()  # which keeps optional arguments out of the inputs
    torch.onnx.export(model, (sample,), folder / f"{name}.onnx", opset_version=17, dynamo=False)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
