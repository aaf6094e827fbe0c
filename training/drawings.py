"""Line art, text, gradients and collages to train on, each made from a seed."""

import string
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Picture = NDArray[np.uint8]
SIDE = 384
FINE = 3  # shapes are drawn this much larger, and averaged down


def colour(random: np.random.Generator) -> tuple[int, int, int]:
    kind = random.random()
    grey = random.choice([0, 255, int(random.integers(256))])
    red, green, blue = [grey] * 3 if kind < 0.4 else random.integers(0, 256, 3)
    return int(red), int(green), int(blue)


def curve(random: np.random.Generator, closed: bool) -> NDArray[np.int32]:
    """Corners, rounded by cutting them off again and again, or left sharp."""
    size = SIDE * FINE
    points = random.uniform(0, size, 2) + random.normal(
        0, size * random.uniform(0.02, 0.2), (random.integers(3, 8), 2)
    )
    for _ in range(random.choice([0, 4, 4])):
        following = np.roll(points, -1, 0)
        points = np.stack([3 * points + following, points + 3 * following], 1).reshape(-1, 2) / 4
        points = points if closed else points[:-2]
    return points.astype(np.int32)


def gradient(random: np.random.Generator, side: int = SIDE) -> Picture:
    knots, spread = int(random.integers(2, 5)), 10 ** random.uniform(0.3, 2)
    colours = random.normal(colour(random), spread, (knots, knots, 3)).astype(np.float32)
    smooth = cv2.resize(colours, (side, side), interpolation=cv2.INTER_CUBIC)
    return np.asarray(smooth.round().clip(0, 255), np.uint8)


def backdrop(random: np.random.Generator, side: int) -> Picture:
    if random.random() < 0.4:
        return gradient(random, side)
    return np.full((side, side, 3), colour(random), np.uint8)


def shapes(random: np.random.Generator) -> Picture:
    canvas: Any = backdrop(random, SIDE * FINE)
    ink, filled = colour(random), random.random() < 0.5
    for _ in range(random.integers(25, 90)):
        closed = filled and random.random() < 0.6
        points = [curve(random, closed)]
        if closed:
            cv2.fillPoly(canvas, points, colour(random), cv2.LINE_AA)
        if not closed or random.random() < 0.6:
            cv2.polylines(
                canvas, points, closed, ink, int(random.integers(2, 4 * FINE)), cv2.LINE_AA
            )
    return np.asarray(cv2.resize(canvas, (SIDE, SIDE), interpolation=cv2.INTER_AREA), np.uint8)


def screen(random: np.random.Generator, fonts: list[Path]) -> Picture:
    """Panels and rules on whole pixels, with lines of text."""
    paper, is_print = int(random.integers(200, 300)), random.random() < 0.4
    image = Image.new("RGB", (SIDE, SIDE), (min(paper, 255),) * 3 if is_print else colour(random))
    draw, top = ImageDraw.Draw(image), 0
    letters = list(
        string.ascii_lowercase * 3 + string.ascii_uppercase + string.digits + " .,:/()" * 3
    )
    while top < SIDE:
        size, left = int(random.integers(16, 56)), int(random.integers(-20, SIDE // 4))
        if not is_print and random.random() < 0.4:
            box = left - 6, top - 2, left + int(random.integers(40, SIDE)), top + 3 * size
            draw.rectangle(box, colour(random), colour(random), int(random.integers(0, 5)))
        font = ImageFont.truetype(fonts[random.integers(len(fonts))], size)
        ink = (max(int(random.integers(-40, 80)), 0),) * 3 if is_print else colour(random)
        draw.text((left, top), "".join(random.choice(letters, 60)), ink, font)
        top += int(size * random.uniform(1.1, 1.8))
    return np.asarray(image)


def collage(random: np.random.Generator, photographs: list[Picture]) -> Picture:
    """Shapes cut from photographs: real textures, and more edges than the photographs have."""

    def scrap() -> NDArray[np.float32]:
        photograph = photographs[random.integers(len(photographs))]
        side = min(*photograph.shape[:2], int(random.integers(SIDE // 2, 2 * SIDE)))
        top, left = (random.integers(length - side + 1) for length in photograph.shape[:2])
        piece = photograph[top : top + side, left : left + side]
        method = cv2.INTER_AREA if side > SIDE else cv2.INTER_CUBIC
        texture = cv2.resize(piece, (SIDE, SIDE), interpolation=method).astype(np.float32)
        tint = np.full_like(texture, colour(random))
        return np.asarray(texture + random.choice([0, 0.5, 0.85]) * (tint - texture), np.float32)

    canvas: Any = scrap()
    softness = random.uniform(0.3, 0.9)
    for _ in range(random.integers(4, 10)):
        fine = np.zeros((SIDE * FINE, SIDE * FINE), np.uint8)
        for _ in range(random.integers(2, 12)):
            points = [curve(random, closed := random.random() < 0.6)]
            if closed:
                cv2.fillPoly(fine, points, (255,))
            else:
                cv2.polylines(fine, points, False, (255,), int(random.integers(3, 10 * FINE)))
        mask = cv2.resize(fine, (SIDE, SIDE), interpolation=cv2.INTER_AREA) / np.float32(255)
        canvas += cv2.GaussianBlur(mask, (0, 0), softness)[..., None] * (scrap() - canvas)
    return np.asarray(canvas.round(), np.uint8)
