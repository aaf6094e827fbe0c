"""How close the built-in models come to the truth, from pictures that were shrunk and damaged."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files

import cv2
import numpy as np
from library import DATA, Array
from measure import Table
from PIL import Image
from product import read, upscaled

Damage = Callable[[Array], Array]

UNSEEN = "astronaut", "brick", "camera", "chelsea", "coffee", "coins", "ihc", "motorcycle_left"
OURS = "--model fast", "--model best"


def shrink(picture: Array, scale: int = 2) -> Array:
    size = picture.shape[1] // scale, picture.shape[0] // scale
    return np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BICUBIC))


def jpeg(picture: Array, quality: int) -> Array:
    file = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR_RGB))


def noisy(picture: Array, sigma: float) -> Array:
    return np.asarray(np.random.default_rng(0).normal(picture, sigma).round().clip(0, 255), "u1")


def soft(picture: Array, sigma: float) -> Array:
    return shrink(np.asarray(cv2.GaussianBlur(picture, (0, 0), sigma)))


def through_ffmpeg(options: str, name: str, truth: Array) -> Array:
    with tempfile.TemporaryDirectory() as folder:
        Image.fromarray(shrink(truth)).save(f"{folder}/in.png")
        for words in f"in.png {options} {name}", f"{name} out.png":
            command = ["ffmpeg", "-i", *words.split()]
            subprocess.run(command, cwd=folder, capture_output=True, check=True)
        return np.asarray(Image.open(f"{folder}/out.png").convert("RGB"))


def video(options: str) -> Damage:
    return partial(through_ffmpeg, f"-pix_fmt yuv420p -c:v {options}", "clip.mkv")


DAMAGE: dict[str, Damage] = {
    "Clean": shrink,
    "JPEG 80": lambda truth: jpeg(shrink(truth), 80),
    "JPEG 30": lambda truth: jpeg(shrink(truth), 30),
    "Noise": lambda truth: noisy(shrink(truth), 12),
    "Blur": lambda truth: soft(truth, 1.8),
    "H.264": video("libx264 -qp 32"),
    "Mixed": lambda truth: jpeg(noisy(soft(truth, 1.2), 5), 65),
}
FURTHER_DAMAGE: dict[str, Damage] = {
    "AV1": video("libaom-av1 -crf 40"),
    "Sharpened": partial(through_ffmpeg, "-vf format=yuv444p,unsharp=5:5:0.8", "sharp.png"),
}
UNSEEN_DAMAGE: dict[str, Damage] = {
    "HEVC": video("libx265 -qp 32"),
    "VP9": video("libvpx-vp9 -crf 45 -b:v 0"),
    "Theora": video("libtheora -q:v 4"),
    "MPEG-2": video("mpeg2video -q:v 8"),
    "JPEG 2000": partial(through_ffmpeg, "-c:v jpeg2000 -layer_rates 16", "picture.jp2"),
    "JPEG XL": partial(through_ffmpeg, "-distance 4", "picture.jxl"),
    "Dithered GIF": partial(
        through_ffmpeg, "-vf split[a][b];[a]palettegen=32[p];[b][p]paletteuse", "picture.gif"
    ),
    "Uniform noise": partial(through_ffmpeg, "-vf format=gbrp,noise=alls=30:allf=u", "noisy.png"),
}


def luma_psnr(result: Array, truth: Array) -> float:
    a, b = (
        np.round(each @ [65.481, 128.553, 24.966] / 255)[2:-2, 2:-2] for each in (result, truth)
    )
    return float(20 * np.log10(255 / np.sqrt(np.mean((a - b) ** 2))))


def score(options: str | None, damage: Damage, truths: list[Array]) -> float:
    """Of `upscale` with those options, or else of Lanczos."""

    def restore(given: Array, height: int, width: int) -> Array:
        if options is None:
            return np.asarray(cv2.resize(given, (width, height), interpolation=cv2.INTER_LANCZOS4))
        return upscaled(given, f"--width {width} --height {height} {options}")

    return float(np.mean([luma_psnr(restore(damage(x), *x.shape[:2]), x) for x in truths]))


def trimmed(picture: Array, multiple: int = 4) -> Array:
    return picture[tuple(slice(side - side % multiple) for side in picture.shape[:2])]


def unseen_pictures(multiple: int = 4) -> list[Array]:
    return [trimmed(read(files("skimage.data") / f"{name}.png"), multiple) for name in UNSEEN]


def set5() -> Iterator[Table]:
    table = Table("quality", ["Set5, 2x", *DAMAGE, "Mean of the damaged"])
    truths = [trimmed(read(path)) for path in (DATA / "sr-eval/Set5").glob("*_HR.png")]
    methods = {"Lanczos": None, "cunet": f"--model '{DATA / 'models/cunet'}'"} | {
        f"`{model}{strength}`": model + strength
        for model in OURS
        for strength in ("", " --strength 0")
    }
    for name, options in methods.items():
        scores = [score(options, damage, truths) for damage in DAMAGE.values()]
        table.add(name, *(f"{each:.2f}" for each in (*scores, np.mean(scores[1:]))))
    yield table


def gains(name: str, title: str, jobs: dict[str, Damage], truths: list[Array]) -> Table:
    table = Table(name, [title, "Lanczos", "`fast`", "`best`"])
    for job, damage in jobs.items():
        plain = score(None, damage, truths)
        table.add(job, f"{plain:.2f}", *(f"{score(x, damage, truths) - plain:+.2f}" for x in OURS))
    return table


def unseen() -> Iterator[Table]:
    yield gains("quality-unseen", "2x", DAMAGE | FURTHER_DAMAGE | UNSEEN_DAMAGE, unseen_pictures())


def scales() -> Iterator[Table]:
    def damaged(scale: int, quality: int, truth: Array) -> Array:
        return jpeg(shrink(truth, scale), quality)

    jobs: dict[str, Damage] = {f"1x, JPEG {each}": partial(damaged, 1, each) for each in (90, 30)}
    for scale in 3, 4, 6, 8:
        jobs[f"{scale}x, clean"] = partial(shrink, scale=scale)
        jobs[f"{scale}x, JPEG 60"] = partial(damaged, scale, 60)
    yield gains("quality-scales", "Ratio", jobs, unseen_pictures(24))


SECTIONS = [set5, unseen, scales]
