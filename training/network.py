"""The shape of both built-in models: a small U-Net of 3x3 convolutions, with a head for each scale.

Its first filters sum to 0, and every layer after them turns 0 into 0. So a flat colour gives no
features at all, and comes out unchanged up to the edge.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

SCALES = (1, 2, 4)
HEAD_WIDTHS = [3 * scale**2 for scale in SCALES]
SLOPE = 0.1
UNIT = 32  # levels of 8 bits, for a feature of 1


class Level(NamedTuple):
    """Each level has half the size of the one before. Its layers come before and after the next."""

    width: int
    before: int
    after: int = 0


SHAPES = {
    "fast": [Level(32, 3, 4), Level(64, 8)],
    "best": [Level(64, 4, 6), Level(96, 4, 6), Level(128, 10)],
}

Function = Callable[..., Tensor]
fused: Callable[[Function], Function] = torch.compile(dynamic=False)


@fused
def activate(sums: Tensor, bias: Tensor) -> Tensor:
    rectified = functional.leaky_relu(sums + bias, SLOPE)
    return (rectified - functional.leaky_relu(bias, SLOPE)).to(sums.dtype)


@fused
def add_blocks(x: Tensor, blocks: Tensor) -> Tensor:
    """Adds the blocks' DepthToSpace, in ONNX's mode that keeps a pixel's channels together."""
    pixels = blocks.permute(0, 2, 3, 1).unflatten(3, (2, 2, -1)).transpose(2, 3)
    return x + pixels.flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)


class Layers(nn.Module):  # type: ignore[misc]
    """Those of one level. Each starts near the identity. The strength sets its gain and bias.

    With two `ends`, it also blends the weights for full strength with others for a strength of 0.
    """

    def __init__(self, level: Level, ends: int) -> None:
        super().__init__()
        self.level, count, width = level, level.before + level.after, level.width
        start = 0.085 / width**0.5 * torch.randn(count, width, 3, 3, width)
        self.branches = nn.Parameter(torch.stack([start] * ends))
        identity = torch.zeros(width, 3, 3, width)
        identity[:, 1, 1] = torch.eye(width)
        self.register_buffer("identity", identity, persistent=False)
        # At full strength each channel has a gain of 1 and a bias. At 0, each has moved by so much.
        self.bias, self.gain_change, self.bias_change = (
            nn.Parameter(torch.zeros(count, 1, width, 1, 1)) for _ in range(3)
        )

    def weights(self) -> Tensor:
        """For each end and each layer."""
        return (self.branches + self.identity).movedim(5, 3)

    def at(self, weakness: Tensor, dtype: torch.dtype) -> Iterator[tuple[Tensor, Tensor]]:
        gains, biases = 1 + weakness * self.gain_change, self.bias + weakness * self.bias_change
        weights = (blend(self.branches, weakness) + self.identity) * gains.movedim(1, 4)
        return zip(weights.to(dtype).movedim(4, 2), biases, strict=True)


def blend(ends: Tensor, weakness: Tensor) -> Tensor:
    return torch.lerp(*ends.unbind(), weakness) if len(ends) == 2 else ends.squeeze(0)


def filters(outputs: int, inputs: int, side: int, gain: float) -> nn.Parameter:
    weights = gain / side / inputs**0.5 * torch.randn(outputs, inputs, side, side)
    return nn.Parameter(weights.contiguous(memory_format=torch.channels_last))


class Network(nn.Module):  # type: ignore[misc]
    def __init__(self, levels: list[Level]) -> None:
        super().__init__()
        widths = [level.width for level in levels]
        steps = list(pairwise(widths))
        self.first = filters(widths[0], 3, 3, 1)
        # Clean and damaged pictures want different things most of all from the outermost layers.
        self.levels = nn.ModuleList(Layers(each, 1 + (each is levels[0])) for each in levels)
        self.downs = nn.ParameterList(filters(inner, outer, 2, 1) for outer, inner in steps)
        self.ups = nn.ParameterList(filters(4 * outer, inner, 1, 0.3) for outer, inner in steps)
        outputs = sum(HEAD_WIDTHS) + 1  # 64 suits the tensor cores
        self.heads = nn.Parameter(torch.zeros(2, outputs, 3, 3, widths[0]).movedim(4, 2))

    def first_weights(self) -> Tensor:
        return self.first - self.first.mean((2, 3), keepdim=True)

    def run_level(self, depth: int, x: Tensor, weakness: Tensor) -> Tensor:
        layers = self.levels[depth]
        for index, (weights, bias) in enumerate(layers.at(weakness, x.dtype)):
            if index == layers.level.before:
                inner = functional.conv2d(x, self.downs[depth].to(x.dtype), stride=2)
                inner = self.run_level(depth + 1, inner, weakness)
                x = add_blocks(x, functional.conv2d(inner, self.ups[depth].to(x.dtype)))
            x = activate(functional.conv2d(x, weights, padding=1), bias)
        return x

    def forward(self, given: Tensor, strength: Tensor) -> Tensor:
        """What each head adds to the picture with its pixels repeated, in units, as NHWC.

        The picture is NCHW, from 0 to 255. Its sides are multiples of the innermost level's pixel.
        A batch has one strength.
        """
        x = functional.pad((given - 128) / UNIT, [1] * 4, "replicate")
        x = x.contiguous(memory_format=torch.channels_last)
        x = self.run_level(0, functional.conv2d(x, self.first_weights().to(x.dtype)), 1 - strength)
        heads = blend(self.heads, 1 - strength).to(x.dtype)
        return functional.conv2d(x, heads, padding=1).permute(0, 2, 3, 1)


def of_each_head(x: Tensor, axis: int) -> dict[int, Tensor]:
    return dict(zip(SCALES, x.split([*HEAD_WIDTHS, 1], axis), strict=False))
