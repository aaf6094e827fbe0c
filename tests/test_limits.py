"""Each row of docs/limits.md, and headers that promise more than their files hold.

All run in 1 GiB of address space, so a refusal must come before the memory is asked for.
"""

import io
import json
import os
import resource
import struct
import zlib

import numpy as np
import onnx
import pytest
from graphs import Graph
from PIL import Image
from test_files import COPY

SIDE = 2**24
PIXELS = "is more than 4294967296 pixels"
SIDES = f"sides must be from 1 to {SIDE}"
OVERSTATED = "truncated, or its header promises too many pixels"


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))


def refuses(sfumo, *words, saying, status=1, output="out.npy"):
    words = (*words, "-o", output, "--device", "cpu", "--threads", 1)
    sfumo.fails(*words, status=status, saying=saying, preexec_fn=cap, timeout=60)


def save(sfumo, name, content, size=0):
    """Zeros, which take no room on disk, fill the file to `size`."""
    (sfumo.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    os.truncate(sfumo.folder / name, max(size, len(content)))
    return name


def cases(table):
    return pytest.mark.parametrize("case", table.values(), ids=table.keys())


# ---- Pictures ----


def encoded(kind, mode="RGB", **settings):
    noise = np.random.default_rng(1).integers(0, 256, (32, 48, 4), np.uint8)
    Image.fromarray(noise).convert(mode).save(file := io.BytesIO(), kind, **settings)
    return file.getvalue()


def patched(content, landmark, distance, new):
    at = content.index(landmark) + distance
    return content[:at] + new + content[at + len(new) :]


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(width, height, *chunks, depth=8, colour=2, interlace=0, pixels=None):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlace))
    pixels = pixels or [zlib.compress(bytes(4))]
    body = [*chunks, *(chunk(b"IDAT", part) for part in pixels), chunk(b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + header + b"".join(body)


def jpeg(width, height, progressive=False):
    frame = b"\xff\xc2" if progressive else b"\xff\xc0"
    content = encoded("JPEG", progressive=progressive)
    return patched(content, frame, 5, struct.pack(">HH", height, width))


def jpeg_with_scans(count):
    content = encoded("JPEG", "L", progressive=True)
    empty = b"\xff\xda\x00\x08\x01\x01\x00\x01\x3f\x00"
    return content[:-2] + b"\xff\xfe\x00\x04\xff\xd9" + empty * count + content[-2:]


def webp_canvas(width, height):
    second = Image.new("RGB", (48, 32))
    content = encoded("WEBP", save_all=True, append_images=[second])
    size = b"".join((side - 1).to_bytes(3, "little") for side in (width, height))
    return patched(content, b"VP8X", 12, size)


def lossy_webp(side, mode):
    content = patched(encoded("WEBP", mode), b"\x9d\x01\x2a", 3, struct.pack("<HH", side, side))
    canvas = (side - 1).to_bytes(3, "little") * 2
    return patched(content, b"VP8X", 12, canvas) if mode == "RGBA" else content


def tiff(width, height, compression=1, *, colour=2, tile=0, big=False, data=bytes(99), **changes):
    """One strip or tile. `changes` are further tags, as in t277=3."""
    tags = {256: width, 257: height, 258: 8, 259: compression, 262: colour}
    tags |= {277: 3 if colour == 2 else 1}
    tags |= {322: tile, 323: tile, 324: 512, 325: len(data)} if tile else {273: 512, 279: len(data)}
    tags |= {int(name[1:]): value for name, value in changes.items()}
    start = (
        struct.pack("<2sHHHQQ", b"II", 43, 8, 0, 16, len(tags))
        if big
        else struct.pack("<2sHIH", b"II", 42, 8, len(tags))
    )
    entry = struct.Struct("<HHQQ" if big else "<HHII")
    entries = b"".join(entry.pack(tag, 4, 1, tags[tag]) for tag in sorted(tags))
    return (start + entries).ljust(512, b"\0") + data


def npy(*shape):
    header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


TIFF_CODECS = {"plain": 1, "lzw": 5, "jpeg": 7, "deflate": 8, "packbits": 32773, "zstd": 50000}

PICTURES = {
    "png pixels": (png(70000, 70000), PIXELS),
    "png side": (png(SIDE + 1, 1), SIDES),
    "png longest side": (png(2**31 - 1, 1, depth=16, colour=6), SIDES),
    "png lies": (png(30000, 30000), OVERSTATED),
    "png interlaced lies": (png(30000, 30000, interlace=1), OVERSTATED),
    "png bits lie": (png(60000, 60000, depth=1, colour=0), OVERSTATED),
    "png chunk lies": (png(1, 1, b"\x7f\xff\xff\xfftEXt"), "damaged PNG"),
    "png exif lies": (png(1, 1, b"\x7f\xff\xff\xffeXIf"), "damaged PNG"),
    "jpeg side": (jpeg(65501, 1), "65500"),
    "jpeg lies": (jpeg(65500, 65500), OVERSTATED),
    "jpeg progressive lies": (jpeg(30000, 30000, progressive=True), OVERSTATED),
    "jpeg arithmetic has no end": (
        patched(jpeg(30000, 30000), b"\xff\xc0", 1, b"\xc9")[:-2],
        OVERSTATED,
    ),
    "jpeg scans": (jpeg_with_scans(500), "more than 500 scans"),
    "webp side": (webp_canvas(60000, 60000), "sides are at most 16383"),
    "webp lies": (lossy_webp(16383, "RGB"), OVERSTATED),
    "webp with alpha lies": (lossy_webp(16383, "RGBA"), OVERSTATED),
    "webp length lies": (patched(encoded("WEBP"), b"RIFF", 4, b"\0\0\0\x7f"), "truncated"),
    "tiff pixels": (tiff(70000, 70000), PIXELS),
    "tiff side": (tiff(SIDE + 1, 1), SIDES),
    **{f"tiff {name} lies": (tiff(30000, 30000, n), OVERSTATED) for name, n in TIFF_CODECS.items()},
    "tiff fax lies": (tiff(60000, 60000, 4, colour=0, t258=1), OVERSTATED),
    "tiff count lies": (tiff(30000, 30000, 8, t279=2**31), OVERSTATED),
    "tiff strips lie": (tiff(30000, 30000, 8, t278=1), OVERSTATED),
    "tiff tile lies": (tiff(16, 16, 8, tile=32768), OVERSTATED),
    "tiff samples lie": (tiff(200, 200, 8, t277=65535), OVERSTATED),
    "bigtiff lies": (tiff(60000, 60000, 8, big=True), OVERSTATED),
    "pnm pixels": (b"P5 70000 70000 255 ", PIXELS),
    "pnm side": (b"P5 99999999999999999999 1 255 ", SIDES),
    **{f"p{n} lies": (b"P%d 60000 60000 1 1" % n, "truncated") for n in range(1, 7)},
    "pam lies": (b"P7\nWIDTH 30000\nHEIGHT 30000\nDEPTH 4\nMAXVAL 255\nENDHDR\n", "truncated"),
    "pam channels": (b"P7\nWIDTH 1\nHEIGHT 1\nDEPTH 257\nMAXVAL 255\nENDHDR\n12345", "most is 256"),
    "npy lies": (npy(30000, 30000, 3), "truncated"),
    "npy header lies": (b"\x93NUMPY\2\0\xff\xff\xff\xff{", "truncated in its header"),
    "npy axes": (npy(*[1] * 9) + b"1", "more than 8 axes"),
    "npy bytes": (npy(2**24, 2**24, 2), "2^48 bytes"),
    # Too long to be read into the memory.
    "long png": (png(70000, 70000), PIXELS, 2**31),
    "long pnm": (b"P5 70000 70000 255 ", PIXELS, 70000**2 + 19),
    "long tiff": (tiff(70000, 70000, colour=1, big=True), PIXELS, 70000**2 + 512),
    "long pnm lies": (b"P6 30000 30000 255 ", "truncated", 2**31),
    "long npy lies": (npy(30000, 30000, 3), "truncated", 2**31),
    "long tiff lies": (tiff(30000, 30000), OVERSTATED, 2**31),
    "long and no picture": (b"text", "not a PNG", 2**31),
}


@cases(PICTURES)
def test_pictures(sfumo, case):
    content, saying, *size = case
    refuses(sfumo, *COPY, save(sfumo, "input", content, *size), saying=saying)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "TIFF", "PPM"])
