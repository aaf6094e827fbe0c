"""Runs the benchmarks that this machine can, and rewrites their tables and the chart in docs/.

Name sections, such as cpu.filters or gpu, to run only those.
"""

import importlib
import re
import sys

import cases
import chart
from library import ROOT
from measure import Table

DOCUMENT = ROOT / "docs" / "performance.md"


def publish(table: Table) -> None:
    block = rf"(<!-- {table.name} -->\n).*?(<!-- end -->)"
    text, found = re.subn(
        block, lambda old: f"{old[1]}{table.markdown()}\n{old[2]}", DOCUMENT.read_text(), flags=re.S
    )
    if not found:
        raise LookupError(f"{DOCUMENT} has no block for {table.name}")
    DOCUMENT.write_text(text)


def main() -> None:
    on_gpu = (
        [
            "gpu",
            "graphs_gpu",
            "vision.on_gpu",
            "jobs.on_gpu",
            "gpu_networks",
            "community_gpu",
            "start",
            "folders",
            "video.on_gpu",
            "vulkan",
        ]
        if cases.device_name("cuda")
        else []
    )
    for name in sys.argv[1:] or [
        "cpu",
        "scaling",
        "graphs_cpu",
        "vision.on_cpu",
        "jobs.on_cpu",
        "vision_tables",
        "vision_corners",
        "volumes",
        "cpu_networks",
        "community",
        "product",
        "quality",
        "growth",
        "streaming",
        "video.on_cpu",
        "video.memory",
        "calls",
        *on_gpu,
    ]:
        module, _, only = name.partition(".")
        for section in importlib.import_module(module).SECTIONS:
            for table in section() if only in ("", section.__name__) else ():
                publish(table)
    (DOCUMENT.parent / "speed.svg").write_text(chart.draw(DOCUMENT.read_text()))


if __name__ == "__main__":
    main()
