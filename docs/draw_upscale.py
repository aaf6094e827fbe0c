"""Draws the README's comparison of upscalers. After `make test`:

PYTHONPATH=build/python .venv/bin/python docs/draw_upscale.py CUNET_FOLDER REAL_ESRGAN_GENERAL
"""

import io
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import sfumo

SIDE, CAPTION, GAP = 144, 18, 4
FONT = ImageFont.load_default(13)

# Each row's caption, picture, corner of the crop, scale, noise and JPEG quality.
ROWS = [
    ("2x, from JPEG 50", "astronaut", (152, 48), 2, 0, 50),
    ("2x, from noise of 12 levels", "chelsea", (104, 48), 2, 12, None),
    ("2x, from a scan as JPEG 75", "page", (0, 8), 2, 0, 75),
    ("4x, from a clean picture", "coffee", (280, 160), 4, 0, None),
]


def damaged(truth: Image.Image, scale: int, noise: int, quality: int | None) -> Image.Image:
    small = truth.resize((truth.width // scale, truth.height // scale), Image.Resampling.BICUBIC)
    levels = np.random.default_rng(1).normal(np.asarray(small), noise)
    small = Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))
    small.save(file := io.BytesIO(), "JPEG" if quality else "PNG", quality=quality)
    return Image.open(file)


def main(cunet: str, general: str) -> None:
    titles = "Lanczos", "cunet", "Real-ESRGAN general", "sfumo", "sfumo, best", "The original"
    step = SIDE + CAPTION + GAP
    sheet = Image.new(
        "RGB", (len(titles) * (SIDE + GAP) - GAP, CAPTION + len(ROWS) * step), "white"
    )
    draw = ImageDraw.Draw(sheet)
    for row, (caption, name, (x, y), scale, noise, quality) in enumerate(ROWS):
        truth = Image.open(str(files("skimage.data") / f"{name}.png")).convert("RGB")
        truth = truth.crop((0, 0, truth.width // 4 * 4, truth.height // 4 * 4))
        given = damaged(truth, scale, noise, quality)
        # Only cunet has to be told that there is damage.
        told = f"'{cunet}' --noise 1" if noise or quality else f"'{cunet}'"
        results = [
            Image.fromarray(
                sfumo.Pipeline(f"upscale --scale {scale} --model {model}")(np.asarray(given))
            )
            for model in (told, f"'{general}'", "fast", "best")
        ]
        shown = given.resize(truth.size, Image.Resampling.LANCZOS), *results, truth
        for column, (title, picture) in enumerate(zip(titles, shown, strict=True)):
            left = column * (SIDE + GAP)
            draw.text((left, 0), title, "black", FONT)
            sheet.paste(picture.crop((x, y, x + SIDE, y + SIDE)), (left, CAPTION + row * step))
        draw.text((0, CAPTION + row * step + SIDE + 1), caption, "dimgrey", FONT)
    sheet.save(Path(__file__).parent / "upscale.webp", lossless=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
