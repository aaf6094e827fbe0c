"""What a call costs from Python, beside cv2.GaussianBlur and the C library."""

import importlib
import sys
from collections.abc import Iterator

import cases
import cv2
import numpy as np
from cpu import machine
from library import BUILD, Device, Job
from measure import CORES, REST, Runner, Table, ms, race, times

sys.path.insert(0, str(BUILD / "python"))
sfumo = importlib.import_module("sfumo")


def add_row(table: Table, width: int, height: int, kind: str, channels: int, size: int) -> None:
    source = cases.noise(width, height, kind, channels)
    text = f"blur --size {size}"
    pipeline, job = sfumo.Pipeline(text), Job(Device("cpu", CORES), text, source)
    runners = [
        Runner(lambda: sfumo.blur(source, size=size)),
        Runner(lambda: pipeline(source)),
        Runner(job),
        Runner(lambda: cv2.GaussianBlur(source, (size, size), 0)),
    ]
    results = race(runners, 21, REST)
    np.testing.assert_allclose(pipeline(source), cv2.GaussianBlur(source, (size, size), 0), 1e-5)
    name = f"{width}x{height} {kind}x{channels}, {size} taps"
    table.add(name, *(ms(1e3 * each) for each in results), times(results[-1] / results[0]))


def gaussians() -> Iterator[Table]:
    cv2.setNumThreads(CORES)
    head = ["Microseconds", "`sfumo.blur`", "`Pipeline`", "C", "OpenCV", "Speed-up of `blur`"]
    table = Table("python-calls", head)
    for kind, channels in ("u8", 1), ("u8", 3), ("f32", 1):
        for size in 3, 5, 15:
            add_row(table, 64, 64, kind, channels, size)
    add_row(table, 1920, 1080, "u8", 3, 5)
    add_row(table, 3840, 2160, "u8", 3, 15)
    table.note(machine())
    yield table


SECTIONS = [gaussians]
