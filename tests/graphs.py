"""Building ONNX models for the tests."""

import itertools

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

onnxruntime.set_default_logger_severity(3)


class Graph:
    """Calls such as `g.Relu(x)` add a node and return its output. Arrays become constants."""

    def __init__(self, shape, seed=0, opset=13, dtype=np.float32):
        self.shape, self.opset, self.dtype = shape, opset, np.dtype(dtype)
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants, self.sparse = [], [], []
        self.numbers = itertools.count()

    def __getattr__(self, kind):
        def add(*inputs, **attributes):
            name = f"{kind.lower()}{next(self.numbers)}"
            inputs = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
            return name

        return add

    def constant(self, value):
        array = np.asarray(value)
        array = array.astype(self.dtype) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape):
        return self.random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))

    def conv(self, x, inputs, outputs, kernel=3, **attributes):
        taps = (kernel, kernel) if np.isscalar(kernel) else kernel
        weights = self.weights(outputs, inputs // attributes.get("group", 1), *taps)
        return self.Conv(x, weights, self.weights(outputs) / 4, **attributes)

    def model(self, output):
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        graph = helper.make_graph(
            self.nodes,
            "test",
            [helper.make_tensor_value_info("x", kind, self.shape)],
            [helper.make_tensor_value_info(output, kind, None)],
            self.constants,
            sparse_initializer=self.sparse,
        )
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def save(self, output, path, **settings):
        onnx.save(self.model(output), path, **settings)


def run_onnxruntime(model, array):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {session.get_inputs()[0].name: array})[0]


def assert_agrees(got, expected, precision="fp32"):
    assert got.shape == expected.shape
    tolerance = (1e-2 if precision == "fp16" else 1e-4) * max(np.abs(expected).max(), 1)
    assert np.abs(got - expected).max() <= tolerance
