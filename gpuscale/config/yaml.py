"""YAML 1.2 as users type it, within limits, with mistakes named."""

import contextlib
import re
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.resolver import VersionedResolver

from gpuscale.core.errors import InputError
from gpuscale.core.typed import Typed, plain

MAX_DEPTH = 32
MAX_VALUES = 20_000
_SWITCH = re.compile("[Yy]es|YES|[Nn]o|[Oo]n|[Oo]ff|OFF")
"""Text in YAML 1.2, but a job would take the text "no" for true. NO and ON are also places."""
_NULLS = ("null", "Null", "NULL", "~")


class _Resolver(VersionedResolver):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        switch = kind is ScalarNode and implicit[0] and _SWITCH.fullmatch(value)
        return super().resolve(kind, "true" if switch else value, implicit)


class _Constructor(SafeConstructor):
    """Leaves dates as text, which is how a run stores them."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


class _KeepingTexts(_Constructor):
    def construct_object(self, node: Any, deep: bool = False) -> Any:
        value = super().construct_object(node, deep)
        return Typed(value, node.value) if isinstance(node, ScalarNode) else value


def _plain_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {plain(key): _plain_keys(inner) for key, inner in value.items()}
    return list(map(_plain_keys, value)) if isinstance(value, list) else value


def _reader(keep_texts: bool = False) -> YAML:
    reader = YAML(typ="safe", pure=True)
    reader.Resolver, reader.Constructor = _Resolver, _KeepingTexts if keep_texts else _Constructor
    return reader


def _check_size(text: str, source: str) -> None:
    """Count nesting and values, aliases expanded, before anything is built."""
    open_nodes: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    count = 0
    for event in _reader().parse(text):
        if isinstance(event, events.CollectionStartEvent):
            open_nodes.append((event.anchor, count))
            sizes[event.anchor] = MAX_VALUES  # Until it is closed: it must not hold itself.
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = open_nodes.pop()
            sizes[anchor] = count - before
        count += sizes.get(event.anchor, 1) if isinstance(event, events.AliasEvent) else 1
        if len(open_nodes) > MAX_DEPTH or count > MAX_VALUES:
            raise InputError(
                f"{source} is too complex: the limits are {MAX_DEPTH} levels of nesting and "
                f"{MAX_VALUES} values."
            )


def _mistake(error: MarkedYAMLError) -> str:
    if isinstance(
        error, DuplicateKeyError
    ):  # Its own text quotes both values, which may be secret.
        key = error.problem.split('"')[1]
        return f"the key {key!r} is given twice."
    if re.search("alias|tag", str(error.problem)):  # It would quote the value, which may be secret.
        return (
            "YAML has no constructor or anchor for this value. Quote text that starts with ! or *."
        )
    if "double-quoted" in str(error.context):
        return f"{error.problem}. Put Windows paths in single quotes."
    return f"{error.problem}." + " Indent with spaces, not tabs." * ("'\\t'" in str(error.problem))


def parse_yaml(text: str, source: str, keep_texts: bool = False) -> Any:
    """Raises InputError that names `source` and the line. With `keep_texts`, scalars are Typed."""
    text = text.replace("\u00a0", " ")
    try:
        _check_size(text, source)
        documents = [each for each in _reader().load_all(text) if each is not None]
        if keep_texts:
            kept = _reader(keep_texts).load_all(text)
            documents = [_plain_keys(each) for each in kept if plain(each) is not None]
    except InputError:
        raise
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: {_mistake(error)}") from None
    except (YAMLError, ValueError, LookupError, AttributeError, TypeError, AssertionError) as error:
        raise InputError(f"{source} is not YAML: {' '.join(str(error).split())[:200]}") from None
    if len(documents) > 1:
        raise InputError(f"{source} holds several YAML documents. Keep one.")
    return documents[0] if documents else None


def typed_value(text: str, keep_texts: bool = False) -> Any:
    """The value after `KEY=`: a number, a switch, null, a quoted text, `[a, b]` or `{a: b}`.

    All else is the text itself, whatever YAML would make of `*.csv`, `a: b` or `#1`.
    """
    if re.fullmatch(r"""[\w.+~-]*|\[.*\]|\{.*\}|'.*'|".*\"""", text.strip(), re.DOTALL):
        with contextlib.suppress(InputError):
            value = parse_yaml(text, "The value", keep_texts)
            if (
                text.strip()[:1] in "[{'\""
                or isinstance(value, int | float)
                or text.strip() in _NULLS
            ):
                return value
    return text


def typed(text: str) -> Typed:
    """Quotes around the whole of it are no part of the text."""
    value = typed_value(text)
    return Typed(value, value if isinstance(value, str) else text)
