"""Gives each param the type that the job's annotation or default asks for."""

import contextlib
import datetime
import decimal
import enum
import inspect
import math
import re
import types
import typing
import uuid
from collections import abc
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any

from dask.utils import parse_timedelta
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from gpuscale.config.yaml import typed, typed_value
from gpuscale.core.errors import InputError
from gpuscale.core.typed import Expected, Typed
from gpuscale.privacy.secrets import redact
from gpuscale.run.workloads.jobs import GIVEN

_FROM_TEXT = (
    bytes,
    datetime.timedelta,
    PurePath,
    datetime.date,
    datetime.time,
    decimal.Decimal,
    enum.Enum,
    uuid.UUID,
)
_SWITCHES = dict.fromkeys(("true", "yes", "on", "1", "y"), True)
_SWITCHES |= dict.fromkeys(("false", "no", "off", "0", "n"), False)
_PLAIN_NUMBER = re.compile(
    r"[-+]?((0|[1-9]\d*(_\d{3})*)(\.\d*)?|\.\d+)(e[-+]?\d{1,3})?|[-+]?\.(inf|nan)", re.I
)
_LABEL = re.compile(r"(^|[_.])(version|ver|release|revision|id|tag|code|label|name)s?$", re.I)
_DURATION = re.compile(r"\d{1,6}(\.\d+)? ?(ms|s|m|h|d|seconds?|minutes?|hours?|days?)?")
_SIZE_OR_AUTO = re.compile(r"auto|[\d.]+ ?([kmgt]i?)?b", re.I)
"""Dask takes these wherever it takes a number, so a job whose default is one may too."""


def _type_of_default(value: Any) -> Any:
    if isinstance(value, list | tuple | set) and len(kinds := set(map(type, value))) == 1:
        return list[kinds.pop()]  # type: ignore[misc]
    if isinstance(value, dict) and set(map(type, value.values())) == {str}:
        return dict[str, str]
    return type(value)


def _types(function: Callable[..., Any]) -> dict[str, tuple[Any, bool, Any]]:
    """For each parameter: its type, whether that is an annotation, and its default."""
    found = {}
    for name, each in inspect.signature(function).parameters.items():
        kind = each.annotation
        if isinstance(kind, str):  # One at a time: another may name what only a type checker sees.
            holder, kind = types.SimpleNamespace(__annotations__={name: kind}), each.empty
            with contextlib.suppress(Exception):
                names = getattr(inspect.unwrap(function), "__globals__", {})
                kind = typing.get_type_hints(holder, names)[name]
        annotated = kind is not each.empty
        key = "**" if each.kind is each.VAR_KEYWORD else name
        found[key] = (
            kind if annotated else _type_of_default(each.default),
            annotated,
            each.default,
        )
    return found


def _expected(kind: Any, annotated: bool) -> Expected:
    origin, arguments = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin is typing.Annotated:
        return _expected(arguments[0], annotated)
    if origin in (typing.Union, types.UnionType, typing.Literal):
        kinds = map(type, arguments) if origin is typing.Literal else arguments
        choices = {each: _expected(each, annotated) for each in kinds}
        optional = choices.pop(type(None), None) is not None
        if {each.kind for each in choices.values()} == {"int", "float"}:
            return Expected("float", None, optional, annotated)
        only = set(choices.values())
        return (only.pop() if len(only) == 1 else Expected())._replace(optional=optional)
    if not isinstance(origin, type):
        return Expected()
    if issubclass(origin, enum.Enum):
        return _expected(type(next(iter(origin)).value), annotated) if len(origin) else Expected()
    simple: dict[Any, Any] = {bool: "bool", int: "int", float: "float", (str, *_FROM_TEXT): "text"}
    for base, name in simple.items():
        if issubclass(origin, base):
            return Expected(name, annotated=annotated)
    if issubclass(origin, abc.Mapping):
        return Expected("mapping", _expected(arguments[-1], annotated) if arguments else None)
    if origin in (list, tuple, set, frozenset, abc.Sequence, abc.Iterable, abc.Collection):
        items = set(arguments) - {...}
        return Expected("list", _expected(items.pop(), annotated) if len(items) == 1 else None)
    return Expected()


