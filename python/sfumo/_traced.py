"""What a fused function gets for an array. NumPy's operators and functions add to its trace."""

import contextlib
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ._arguments import MOST_ELEMENTS, as_further_input, form_of, spell_index
from ._numbers import PLAIN, Number, is_array, pin
from ._operations import ARITHMETIC, CHOICES, INVERTED, TRUNCATED, TRUTHS, broadcast, kept_type
from ._trace import BOOL, F32, F64, TYPE_NAMES, Node, Trace


def refuse(what: str, way_on: str = "do that outside the fused function") -> NoReturn:
    raise TypeError(f"sfumo.fuse cannot fuse {what}: {way_on}")


def capture(trace: Trace, array: Any) -> "Traced":
    """An array that the function got other than as an argument. Each call reads it afresh."""
    node = next((node for node, known in trace.captured.items() if known is array), None)
    if not node:
        node = trace.add_input(*form_of(as_further_input(array)))
        trace.captured[node] = array
    return Traced(trace, node, is_shared=True)


def lift(trace: Trace, value: Any) -> Node:
    if not trace.tape.is_open or (type(value) is Traced and value._trace is not trace):
        refuse("an array from another call", "return it, and pass it as an argument")
    if type(value) is Traced:
        return value._node
    if type(value) is Number and value._tape is trace.tape:
        return trace.add_scalar(value)
    if isinstance(value, PLAIN):
        return trace.add(Node("view", f"({float(value)!r})", (), F32, ()))
    if is_array(value):
        return capture(trace, value)._node
    if type(value) not in (list, tuple) or not value:
        refuse(f"arithmetic with {value!r}", "give an array, a number or a list of numbers")
    items = tuple(lift(trace, item) for item in value)
    if any(item.shape for item in items):
        refuse("a list of lists or arrays", "use np.array or np.dstack")
    return items[0] if len(items) == 1 else join(trace, items, F32, (len(items),))


def widened(dtype: np.dtype[Any], operands: Sequence[Node]) -> np.dtype[Any]:
    return F64 if dtype == F32 and any(node.is_wide for node in operands) else dtype


def join(trace: Trace, items: Sequence[Node], dtype: np.dtype[Any], shape: tuple[int, ...]) -> Node:
    text = ", ".join(f"{{{i}}}" for i in range(len(items)))
    return trace.add(Node("view", f"[{text}]", tuple(items), widened(dtype, items), shape))


def compute(text: str, values: Sequence[Any], dtype: np.dtype[Any], stored: str = "") -> "Traced":
    trace = trace_of(values)
    nodes = tuple(lift(trace, value) for value in values)
    dtype = dtype if stored else widened(dtype, nodes)
    node = Node("view" if text == "({0})" else "term", text, nodes, dtype, broadcast(nodes), stored)
    return Traced(trace, trace.add(node))


def trace_of(values: Sequence[Any]) -> Trace:
    return next(value._trace for value in values if type(value) is Traced)


def whole(trace: Trace, value: Any) -> Node:
    """What a stage can read, or the function return."""
    node = lift(trace, value)
    if node.kind in ("term", "view") and not node.is_picture:
        refuse(f"a result of shape {node.shape}", "arithmetic must give a picture")
    return node


def add_stage(text: str, values: Sequence[Any]) -> "Traced":
    """The text has {0} for the piped value, and {1}... for any others."""
    trace = trace_of(values)
    nodes = (whole(trace, values[0]), *[lift(trace, value) for value in values[1:]])
    if nodes[0].holds_truths:
        with contextlib.suppress(ValueError):  # a stage that refuses bool gets 0 and 1 in u8
            as_bool = text.replace("{0}", "{0} | convert --type bool", 1)
            return Traced(trace, trace.add_stage(as_bool, nodes))
    return Traced(trace, trace.add_stage(text, nodes))


def as_operand(value: Any, beside: Sequence[Any]) -> Any:
    """An option takes a name, so its numbers become an input of their own."""
    if type(value) is Traced and value._node.kind in ("term", "view") and value.ndim < 2:
        refuse("an option that is computed from an array", "use operators, as in a > level")
    if type(value) is not Number and type(value) not in (list, tuple):
        return value
    trace = trace_of(beside)
    return Traced(trace, trace.add_numbers(np.array(nested(value), object)))