def test_max_pixels(sfumo, kind):
    name = save(sfumo, "input", encoded(kind))
    refuses(sfumo, *COPY, name, "--max-pixels", 1535, saying="48x32 is more than 1535 pixels")
    sfumo(*COPY, name, "--max-pixels", 1536, "-o", "out.npy")


@pytest.mark.parametrize(
    ("shape", "output", "saying"),
    [
        ((1, 16384), "a.webp", "at most 16383"),
        ((65501, 1), "a.jpg", "at most 65500"),
        ((1, SIDE + 1), "a.png", f"at most {SIDE}"),
    ],
)
def test_sides_of_outputs(sfumo, shape, output, saying):
    name = save(sfumo, "in.npy", npy(*shape), 2 * SIDE)
    refuses(sfumo, *COPY, name, saying=saying, output=output)


@pytest.mark.parametrize(
    ("name", "side"), [("a.png", 2**20), ("a.tif", 2**20), ("a.jpg", 65500), ("a.webp", 16383)]
)
def test_long_sides_are_read_back(sfumo, name, side):
    sfumo(*COPY, save(sfumo, "in.npy", npy(1, side), 2 * side), "-o", name)
    sfumo(*COPY, name, "-o", "out.npy")
    assert np.load(sfumo.folder / "out.npy").shape[:2] == (1, side)


