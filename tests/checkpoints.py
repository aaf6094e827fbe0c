"""Writes PyTorch's files without PyTorch, so that they can also be written wrongly."""

import io
import json
import pickle
import struct
import zipfile
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np

STORAGES = {"float32": "Float", "float16": "Half", "float64": "Double", "int64": "Long"}


@dataclass
class Global:
    module: str
    name: str

    def __call__(self):
        """pickle reduces only to what can be called."""


@dataclass
class Call:
    function: Global
    arguments: tuple

    def __reduce__(self):
        return self.function, self.arguments


def view(storage, offset, shape, strides):
    rebuild = Global("torch._utils", "_rebuild_tensor_v2")
    return Call(rebuild, (storage, offset, tuple(shape), tuple(strides), False, OrderedDict()))


def tensor(array):
    return view(array.ravel(), 0, array.shape, [s // array.itemsize for s in array.copy().strides])


def tensors(weights):
    return OrderedDict((name, tensor(array)) for name, array in weights.items())


class Pickler(pickle._Pickler):
    """Each NumPy array becomes a storage."""

    def __init__(self, file, protocol, more_of_id):
        super().__init__(file, protocol)
        self.storages, self.more_of_id = {}, more_of_id

    def persistent_id(self, value):
        if not isinstance(value, np.ndarray):
            return None
        self.storages[key := str(id(value))] = value
        kind = Global("torch", STORAGES.get(value.dtype.name, "BFloat16") + "Storage")
        return "storage", kind, key, "cuda:0", value.size, *self.more_of_id

    def save(self, value, save_persistent_id=True):
        if not isinstance(value, Global):
            super().save(value, save_persistent_id)
        elif self.proto >= 4:
            self.save(value.module)
            self.save(value.name)
            self.write(pickle.STACK_GLOBAL)
        else:
            self.write(pickle.GLOBAL + f"{value.module}\n{value.name}\n".encode())


def pickled(root, protocol=2, more_of_id=()):
    (pickler := Pickler(file := io.BytesIO(), protocol, more_of_id)).dump(root)
    return file.getvalue(), pickler.storages


def archive(records, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as zipped:
        for name, content in records.items():
            zipped.writestr(f"any name/{name}", content)
    return file.getvalue()


def zipped(root, protocol=2, compression=zipfile.ZIP_STORED, **more):
    text, storages = pickled(root, protocol)
    data = {f"data/{key}": storage.tobytes() for key, storage in storages.items()}
    return archive({"data.pkl": text, **data, "version": "3\n", **more}, compression)


def legacy(root, protocol=2):
    text, storages = pickled(root, protocol, [None])
    head = 0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}
    parts = [*(pickle.dumps(part, protocol) for part in head), text]
    parts.append(pickle.dumps(list(storages), protocol))
    return b"".join(parts + [struct.pack("<q", s.size) + s.tobytes() for s in storages.values()])


def safetensors(header, data=b""):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def compact(channels=3, features=4, scale=2):
    """The smallest network that sfumo recognises. bfloat16 holds its weights exactly."""
    sums, random = channels * scale**2, np.random.default_rng(1)
    shapes = {
        "body.0.weight": (features, channels, 3, 3),
        "body.0.bias": (features,),
        "body.1.weight": (features,),
        "body.2.weight": (sums, features, 3, 3),
        "body.2.bias": (sums,),
    }
    return {k: (random.integers(-9, 9, s) / 64).astype(np.float32) for k, s in shapes.items()}
