"""Reads YAML that users type, and turns mistakes into messages that name the fix."""

import difflib
import re
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from gpuscale.model.errors import InputError
from gpuscale.store.text import read_text

MAX_BYTES = 2**20
MAX_DEPTH = 32
MAX_VALUES = 20_000
M = TypeVar("M", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, which YAML would let overwrite each other in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _integer(loader: Any, node: Any) -> int:
    return int(node.value) if str(node.value).isdigit() else loader.construct_yaml_int(node)


# YAML 1.1 reads 1e6 as text, 010 as eight and 2026-01-02 as a date.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)
_Loader.add_constructor("tag:yaml.org,2002:int", _integer)


def _check_size(text: str, source: str) -> None:
    """Count nesting and values, aliases expanded, before anything is built."""
    open_nodes: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    count = 0
    for event in yaml.parse(text, Loader=_Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, count))
            sizes[event.anchor] = MAX_VALUES  # Until it is closed: it must not hold itself.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_nodes.pop()
            sizes[anchor] = count - before
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(open_nodes) > MAX_DEPTH or count > MAX_VALUES:
            raise InputError(
                f"{source} is too complex: the limits are {MAX_DEPTH} levels of nesting and "
                f"{MAX_VALUES} values."
            )


def parse_yaml(text: str, source: str) -> Any:
    text = text.replace("\u00a0", " ")
    try:
        _check_size(text, source)
        documents = [each for each in yaml.load_all(text, _Loader) if each is not None]
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error) else ""
        if "double-quoted" in str(error.context):
            hint = " Put Windows paths in single quotes."
        raise InputError(f"{source}{line}: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError, KeyError, AttributeError, IndexError) as error:
        raise InputError(f"{source} is not YAML: {' '.join(str(error).split())[:200]}") from None
    if len(documents) > 1:
        raise InputError(f"{source} holds several YAML documents. Keep one.")
    return documents[0] if documents else None


def read_mapping(path: Path, what: str) -> dict[str, Any]:
    content = parse_yaml(read_text(path, what, MAX_BYTES), str(path))
    if content is None:
        raise InputError(f"{path} is empty. A {what} holds `key: value` lines.")
    if not isinstance(content, dict):
        raise InputError(f"{path} should hold `key: value` lines, not {str(content)[:60]!r}.")
    return content


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both else value
    return result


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
                problem = (
                    f"{key} is {repr(each['input'])[:80]}, but {reason[0].lower()}{reason[1:]}."
                )
            problems.setdefault(key, problem)
        raise InputError(f"{source}: " + " Also, ".join(list(problems.values())[:5])) from None
