"""Gathers the training pictures and fonts into one folder.

    python training/sources.py PHOTOGRAPHS FOLDER

PHOTOGRAPHS holds the Kodak and CLIC pictures. The rest comes from Debian 13's packages.
docs/models.md lists each source's licence.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

GIVEN = {f"kodak{n:02}" for n in range(1, 25)} | {f"clic{n:02}" for n in range(41)}
HELD_OUT = {"kodak05", "kodak23", "clic07", "clic21", "clic33"}
LONG_SIDE = 1200  # shrinking so far leaves nothing of a wallpaper's JPEG
DRAWINGS = 400

# Lomiri's other wallpapers are under a share-alike licence.
WALLPAPERS = {
    "budgie-backgrounds": ["*.jpg"],
    "lomiri-wallpapers-16.04": [
        f"*_by_{author}*.jpg"
        for author in ("Aitzol", "freespace", "Clements", "Abhishek", "Jakkub")
    ],
}
FONTS = {"fonts-dejavu-core": ["*Sans.ttf", "*Serif.ttf", "*SansMono.ttf", "*Sans-Bold.ttf"]}


def unpack(package: str, patterns: list[str], scratch: Path) -> list[Path]:
    subprocess.run(["apt-get", "download", package], cwd=scratch, check=True)
    subprocess.run(["dpkg", "-x", *scratch.glob(f"{package}_*.deb"), scratch / package], check=True)
    found = (path for pattern in patterns for path in (scratch / package).rglob(pattern))
    return sorted(path for path in found if not path.is_symlink())


def shrink(path: Path, side: int, mode: str, folder: Path) -> None:
    picture = Image.open(path).convert(mode)
    picture.thumbnail((side, side), Image.Resampling.LANCZOS, reducing_gap=None)
    picture.save(folder / f"{path.stem}.webp", lossless=True, quality=20)


def is_detailed_drawing(path: Path) -> bool:
    return 20_000 < path.stat().st_size < 60_000 and 400 <= min(Image.open(path).size) <= 1200


def main(given: Path, folder: Path) -> None:
    photographs, art, fonts = (folder / name for name in ("photographs", "art", "fonts"))
    for each in photographs, art, fonts:
        each.mkdir(parents=True, exist_ok=True)
    for stem in sorted(GIVEN - HELD_OUT):
        shutil.copyfile(given / f"{stem}.webp", photographs / f"{stem}.webp")
    with tempfile.TemporaryDirectory() as name:
        for package, patterns in WALLPAPERS.items():
            for path in unpack(package, patterns, Path(name)):
                shrink(path, LONG_SIDE, "RGB", photographs)
        for package, patterns in FONTS.items():
            for path in unpack(package, patterns, Path(name)):
                shutil.copy(path, fonts)
        clips = list(filter(is_detailed_drawing, unpack("openclipart-png", ["*.png"], Path(name))))
        for path in clips[:: max(len(clips) // DRAWINGS, 1)][:DRAWINGS]:
            shrink(path, 800, "RGBA", art)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
