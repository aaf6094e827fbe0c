"""NumPy's operations as calc spells them, and the types and shapes of their results."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arguments import form_of
from ._numbers import PLAIN
from ._trace import BOOL, F32, TYPE_NAMES, Node

TRUNCATED = "where({0} < 0, -floor(-{0}), floor({0}))"

ARITHMETIC = {  # these give f32
    "add": "({0} + {1})",
    "subtract": "({0} - {1})",
    "multiply": "({0} * {1})",
    "divide": "({0} / {1})",
    "floor_divide": "({0} // {1})",
    "remainder": "({0} % {1})",
    "power": "pow({0}, {1})",
    "negative": "(-{0})",
    "positive": "({0})",
    "absolute": "abs({0})",
    "fabs": "abs({0})",
    "floor": "floor({0})",
    "ceil": "(-floor(-{0}))",
    "trunc": TRUNCATED,
    "rint": "round({0})",
    "sqrt": "sqrt({0})",
    "square": "pow({0}, 2)",
    "hypot": "sqrt(pow({0}, 2) + pow({1}, 2))",
    "exp": "exp({0})",
    "log": "log({0})",
    "arctan2": "atan2({0}, {1})",
}
TRUTHS = {  # these give bool
    "less": "({0} < {1})",
    "less_equal": "({0} <= {1})",
    "greater": "({0} > {1})",
    "greater_equal": "({0} >= {1})",
    "equal": "({0} == {1})",
    "not_equal": "({0} != {1})",
    "isnan": "({0} != {0})",
    "logical_and": "(({0} != 0) & ({1} != 0))",
    "logical_or": "(({0} != 0) | ({1} != 0))",
    "logical_xor": "(({0} != 0) ^ ({1} != 0))",
    "logical_not": "({0} == 0)",
}
CHOICES = {  # these cannot leave their operands' type, and keep it
    "minimum": "min({0}, {1})",
    "maximum": "max({0}, {1})",
    "bitwise_and": "({0} & {1})",
    "bitwise_or": "({0} | {1})",
    "bitwise_xor": "({0} ^ {1})",
}
INVERTED = {"b1": "({0} == 0)", "u1": "(255 - {0})", "u2": "(65535 - {0})"}


def kept_type(values: Sequence[Any]) -> np.dtype[Any]:
    """NumPy's type for a choice among the values, if calc has it and it holds them. Else f32."""
    values = [x for value in values for x in (value if type(value) in (list, tuple) else [value])]
    plain = [x for x in values if x.__class__ in (int, float)]
    typed = [
        np.dtype(x.__class__) if isinstance(x, PLAIN) else form_of(x)[0]
        for x in values
        if x.__class__ not in (int, float)
    ]
    dtype: np.dtype[Any] = np.result_type(*typed) if typed else F32
    if dtype not in TYPE_NAMES or dtype == F32:
        return F32
    if dtype == BOOL:
        return F32 if plain else BOOL
    ends = np.iinfo(dtype)
    return dtype if all(isinstance(x, int) and ends.min <= x <= ends.max for x in plain) else F32


def broadcast(nodes: Sequence[Node]) -> tuple[int, ...]:
    """NumPy's rule where calc has it. A grey picture also serves each channel of another."""
    shapes = [node.shape for node in nodes]
    sizes = {shape[:2] for shape in shapes if len(shape) > 1}
    channels = {shape[-1] for shape in shapes if len(shape) % 2} - {1}
    has_axis = any(len(shape) == 3 for shape in shapes)
    sizes = sizes - {(1, 1)} or sizes
    if (
        max(map(len, shapes)) > 3
        or max(len(sizes), len(channels)) > 1
        or (sizes and channels and not has_axis)
    ):
        raise ValueError(
            f"sfumo.fuse cannot combine the shapes {' and '.join(map(str, shapes))}: it takes "
            "pictures of one size, single channels, single values, and a value for each channel "
            "(for a stack of pictures, give batch=)"
        )
    if not sizes:
        return np.broadcast_shapes(*shapes)
    return (*sizes.pop(), *[max(channels, default=1)] * has_axis)