@pytest.mark.parametrize(
    ("kind", "mode", "settings"),
    [
        ("PNG", "L", {"compress_level": 9}),
        ("JPEG", "L", {"progressive": True}),
        ("WEBP", "L", {"quality": 0, "method": 0}),
        *(
            ("TIFF", mode, {"compression": name, "strip_size": 2**30})
            for mode, names in [
                (
                    "L",
                    ["raw", "packbits", "tiff_lzw", "tiff_adobe_deflate", "jpeg", "lzma", "zstd"],
                ),
                ("1", ["tiff_ccitt", "group3", "group4"]),
            ]
            for name in names
        ),
    ],
    ids=lambda value: value.get("compression", "") if isinstance(value, dict) else value,
)
def test_blank_pictures_are_not_taken_for_lies(sfumo, kind, mode, settings):
    Image.new(mode, (2048, 2047)).save(sfumo.folder / "input", kind, **settings)
    sfumo("slice", "--index=-1:", "input", "-o", "out.npy")
    assert not np.load(sfumo.folder / "out.npy").any()


@pytest.mark.parametrize(
    "header", [b"P5 8192 8192 255 ", npy(8192, 8192), tiff(8192, 8192, colour=1, data=b"")]
)
def test_long_files_that_are_whole(sfumo, header):
    name = save(sfumo, "input", header, len(header) + 2**26)
    sfumo("slice", "--index=-1:", name, "-o", "out.npy")
    assert np.load(sfumo.folder / "out.npy").shape == (1, 8192)


def test_png_text_is_not_inflated(sfumo):
    text = chunk(b"zTXt", b"a\0\0" + zlib.compress(b"a" * 7_000_000))
    name = save(sfumo, "a.png", png(1, 1, *[text] * 900, chunk(b"prVt", bytes(9_000_000))))
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
    sfumo(*COPY, name, "-o", "out.npy", "--device", "cpu", "--threads", 1, preexec_fn=cap)
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt - before < 50_000


@pytest.mark.parametrize(
    ("header", "saying"),
    [
        ("W70000 H70000", PIXELS),
        (f"W{SIDE + 1} H1", f"from 1 to {SIDE}"),
        ("W30000 H30000 C444p16", "frame 1: it is truncated"),
        ("W2 H2 X" + "x" * 9999, "whole header"),
    ],
    ids=["pixels", "side", "lies", "endless"],
)
def test_video(sfumo, header, saying):
    name = save(sfumo, "in.y4m", f"YUV4MPEG2 {header}\nFRAME\n123456")
    refuses(sfumo, *COPY, name, saying=saying, output="out.y4m")


# ---- Pipelines and kernels ----

PIPELINES = {
    "result's pixels": ("resize --width 70000 --height 70000", 1, PIXELS),
    "long tables": ("resize --width 16000000 --height 16000000", 1, PIXELS),
    "long upscaled tables": ("upscale --width 16000000 --height 1000", 1, PIXELS),
    "upscaled side": ("resize --width 20000 --height 1 | upscale --scale 1024", 1, str(SIDE)),
    "result's side": ("resize --scale 400000", 1, str(SIDE)),
    "box": ("box --size 4097", 2, "4095"),
    "blur": ("blur --size 4097", 2, "4095"),
    "sigma": ("blur --sigma 1e6", 2, "4095"),
    "separable": ("sepfilter --kx '" + "1 " * 4096 + "'", 2, "4095"),
    "filter": ("filter --kernel '" + "1 " * 128 + ";" + "1 " * 128 + "'", 2, "127"),
    "stages": ("gray|" * 4096 + "gray", 2, "at most 4096 stages"),
    "scale": ("upscale --scale 1025", 2, "1024"),
}


