"""The headline chart, drawn from the tables in docs/performance.md."""

import re

PANELS = [
    ("cpu-filters", "times faster than OpenCV", "#2b7bba"),
    ("cpu-two-of-many", "times faster than OpenCV", "#2b7bba"),
    ("gpu-filters", "times faster than the best of NPP, OpenCV and CuPy", "#3d9a50"),
]
WIDTH, LABEL, BARS, ROW = 720, 240, 420, 20


def read_panel(document: str, name: str) -> tuple[str, list[tuple[str, float]]]:
    """The machine, which is the last sentence under the table, and each row's speed-up."""
    block = document.split(f"<!-- {name} -->")[1].split("<!-- end -->")[0]
    rows = re.findall(r"^\| (.*?) \|.* ([\d.]+)x \|$", block, re.M)
    machine = block.strip().rsplit(". ", 1)[-1].split(";")[0].rstrip(".")
    return machine, [(label, float(ratio)) for label, ratio in rows]


def draw(document: str) -> str:
    panels = []
    for name, claim, colour in PANELS:
        machine, rows = read_panel(document, name)
        panels.append((f"{machine}: {claim}", colour, rows))
    unit = BARS / max((ratio for *_, rows in panels for _, ratio in rows), default=1)
    parts, y = [], 0
    for title, colour, rows in panels:
        y += 2 * ROW
        top = y
        parts.append(f'<text x="12" y="{y - 10}" font-weight="bold">{title}</text>')
        for label, ratio in rows:
            parts += [
                f'<text x="{LABEL - 8}" y="{y + 13}" text-anchor="end">{label}</text>',
                f'<path d="M{LABEL} {y}h{ratio * unit:.0f}v16H{LABEL}z" fill="{colour}"/>',
                f'<text x="{LABEL + ratio * unit + 6:.0f}" y="{y + 13}">{ratio}x</text>',
            ]
            y += ROW
        parts.append(
            f'<path d="M{LABEL + unit:.0f} {top}V{y - 4}" stroke="#222" stroke-dasharray="3"/>'
        )
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 10}" '
        'font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
