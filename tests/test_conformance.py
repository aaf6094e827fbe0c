"""ONNX's own cases: the older ones of Debian's libonnx-testdata, and those of the onnx package."""

import functools
import importlib
import os
import pkgutil
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import ROOT, cases_on_devices
from onnx import helper, numpy_helper

import sfumo as sf

CASES = Path(os.environ.get("SFUMO_ONNX_CASES", "/usr/share/libonnx-testdata/data"))
LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
MANUAL = (ROOT / "docs/models.md").read_text()
TABLE = re.search(r"\| Kind \| Operators \|\n\S+\n((?:\|.*\n)+)", MANUAL)[1]
OPERATORS = sorted({name for row in TABLE.splitlines() for name in row.split("|")[2].split(",")})
OPERATORS = [name.strip() for name in OPERATORS]

TYPES = onnx.TensorProto
FLOATS = {TYPES.FLOAT, TYPES.FLOAT16, TYPES.DOUBLE}
NUMBERS = FLOATS | {TYPES.BOOL, TYPES.INT8, TYPES.INT16, TYPES.INT32, TYPES.INT64}
NUMBERS |= {TYPES.UINT8, TYPES.UINT16, TYPES.UINT32, TYPES.UINT64}

# The cases that are refused, beside those of types other than NUMBERS.
EXCLUDED = {
    "training": "training mode",
    "pool_?3d|Pool3d|conv_?3d|convtranspose_3d|Conv3d|volumetric": "three axes of space",
    "scatternd.*_(add|multiply|max|min|mean)": "a ScatterND with a reduction",
    "attention.*_(past|padded_kv|nonpad|window)": "past keys, lengths of keys or a sliding window",
}
# Debian's cases that ONNX has since corrected.
OUTDATED = "resize_downsample_scales_(cubic|linear)_align_corners"


def exclusion(name, graph):
    types = {port.type.tensor_type.elem_type for port in [*graph.input, graph.output[0]]}
    if not types <= NUMBERS:
        return "strings, sequences, and floats or integers of other sizes"
    return next((why for names, why in EXCLUDED.items() if re.search(names, name)), None)


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def prepare(model, inputs):
    """Makes a case a model of one input, which it returns. That is the first if it is floats,
    flattened if it has over four axes. All others become constants."""
    graph = model.graph
    bound = {constant.name for constant in graph.initializer}
    ports = [port for port in graph.input if port.name not in bound]
    given = dict(zip([port.name for port in ports], map(np.asarray, inputs), strict=True))
    first, nodes = np.zeros(1, np.float32), list(graph.node)
    takes_features = ports and ports[0].type.tensor_type.elem_type in FLOATS
    if takes_features and nodes[0].op_type != "Range":
        first = given.pop(ports[0].name)
        nodes.insert(0, helper.make_node("Identity", ["given"], [ports[0].name]))
    if first.ndim > 4:
        old = model.opset_import[0].version < 5
        shape = {"shape": first.shape} if old else {}
        inputs = ["given"] if old else ["given", "its shape"]
        nodes[0] = helper.make_node("Reshape", inputs, [ports[0].name], **shape)
        given["its shape"], first = np.array(first.shape), first.ravel()
    graph.initializer.extend(map(numpy_helper.from_array, given.values(), given))
    del graph.input[:], graph.node[:]
    graph.input.append(helper.make_tensor_value_info("given", TYPES.FLOAT, first.shape))
    graph.node.extend(nodes)
    return first


def compare(got, expected, name):
    with np.errstate(over="ignore"):  # a few f64 cases hold numbers beyond f32
        single = np.asarray(expected).astype(np.float32)
    assert got.shape == single.shape, name
    np.testing.assert_allclose(got, single, 2e-3, 1e-5, err_msg=name)


def read(path):
    return numpy_helper.to_array(onnx.load_tensor(path))


@functools.cache
def older_cases():
    """Their folders by operator, with those of several operators under the last."""
    found = {}
    for path in sorted(CASES.glob("*/*/model.onnx")):
        graph, name = onnx.load(path).graph, path.parent.name
        known = {node.op_type for node in graph.node} <= set(OPERATORS)
        if known and not exclusion(name, graph) and not re.search(OUTDATED, name):
            found.setdefault(graph.node[-1].op_type, []).append(path.parent)
    return found


def older_case(folder):
    model = onnx.load(folder / "model.onnx")
    return model, prepare(model, map(read, sorted(folder.glob("test_data_set_0/input_*.pb"))))


def test_the_older_cases_are_installed():
    assert sum(map(len, older_cases().values())) > 600


@pytest.mark.parametrize(
    ("device", "operator"),
    cases_on_devices(older_cases(), {"AveragePool", "Concat", "Pad", "Resize"}.__contains__),
)
def test_the_older_cases(tmp_path, device, operator):
    for folder in older_cases()[operator]:
        model, first = older_case(folder)
        onnx.save(model, path := tmp_path / f"{folder.name}.onnx")
        got = sf.infer(first, model=path, device=device)
        compare(got, read(folder / "test_data_set_0/output_0.pb"), folder.name)


@functools.cache
def newest_cases():
    """The package makes an operator's cases when its module is imported."""
    node = importlib.import_module("onnx.backend.test.case.node")
    wanted = {name.lower() for name in OPERATORS}
    wanted |= {"batchnorm", "instancenorm", "rangeop"}
    with warnings.catch_warnings(action="ignore"):
        for module in pkgutil.iter_modules(node.__path__):
            if module.name.replace("_", "") in wanted:
                importlib.import_module(f"{node.__name__}.{module.name}")
    return node._NodeTestCases


def test_the_docs_name_this_release():
    assert "ONNX " + ".".join(onnx.__version__.split(".")[:2]) in MANUAL


@pytest.mark.parametrize("operator", OPERATORS)
def test_the_newest_cases(tmp_path, operator):
    cases = [
        case
        for case in newest_cases()
        if [node.op_type for node in case.model.graph.node] == [operator]
    ]
    assert cases
    for case in cases:
        inputs, (expected, *_) = (list(map(as_array, end)) for end in case.data_sets[0])
        if exclusion(case.name, case.model.graph):
            continue
        first = prepare(case.model, inputs)
        onnx.save(case.model, path := tmp_path / f"{case.name}.onnx")
        compare(sf.infer(first, model=path, device="cpu"), expected, case.name)


@pytest.mark.parametrize(
    "name",
    [
        "bvlc_alexnet",
        "densenet121",
        "inception_v1",
        "inception_v2",
        "resnet50",
        "shufflenet",
        "squeezenet",
        "vgg19",
        "zfnet512",
    ],
)
def test_the_light_models(sfumo, name):
    ramp = np.linspace(0, 1, 3 * 224 * 224, endpoint=False, dtype=np.float32)
    got = sfumo.apply(f"infer --model {LIGHT}/light_{name}.onnx", ramp.reshape(1, 3, 224, 224))
    compare(got, read(LIGHT / f"light_{name}_output_0.pb"), name)
