"""Results that are tables."""

from typing import Any, NamedTuple


class Prediction(NamedTuple):
    """A row of what infer gives with labels."""

    number: int
    label: str
    score: float


def name_classes(table: list[Any], labels: list[str]) -> list[Any]:
    if isinstance(table[0][0], list):
        return [name_classes(each, labels) for each in table]
    return [Prediction(int(number), labels[int(number)], score) for number, score in table]


def filled(table: Any, rows: list[int], is_own: bool) -> Any:
    """The rows that a run filled. They are copied out of sfumo's own table, which may be huge."""
    if len(table.shape) > 2:  # of a batch
        return [filled(item, [count], is_own) for item, count in zip(table, rows, strict=True)]
    if rows[0] == len(table):
        return table
    part = table[: rows[0]]
    return (part.clone() if hasattr(part, "clone") else part.copy()) if is_own else part
