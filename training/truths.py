"""The pictures that training takes for the truth, and random views of them."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import drawings
import numpy as np
from drawings import Picture
from numpy.typing import NDArray
from PIL import Image
from torch.utils.data import DataLoader

Levels = NDArray[np.floating[Any]]  # RGB from 0 to 255
Random = np.random.Generator

CORES = len(os.sched_getaffinity(0))
FORKED = {"num_workers": max(CORES - 1, 1), "multiprocessing_context": "fork"}
SHARES = {
    "photographs": 0.70,
    "collages": 0.12,
    "art": 0.07,
    "screens": 0.06,
    "shapes": 0.035,
    "gradients": 0.015,
}
DRAWN = 8000  # a drawn kind has its share of so many pictures


def on_backdrop(path: Path, random: Random) -> Picture:
    art = Image.open(path).convert("RGBA")
    backdrop = Image.fromarray(drawings.backdrop(random, max(art.size))).crop((0, 0, *art.size))
    backdrop.paste(art, mask=art)
    return np.asarray(backdrop)


def view(picture: Picture, side: int, random: Random) -> Levels:
    """A square of it: as it is, or else resized and maybe turned."""
    zoom = np.ones(2) if random.random() < 0.35 else 2 ** random.uniform(-1.1, 0.3)
    if turns := np.ndim(zoom) == 0 and random.random() < 0.4:
        zoom = min(zoom, 0.9)
    span = (side / (zoom * random.uniform(1, 1.2, 2) ** (np.ndim(zoom) == 0))).round().astype(int)
    span = np.minimum(span, max(min(picture.shape[:2]), side))
    top, left = (random.integers(max(picture.shape[i] - span[i], 0) + 1) for i in range(2))
    angle = random.uniform(-45, 45) if turns else 0
    matrix = cv2.getRotationMatrix2D((left + span[1] / 2, top + span[0] / 2), angle, 1)
    matrix[:, 2] -= left, top
    method = cv2.INTER_CUBIC if turns else cv2.INTER_NEAREST
    size = int(span[1]), int(span[0])
    piece = cv2.warpAffine(picture, matrix, size, flags=method, borderMode=cv2.BORDER_REFLECT)
    resampling = Image.Resampling.LANCZOS if random.random() < 0.5 else Image.Resampling.BICUBIC
    return np.asarray(Image.fromarray(piece).resize((side, side), resampling), np.float32)


def recolour(picture: Levels, random: Random) -> Levels:
    """Few photographs have few colours, so half of the views get others."""
    if random.random() < 0.5:
        return picture
    saturation = 0 if random.random() < 0.15 else random.uniform(0.8, 2)
    matrix = (saturation * np.eye(3) + (1 - saturation) / 3)[random.permutation(3)]
    gain = random.uniform(0.7, 1.4)
    offset = np.full((3, 1), random.uniform(0, 200) * (1 - gain))
    return np.asarray(cv2.transform(picture, np.hstack([gain * matrix, offset])).clip(0, 255))


def as_photographed(picture: Levels, random: Random) -> Levels:
    """A photograph at its full size is a little soft and grainy, and that is no damage."""
    if random.random() < 0.3:
        picture = np.asarray(cv2.GaussianBlur(picture, (0, 0), random.uniform(0.35, 0.85)))
    if random.random() < 0.15:
        grain = cv2.GaussianBlur(random.standard_normal(picture.shape[:2], np.float32), (0, 0), 0.6)
        picture = picture + np.float32(random.uniform(1, 3) / grain.std()) * grain[..., None]
    return picture.clip(0, 255)


def in_parallel(make: Callable[[Any], Picture], subjects: Sequence[Any]) -> list[Picture]:
    def alone(subject: Any) -> Picture:
        cv2.setNumThreads(0)
        return make(subject)

    return list(DataLoader(subjects, batch_size=None, collate_fn=alone, **FORKED))


class Truths:
    def __init__(self, folder: Path) -> None:
        art, fonts, files = (
            sorted((folder / x).iterdir()) for x in ("art", "fonts", "photographs")
        )
        photographs = in_parallel(lambda path: np.asarray(Image.open(path).convert("RGB")), files)
        makers: dict[str, Callable[[Random], Picture]] = {
            "collages": lambda random: drawings.collage(random, photographs),
            "art": lambda random: on_backdrop(art[random.integers(len(art))], random),
            "screens": lambda random: drawings.screen(random, fonts),
            "shapes": drawings.shapes,
            "gradients": drawings.gradient,
        }
        self.pictures = {"photographs": photographs} | {
            kind: in_parallel(make, np.random.default_rng(seed).spawn(int(DRAWN * SHARES[kind])))
            for seed, (kind, make) in enumerate(makers.items())
        }

    def draw(self, side: int, random: Random) -> tuple[Levels, bool]:
        """A square, and whether it is artwork."""
        kind = random.choice(list(SHARES), p=list(SHARES.values()))
        picture = self.pictures[kind][random.integers(len(self.pictures[kind]))]
        square = recolour(view(picture, side, random), random)
        is_art = kind not in ("photographs", "collages")
        return (square if is_art else as_photographed(square, random)).round(), is_art
