"""Writes small valid inputs for each fuzz target into the folders of a given folder."""

import io
import itertools
import json
import struct
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import onnx
import tifffile
from PIL import Image

sys.path.insert(0, str(Path(__file__).parent.parent))
sys.path.insert(0, str(Path(__file__).parent.parent.parent / "build/python"))
import test_bmp_tga
import test_checkpoints
import test_conformance
import test_gif
import test_heic
import test_metadata
import test_ncnn
import test_onnx
from conftest import Command
from graphs import Graph
from test_upscale import layer


def onnx_models():
    for seed, block in enumerate(test_onnx.BLOCKS):
        g = Graph(["n", 3, "h", "w"], seed)
        yield g.model(block(g, "x", 3, lambda choices, n=seed: choices[n % min(len(choices), 3)]))
    for build in (
        test_onnx.unshuffle_then_shuffle,
        test_onnx.padded_to_fit,
        test_onnx.repeats_as_keras_does,
    ):
        g = Graph([1, 3, "h", "w"])
        yield g.model(build(g))
    for folder in itertools.chain(*test_conformance.older_cases().values()):
        if sum(path.stat().st_size for path in folder.rglob("*.*")) < 4000:
            model, _ = test_conformance.older_case(folder)
            model.graph.input[0].type.tensor_type.ClearField("shape")
            yield onnx.ModelProto(graph=model.graph, opset_import=model.opset_import)


def ncnn_models():
    for build in test_ncnn.other_layers, lambda net: test_ncnn.dense_blocks(net, 2, 1):
        build(net := test_ncnn.Net())
        yield net.text().encode() + b"\0" + net.weights


def npy_files():
    for array in np.zeros((2, 3), "u1"), np.ones((2, 3, 4), ">u2", "F"), np.float32(1):
        np.save(file := io.BytesIO(), array)
        yield file.getvalue()


