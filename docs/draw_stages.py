"""Draws the before-and-after pictures of stages.md. After `make test`:

PYTHONPATH=build/python .venv/bin/python docs/draw_stages.py
"""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

import sfumo

Array = NDArray[Any]

DOCS = Path(__file__).parent
WIDTH, HEIGHT, CAPTION, GAP = 256, 144, 18, 6
PAINT = " | calc --expr '[x*97 % 256, x*163 % 256, x*211 % 256]' --type u8"

# Each family has its kind of input, and its pipelines. A caption ends before any " | ".
FAMILIES = {
    "filters": ("clean", "blur --sigma 2", "sobel --dx 1 --delta 128 --type u8"),
    "morphology": ("speckled", "median --size 3", "morph --op open --size 9"),
    "bilateral": ("noisy", "bilateral --size 9 --sigma-color 60", "blur --size 9"),
    "colours": ("clean", "color --to hsv", "inrange --low 150,100,0"),
    "thresholds": ("grey", "threshold --method otsu", "clahe --limit 6 --tiles 4x2"),
    "warps": ("clean", "rotate --angle 15", "warp --matrix '1 .4 0;0 1.3 0;0 .003 1'"),
    "pads": ("clean", "pad --left 70 --top 40 --border wrap", "crop --width 128 --height 72"),
    "canny": ("clean", "canny --low 40 --high 120", "canny --low 300 --high 600"),
    "components": ("mask", "components --connectivity 4" + PAINT, "components" + PAINT),
    "resize": ("small", "resize --scale 4 --method nearest", "resize --scale 4"),
    "corners": ("clean", "corners", "corners --method harris --min-distance 4"),
}


def draw_inputs() -> dict[str, Array]:
    with tempfile.NamedTemporaryFile(suffix=".ppm") as file:
        subprocess.run([DOCS.parent / "build/draw_sample"], stdout=file, check=True)
        clean = sfumo.resize(file.name, width=WIDTH, method="area")
    random = np.random.default_rng(1)
    return {
        "clean": clean,
        "grey": sfumo.gray(clean),
        "mask": sfumo.threshold(sfumo.gray(clean), value=150),
        "small": sfumo.crop(clean, x=32, y=20, width=WIDTH // 4, height=HEIGHT // 4),
        "noisy": sfumo.convert(clean + random.normal(0, 16, clean.shape), type="u8"),
        "speckled": np.where(random.random((HEIGHT, WIDTH, 1)) < 0.05, np.uint8(255), clean),
    }


def show(pipeline: str, picture: Array) -> Image.Image:
    result = sfumo.Pipeline(pipeline)(picture)
    if not pipeline.startswith("corners"):
        return Image.fromarray(result)
    image = Image.fromarray(picture)
    for x, y, _ in result:
        ImageDraw.Draw(image).circle((x, y), 2, outline="red")
    return image


def main() -> None:
    inputs, font = draw_inputs(), ImageFont.load_default_imagefont()
    for family, (kind, *pipelines) in FAMILIES.items():
        sheet = Image.new("RGB", (3 * WIDTH + 2 * GAP, HEIGHT + CAPTION), "white")
        panels = [Image.fromarray(inputs[kind]), *(show(it, inputs[kind]) for it in pipelines)]
        for place, (caption, panel) in enumerate(zip(["input", *pipelines], panels, strict=True)):
            panel.thumbnail((WIDTH, HEIGHT))
            sheet.paste(panel, (place * (WIDTH + GAP), 0))
            corner = place * (WIDTH + GAP), HEIGHT + 3
            ImageDraw.Draw(sheet).text(corner, caption.split(" | ")[0], "black", font)
        sheet.save(DOCS / f"pictures/{family}.webp", quality=85, method=6)


if __name__ == "__main__":
    main()
