"""HEIF files as phones lay them out, of pictures that FFmpeg has coded one by one."""

import struct
from dataclasses import dataclass

from pictures import save_png, tool


def box(kind, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), kind) + b"".join(parts)


def full_box(kind, *parts, version=0, flags=0):
    return box(kind, struct.pack(">I", version << 24 | flags), *parts)


def find(file, kind):
    start = file.index(kind) - 4
    return file[start : start + struct.unpack_from(">I", file, start)[0]]


def size(height, width):
    return full_box(b"ispe", struct.pack(">II", width, height))


@dataclass
class Item:
    kind: bytes
    data: bytes
    properties: tuple = ()
    hidden: bool = False
    content: bytes = b""


def coded(sfumo, pixels, *properties, hidden=False, layout="yuv420p", matrix=6, is_full=True):
    """The sides must be even, and at least 64."""
    save_png(sfumo.folder / "tile.png", pixels)
    name, levels = {1: "bt709", 6: "bt601", 9: "bt2020"}[matrix], "pc" if is_full else "tv"
    scale = f"scale=out_color_matrix={name}:out_range={levels}:flags=accurate_rnd,format={layout}"
    codec = "-c:v", "libx265", "-preset", "ultrafast", "-crf", 2, "-colorspace", matrix
    tool(sfumo, "ffmpeg", "-y", "-i", "tile.png", "-vf", scale, *codec, "tile.mp4")
    file = (sfumo.folder / "tile.mp4").read_bytes()
    known = find(file, b"hvcC"), size(*pixels.shape[:2])
    return Item(b"hvc1", find(file, b"mdat")[8:], (*known, *properties), hidden)


def codes(primaries, transfer, matrix, is_full=True):
    return box(b"colr", b"nclx", struct.pack(">3HB", primaries, transfer, matrix, is_full << 7))


def grid(rows, columns, height, width, *properties):
    """Its size comes last, as Sony has it."""
    layout = struct.pack(">4B2H", 0, 0, rows - 1, columns - 1, width, height)
    return Item(b"grid", layout, (*properties, size(height, width)))


def heif(items, references=(), primary=1):
    """Items count from 1. A reference is a kind, the item that it is from, and those it is to."""
    numbered = list(enumerate(items, 1))
    count = struct.pack(">H", len(items))
    entries, links, places, properties, data = [], [], [], [], b""
    start = box(b"ftyp", b"heic\0\0\0\0mif1MiHEMiPrmiafMiHBheic")
    for number, item in numbered:
        name = struct.pack(">HH4sx", number, 0, item.kind) + item.content
        entries.append(full_box(b"infe", name, version=2, flags=item.hidden))
        indices = [128 + len(properties) + n + 1 for n in range(len(item.properties))]
        links.append(struct.pack(">HB", number, len(indices)) + bytes(indices))
        properties += item.properties
        offset = len(start) + 8 + len(data)
        places.append(struct.pack(">3H2I", number, 0, 1, offset, len(item.data)))
        data += item.data
    arrows = [
        box(kind, struct.pack(f">{len(to) + 2}H", source, len(to), *to))
        for kind, source, to in references
    ]
    meta = full_box(
        b"meta",
        full_box(b"hdlr", bytes(4), b"pict", bytes(13)),
        full_box(b"pitm", struct.pack(">H", primary)),
        full_box(b"iinf", count, *entries),
        full_box(b"iref", *arrows),
        box(b"iprp", box(b"ipco", *properties), full_box(b"ipma", bytes(2), count, *links)),
        full_box(b"iloc", b"\x44\0", count, *places),
    )
    # The data follows, so each offset moves by the size of what describes it.
    for place in places:
        number, _, _, offset, length = struct.unpack(">3H2I", place)
        meta = meta.replace(place, struct.pack(">3H2I", number, 0, 1, offset + len(meta), length))
    return start + meta + box(b"mdat", data)
