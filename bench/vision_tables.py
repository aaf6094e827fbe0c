"""resize --antialias, and a batch prepared for a classifier, also beside Pillow and torchvision."""

import functools
import importlib.util
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from cpu import machine
from library import NHWC, Array, Device, GraphJob
from measure import Runner, Table, ms, race, times
from PIL import Image
from vision_rows import Row, photo

# What timm does for resnet18.a1_in1k.
SHORT, SIDE = 235, 224
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PREPARE = (
    f"resize --short {SHORT} --method cubic --antialias | crop --width {SIDE} --height {SIDE}"
    f" | normalize --mean {','.join(map(str, MEAN))} --std {','.join(map(str, STD))}"
    " --type f16 --layout chw"
)
BATCHES = (64, 500, 375), (32, 1920, 1080)  # pictures, width and height
LEVELS = ((np.arange(256) / 255 - np.c_[[*MEAN]]) / np.c_[[*STD]]).astype(np.float16)

Peer = Callable[[Array, Array], Array]


def batch_of(count: int, width: int, height: int) -> Array:
    wide = photo(max(width + 8 * count, 768), max(height, 512))
    return np.stack([wide[:height, 8 * i : 8 * i + width] for i in range(count)])


def kept_box(picture: Array) -> tuple[float, float, float, float]:
    """The left, top, right and bottom of what the crop keeps of a picture that lies flat."""
    height, width = picture.shape[:2]
    long = SHORT * width // height
    left, top = round((long - SIDE) / 2), round((SHORT - SIDE) / 2)
    across, down = width / long, height / SHORT
    return left * across, top * down, (left + SIDE) * across, (top + SIDE) * down


def shrink_by_opencv(picture: Array) -> Array:
    """Its only filter that antialiases, after a crop to whole pixels."""
    left, top, right, bottom = map(round, kept_box(picture))
    return cv2.resize(picture[top:bottom, left:right], (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def shrink_by_pillow(picture: Array) -> Array:
    image = Image.fromarray(picture)
    return np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BICUBIC, kept_box(picture)))


@functools.cache
def pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)


def prepare_by(shrink: Callable[[Array], Array], out: Array, batch: Array) -> Array:
    """Each thread takes whole pictures, and a table normalises them."""

    def prepare(share: range) -> None:
        for i in share:
            for c, plane in enumerate(cv2.split(shrink(batch[i]))):
                cv2.LUT(plane, LEVELS[c].view(np.uint16), out[i, c].view(np.uint16))

    threads = cv2.getNumThreads()
    shares = [range(first, len(batch), threads) for first in range(threads)]
    list((pool(threads).map if threads > 1 else map)(prepare, shares))
    return out


def prepare_by_torchvision(out: Array, batch: Array) -> Array:
    import torch
    from torchvision.transforms.v2 import functional

    torch.set_num_threads(1)
    mean, std = torch.tensor([MEAN, STD]).reshape(2, 3, 1, 1)
    scale, offset = 1 / 255 / std, -mean / std

    def prepare(i: int) -> None:
        picture = torch.from_numpy(batch[i]).permute(2, 0, 1)
        picture = functional.resize(picture, [SHORT], Image.Resampling.BICUBIC, antialias=True)
        picture = functional.center_crop(picture, [SIDE]).contiguous()
        torch.from_numpy(out[i]).copy_(picture.float().mul_(scale).add_(offset))

    list(pool(cv2.getNumThreads()).map(prepare, range(len(batch))))
    return out


def is_close(ours: Array, theirs: Array, mean: float) -> bool:
    return bool(np.abs(np.subtract(ours, theirs, dtype=np.float32)).mean() < mean)


def classifier_rows() -> list[Row]:
    return [
        Row(
            f"Feed a classifier, {count} of {width}x{height}",
            PREPARE,
            {"in": batch_of(count, width, height)},
            functools.partial(prepare_by, shrink_by_opencv),
            agrees=functools.partial(is_close, mean=0.15),
            batch=NHWC,
        )
        for count, width, height in BATCHES
    ]


def rows(width: int, height: int) -> list[Row]:
    def by_area(out: Array, picture: Array) -> Array:
        return cv2.resize(picture, out.shape[1::-1], out, interpolation=cv2.INTER_AREA)

    return [
        Row(
            f"resize --antialias to 0.3, {method}, u8 x{channels}",
            f"resize --scale 0.3 --antialias --method {method}",
            {"in": photo(width, height, channels)},
            by_area,
            agrees=functools.partial(is_close, mean=4),
        )
        for method, channels in [("linear", 3), ("cubic", 3), ("cubic", 1)]
    ]


def classifier_peers() -> Iterator[Table]:
    peers: dict[str, Peer] = {
        "OpenCV": functools.partial(prepare_by, shrink_by_opencv),
        "Pillow": functools.partial(prepare_by, shrink_by_pillow),
    }
    if importlib.util.find_spec("torchvision"):
        peers["torchvision"] = prepare_by_torchvision
    table = Table("cpu-classifier", ["ms", "sfumo", *peers, "Speed-up over the best"])
    device = Device("cpu", cv2.getNumThreads())
    for row in classifier_rows():
        job = GraphJob(device, row.pipeline, row.inputs, batch=row.batch)
        job()
        out = np.zeros_like(job.result())
        calls = [functools.partial(peer, out, row.inputs["in"]) for peer in peers.values()]
        for call in calls:
            row.check(job.result(), call())
        ours, *theirs = race([Runner(job), *map(Runner, calls)], 7)
        table.add(row.name, ms(ours), *map(ms, theirs), times(min(theirs) / ours))
    table.note(machine(cv2.getNumThreads()))
    yield table


SECTIONS = [classifier_peers]
