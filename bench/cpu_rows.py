"""Times rows of the CPU's filter tables, each in turns with its peers and its limit.

As a command it prints the rows whose names match: cpu_rows.py --avx2 --odd 'Gaussian 15, u8'
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Any

import cases
import cv2
from cases import Case
from library import Array, Device, Job
from limits import Peak, copy_of
from measure import CORES, REST, Runner, ms, race, times

# The peers read these as they load.
ONLY_AVX2 = {
    "OPENCV_CPU_DISABLE": "AVX512-SKX,AVX512-CLX,AVX_VNNI",
    "OPENCV_IPP": "avx2",
    "HL_TARGET": "x86-64-linux-sse41-avx-avx2-f16c-fma",
}


@dataclass
class Setting:
    threads: int = CORES
    rounds: int = 11
    odd: bool = False
    avx2: bool = False
    peers: bool = False  # beside OpenCV, for Gaussians: Halide, and in the plain setting libvips


@dataclass
class Timing:
    """In milliseconds, or 0 where not measured."""

    name: str
    ours: float
    copy: float
    arithmetic: float
    opencv: float
    halide: float
    vips: float

    def limit_cells(self) -> tuple[str, str]:
        limit, cause = max((self.copy, "copy"), (self.arithmetic, "peak"))
        return f"{ms(limit)}, {cause}", f"{limit / self.ours:.0%}"

    def over_halide(self) -> str:
        return times(self.halide / self.ours) if self.halide else ""


def gaussian_peers(case: Case, source: Array, setting: Setting) -> dict[str, Any]:
    import halide_gaussian  # these take long to load

    peers: dict[str, Any] = {"halide": halide_gaussian.Gaussian(case, source, setting.threads)}
    if not setting.odd and not setting.avx2:
        import vips_peer

        peers["vips"] = vips_peer.Gaussian(case, source, setting.threads)
    return peers


def time_row(case: Case, setting: Setting) -> Timing:
    cv2.setNumThreads(setting.threads)
    source = case.picture(*((3839 + case.narrower, 2161) if setting.odd else (3840, 2160)))
    device = Device("cpu:avx2" if setting.avx2 else "cpu", setting.threads)
    job, out = Job(device, case.pipeline, source), case.opencv(source, None)
    is_gaussian = case.pipeline.startswith("blur")
    peers = gaussian_peers(case, source, setting) if setting.peers and is_gaussian else {}
    products = {"floats": case.work.floats, "bytes": case.work.integers}
    peaks = {kind: Peak(kind, setting.threads, setting.avx2) for kind, n in products.items() if n}
    calls: dict[str, Callable[[], object]] = {
        "ours": job,
        "copy": copy_of(device, source.nbytes * case.work.read + out.nbytes),
        "opencv": lambda: case.opencv(source, out),
        **peaks,
        **{name: peer.run for name, peer in peers.items()},
    }
    medians = race([Runner(call) for call in calls.values()], setting.rounds, REST)
    taken = dict(zip(calls, medians, strict=True))
    result = job.result()
    case.check(result, source)
    for peer in peers.values():
        peer.check(result)
    arithmetic = sum(taken[k] * products[k] * out.size / peak.products for k, peak in peaks.items())
    others = (taken.get(name, 0) for name in ("opencv", "halide", "vips"))
    return Timing(case.name, taken["ours"], taken["copy"], arithmetic, *others)


def time_apart(*flags: str) -> list[Timing]:
    """The headline rows, in a process of their own."""
    command = [sys.executable, __file__, "--json", *flags]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return [Timing(*json.loads(line)) for line in printed.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", help="a regular expression (default: the headline)")
    parser.add_argument("--threads", type=int, default=CORES)
    parser.add_argument("--rounds", type=int, default=Setting.rounds)
    for flag in ("--odd", "--avx2", "--peers", "--json"):
        parser.add_argument(flag, action="store_true")
    options = vars(parser.parse_args())
    pattern, as_json, setting = options.pop("pattern"), options.pop("json"), Setting(**options)
    if setting.avx2 and not ONLY_AVX2.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | ONLY_AVX2)
    rows = cases.headline() + (cases.other_shapes() + cases.other_stages() if pattern else [])
    for row in (time_row(case, setting) for case in rows if re.search(pattern or "", case.name)):
        peers = {"OpenCV": row.opencv, "Halide": row.halide, "libvips": row.vips}
        ratios = [f"{name} {ms(t)} ({times(t / row.ours)})" for name, t in peers.items() if t]
        text = [row.name, f"{ms(row.ours)} ms", "limit {} ({})".format(*row.limit_cells()), *ratios]
        print(json.dumps(astuple(row)) if as_json else " | ".join(text), flush=True)


if __name__ == "__main__":
    main()
