"""The containers of state dicts: every way to save the same weights, and what is refused."""

import pickle
import struct
import zipfile

import numpy as np
import pytest
import safetensors.numpy
from checkpoints import (
    Call,
    Global,
    archive,
    compact,
    legacy,
    pickled,
    tensor,
    tensors,
    view,
    zipped,
)
from checkpoints import safetensors as with_header

WEIGHTS = compact()
PLAIN = tensors(WEIGHTS)
OTHER = tensors({name: array + 1 for name, array in WEIGHTS.items()})
FLOATS = np.zeros(12, np.float32)


def convolve(x, weights, bias):
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(x, [(1, 1), (1, 1), (0, 0)]), (3, 3), (0, 1)
    )
    return np.einsum("yxcji,ocji->yxo", windows, weights) + bias


def doubled(picture):
    first, bias, slopes, last, last_bias = WEIGHTS.values()
    x = convolve(picture / 255, first, bias)
    x = convolve(np.where(x < 0, x * slopes, x), last, last_bias)
    x = x.reshape(*x.shape[:2], 3, 2, 2) * 255 + picture[..., None, None]
    return x.transpose(0, 3, 1, 4, 2).reshape(2 * len(x), -1, 3).clip(0, 255)


def stored_as(convert):
    return {name: convert(array) for name, array in WEIGHTS.items()}


