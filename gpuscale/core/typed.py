"""A value that a user typed, and the type that a job expects of it."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple


@dataclass(frozen=True)
class Typed:
    """`1.10` is a number to one job and a version to another, so the text is kept beside the value."""

    value: Any
    text: str


def plain(value: Any) -> Any:
    """With each Typed in it replaced by its value."""
    if isinstance(value, Typed):
        return value.value
    if type(value) is dict:
        return {plain(key): plain(inner) for key, inner in value.items()}
    return [plain(each) for each in value] if type(value) is list else value


class Expected(NamedTuple):
    """What a parameter's annotation, or else its default, says that it takes."""

    kind: Literal["any", "text", "bool", "int", "float", "list", "mapping"] = "any"
    """`text` also stands for what is made from text, such as a path or a date."""
    item: "Expected | None" = None
    optional: bool = False
    annotated: bool = False