@cases(PIPELINES)
def test_pipelines(sfumo, picture, case):
    text, status, saying = case
    refuses(sfumo, "run", text, "picture.npy", status=status, saying=saying)


def test_channels(sfumo):
    refuses(
        sfumo, "box", "--size", 3, save(sfumo, "in.npy", npy(9, 9, 257), 99999), saying="channels"
    )


KERNELS = {
    "bytes": ("1", 1, "under 2 MiB", 2**31),
    "taps": (("1 " * 128 + "\n") * 128, 2, "127"),
    "one row": ("1 " * (2**20 - 1), 2, "127"),
    "only words": ("a " * (2**20 - 1), 1, "'a' is not a finite number"),
    "npy taps": (npy(1400, 1400), 2, "127", 2**21 - 1),
    "npy lies": (npy(30000, 30000), 1, "truncated"),
}


@cases(KERNELS)
def test_kernel_files(sfumo, picture, case):
    content, status, saying, *size = case
    name = save(sfumo, "kernel", content, *size)
    refuses(sfumo, "filter", "--kernel", f"@{name}", "picture.npy", status=status, saying=saying)


# ---- Models ----


def serialised(build):
    g = Graph([1, 3, "h", "w"])
    return g.model(build(g)).SerializeToString()


def weights(*shape, **external):
    def build(g):
        output = g.conv("x", 3, 3, 1)
        tensor = g.constants[0]
        tensor.dims[:] = shape
        for key, value in external.items():
            tensor.external_data.add(key=key, value=str(value))
            tensor.data_location = onnx.TensorProto.EXTERNAL
            tensor.ClearField("raw_data")
        return output

    return serialised(build)


def field(number, content):
    """A protocol buffer's field, with its length in five bytes."""
    length = bytes(len(content) >> shift & 127 | (shift < 28) << 7 for shift in range(0, 35, 7))
    return bytes([number << 3 | 2]) + length + content


def nested_graphs(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(5, field(6, graph)))
    return field(7, graph)


def ncnn(*layers):
    return f"7767517\n{len(layers) + 1} 9\nInput in 0 1 x\n" + "\n".join(layers)


LAYER = {"nInputPlane": 3, "nOutputPlane": 3, "kW": 1, "kH": 1, "weight": [[[[1]]] * 3] * 3}

MODELS = {
    "onnx bytes": (b"\x08", "under 2048 MiB", 2**31),
    "onnx operators": (field(7, b"\n\0" * 65537), "more than 65536 operators"),
    "onnx operators beyond memory": (field(7, b"\n\0" * 9_000_000), "more than 65536 operators"),
    "onnx nesting": (nested_graphs(5000), "has no input"),
    "onnx length lies": (b"\x3a\xff\xff\xff\xff\x07", "not a whole ONNX model"),
    "onnx shape lies": (weights(2**15, 2**15, 1, 1), "promises 1073741824 numbers, but it holds 9"),
    "onnx array": (weights(2**30 + 1, location="m.bin"), "more than 2^30 numbers"),
    "onnx axes": (weights(*[1] * 8, 9), "the most is 8"),
    "external shape lies": (weights(2**30, location="m.bin"), "does not hold 4294967296 bytes"),
    "external offset lies": (weights(9, location="m.bin", offset=2**62), "does not hold 36 bytes"),
    "external offset is junk": (weights(9, location="m.bin", offset="0x10"), "not a whole number"),
    "external length": (weights(9, location="m.bin", length=32), "36 bytes, but it holds 32"),
    "network's layers": (serialised(lambda g: g.Sum(*["x"] * 65537)), "more than 65536 layers"),
    "tensor's length": (serialised(lambda g: g.Expand("x", [2**26 + 1, 1, 1, 1])), "2^26"),
    "resized tensor": (
        serialised(lambda g: g.Resize("x", "", "", [1, 3, 2**26, 2**26], mode="cubic")),
        "2^46",
    ),
    "computed constant": (
        serialised(lambda g: g.Add("x", g.Sqrt(g.ConstantOfShape([2**14, 2**14])))),
        "more than 2^27 numbers",
    ),
    "ncnn layers": ("7767517\n65537 9\n", "more than 65536 layers"),
    "ncnn count lies": ("7767517\n65536 2147483647\n", "ends after 0 of its 65536 layers"),
    "ncnn inputs": (ncnn("Concat c 65 1 " + "x " * 65 + "y"), "up to 64"),
    "ncnn outputs": (ncnn("Split s 1 65 x " + "y " * 65), "up to 64"),
    "ncnn list lies": (ncnn("Crop c 1 1 x y -23309=2000000000,1"), "cannot read the parameter"),
    "ncnn weights lie": (ncnn("Convolution c 1 1 x y 0=1 1=1 6=1073741824"), ".bin file ends"),
    "ncnn data lies": (ncnn("MemoryData d 0 1 y 0=30000 1=30000 2=3"), ".bin file ends"),
    "json bytes": ("[", "under 2048 MiB", 2**31),
    "json layers": (json.dumps([LAYER] * 1025), "more than 1024 layers"),
    "json layers beyond memory": ("[" + "0," * 15_000_000 + "0]", "more than 1024 layers"),
    "json nesting": ("[" * 1001 + "]" * 1001, "more than 1000 levels of nesting"),
    "json planes lie": (
        json.dumps([LAYER | {"nInputPlane": 65536, "nOutputPlane": 65536}]),
        '"weight" must be 65536x65536x1x1',
    ),
}


