"""What the tests of picture files share: making odd files, and showing files as a viewer does."""

import io
import struct
import subprocess
import zlib

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, ImageCms, ImageOps

COPY = ("slice", "--index", ":, :")
SRGB = ImageCms.createProfile("sRGB")
D65 = (0.3127, 0.3290)
WIDE = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06)  # Adobe RGB's primaries


def noise(*shape, dtype=np.uint8, seed=1):
    return np.random.default_rng(seed).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def decode(sfumo, name, *options):
    sfumo(*COPY, name, "-o", "decoded.npy", *options)
    return np.load(sfumo.folder / "decoded.npy")


def encoded(image, kind, **settings):
    """The file that Pillow makes of a picture or an array."""
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file := io.BytesIO(), kind, **settings)
    return file.getvalue()


def tiff(array, **settings):
    tifffile.imwrite(file := io.BytesIO(), array, **settings)
    return file.getvalue()


def profile(gamma, primaries=None):
    """An RGB profile, or a grey one."""
    if not primaries:
        return imagecodecs.cms_profile("gray", whitepoint=(*D65, 1.0), gamma=gamma)
    corners = [n for i in (0, 2, 4) for n in (*primaries[i : i + 2], 1.0)]
    return imagecodecs.cms_profile("rgb", whitepoint=(*D65, 1.0), primaries=corners, gamma=gamma)


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def with_chunks(png, *added):
    return png[:33] + b"".join(added) + png[33:]


def marker(code, data):
    return struct.pack(">BBH", 0xFF, code, len(data) + 2) + data


def with_markers(jpeg, *added):
    """After JFIF's."""
    return jpeg[:20] + b"".join(added) + jpeg[20:]


def read_netpbm(content):
    if not content.startswith(b"P7"):
        return Image.open(io.BytesIO(content))
    head, samples = content.split(b"ENDHDR\n", 1)
    fields = dict(line.split()[:2] for line in head.splitlines()[1:])
    shape = [int(fields[key]) for key in (b"HEIGHT", b"WIDTH", b"DEPTH")]
    size = 1 + (fields[b"MAXVAL"] != b"255")
    return Image.fromarray(np.frombuffer(samples, "u1")[::size].reshape(shape).squeeze())


def to_bytes(array):
    white = 1 if array.dtype.kind == "f" else np.iinfo(array.dtype).max
    return np.rint(np.clip(array / white, 0, 1) * 255).astype(np.uint8)


def space_of_chunks(info, is_grey):
    """A profile for PNG's gAMA and cHRM, or None."""
    if "gamma" not in info or "srgb" in info:
        return None
    primaries = info.get("chromaticity", (*D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06))[2:]
    return profile(1 / info["gamma"], None if is_grey else primaries)


def open_as_bytes(path):
    """A picture of 8 bits, upright, and its profile."""
    if path.suffix == ".pfm":
        _, size, _, samples = path.read_bytes().split(b"\n", 3)
        array = np.frombuffer(samples, "<f4").reshape(*map(int, size.split()[::-1]), -1)
        return Image.fromarray(to_bytes(array[::-1].squeeze())), None
    if path.suffix == ".tif":
        with tifffile.TiffFile(path) as file:
            page = file.pages[0]
            if page.bitspersample > 8:
                return Image.fromarray(to_bytes(page.asarray())), page.iccprofile
    image = read_netpbm(path.read_bytes()) if path.suffix == ".pam" else Image.open(path)
    info = image.info
    if image.mode.startswith("I"):
        image = Image.fromarray(to_bytes(np.asarray(image).astype(np.uint16)))
    icc = info.get("icc_profile") or space_of_chunks(info, image.mode in ("L", "LA"))
    return ImageOps.exif_transpose(image), icc


def shown(path, background=(255, 255, 255)):
    """The sRGB that a colour-managed viewer shows, over a background."""
    image, icc = open_as_bytes(path)
    alpha = np.asarray(image.convert("RGBA"))[..., 3:] / 255 if image.has_transparency_data else 1
    flags = ImageCms.Flags.NOOPTIMIZE
    if image.mode == "LAB":
        lab = ImageCms.createProfile("LAB")
        image = ImageCms.profileToProfile(image, lab, SRGB, outputMode="RGB", flags=flags)
    elif icc:
        mode = {b"GRAY": "L", b"RGB ": "RGB", b"CMYK": "CMYK"}[icc[16:20]]
        image = ImageCms.profileToProfile(
            image.convert(mode), io.BytesIO(icc), SRGB, outputMode="RGB", flags=flags
        )
    colours = np.asarray(image.convert("RGBA"))[..., :3]
    return colours * alpha + np.array(background) * (1.0 - alpha)


def smooth(height, width, channels=3, dtype=np.uint8, seed=1):
    """Gentle waves, which lossy codecs keep well and which differ in every orientation."""
    y, x = np.mgrid[:height, :width]
    rates = np.random.default_rng(seed).uniform(0.03, 0.09, (channels, 3))
    waves = [0.5 + 0.4 * np.sin(a * x + b * y + 50 * c) for a, b, c in rates]
    return np.rint(np.stack(waves, -1) * np.iinfo(dtype).max).astype(dtype).squeeze()


def save_png(path, array, *chunks):
    """Of any depth, unlike Pillow's."""
    path.write_bytes(with_chunks(imagecodecs.png_encode(np.ascontiguousarray(array)), *chunks))


def load_png(path):
    return imagecodecs.png_decode(path.read_bytes())


def tool(sfumo, *words):
    """Runs a codec's own program in the command's folder, and gives what it prints."""
    command = [str(word) for word in words]
    done = subprocess.run(command, cwd=sfumo.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def distance(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(float) - b).max()