def in_one_storage():
    storage, found, at = np.concatenate([a.ravel() for a in WEIGHTS.values()]), {}, 0
    for name, array in WEIGHTS.items():
        found[name] = view(storage, at, array.shape, [s // 4 for s in array.strides])
        at += array.size
    return found


def transposed(array):
    return view(array.T.ravel(), 0, array.shape, [s // 4 for s in array.T.copy().strides[::-1]])


def every_third(array):
    return view(array.repeat(3), 2, array.shape, [s // 4 * 3 for s in array.strides])


def as_parameter(array):
    return Call(Global("torch._utils", "_rebuild_parameter"), (tensor(array), True, {}))


def with_header_length(low_byte):
    """safetensors whose first byte is one that another format starts with."""
    file = safetensors.numpy.save(WEIGHTS)
    (length,) = struct.unpack_from("<Q", file)
    more = (low_byte - length) % 256
    return struct.pack("<Q", length + more) + file[8:][:length] + b" " * more + file[8 + length :]


TRAINING = {"epoch": 2**40, "rate": 1e-4, "optimizer": {"state": {0: OTHER}, "betas": (0.9, None)}}
SAME = {
    "zip": zipped(PLAIN),
    "deflated": zipped(PLAIN, compression=zipfile.ZIP_DEFLATED, byteorder="little"),
    "protocol 4": zipped(PLAIN, 4),
    "legacy": legacy(PLAIN),
    "legacy, protocol 4": legacy({"params": in_one_storage()}, 4),
    "Python 2": legacy(
        Call(Global("collections", "OrderedDict"), ([[*item] for item in PLAIN.items()],))
    ),
    "averaged": zipped({"params": OTHER, "params_ema": PLAIN}),
    "training": zipped({**TRAINING, "net": PLAIN}),
    "lone wrapper": zipped({"state_dict": {"generator": PLAIN}}),
    "prefixed": zipped({f"module.{name}": each for name, each in PLAIN.items()}),
    "half": zipped(stored_as(lambda a: tensor(a.astype(np.float16)))),
    "bfloat16": zipped(stored_as(lambda a: tensor((a.view(np.uint32) >> 16).astype(np.uint16)))),
    "double": legacy(stored_as(lambda a: tensor(a.astype(np.float64)))),
    "one storage": zipped(in_one_storage(), compression=zipfile.ZIP_DEFLATED),
    "transposed": zipped(stored_as(transposed)),
    "strided": zipped(stored_as(every_third)),
    "parameters": zipped(stored_as(as_parameter)),
    "safetensors": safetensors.numpy.save(WEIGHTS, {"format": "pt"}),
    "safetensors, half": safetensors.numpy.save(stored_as(lambda a: a.astype(np.float16))),
    "safetensors like a pickle": with_header_length(0x80),
    "safetensors like JSON": with_header_length(ord("[")),
}


@pytest.mark.parametrize("way", SAME)
def test_the_same_weights_give_the_same_picture(sfumo, picture, way):
    (sfumo.folder / "model").write_bytes(SAME[way])
    assert np.abs(sfumo.apply("upscale --model model", picture) - doubled(picture)).max() < 0.51


def flipped(file, content):
    at = file.index(content)
    return file[:at] + bytes([file[at] ^ 1]) + file[at + 1 :]


def only_pickle(text):
    return archive({"data.pkl": text})


def described(**fields):
    entry = {"dtype": "F32", "shape": [2], "data_offsets": [0, 8], **fields}
    return with_header({"w": entry}, bytes(8))


SYSTEM = {"w": Call(Global("os", "system"), ("touch ran",))}
REFUSED = {
    "names 'os.system'": zipped(SYSTEM),
    "names 'os.system', which": legacy(SYSTEM, 4),
    "names 'torch.load'": zipped({"params": PLAIN, "hook": Global("torch", "load")}),
    "names '__main__.Net', which weights do not need: save only": zipped(Global("__main__", "Net")),
    "opcode 0x69": only_pickle(b"(ios\nsystem\n."),
    "calls what makes neither": zipped({"w": Call(Global("torch", "FloatStorage"), (5,))}),
    "w: its offset and strides leave its storage of 12": zipped(
        {"w": view(FLOATS, 0, [3, 4], [5, 1])}
    ),
    "leave its storage": legacy({"w": view(FLOATS, 1, [3, 4], [4, 1])}),
    "leave its": zipped({"w": view(FLOATS, 12, [], [])}),
    "leave": zipped({"w": view(FLOATS, 0, [2**31 - 1] * 8, [2**31 - 1] * 8)}),
    "stride is negative": zipped({"w": view(FLOATS, 11, [12], [-1])}),
    "or 2^31 or more": zipped({"w": view(FLOATS, 0, [2], [2**64])}),
    "it has 9 axes": zipped({"w": view(FLOATS, 0, [1] * 9, [1] * 9)}),
    "more than 2^28 numbers": zipped({"w": view(FLOATS, 0, [2**15, 2**14], [0, 0])}),
    "more than 65536 tensors": lambda: zipped(dict.fromkeys(map(str, range(2**16 + 1)))),
    "name has more than 1024 bytes": zipped({"w" * 1025: None}),
    "more than 2097152 opcodes": only_pickle(b"\x80\x02" * 2**21 + b"}."),
    "more than 131072 entries": lambda: archive(dict.fromkeys(map(str, range(2**17 + 1)), "")),
    "should have 48 bytes, but has 4": zipped(
        {"w": view(FLOATS, 0, [], [])}, **{f"data/{id(FLOATS)}": "1234"}
    ),
    "is missing": only_pickle(pickled({"w": tensor(FLOATS)})[0]),
    "body.0.weight: its zip archive is damaged": flipped(
        SAME["zip"], WEIGHTS["body.0.weight"].tobytes()
    ),
    "damaged or cut short": SAME["zip"][:-200],
    "is cut short": SAME["legacy"][:-1],
    "ends too soon": SAME["legacy"][:300],
    "a value is missing": only_pickle(b"}(R."),
    "recalls what it never stored": only_pickle(b"h\x05."),
    "big-endian": zipped(PLAIN, byteorder="big"),
    "no dictionary of weights": zipped(tensor(FLOATS)),
    "not one that torch.save() wrote": pickle.dumps({"a": 1}),
    "unpack the model from it": archive({"model.pth": SAME["zip"]}),
    "a web page or a Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "cut short before its end": SAME["safetensors"][:-1],
    "header has more than 16 MiB": struct.pack("<Q", 2**24 + 1) + b"{}",
    "its JSON breaks": struct.pack("<Q", 3) + b'{"w',
    "dtype 'F8_E4M3' is not supported": described(dtype="F8_E4M3"),
    "shape and its data_offsets disagree": described(shape=[3]),
    "data_offsets must be whole numbers": described(data_offsets=[-8, 0]),
    "shape is not a list of up to 8": described(shape=[1] * 9),
    "two tensors named 'w'": only_pickle(b"}(U\x01wNU\x01wNu."),
}


@pytest.mark.parametrize("saying", REFUSED)
def test_refusals(sfumo, picture, saying):
    file = REFUSED[saying]
    (sfumo.folder / "model.pth").write_bytes(file() if callable(file) else file)
    words = "upscale", "--model", "model.pth", "picture.npy", "-o", "out.npy"
    sfumo.fails(*words, status=1, saying=saying)


@pytest.mark.parametrize(
    ("name", "count"), [("rfdn_baseline", 128), ("team29_clrfdn", 127), ("team20_mobilesr", 105)]
)
def test_real_files_are_read_before_their_architecture_is_refused(sfumo, data, name, count):
    path = data / f"models/community/containers/{name}.pth"
    sfumo.fails("models", path, status=1, saying=f"its {count} tensors are not those of")