def pillow_files(kind, variants):
    """Each variant is a mode and Pillow's settings."""
    noise = np.random.default_rng(1).integers(0, 256, (9, 12, 4), np.uint8)
    yield test_metadata.described(kind)
    for mode, settings in variants:
        first, second = (Image.fromarray(a).convert(mode) for a in (noise, noise // 64 * 64))
        more = {"append_images": [second, first]} if "save_all" in settings else {}
        first.save(file := io.BytesIO(), **{"format": kind, **settings, **more})
        yield file.getvalue()


def tiff_files():
    codecs = [("1", "group4"), ("P", "tiff_lzw"), ("YCbCr", "jpeg"), ("CMYK", "packbits")]
    codecs += [("LA", "tiff_adobe_deflate"), ("YCbCr", "raw")]
    yield from pillow_files("TIFF", [(mode, {"compression": codec}) for mode, codec in codecs])
    place = [(33550, "d", 3, (30, 30, 0)), (33922, "d", 6, [1] * 6), (34735, "H", 8, [1] * 8)]
    for dtype, settings in [
        ("u2", {"photometric": "rgb", "tile": (16, 16), "bigtiff": True}),
        ("u1", {"photometric": "rgb", "planarconfig": "separate", "byteorder": ">"}),
        ("u1", {"photometric": "cielab"}),
        ("u2", {"photometric": "miniswhite", "bitspersample": 12}),
        ("f2", {"photometric": "minisblack", "extratags": place}),
        ("i4", {"photometric": "minisblack", "truncate": True}),
        ("u1", {"photometric": "minisblack", "imagej": True, "truncate": True}),
    ]:
        tifffile.imwrite(file := io.BytesIO(), np.ones((3, 5, 3), dtype), **settings)
        yield file.getvalue()


def odd_files(extension):
    return [file for name, (file, _) in test_bmp_tga.ODD.items() if name.endswith(extension)]


def heic_files():
    with tempfile.TemporaryDirectory() as folder:
        pixels = np.zeros((60, 110, 3), np.uint8)
        yield test_heic.phone_photograph(Command(Path(folder)), pixels, shares_references=True)


def jxl_files():
    yield imagecodecs.jpegxl_encode_jpeg(test_metadata.described("JPEG"))
    for shape, dtype in ((3, 9, 12, 4), "u1"), ((9, 12), "u2"), ((9, 12, 3), "f4"):
        yield imagecodecs.jpegxl_encode(np.ones(shape, dtype), lossless=dtype != "u1")


FRAMES = {"save_all": True}


def zip_files():
    """The first has ZIP64's fields."""
    for zipfile.ZIP64_LIMIT in 10, 2**31 - 1:
        with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
            named = zipfile.ZipInfo("a.png")
            named.extra = struct.pack("<HHBI2s", 0x7075, 7, 1, zlib.crc32(b"a.png"), "é".encode())
            archive.writestr(named, "stored")
            archive.writestr("b/c.xml", "deflated " * 9, zipfile.ZIP_DEFLATED)
        yield stream.getvalue()


SEEDS = {
    "png": pillow_files(
        "PNG",
        [("1", {}), ("LA", {}), ("P", FRAMES), ("RGBA", {**FRAMES, "blend": 1, "disposal": 2})],
    ),
    "jpeg": pillow_files(
        "JPEG",
        [("L", {"progressive": True}), ("CMYK", {}), ("RGB", {**FRAMES, "format": "MPO"})],
    ),
    "webp": pillow_files("WEBP", [("RGBA", {}), ("RGB", {"lossless": True}), ("RGBA", FRAMES)]),
    "tiff": tiff_files(),
    "gif": [
        *pillow_files("GIF", [("RGBA", {**FRAMES, "loop": 2})]),
        *(file for file, _ in test_gif.ODD.values()),
    ],
    "bmp": odd_files(".bmp"),
    "tga": odd_files(".tga"),
    "avif": pillow_files("AVIF", [("L", {}), ("RGBA", FRAMES)]),
    "heic": heic_files(),
    "jxl": jxl_files(),
    "pipeline": [
        b"gray | convert --type f32 --scale 1/9 | blur --sigma 1.1,2 --border wrap | sobel --dx 1",
        b"filter --kernel '1 2; 3 4' --anchor 0,1 --delta 3 | box --size 4x3 | unsharp --amount=2",
        b"slice --index '1:-1, ::-2, ..., None' | slice --index ':,:,:,0'",
        b"resize --scale 1.5 --method area | corners --radius 2 --max 9",
        b'sepfilter --kx "1 2 1" --type s16 | laplacian --size 5 | scharr --dy 1',
        b"g = gray; d = g | sobel --dx 1; h=in|resize --scale 2; d | calc --expr 'x*g + in[0]';",
    ],
    "calc": [
        b"sqrt(x*x + a**2) / 3 - 1e-3 // b[0] % -s",
        b"where((x > v) & ~(a <= 0x10) | (b[-1] != s), min(x, a, .5), clip(in, 0, m[1, 2]))",
        b"[exp(a), log(x[1]), [pow(a, b), atan2(a, m[0][1])], (x ^ 3)[2]] * max(v[2], pi)",
        b"abs(floor(a) & round(b)) >= +inf ** nan == -0",
    ],
    "kernel": [
        b"1 2 3\n4 5 6\n",
        b'# note\r\n"0,5";1/3\r\n',
        "[[1, 2], [3, 4e-1]]".encode("utf-16"),
        *npy_files(),
    ],
    "json": [
        json.dumps(
            [
                layer(3, 1, padW=1),
                layer(1, 1, dH=2, class_name="nn.FullConvolution", adjH=1, dilationW=2),
            ]
        ).encode()
    ],
    "ncnn": ncnn_models(),
    "onnx": (model.SerializeToString() for model in onnx_models()),
    "pth": [file for way, file in test_checkpoints.SAME.items() if "safetensors" not in way],
    "safetensors": [file for way, file in test_checkpoints.SAME.items() if "safetensors" in way],
    "pnm": [
        b"P1 3 2 010 1 0 1",
        b"P2 # a\n2 1 15 0 5",
        b"P3 1 1 1023 0 341 1023",
        b"P4 3 2\n@a",
        b"P6 1 1 65535 abcdef",
        b"P7\nWIDTH 1\nHEIGHT 1\nDEPTH 2\nMAXVAL 255\nTUPLTYPE GRAYSCALE_ALPHA\nENDHDR\nab",
    ],
    "zip": zip_files(),
    "npy": npy_files(),
    "binary": [
        b"sfumobin"
        + struct.pack("<2I2Q6s9i", 1, 6, 36, 0, b"board", *[1, 63, 4, 64, 5, 3, 3, 3, 8]),
        b"\x7fELF",
    ],
    "movie": [
        b"\0\0\0\x0cftypisom\0\0\0\1mdat" + struct.pack(">Q", 17),
        b"\x1a\x45\xdf\xa3\x80\x18\x53\x80\x67\x40\2ab",
        b"RIFF\4\0\0\0AVI RIFF\5\0\0\0AVIX",
        b"#tb 0: 1/25\n0,  -1,  0,  1,  6, 0x0001a2b3\n",
    ],
    "y4m": [
        b"YUV4MPEG2 W3 H3 F1:1 It C%s XCOLORRANGE=FULL\nFRAME\n%s" % (space, bytes(size))
        for space, size in [(b"420paldv", 17), (b"422p10", 42), (b"444", 27), (b"mono16", 18)]
    ],
}

for target, seeds in SEEDS.items():
    (folder := Path(sys.argv[1]) / target).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed{number}").write_bytes(seed)
