"""Keeps credentials out of the source code that a run stores."""

import ast
import re
from collections.abc import Iterator

from gpuscale.store.secrets import REDACTED, looks_secret, redact

MOST_CHARACTERS = 2**20
"""Of one file. A longer one is not stored."""
_LOGINS = ("pwd", "pw", "pass", "login", "sas")
"""Too common inside other words, so they count only as the last word of a name."""
KEY_CHARACTERS = 16
"""A shorter `key` is the name of a column, not a credential."""
_COMMENT = re.compile(rb"#.*")
Literal = ast.Constant | ast.JoinedStr


def _holds_secret(node: ast.AST | str | None, literal: Literal) -> bool:
    if isinstance(node, ast.Tuple | ast.List):
        return any(_holds_secret(each, literal) for each in node.elts)
    if isinstance(node, ast.Subscript):
        return _holds_secret(node.slice, literal)
    name = node if isinstance(node, str) else ""
    for field in ("id", "arg", "attr", "value"):
        name = name or (found if isinstance(found := getattr(node, field, 0), str) else "")
    last, text = name.lower().rpartition("_")[2], str(getattr(literal, "value", "formatted"))
    long_key = last == "key" and len(text) >= KEY_CHARACTERS
    return bool(text.strip()) and (looks_secret(name) or last in _LOGINS or long_key)


def _may_name_secret(node: ast.AST | str) -> bool:
    return _holds_secret(node, ast.Constant("x" * KEY_CHARACTERS))


def _named_values(node: ast.AST) -> Iterator[tuple[ast.AST | str | None, ast.AST | None]]:
    """The values in this node, each with what names it."""
    match node:
        case ast.Assign(targets=targets, value=value):
            yield from ((target, value) for target in targets)
        case ast.AnnAssign() | ast.AugAssign() | ast.NamedExpr():
            yield node.target, node.value
        case ast.keyword():
            yield node.arg, node.value
        case ast.Dict():
            yield from zip(node.keys, node.values, strict=True)
        case ast.Compare():
            yield node.left, node.comparators[0]
        case ast.arguments():
            names = [*node.posonlyargs, *node.args]
            yield from zip(reversed(names), reversed(node.defaults), strict=False)
            yield from zip(node.kwonlyargs, node.kw_defaults, strict=True)
        case ast.Call():  # login("..."), getenv("TOKEN", "...") and add_argument("--token", ...)
            yield from ((node.func, each) for each in node.args)
            defaults = [each.value for each in node.keywords if each.arg == "default"]
            for place, name in enumerate(node.args[:2]):
                if isinstance(name, ast.Constant):
                    yield from ((name, each) for each in (*node.args[place + 1 :], *defaults))


def _literals(node: ast.AST | None, in_look_ups: bool = True) -> Iterator[Literal]:
    """Outside look-ups, `os.environ["TOKEN"]` has none."""
    if isinstance(node, ast.JoinedStr) or (
        isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    ):
        yield node
    elif node is not None and (in_look_ups or not isinstance(node, ast.Subscript)):
        for child in ast.iter_child_nodes(node):
            yield from _literals(child, in_look_ups)


def _redacted_lines(source: str) -> list[bytes]:
    tree = ast.parse(source)
    secret = {
        literal
        for node in ast.walk(tree)
        for name, value in _named_values(node)
        if name and _may_name_secret(name)
        for literal in _literals(value, in_look_ups=False)
        if _holds_secret(name, literal)
    }
    text = source.encode()  # The parser counts columns in bytes.
    starts = [0, 0, *(found.end() for found in re.finditer(b"\n", text))]

    def comments(code: bytes) -> bytes:
        return _COMMENT.sub(lambda found: redact(found[0].decode()).encode(), code)

    pieces, done = [], 0
    for literal in sorted(_literals(tree), key=lambda each: (each.lineno, each.col_offset)):
        start = starts[literal.lineno] + literal.col_offset
        stop = starts[literal.end_lineno or 0] + (literal.end_col_offset or 0)
        old = text[start:stop].decode()
        new = f'"{REDACTED}"' if literal in secret else redact(old)
        new += old[-1] * (new[-1] != old[-1] and literal not in secret)  # Its closing quote.
        new += "\n" * (old.count("\n") - new.count("\n"))
        pieces += [comments(text[done:start]), new.encode()]
        done = stop
    return b"".join([*pieces, comments(text[done:])]).split(b"\n")


def redact_source(source: str) -> str:
    """The same lines, without text that a secret-looking name holds or that looks like a credential.

    Only strings and comments change. Source that cannot be parsed is not kept at all.
    """
    try:
        return b"\n".join(_redacted_lines(source)).decode()
    except (SyntaxError, ValueError, RecursionError):
        return ""


def redact_quoted(text: str, source: str) -> str:
    """For a traceback or a log, which may quote lines of this source."""
    lines = zip(source.split("\n"), redact_source(source).split("\n"), strict=False)
    for line, kept in lines:
        if line != kept and line.strip():
            text = text.replace(line.strip(), kept.strip())
    return text
