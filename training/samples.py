"""Examples to learn from. The CPU's cores make them, and the GPU cuts batches out of them."""

from collections.abc import Iterator

import cv2
import damage
import numpy as np
import torch
from torch import Tensor
from truths import FORKED, Random, Truths

CROP = 96  # of the network's input
SIDES = {2: 128, 4: 104}  # of an example's input, at each scale
BATCH = {2: 16, 4: 4}
FRESH = {2: 24, 4: 6}  # examples in each delivery
KEPT = 1500  # deliveries

Delivery = dict[int, dict[str, Tensor]]  # for each scale


def example(truths: Truths, scale: int, random: Random) -> dict[str, Tensor]:
    """A damaged picture, a strength, and what they should give when enlarged and when not.

    At a strength below 1, the rest of the damage stays in the result.
    """
    side = SIDES[scale]
    truth, is_art = truths.draw(side * scale, random)
    strength = random.choice([1, 0, random.random()], p=[0.61, 0.32, 0.07])
    blurred = noisy = compressed = False
    if random.random() < (0.72 if strength else 0.1):
        while not (blurred or noisy or compressed):
            blurred, noisy, compressed = random.random(3) < (0.33, 0.28, 0.55)
    soft = damage.blur(truth, scale, random) if blurred else truth
    # To guess how a picture was shrunk costs sharpness, so a strength of 0 does not.
    is_usual = not strength or random.random() < (0.45 if is_art else 0.95)
    sharpness = 0.5 if is_usual else None if is_art or random.random() < 0.5 else 0.8
    small = damage.shrink(soft, scale, sharpness)
    given = damage.spoil(small, random, noisy, compressed)
    same = damage.shrink(truth, scale, sharpness) if blurred else small
    if strength < 1:
        left = damage.resize(given - small.clip(0, 255), side * scale, cv2.INTER_CUBIC)
        kept = soft + left if noisy or compressed else soft
        truth, same = (
            a + np.float32(strength) * (b - a) for a, b in ((kept, truth), (given, same))
        )
    return {
        "given": torch.from_numpy(given),
        "same": torch.from_numpy(damage.to_bytes(same)),
        "enlarged": torch.from_numpy(damage.to_bytes(truth)),
        "strength": torch.tensor(float(strength)),
    }


class Deliveries(torch.utils.data.Dataset):  # type: ignore[misc]
    def __init__(self, truths: Truths) -> None:
        self.truths = truths

    def __getitem__(self, seed: int) -> Delivery:
        cv2.setNumThreads(0)
        random = np.random.default_rng(seed)
        return {
            scale: torch.utils.data.default_collate(
                [example(self.truths, scale, random) for _ in range(count)]
            )
            for scale, count in FRESH.items()
        }


def deliveries(truths: Truths, first: int) -> Iterator[Delivery]:
    loader = torch.utils.data.DataLoader(
        Deliveries(truths),
        batch_size=None,
        sampler=range(first, 2**31),
        prefetch_factor=8,
        pin_memory=True,
        **FORKED,
    )
    yield from loader


class Store:
    """The latest examples, on the GPU."""

    def __init__(self, delivery: Delivery, device: str) -> None:
        self.count, self.filled = 0, torch.zeros((), device=device)
        self.examples = {
            scale: {
                name: each.new_empty(KEPT, *each.shape, device=device)
                for name, each in parts.items()
            }
            for scale, parts in delivery.items()
        }
        self.add(delivery)

    def add(self, delivery: Delivery) -> None:
        for scale, parts in delivery.items():
            for name, each in parts.items():
                self.examples[scale][name][self.count % KEPT] = each
        self.count += 1
        self.filled.fill_(min(self.count, KEPT))

    def crops(self, scale: int, count: int) -> dict[str, Tensor]:
        """In any of the eight orientations. Pictures are NCHW, from 0 to 255."""
        parts = {name: each.flatten(0, 1) for name, each in self.examples[scale].items()}
        draws = torch.rand(6, count, 1, 1, device=self.filled.device)
        chosen = (draws[0] * (self.filled * FRESH[scale] - 0.01)).long()
        corners = (draws[1:3] * (SIDES[scale] - CROP + 0.99)).long()

        def cut(pictures: Tensor) -> Tensor:
            zoom = pictures.shape[1] // SIDES[scale]
            steps = torch.arange(CROP * zoom, device=pictures.device)
            y, x = corners * zoom + torch.where(draws[3:5] < 0.5, steps, steps.flip(0))
            upright = draws[5] < 0.5
            rows, columns = torch.where(upright, y.mT, y), torch.where(upright, x, x.mT)
            return pictures[chosen, rows, columns].permute(0, 3, 1, 2)

        strength = parts.pop("strength")[chosen.flatten()]
        return {name: cut(each) for name, each in parts.items()} | {"strength": strength}

    def batches(self, count: int) -> dict[str, Tensor]:
        """So many along the first axis. Each has the examples for 2x, and then those for 4x."""
        parts = {
            scale: {
                name: each.unflatten(0, (count, -1))
                for name, each in self.crops(scale, count * size).items()
            }
            for scale, size in BATCH.items()
        }
        joined = {
            name: torch.cat([each[name] for each in parts.values()], 1)
            for name in ("given", "same", "strength")
        }
        return joined | {f"{scale}x": each["enlarged"] for scale, each in parts.items()}
