"""ONNX's own cases: the older ones of Debian's libonnx-testdata, and those of the onnx package."""

import functools
import importlib
import os
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import sfumo as sf

CASES = Path(os.environ.get("SFUMO_ONNX_CASES", "/usr/share/libonnx-testdata/data"))
OPERATORS = """
    Add AveragePool BatchNormalization Cast Clip Concat Constant Conv ConvTranspose DepthToSpace Div
    Dropout Elu Expand Flatten Gather Gemm GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish
    Identity LeakyRelu MatMul Max MaxPool Min Mul Neg PRelu Pad ReduceMean Relu Reshape Resize
    Sigmoid Slice SpaceToDepth Split Squeeze Sub Sum Tanh Tile Transpose Unsqueeze Upsample
"""
FLOATS = {onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE}
NO_NUMBERS = {onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING}

# The float inference cases of up to four axes that do not run.
EXCLUDED = {
    "test_constant": "has no input",
    "test_resize_downsample_scales_cubic_align_corners": "ONNX has since corrected it",
    "test_resize_downsample_scales_linear_align_corners": "ONNX has since corrected it",
}


def read(path):
    return numpy_helper.to_array(onnx.load_tensor(path))


def is_float_inference(graph, name):
    ends = [port.type.tensor_type for port in [*graph.input[:1], graph.output[0]]]
    return "training" not in name and all(
        end.elem_type in FLOATS and len(end.shape.dim) <= 4 for end in ends
    )


def applies(folder):
    graph = onnx.load(folder / "model.onnx").graph
    known = {node.op_type for node in graph.node} <= set(OPERATORS.split())
    return known and is_float_inference(graph, folder.name)


def find_cases():
    found = [model.parent for model in sorted(CASES.glob("*/*/model.onnx"))]
    return [folder for folder in found if applies(folder) and folder.name not in EXCLUDED]


def test_the_cases_are_installed():
    assert len(find_cases()) > 300


def with_constants(folder):
    """The model with its further inputs bound, and its first input."""
    model = onnx.load(folder / "model.onnx")
    bound = {constant.name for constant in model.graph.initializer}
    names = [port.name for port in model.graph.input if port.name not in bound]
    first, *others = (read(folder / f"test_data_set_0/input_{i}.pb") for i in range(len(names)))
    model.graph.initializer.extend(map(numpy_helper.from_array, others, names[1:]))
    return model, first


@pytest.mark.parametrize("folder", find_cases(), ids=lambda folder: folder.name[5:])
def test_case(sfumo, device, folder):
    model, first = with_constants(folder)
    onnx.save(model, sfumo.folder / "model.onnx")
    got = sfumo.apply("infer --model model.onnx", first, device)
    with np.errstate(over="ignore"):  # a few f64 cases hold numbers beyond f32
        expected = read(folder / "test_data_set_0/output_0.pb").astype(np.float32)
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-5)


@functools.cache
def newest_cases():
    """The package makes an operator's cases when its module is imported."""
    node = importlib.import_module("onnx.backend.test.case.node")
    with warnings.catch_warnings(action="ignore"):
        for operator in OPERATORS.split():
            module = operator.lower().replace("batchnorm", "batch_norm")
            importlib.import_module(f"{node.__name__}.{module}")
    return node._NodeTestCases


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def check_case(case, path):
    """A case of floats must pass. Any other must pass or be refused."""
    graph = case.model.graph
    (first, *others), (expected, *_) = (map(as_array, end) for end in case.data_sets[0])
    for value, port in zip(others, graph.input[1:], strict=True):
        graph.initializer.append(numpy_helper.from_array(np.asarray(value), port.name))
    onnx.save(case.model, path)
    given = np.asarray(first, np.uint8 if first.dtype == np.uint8 else np.float32)
    try:
        got = sf.infer(given, model=path, device="cpu")
    except ValueError:
        if is_float_inference(graph, case.name):
            raise
        return
    assert got.shape == expected.shape, case.name
    np.testing.assert_allclose(got, expected.astype(np.float32), 2e-3, 1e-5, err_msg=case.name)


@pytest.mark.parametrize("operator", [name for name in OPERATORS.split() if name != "Constant"])
def test_the_newest_cases(tmp_path, operator):
    cases = [
        case
        for case in newest_cases()
        if [node.op_type for node in case.model.graph.node] == [operator]
        and case.model.graph.input[0].type.tensor_type.elem_type not in NO_NUMBERS
    ]
    assert cases
    for case in cases:
        check_case(case, tmp_path / f"{case.name}.onnx")
