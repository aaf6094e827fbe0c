"""The five jobs in examples/, beside their OpenCV twins on all the cores."""

import runpy
import sys
from collections.abc import Iterator
from typing import Any

import cases
import cv2
import numpy as np
import vision
from cpu import machine
from library import BUILD, DEVICE, HOST, NHWC, ROOT, Array, Device, GraphJob
from measure import CORES, REST, Runner, Table, ms, race, times
from vision_rows import Row, photo
from vision_tables import classifier_rows

sys.path.append(str(BUILD / "python"))
TWINS = runpy.run_path(str(ROOT / "tests/twins.py"))


def example(name: str) -> dict[str, Any]:
    return runpy.run_path(str(ROOT / f"examples/{name}.py"))


def cells(pages: int, side: int) -> Array:
    """Soft bright spots, a thousand on each megapixel, under noise."""
    random = np.random.default_rng(1)
    spots = (random.random((pages * side, side), np.float32) < 1e-3).astype(np.float32)
    light = 2000 + cv2.GaussianBlur(spots, (0, 0), 3) * 6e5 + random.normal(0, 300, spots.shape)
    return np.clip(light, 0, 65535).astype(np.uint16).reshape(pages, side, side)


def nearly_same(ours: Array, theirs: Array) -> bool:
    return bool(np.mean(np.abs(ours - theirs.astype(np.int16)) > 1) < 1e-3)


def same_table(ours: Array, theirs: Array) -> bool:
    return np.array_equal(*map(TWINS["in_order"], (ours[: len(theirs)], theirs)))


def rows() -> list[Row]:
    width, height = vision.CPU_SIZE
    frame, twin = photo(width, height), TWINS["Twin"]
    before = frame.copy()
    before[500:1500, 1000:2500] = frame[508:1508, 990:2490]
    scan, lanes = example("scan_document"), example("find_lanes")
    view = scan["find_view"]([(1100, 60), (2650, 110), (2800, 2100), (950, 2050)])
    return [
        Row(
            "Scan a document, 4K to A4",
            scan["GRAPH"],
            {"in": frame, "view": view},
            twin().scan_document,
            agrees=nearly_same,
        ),
        Row(
            "Count cells, 8 of 1024x1024",
            example("count_cells")["GRAPH"],
            {"in": cells(8, 1024)},
            twin().count_cells,
            agrees=lambda ours, theirs: all(map(same_table, ours, theirs)),
            batch=NHWC,
        ),
        Row(
            "Find lane marks, 4K",
            lanes["GRAPH"],
            {"in": frame, **lanes["look_ahead"](width, height)},
            twin().find_lanes,
            agrees=nearly_same,
        ),
        *classifier_rows(),
        Row(
            "Detect motion, 4K",
            example("detect_motion")["GRAPH"],
            {"in": frame, "before": before},
            twin().detect_motion,
            agrees=same_table,
        ),
    ]


def compare(name: str, device: Device, memory: int = HOST, sets: int = 1) -> Table:
    table = Table(name, ["Job, ms", "sfumo", "OpenCV", "Speed-up"])
    cv2.setNumThreads(CORES)
    for row in rows():
        job = GraphJob(device, row.pipeline, row.inputs, memory, sets, row.batch)
        peer = vision.checked_peer(row, vision.result_of(job, row))
        ours, theirs = race([Runner(job, device.finish), Runner(peer)], 11, REST)
        table.add(row.name, ms(ours), ms(theirs), times(theirs / ours))
    return table


def on_cpu() -> Iterator[Table]:
    table = compare("cpu-jobs", Device("cpu", CORES))
    table.note(machine())
    yield table


def on_gpu() -> Iterator[Table]:
    table = compare("gpu-jobs", Device("cuda"), DEVICE, vision.SETS)
    table.note(f"{cases.device_name('cuda')}, with the data on the card. {machine()}")
    yield table


SECTIONS = [on_cpu, on_gpu]
