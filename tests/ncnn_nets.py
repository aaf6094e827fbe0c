"""Building ncnn models for the tests."""

import collections
import struct

import ncnn
import numpy as np

HALF_TAG, BFLOAT_TAG, FLOAT_TAG, TABLE_TAG = 0x01306B47, 0x01348B83, 0x0002C056, 1


class Net:
    def __init__(self, seed=4):
        self.random = np.random.default_rng(seed)
        self.layers, self.weights = [("Input", [], "")], b""

    def add(self, kind, inputs, parameters=""):
        self.layers.append((kind, inputs, parameters))
        return len(self.layers) - 1

    def floats(self, count, low=-0.2):
        self.weights += self.random.uniform(low, 0.6, count).astype("<f4").tobytes()

    def tagged(self, weights, tag):
        stored = weights.astype("<f2" if tag == HALF_TAG else "<f4").tobytes()
        if tag == BFLOAT_TAG:
            stored = np.frombuffer(stored, "<u2")[1::2].tobytes()
        if tag == TABLE_TAG:
            table = np.resize(weights, 256).astype("<f4")
            stored = table.tobytes() + self.random.bytes(weights.size)
        self.weights += struct.pack("<I", tag) + stored + bytes(-len(stored) % 4)

    def conv(self, x, inputs, outputs, more="", kind="Convolution", taps=9, half=False):
        weights = self.random.normal(size=inputs * outputs * taps) / np.sqrt(inputs * taps)
        self.tagged(weights, HALF_TAG * half)
        self.floats(outputs)
        sizes = (
            f"1=1 2={weights.size}" if kind == "InnerProduct" else f"1=3 4=1 5=1 6={weights.size}"
        )
        return self.add(kind, [x], f"0={outputs} {sizes} {more}")

    def text(self):
        """With the Split layers that ncnn wants wherever a blob has several readers."""
        readers = collections.Counter(x for _, inputs, _ in self.layers for x in inputs)
        lines, taken = [], collections.Counter()
        for index, (kind, inputs, parameters) in enumerate(self.layers):
            names = []
            for x in inputs:
                names.append(f"b{x}_{taken[x]}" if readers[x] > 1 else f"b{x}")
                taken[x] += 1
            lines.append(f"{kind} l{index} {len(names)} 1 {' '.join(names)} b{index} {parameters}")
            if readers[index] > 1:
                copies = " ".join(f"b{index}_{n}" for n in range(readers[index]))
                lines.append(f"Split s{index} 1 {readers[index]} b{index} {copies}")
        blobs = len(self.layers) + sum(count for count in readers.values() if count > 1)
        return "\n".join(["7767517", f"{len(lines)} {blobs}", *lines, ""])

    def save(self, folder):
        (folder / "m.param").write_text(self.text())
        (folder / "m.bin").write_bytes(self.weights)

    def run_in_ncnn(self, folder, planes):
        net = ncnn.Net()
        net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
        net.opt.use_bf16_storage = net.opt.use_vulkan_compute = False
        net.opt.num_threads = 1
        assert net.load_param(str(folder / "m.param")) == net.load_model(str(folder / "m.bin")) == 0
        with net.create_extractor() as extractor:
            extractor.input("b0", ncnn.Mat(planes).clone())
            status, result = extractor.extract(f"b{len(self.layers) - 1}")
            assert status == 0
            return np.array(result)