def nested(value: Any) -> Any:
    """With each traced number as a function that finds it among the tape's results."""
    if type(value) is Number:
        return operator.itemgetter(value._index)
    if type(value) is Traced:
        refuse("a list of arrays as an option", "give numbers, or one array")
    return [*map(nested, value)] if type(value) in (list, tuple) else value


def where(condition: Any, *choices: Any) -> "Traced":
    if len(choices) != 2:
        refuse("np.where with one argument")
    return compute("where({0}, {1}, {2})", (condition, *choices), kept_type(choices))


def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    if low is None or high is None:
        a = a if low is None else np.maximum(a, low)
        return a.copy() if high is None else np.minimum(a, high)
    return compute("clip({0}, {1}, {2})", (a, low, high), kept_type((a, low, high)))


def around(a: Any, decimals: int = 0) -> Any:
    scale = 10.0 ** abs(pin(decimals))
    if not decimals:
        return np.rint(a)
    return np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale


def dstack(arrays: Sequence[Any]) -> "Traced":
    trace = trace_of(arrays := list(arrays))
    nodes = [lift(trace, array) for array in arrays]
    size = nodes[0].shape[:2]
    if any(len(node.shape) not in (2, 3) or node.shape[:2] != size for node in nodes):
        raise ValueError(f"cannot join the shapes {[node.shape for node in nodes]} as channels")
    channels = sum((*node.shape, 1)[2] for node in nodes)
    return Traced(trace, join(trace, nodes, kept_type(arrays), (*size, channels)))


def joining(name: str, ndim: int) -> Callable[..., "Traced"]:
    def function(arrays: Sequence[Any], axis: int = 0) -> "Traced":
        if pin(axis) not in (-1, 2) or any(array.ndim != ndim for array in arrays):
            refuse(f"this np.{name}", f"it takes arrays of {ndim} axes, and axis=-1")
        return dstack(arrays)

    return function


def filling(number: int | None) -> Callable[..., "Traced"]:
    def function(a: Any, fill_value: Any = number, dtype: Any = None) -> "Traced":
        filled = compute("where(1, {1}, {0})", (a, fill_value), F32)
        return filled.astype(a.dtype if dtype is None else dtype)

    return function if number is None else lambda a, dtype=None: function(a, dtype=dtype)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": where,
    "clip": clip,
    "round": around,
    "around": around,
    "dstack": dstack,
    "stack": joining("stack", 2),
    "concatenate": joining("concatenate", 3),
    "zeros_like": filling(0),
    "ones_like": filling(1),
    "full_like": filling(None),
    "astype": lambda a, dtype: a.astype(dtype),
    "shape": lambda a: a.shape,
    "ndim": lambda a: a.ndim,
}


