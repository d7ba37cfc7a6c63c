"""Source without its strings. No list of patterns finds every secret, so few strings are stored."""

import ast
import contextlib
import hashlib
from collections.abc import Collection, Iterable, Iterator

from gpuscale.privacy.fingerprints import fingerprint
from gpuscale.privacy.source_secrets import Literal, literals, rewritten


def _head(node: ast.AST) -> Iterator[ast.AST]:
    """A statement's expressions, without the statements inside it."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr):
            yield child
        elif not isinstance(child, ast.stmt):
            yield from _head(child)


def _unnamed(tree: ast.AST, named: Collection[int]) -> Iterator[Literal]:
    for statement in (node for node in ast.walk(tree) if isinstance(node, ast.stmt)):
        parts = list(_head(statement))
        ends = parts if hasattr(statement, "body") or hasattr(statement, "cases") else [statement]
        last = max((getattr(each, "end_lineno", 0) for each in ends), default=0)
        if not any(statement.lineno <= line <= last for line in named):
            found = (each for part in parts for each in literals(part))
            yield from (each for each in found if type(getattr(each, "value", "")) is not int)


def _blank(literal: Literal, old: str) -> str:
    """An f-string keeps the variables that it uses, by which rules tell what a loop changes."""
    names = dict.fromkeys(node.id for node in ast.walk(literal) if isinstance(node, ast.Name))
    return "f" * bool(names) + '"...' + "".join(f"{{{name}}}" for name in names) + '"'


def bare_source(source: str, named: Collection[int]) -> str:
    """Only the statements on the `named` lines keep their strings. Give it redacted source."""
    try:
        return rewritten(source, _unnamed(ast.parse(source), named), _blank)
    except (SyntaxError, ValueError, RecursionError):
        return ""


def outline_of(sources: Iterable[str | bytes]) -> str:
    """A hash of the code without its strings, comments and long numbers. It confirms no guess at those."""
    digest = hashlib.sha256()
    for source in sources:
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            for literal in list(literals(tree := ast.parse(source))):
                vars(literal).update(value="", values=[])
            digest.update(ast.unparse(tree).encode())
    return digest.hexdigest()[:12]


def source_fingerprint(source: bytes) -> str:
    return fingerprint(hashlib.sha256(source).hexdigest(), outline_of([source]))