@cases(MODELS)
def test_models(sfumo, picture, case):
    content, saying, *size = case
    save(sfumo, "m.bin", bytes(64))
    name = save(sfumo, "m.model", content, *size)
    refuses(sfumo, "infer", "--model", name, "picture.npy", saying=saying)


def test_an_upscalers_layers(sfumo, picture):
    content, saying = MODELS["network's layers"]
    refuses(
        sfumo, "upscale", "--model", save(sfumo, "m.onnx", content), "picture.npy", saying=saying
    )


def test_json_at_its_limits(sfumo, picture):
    odd = json.dumps(LAYER | {"note": '\\"' + "[," * 2000, "deep": 0})
    odd = odd.replace('"deep": 0', '"deep": ' + "[" * 998 + "]" * 998)
    name = save(sfumo, "m.json", "[" + ",".join([odd] + [json.dumps(LAYER)] * 1023) + "]")
    sfumo("infer", "--model", name, "picture.npy", "-o", "out.npy", "--device", "cpu")


@pytest.mark.parametrize(
    "location", ["../secret", "../in2/secret", "within/../../secret", "link", "up/secret", "/"]
)
def test_external_data_stays_in_the_folder(sfumo, picture, location):
    for folder in "in/within", "in2":
        (sfumo.folder / folder).mkdir(parents=True)
    for name in "secret", "in2/secret", "in/within/data":
        save(sfumo, name, bytes(36))
    (sfumo.folder / "in/link").symlink_to("../secret")
    (sfumo.folder / "in/up").symlink_to(sfumo.folder)
    saying = "needs a relative path" if location == "/" else "lies outside the folder"
    location = sfumo.folder / "secret" if location == "/" else location
    words = ["infer", "--model", "in/m.onnx", "picture.npy"]
    save(sfumo, "in/m.onnx", weights(3, 3, 1, 1, location=location))
    refuses(sfumo, *words, saying=saying)
    save(sfumo, "in/m.onnx", weights(3, 3, 1, 1, location="within/data"))
    sfumo(*words, "-o", "out.npy", "--device", "cpu")


# ---- Others ----


def test_endless_files(sfumo, picture):
    refuses(sfumo, "gray", "/dev/zero", saying="not a PNG")
    refuses(sfumo, "filter", "--kernel", "@/dev/zero", "picture.npy", saying="under 2 MiB")


@pytest.mark.parametrize("text", ["upscale --scale 1024", "resize --scale 1024 | slice --index 0"])
def test_a_result_is_refused_before_its_memory_is_taken(sfumo, text):
    np.save(sfumo.folder / "in.npy", np.zeros((70, 70, 3), np.uint8))
    refuses(sfumo, "run", text, "in.npy", saying=PIXELS)


def test_a_video_without_frames_takes_no_memory_for_them(sfumo):
    name = save(sfumo, "in.y4m", "YUV4MPEG2 W30000 H30000\n")
    assert sfumo("gray", name, "-o", "-", preexec_fn=cap).stdout.startswith("YUV4MPEG2 W30000")
