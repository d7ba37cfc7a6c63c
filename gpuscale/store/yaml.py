"""YAML 1.2 as users type it, within limits, with mistakes named."""

import re
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.resolver import VersionedResolver

from gpuscale.model.errors import InputError

MAX_DEPTH = 32
MAX_VALUES = 20_000
_SWITCH = re.compile("[Yy]es|YES|[Nn]o|[Oo]n|[Oo]ff|OFF")
"""Text in YAML 1.2, but a job would take the text "no" for true. NO and ON are also places."""


class _Resolver(VersionedResolver):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        switch = kind is ScalarNode and implicit[0] and _SWITCH.fullmatch(value)
        return super().resolve(kind, "true" if switch else value, implicit)


class _Constructor(SafeConstructor):
    """Leaves dates as text, which is how a run stores them."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def _reader() -> YAML:
    reader = YAML(typ="safe", pure=True)
    reader.Resolver, reader.Constructor = _Resolver, _Constructor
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
    if "double-quoted" in str(error.context):
        return f"{error.problem}. Put Windows paths in single quotes."
    return f"{error.problem}." + " Indent with spaces, not tabs." * ("'\\t'" in str(error.problem))


def parse_yaml(text: str, source: str) -> Any:
    """Raises InputError that names `source` and the line."""
    text = text.replace("\u00a0", " ")
    try:
        _check_size(text, source)
        documents = [each for each in _reader().load_all(text) if each is not None]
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
