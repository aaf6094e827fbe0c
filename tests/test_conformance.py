"""ONNX's own cases, from Debian's libonnx-testdata, for every operator that runs on features."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

CASES = Path(os.environ.get("SFUMO_ONNX_CASES", "/usr/share/libonnx-testdata/data"))
OPERATORS = """
    Add AveragePool BatchNormalization Cast Clip Concat Constant Conv ConvTranspose DepthToSpace Div
    Dropout Elu Expand Flatten Gather Gemm GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish
    Identity LeakyRelu MatMul Max MaxPool Min Mul Neg PRelu Pad Relu Reshape Resize Sigmoid Slice
    SpaceToDepth Split Squeeze Sub Sum Tanh Tile Transpose Unsqueeze Upsample
"""
FLOATS = {onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE}

# The float inference cases of up to four axes that do not run.
EXCLUDED = {
    "test_constant": "has no input",
    "test_resize_downsample_scales_cubic_align_corners": "ONNX has since corrected it",
    "test_resize_downsample_scales_linear_align_corners": "ONNX has since corrected it",
}


def read(path):
    return numpy_helper.to_array(onnx.load_tensor(path))


def applies(folder):
    graph = onnx.load(folder / "model.onnx").graph
    ends = [port.type.tensor_type for port in [*graph.input[:1], graph.output[0]]]
    return (
        {node.op_type for node in graph.node} <= set(OPERATORS.split())
        and "training" not in folder.name
        and all(end.elem_type in FLOATS and len(end.shape.dim) <= 4 for end in ends)
    )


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