class Traced(NDArrayOperatorsMixin):
    """Has a type and a shape, but no samples."""

    def __init__(self, trace: Trace, node: Node, is_shared: bool = False) -> None:
        self._trace, self._node = trace, node
        self._is_shared = is_shared  # in NumPy, changing it would change another array

    shape = property(lambda self: self._node.shape)
    dtype = property(lambda self: self._node.dtype)
    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: int(np.prod(self.shape)))
    clip = clip
    round = around

    def __len__(self) -> int:
        return int(self.shape[0])

    def __repr__(self) -> str:
        return f"<traced array of {self.dtype}, shape {self.shape}>"

    def copy(self) -> "Traced":
        return Traced(self._trace, self._node)

    def astype(self, dtype: Any, copy: bool = True) -> "Traced":
        """Drops the fraction, as NumPy does, but saturates where NumPy would wrap."""
        dtype = np.dtype(dtype)
        if dtype.kind not in "biuf" or dtype in (np.int8, np.float16):
            refuse(f"astype({dtype})", "it has bool, uint8, uint16, int16 and float32")
        if dtype == F32 and self._node.is_wide:
            return compute("({0})", [self], F32, stored="({0})")
        dtype, is_whole = (dtype if dtype in TYPE_NAMES else F32), dtype.kind != "f"
        if dtype == BOOL:
            return compute("({0} != 0)", [self], BOOL)
        has_fraction = self.dtype.kind == "f" and self._node.text != ARITHMETIC["rint"]
        if dtype == F32 or np.can_cast(self.dtype, dtype):
            return compute(TRUNCATED if is_whole and has_fraction else "({0})", [self], dtype)
        ends = np.iinfo(dtype)
        cut = "({0})" if not has_fraction else TRUNCATED if ends.min else "floor({0})"
        text = f"where({{0}} == {{0}}, clip({cut}, {ends.min}, {ends.max}), 0)"
        return compute(text, [self], dtype, stored=cut)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name, out = ufunc.__name__, options.pop("out", [None])[0]
        if method != "__call__" or options:
            refuse(f"np.{name} with {min(options)}=" if options else f"np.{name}.{method}")
        if out is not None:
            if type(out) is not Traced:
                refuse(f"np.{name} into a real array", "write a = a + b for a += b")
            return out._replace(name, ufunc(*inputs))
        if name in ARITHMETIC:
            return compute(ARITHMETIC[name], inputs, F32)
        if name in TRUTHS:
            return compute(TRUTHS[name], inputs, BOOL)
        if name in CHOICES:
            return compute(CHOICES[name], inputs, kept_type(inputs))
        if name != "invert":
            refuse(f"np.{name}")
        if self.dtype.kind == "f":
            refuse("~ on floats, which all arithmetic gives", "use astype first")
        return compute(INVERTED.get(self.dtype.str[1:], "(-1 - {0})"), inputs, kept_type(inputs))

    def _replace(self, name: str, result: "Traced") -> "Traced":
        if self._is_shared or (result.dtype, result.shape) != (self.dtype, self.shape):
            refuse(f"np.{name} in place on {self!r}", "write a = a + b for a += b")
        self._node = result._node
        return self

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function.__module__ != "numpy" or function.__name__ not in FUNCTIONS:
            refuse(f"{function.__module__.replace('numpy', 'np')}.{function.__name__}")
        if unknown := options.keys() & {"out", "where", "casting", "order", "shape"}:
            refuse(f"np.{function.__name__} with {min(unknown)}=")
        return FUNCTIONS[function.__name__](*arguments, **options)

    def __getitem__(self, index: Any) -> "Traced":
        terms = pin(index if type(index) is tuple else (index,))
        if any(type(term) is Traced for term in terms):
            refuse("indexing by an array", "choose with np.where")
        shape = np.broadcast_to(False, self.shape)[terms].shape
        node = lift(self._trace, self)
        self._is_shared = True
        dtype = self.dtype if self.dtype in TYPE_NAMES else widened(F32, [node])
        if text := self._as_term(terms) if all(shape) and not node.is_planar else None:
            node = Node("view", text, (node,), dtype, shape)
        else:
            text = f"{{0}} | slice --index {spell_index(terms)}"
            node = Node("stage", text, (whole(self._trace, self),), self.dtype, shape)
        return Traced(self._trace, self._trace.add(node), is_shared=True)

    def _as_term(self, terms: tuple[Any, ...]) -> str | None:
        """calc's text for an index that picks channels, or a value of a vector or a matrix."""
        if len(terms) == self.ndim and all(type(term) is int for term in terms):
            is_small = self._node.kind == "input" and self.size <= MOST_ELEMENTS
            return f"{{0}}{list(terms)}" if terms and (is_small or self.ndim == 1) else None
        if [repr(x) for x in terms[:-1]] not in (["Ellipsis"], [repr(slice(None))] * 2):
            return None
        if terms[-1] is None:
            return "[{0}]" if self.ndim == 2 and len(terms) < 4 else None
        if self.ndim != 3:
            return None
        picked = np.arange(self.shape[2])[terms[-1]]
        listed = ", ".join(f"({{0}})[{channel}]" for channel in picked.flat)
        return f"[{listed}]" if picked.ndim else listed

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        refuse("assignment to a part of an array", "choose with np.where, or join with np.dstack")

    def __iter__(self) -> Iterator["Traced"]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> NoReturn:
        refuse("`if`, `and`, `or` or `not` on an array", "use np.where, &, | and ~")

    def _refuse_samples(self, *arguments: Any, **options: Any) -> NoReturn:
        refuse("code that needs an array's samples, such as np.asarray, float or a kernel= option")

    __array__ = __dlpack__ = __float__ = __int__ = __index__ = _refuse_samples

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"sfumo.fuse cannot fuse an array's .{name}: use that outside it")