def expected_of(function: Callable[..., Any]) -> dict[str, Expected]:
    """By parameter. `**` stands for any other keyword."""
    found = {}
    for name, (kind, annotated, default) in _types(function).items():
        expected = _expected(kind, annotated)
        found[name] = expected._replace(optional=expected.optional or default is None)
    return found


def _unasked(name: str, given: Typed) -> Any:
    """With no type to go by, only a plain number, a switch or null is anything but text."""
    if isinstance(given.value, bool) or not isinstance(given.value, int | float):
        return given.value
    label = _LABEL.search(name) and str(given.value) != given.text
    overflows = (
        isinstance(given.value, float) and math.isinf(given.value) and given.text[-1].isdigit()
    )
    return (
        given.value
        if _PLAIN_NUMBER.fullmatch(given.text) and not (label or overflows)
        else given.text
    )


def _number(text: str, expected: Expected) -> Any:
    """Raises ValueError if it is none, or has a fraction where an annotation allows none."""
    with contextlib.suppress(ValueError):
        if expected.kind == "int":
            return int(text, 16 if text.lower().startswith("0x") else 10)
    value = float(text)
    if expected.kind == "float" or not (value.is_integer() or expected.annotated):
        return value
    if not value.is_integer():
        raise ValueError(text)
    return int(decimal.Decimal(text))


def _scalar(name: str, given: Typed, expected: Expected) -> Any:
    text, word = given.text, given.text.strip().lower()
    nothing = given.value is None or text == "None"
    if nothing and (expected.optional or expected.kind not in ("any", "text")):
        return None
    try:
        if expected.kind == "bool":
            return _SWITCHES[word]
        if expected.kind in ("int", "float"):
            loose = not expected.annotated and _SIZE_OR_AUTO.fullmatch(word)
            return text if loose else _number(word, expected)
    except (KeyError, ValueError):
        wanted = {"bool": "true or false", "int": "a whole number", "float": "a number"}
        shown = redact({name: text})[name]
        raise InputError(
            f"The param {name} is {shown[:80]!r}, but the job takes {wanted[expected.kind]}"
            f"{', with no separator for thousands and a point for decimals' * (',' in text)}. "
            "If it takes text too, annotate it so, as in `int | str`."
        ) from None
    return text if expected.kind == "text" else _unasked(name, given)


def as_expected(name: str, given: Any, expected: Expected | None) -> Any:
    """The value of a param, in a form that JSON can hold. What was not typed stays as it is.

    Raises InputError if the text cannot be what the job takes.
    """
    expected = expected or Expected()
    if isinstance(given, Typed):
        nested = expected.kind != "text" and given.text.lstrip()[:1] in ("[", "{")
        if nested and isinstance(given.value, list | dict):
            given = typed_value(given.text, keep_texts=True)
        elif expected.kind == "list" and given.value is not None and given.text != "None":
            parts = filter(None, map(str.strip, given.text.split(",")))
            given = list(map(typed, parts))
        else:
            return _scalar(name, given, expected)
    if type(given) is dict:
        return {k: as_expected(f"{name}.{k}", v, expected.item) for k, v in given.items()}
    if type(given) is list:
        return [as_expected(name, each, expected.item) for each in given]
    return given


def converted(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Makes paths, dates, tuples and the like from their JSON forms, where the job asks for them.

    Raises InputError for text that is not one of the choices, or no such thing.
    """
    result, kinds = dict(arguments), _types(function)
    for name, value in (pair for pair in arguments.items() if pair[0] not in GIVEN):
        kind, annotated, default = kinds.get(name) or kinds.get("**") or (Any, False, None)
        expected = _expected(kind, annotated)
        if not annotated and isinstance(default, tuple | set) and type(value) is list:
            result[name] = (tuple if isinstance(default, tuple) else set)(value)
        elif kind is datetime.timedelta and type(value) is str and _DURATION.fullmatch(value):
            result[name] = datetime.timedelta(seconds=parse_timedelta(value))
        elif type(value) in (str, list, int) and expected.kind not in ("any", "mapping"):
            try:
                result[name] = TypeAdapter(kind).validate_python(value)
            except PydanticUserError:  # A class that says nothing of how to make it.
                continue
            except ValidationError as error:
                if annotated and expected.kind == "text" and type(value) is str:
                    why = error.errors()[-1]["msg"].removeprefix("Input ")
                    shown = redact({name: value})[name]
                    raise InputError(f"The param {name} is {shown[:80]!r}, but {why}.") from None
    return result
