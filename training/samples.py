"""Examples to learn from. The CPU's cores make them, and the GPU cuts batches out of them."""

from collections.abc import Iterator
from itertools import islice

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
# Of the deliveries in turn, and so of the batches.
STRENGTHS = [1, 0, 1, 0, 1, 0.25, 1, 0, 1, 0, 1, 0, 1, 0.5, 0, 1, 0, 1, 0, 1, 0.75, 0, 1, 0, 0]
KEPT = 60 * len(STRENGTHS)  # deliveries

Delivery = dict[int, dict[str, Tensor]]  # for each scale


def example(truths: Truths, scale: int, strength: float, random: Random) -> dict[str, Tensor]:
    """A damaged picture, and what it should give when enlarged and when not.

    At a strength below 1, the rest of the damage stays in the result.
    """
    side = SIDES[scale]
    truth, is_art = truths.draw(side * scale, random)
    blurred = noisy = compressed = False
    if random.random() < (0.72 if strength else 0.08):
        while not (blurred or noisy or compressed):
            blurred, noisy, compressed = random.random(3) < (0.33, 0.28, 0.55)
    soft = damage.blur(truth, scale, random) if blurred else truth
    # To guess how a picture was shrunk costs sharpness, so a strength of 0 does not.
    is_usual = not strength or random.random() < (0.45 if is_art else 0.95)
    sharpness = 0.5 if is_usual else None if is_art or random.random() < 0.5 else 0.8
    small = damage.shrink(soft, scale, sharpness)
    sharpened = (noisy or compressed) and not blurred and random.random() < 0.15
    given = damage.spoil(small, random, noisy, sharpened, compressed)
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
    }


class Deliveries(torch.utils.data.Dataset):  # type: ignore[misc]
    def __init__(self, truths: Truths) -> None:
        self.truths = truths

    def __getitem__(self, seed: int) -> Delivery:
        cv2.setNumThreads(0)
        random, strength = np.random.default_rng(seed), STRENGTHS[seed % len(STRENGTHS)]
        return {
            scale: torch.utils.data.default_collate(
                [example(self.truths, scale, strength, random) for _ in range(count)]
            )
            for scale, count in FRESH.items()
        }


def deliveries(truths: Truths, seed: int) -> Iterator[Delivery]:
    loader = torch.utils.data.DataLoader(
        Deliveries(truths),
        batch_size=None,
        sampler=range(seed * len(STRENGTHS), 2**40),
        prefetch_factor=8,
        pin_memory=True,
        **FORKED,
    )
    yield from loader


class Store:
    """The latest examples, on the GPU."""

    def __init__(self, made: Iterator[Delivery], device: str) -> None:
        first = list(islice(made, len(STRENGTHS)))
        self.count, self.strengths = 0, torch.tensor(STRENGTHS, device=device)
        self.examples = {
            scale: {
                name: each.new_empty(KEPT, *each.shape, device=device)
                for name, each in parts.items()
            }
            for scale, parts in first[0].items()
        }
        for delivery in first:
            self.add(delivery)

    def add(self, delivery: Delivery) -> None:
        for scale, parts in delivery.items():
            for name, each in parts.items():
                self.examples[scale][name][self.count % KEPT] = each
        self.count += 1

    def crops(self, scale: int) -> dict[str, Tensor]:
        """A batch for each strength, in any of the eight orientations, as NCHW from 0 to 255."""
        turns = len(STRENGTHS)
        draws = torch.rand(7, turns * BATCH[scale], 1, 1, device=self.strengths.device)
        turn = torch.arange(draws.shape[1], device=draws.device).view(-1, 1, 1) // BATCH[scale]
        delivery = (draws[0] * (min(self.count, KEPT) // turns - 0.01)).long() * turns + turn
        chosen = (draws[6] * (FRESH[scale] - 0.01)).long()
        corners = (draws[1:3] * (SIDES[scale] - CROP + 0.99)).long()

        def cut(pictures: Tensor) -> Tensor:
            zoom = pictures.shape[2] // SIDES[scale]
            steps = torch.arange(CROP * zoom, device=pictures.device)
            y, x = corners * zoom + torch.where(draws[3:5] < 0.5, steps, steps.flip(0))
            upright = draws[5] < 0.5
            rows, columns = torch.where(upright, y.mT, y), torch.where(upright, x, x.mT)
            return pictures[delivery, chosen, rows, columns].movedim(3, 1).unflatten(0, (turns, -1))

        return {name: cut(each) for name, each in self.examples[scale].items()}

    def batches(self) -> dict[str, Tensor]:
        """One for each strength. Each has the examples for 2x, and then those for 4x."""
        parts = {scale: self.crops(scale) for scale in BATCH}
        joined = {
            name: torch.cat([each[name] for each in parts.values()], 1)
            for name in ("given", "same")
        }
        enlarged = {f"{scale}x": each["enlarged"] for scale, each in parts.items()}
        return joined | enlarged | {"strength": self.strengths}
