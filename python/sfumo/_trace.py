"""The graph that a fused function makes, and its text as a pipeline."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _native
from ._arguments import WIDE
from ._numbers import Number, Tape

F32, F64, BOOL = np.dtype("f4"), np.dtype("f8"), np.dtype(bool)
TYPE_NAMES: dict[np.dtype[Any], str] = {
    BOOL: "u8",
    np.dtype("u1"): "u8",
    np.dtype("u2"): "u16",
    np.dtype("i2"): "s16",
    F32: "f32",
}

# An expression is cut before it passes calc's limits on names, nesting and length.
MOST_NAMES, MOST_BRACKETS = 16, 120


@dataclass(eq=False, frozen=True)
class Node:
    """A term is part of an expression. A view is a term that costs nothing, such as a channel."""

    kind: Literal["input", "stage", "term", "view"]
    text: str  # with {0}, {1}... for the operands
    operands: tuple["Node", ...]
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    stored: str = ""  # shorter text, for where storing the result as its type does the rest

    @property
    def is_picture(self) -> bool:
        return len(self.shape) > 1

    @property
    def is_wide(self) -> bool:
        return self.is_picture and self.dtype in WIDE

    @property
    def holds_truths(self) -> bool:
        """Whether it is bool, but stored as u8."""
        if self.dtype == BOOL and self.kind == "stage":
            return self.text.startswith("{0} | slice") and self.operands[0].holds_truths
        return self.dtype == BOOL and self.kind != "input"

    @property
    def is_planar(self) -> bool:
        """Whether calc would see its axes in another order than its shape has them."""
        return self.kind == "stage" and "--layout chw" in self.text.rpartition("|")[2]


class Expression(NamedTuple):
    text: str
    reads: tuple[Node, ...]


class Writer:
    """Gives a statement only to what a stage reads, what comes out, and what two of those share."""

    def __init__(self, nodes: Sequence[Node], outputs: Sequence[Node]) -> None:
        self.statements: list[str] = []
        self.written: dict[Node, Expression] = {}
        self.inputs: list[Node] = []
        named, readers = set(outputs), defaultdict[Node, set[Node]](set)
        for node in reversed(nodes):
            is_shared = len(readers[node]) > 1 and node.kind == "term" and node.is_picture
            if is_shared or (readers[node] and node.kind == "stage"):
                named.add(node)
            for operand in node.operands if node in named or readers[node] else ():
                readers[operand] |= {node} if node in named else readers[node]
                if node.kind == "stage" and operand.is_picture:
                    named.add(operand)
        for node in nodes:
            if node in named or readers[node]:
                self.write(node)
            if node in named:
                self.name(node)

    def fill(self, text: str, node: Node) -> Expression:
        operands = [self.written[operand] for operand in node.operands]
        reads = dict.fromkeys(read for operand in operands for read in operand.reads)
        return Expression(text.format(*[operand.text for operand in operands]), tuple(reads))

    def write(self, node: Node) -> None:
        if node.kind == "input":
            self.inputs.append(node)
            self.written[node] = Expression(node.text, (node,))
            return
        for operand in sorted(node.operands, key=lambda x: -len(self.written[x].text)):
            text, reads = self.fill(node.text, node)
            if len(reads) <= MOST_NAMES and text.count("(") + text.count("[") <= MOST_BRACKETS:
                break
            if operand.is_picture and len(self.written[operand].text) > MOST_NAMES:
                self.name(operand)
        self.written[node] = self.fill(node.text, node)

    def name(self, node: Node) -> str:
        text, reads = self.written[node]
        if reads == (node,):
            return text
        if node.kind != "stage":
            piped = next((x for x in reads if x.shape[:2] == node.shape[:2]), reads[0])
            text = self.fill(node.stored, node).text if node.stored else text
            text = f"{self.written[piped].text} | calc --expr '{text}'"
            if node.dtype != F32 or any(x.is_wide for x in reads):
                text += f" --type {'f64' if node.dtype == F64 else TYPE_NAMES[node.dtype]}"
        name = f"v{len(self.statements) + 1}"
        self.statements.append(f"{name} = {text}")
        self.written[node] = Expression(name, (node,))
        return name


class Program(NamedTuple):
    text: str
    inputs: list[Node]  # the further ones
    also: list[str]


class Trace:
    """The nodes, each after its operands. The first input is the pipeline's."""

    def __init__(self, wrap: Callable[["Trace", Any], Any], is_batch: bool) -> None:
        self.is_batch = is_batch
        self.nodes: dict[object, Node] = {}
        self.tape = Tape(lambda array: wrap(self, array))
        self.captured: dict[Node, Any] = {}
        self.options: dict[Node, Any] = {}  # arrays of numbers, or of getters from the tape
        self.scalars: list[int] = []  # the tape's results that make up the input "numbers"
        self.numbers = Node("input", "numbers", (), F32, (0,))

    def add(self, node: Node) -> Node:
        """The same work on the same operands is one node."""
        if node.kind != "stage" and any(x.is_planar for x in node.operands):
            raise TypeError('sfumo.fuse cannot fuse arithmetic after layout="chw": do it before')
        return self.nodes.setdefault((node.text, node.operands, node.dtype), node)

    def add_input(self, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Node:
        count = sum(node.kind == "input" for node in self.nodes.values())
        return self.add(Node("input", f"in{count or ''}", (), dtype, shape))

    def add_numbers(self, numbers: Any) -> Node:
        self.options[node := self.add_input(F64, numbers.shape)] = numbers
        return node

    def add_scalar(self, number: Number) -> Node:
        if number._index not in self.scalars:
            self.scalars.append(number._index)
        text = f"{{0}}[{self.scalars.index(number._index)}]"
        return self.add(Node("view", text, (self.add(self.numbers),), F32, ()))

    def add_stage(self, text: str, operands: tuple[Node, ...]) -> Node:
        """The library tells the result's type and shape, or why the stage cannot run."""
        draft = Node("stage", text, operands, F32, ())
        program = self.write([draft], draft)
        graph = _native.parse((os.fsencode(program.text),), tuple(x.text for x in program.inputs))
        first = next(iter(self.nodes.values()))
        forms = [self.form(node) for node in (first, *program.inputs)]
        (code, shape), has_alpha = _native.result(graph, forms, self.is_batch)
        node = self.add(Node("stage", text, operands, np.dtype(code), shape))
        if not has_alpha:
            return node
        # An array does not remember that its last channel is alpha, so later stages must not.
        channels = ", ".join(f"{{0}}[{i}]" for i in range(shape[2]))
        return self.add(Node("view", f"[{channels}]", (node,), node.dtype, shape))

    def form(self, node: Node) -> "_native.Form":
        shape = (len(self.scalars),) if node is self.numbers else node.shape
        return (node.dtype.str[1:], shape)

    def write(self, outputs: Sequence[Node], *drafts: Node) -> Program:
        """The last output is the pipeline's last result."""
        writer = Writer([*self.nodes.values(), *drafts], outputs)
        *further, last = [writer.name(node) for node in outputs]
        also = [f"out{i + 1}" for i in range(len(further))]
        copies = [f"{name} = {value}" for name, value in zip(also, further, strict=True)]
        inputs = [node for node in writer.inputs if node.text != "in"]
        return Program("; ".join([*writer.statements, *copies, last]), inputs, also)
