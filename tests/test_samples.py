"""Every depth, sample format, layout and codec of TIFF gives its true values."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from pictures import COPY, decode, encoded, noise, shown, tiff
from PIL import Image

LAYOUTS = [
    {"rowsperstrip": 7},
    {"tile": (16, 16), "byteorder": ">", "compression": "lzw"},
    {"planarconfig": "separate", "rowsperstrip": 4, "compression": "packbits", "bigtiff": True},
    {"planarconfig": "separate", "tile": (16, 32), "compression": "zstd", "byteorder": ">"},
    {"compression": "zlib", "predictor": True, "byteorder": ">"},
    {"compression": "lzma"},
]


def put(sfumo, array, **settings):
    is_planar = settings.get("planarconfig") == "separate"
    (sfumo.folder / "in.tif").write_bytes(
        tiff(np.moveaxis(array, 2, 0) if is_planar else array, **settings)
    )
    return "in.tif"


@pytest.mark.parametrize(
    "dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
)
def test_types_and_layouts(sfumo, dtype):
    if dtype[0] == "f":
        array = (noise(19, 37, 3, dtype=np.uint16) / 7 - 300).astype(dtype)
    else:
        array = noise(19, 37, 3, dtype=np.dtype("u" + dtype[1])).view(dtype)
    for layout in LAYOUTS:
        if not (dtype in ("u8", "i8") and "predictor" in layout):
            assert np.array_equal(
                decode(sfumo, put(sfumo, array, photometric="rgb", **layout)), array
            ), layout
    sfumo(*COPY, "in.tif", "-o", "out.tif")
    assert np.array_equal(tifffile.imread(sfumo.folder / "out.tif"), array)
    if dtype not in ("u8", "i8"):
        sfumo("convert", "--type", "f32", "in.tif", "-o", "out.npy")
        assert np.array_equal(np.load(sfumo.folder / "out.npy"), array.astype(np.float32))


@pytest.mark.parametrize("bits", [1, 2, 3, 4, 7, 10, 12, 14, 15, 17, 31])
@pytest.mark.parametrize("layout", [{}, {"tile": (16, 16)}])
def test_odd_depths(sfumo, bits, layout):
    dtype = np.uint8 if bits < 8 else np.uint16 if bits < 16 else np.uint32
    array = noise(19, 37, dtype=dtype) >> (np.iinfo(dtype).bits - bits)
    if bits == 1:
        name = put(sfumo, array > 0, photometric="minisblack", **layout)
    else:
        name = put(sfumo, array, bitspersample=bits, **layout)
    scale = np.iinfo(dtype).max / (2**bits - 1) if bits < 16 else 1
    assert np.array_equal(decode(sfumo, name), np.rint(array * scale))


@pytest.mark.parametrize("order", "<>")
def test_floats_of_24_bits(sfumo, order):
    values = np.float32([[0, 1, -2.5, 0.375, 1024]])
    samples = np.frombuffer(imagecodecs.float24_encode(values, byteorder=order), np.uint8)
    name = put(sfumo, samples.view(np.int8).reshape(1, 15), byteorder=order)
    with tifffile.TiffFile(sfumo.folder / name, mode="r+") as file:
        for tag, value in {"ImageWidth": 5, "BitsPerSample": 24, "SampleFormat": 3}.items():
            file.pages[0].tags[tag].overwrite(value)
    assert np.array_equal(decode(sfumo, name), values)


@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize("bands", [2, 3, 4])
def test_bands_are_not_alpha(sfumo, bands, planes):
    array = noise(5, 6, bands, dtype=np.uint16)
    name = put(sfumo, array, photometric="minisblack", planarconfig=planes)
    assert np.array_equal(decode(sfumo, name), array)
    sfumo("convert", "--scale", -1, "--offset", 65535, name, "-o", "out.tif")
    with tifffile.TiffFile(sfumo.folder / "out.tif") as file:
        page = file.pages[0]
        assert (page.photometric, page.extrasamples) == (1, (0,) * (bands - 1))
        assert np.array_equal(page.asarray(), ~array)
    if bands != 3:
        sfumo.fails(*COPY, name, "-o", "out.png", status=1, saying=f"{bands} bands")


@pytest.mark.parametrize("bits", [2, 4, 8, 16])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_palettes(sfumo, bits, dtype):
    indices = (noise(5, 7, dtype=np.uint16) >> (16 - bits)).astype("u2" if bits > 8 else "u1")
    colours = noise(3, 2 ** max(bits, 8), dtype=dtype)
    entries = colours.astype(np.uint16) * (257 if dtype == np.uint8 else 1)
    name = put(sfumo, indices, photometric="palette", colormap=entries, bitspersample=bits)
    with tifffile.TiffFile(sfumo.folder / name, mode="r+") as file:
        file.pages[0].tags["ColorMap"].overwrite(entries[:, : 2**bits].ravel().tolist())
    assert np.array_equal(decode(sfumo, name), colours.T[indices])


SMOOTH = np.dstack([*np.mgrid[60:100, 80:136], np.full((40, 56), 150)]).astype(np.uint8)


@pytest.mark.parametrize(
    "settings",
    [
        {"compression": "jpeg", "rowsperstrip": 16},
        {"compression": "jpeg", "tile": (32, 32)},
        {"compression": "jpeg", "photometric": "rgb", "compressionargs": {"outcolorspace": "rgb"}},
        {"compression": "webp", "tile": (32, 32)},
        {"compression": "lerc"},
    ],
)
def test_codecs_of_whole_pictures(sfumo, settings):
    assert np.abs(decode(sfumo, put(sfumo, SMOOTH, **settings)) - SMOOTH.astype(int)).mean() < 2


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_plain_ycbcr(sfumo, orientation):
    ycbcr = np.asarray(Image.fromarray(SMOOTH).convert("YCbCr"))
    turn = {"extratags": [(274, "H", 1, orientation)]}
    expected = decode(sfumo, put(sfumo, SMOOTH, **turn)).astype(int)
    name = put(sfumo, ycbcr, photometric="ycbcr", subsampling=(1, 1), rowsperstrip=8, **turn)
    assert np.abs(decode(sfumo, name) - expected).max() <= 3


@pytest.mark.parametrize("photometric", ["cielab", "icclab"])
def test_lab_of_16_bits(sfumo, photometric):
    lab = Image.fromarray(SMOOTH).convert("LAB")
    (twin := sfumo.folder / "twin.tif").write_bytes(encoded(lab, "TIFF"))
    samples = tifffile.imread(twin).astype(np.uint16) << 8
    if photometric == "icclab":
        samples[..., 1:] ^= 0x8000
    else:
        samples[..., 0] += samples[..., 0] >> 8
    name = put(sfumo, samples, photometric=photometric)
    assert np.abs(decode(sfumo, name) / 257 - shown(twin)).max() <= 1.5


def test_logluv_is_linear_light(sfumo):
    levels = np.float32([[0.05, 0.216, 0.9]])
    high, low = np.divmod((256 * (np.log2(levels[0]) + 64)).astype(int), 256)
    planes = high, low, [int(410 * 0.1978)] * 3, [int(410 * 0.4683)] * 3  # D65's u and v
    strip = b"".join(bytes([3, *plane]) for plane in planes)
    put(sfumo, iter([strip]), shape=(1, 3, 3), dtype="i2", photometric="rgb", compression="zlib")
    with tifffile.TiffFile(sfumo.folder / "in.tif", mode="r+") as file:
        file.pages[0].tags["Compression"].overwrite(34676)
        file.pages[0].tags["PhotometricInterpretation"].overwrite(32845)
    assert np.allclose(decode(sfumo, "in.tif"), levels[..., None], rtol=0.05)
    sfumo(*COPY, "in.tif", "-o", "out.png")
    assert np.abs(shown(sfumo.folder / "out.png")[0, :, 1] - [63, 128, 243]).max() <= 2


@pytest.mark.parametrize(("order", "scale"), [("<", b"-1.0"), (">", b"1")])
def test_pfm(sfumo, order, scale):
    array = noise(3, 2, 3) / np.float32(9)
    (sfumo.folder / "in.pfm").write_bytes(
        b"PF\n2 3\n%s\n" % scale + array[::-1].astype(order + "f4").tobytes()
    )
    assert np.array_equal(decode(sfumo, "in.pfm"), array)
