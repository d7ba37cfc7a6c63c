"""Checks the settings that users type, and turns mistakes into messages that name the fix."""

import difflib
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from gpuscale.core.errors import InputError
from gpuscale.core.files.text import read_text
from gpuscale.core.typed import Typed
from gpuscale.privacy.secrets import redact

MAX_BYTES = 2**20
M = TypeVar("M", bound=BaseModel)


def read_mapping(path: Path, what: str) -> dict[str, Any]:
    from gpuscale.config.yaml import parse_yaml  # Here, so that opening a run does not import it.

    text = read_text(path, what, MAX_BYTES)
    content = parse_yaml(text, str(path))
    if content is None:
        raise InputError(f"{path} is empty. A {what} holds `key: value` lines.")
    if not isinstance(content, dict):
        raise InputError(
            f"{path} should hold `key: value` lines, not {redact(str(content))[:60]!r}."
        )
    if isinstance(content.get("params"), dict):
        content["params"] = parse_yaml(text, str(path), keep_texts=True)["params"]
    return content


def _opened(value: Any) -> Any:
    """A mapping that was typed as one value, such as `{a: 1}`, with each of its own values Typed."""
    from gpuscale.config.yaml import typed_value

    if isinstance(value, Typed) and isinstance(value.value, dict):
        return typed_value(value.text, keep_texts=True)
    return value


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in over.items():
        pair = [_opened(each) for each in (result.get(key), value)]
        both = all(isinstance(each, Mapping) for each in pair)
        result[key] = merged(*pair) if both else value
    return result


def nested(key: str, value: Any) -> dict[str, Any]:
    """From a dotted key."""
    first, _, rest = key.partition(".")
    return {first: nested(rest, value) if rest else value}


def _keys(model: type[BaseModel], prefix: str = "") -> list[str]:
    keys = []
    for name, field in model.model_fields.items():
        keys.append(prefix + (field.alias or name))
        for inner in (field.annotation, *typing.get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                keys += _keys(inner, keys[-1] + ".")
    return keys


def _nearest(key: str, model: type[BaseModel]) -> str:
    def likeness(valid: str) -> float:
        typed = key.lower().replace("-", "_")
        if valid.startswith(typed + "_"):
            return 2
        pairs = ((typed, valid), (typed.rpartition(".")[2], valid.rpartition(".")[2]))
        return sum(difflib.SequenceMatcher(None, *pair).ratio() for pair in pairs)

    return max(_keys(model), key=likeness)


def validated(model: type[M], values: Mapping[str, Any], source: str) -> M:
    """Raises InputError that lists each wrong key, its value, and what would be right."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for each in error.errors():
            key = ".".join(str(part) for part in each["loc"] if not isinstance(part, int))
            reason = each["msg"].removeprefix("Value error, ").removeprefix("Input ")
            if each["type"] == "extra_forbidden":
                problem = f"unknown key {key!r}; did you mean {_nearest(key, model)!r}?"
            elif each["type"] == "missing":
                problem = f"{key} is missing."
            elif isinstance(each["input"], dict) and each["type"] == "value_error":
                problem = f"{key}: {reason}." if key else f"{reason}."
            else:
                problem = f"{key} is {redact(repr(each['input']))[:80]}, but {reason[0].lower()}{reason[1:]}."
            problems.setdefault(key, problem)
        raise InputError(f"{source}: " + " Also, ".join(list(problems.values())[:5])) from None
