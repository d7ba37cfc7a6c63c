"""Keeps credentials out of the source code that a run stores."""

import ast
import contextlib
import io
import itertools
import re
import tokenize
from collections.abc import Callable, Iterable, Iterator
from typing import cast

from gpuscale.privacy.secret_names import KEY_CHARACTERS, holds_secret, is_hex_key
from gpuscale.privacy.secrets import DISTINCT, REDACTED, Secrets, may_be_password, secrets_in

MOST_CHARACTERS = 2**20
"""Of one file. A longer one is not stored."""
Literal = ast.Constant | ast.JoinedStr


def _holds_secret(node: ast.AST | str | None, literal: Literal) -> bool:
    if isinstance(node, ast.Tuple | ast.List):
        return any(_holds_secret(each, literal) for each in node.elts)
    if isinstance(node, ast.Subscript):
        return _holds_secret(node.slice, literal)
    name = node if isinstance(node, str) else ""
    for field in ("id", "arg", "attr", "value"):
        name = name or (found if isinstance(found := getattr(node, field, 0), str) else "")
    value = getattr(literal, "value", "formatted")
    return holds_secret(
        name, value.decode("latin-1") if isinstance(value, bytes) else str(value).strip()
    )


def _may_name_secret(node: ast.AST | str) -> bool:
    return _holds_secret(node, ast.Constant("X-" * KEY_CHARACTERS))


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
        case (
            ast.Tuple(elts=[ast.Constant() as key, value])
            | ast.List(elts=[ast.Constant() as key, value])
        ) if not str(key.value).isidentifier():  # ("fs.s3a.secret.key", "..."), not two columns.
            yield key, value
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


def literals(node: ast.AST | None, in_look_ups: bool = True) -> Iterator[Literal]:
    """Outside look-ups, `os.environ["TOKEN"]` has none."""
    value = getattr(node, "value", None) if isinstance(node, ast.Constant) else None
    long_number = type(value) is int and value >= 1000
    if isinstance(node, ast.JoinedStr) or isinstance(value, str | bytes) or long_number:
        yield cast(Literal, node)
    elif node is not None and (in_look_ups or not isinstance(node, ast.Subscript)):
        for child in ast.iter_child_nodes(node):
            yield from literals(child, in_look_ups)


def _after_a_name(tree: ast.AST) -> Iterator[Literal]:
    """As the last in `connect("host", "me", "summer2024")`, or in a pair of user and password."""
    for node in ast.walk(tree):
        row = node.args if isinstance(node, ast.Call) else getattr(node, "elts", ())
        for before, each in itertools.pairwise(row):
            if isinstance(each, ast.Constant) and isinstance(before, ast.Constant | ast.Name):
                command = str(getattr(before, "value", ""))[:1] == "-"
                if may_be_password(each.value) and (command or not isinstance(node, ast.List)):
                    yield each


def _secret_literals(tree: ast.AST) -> set[Literal]:
    return {
        literal
        for node in ast.walk(tree)
        for name, value in _named_values(node)
        if name and _may_name_secret(name)
        for literal in literals(value, in_look_ups=False)
        if _holds_secret(name, literal)
    }


def secrets_in_source(source: str | bytes) -> list[str]:
    """Those long enough to be looked for in what the job prints and raises.

    Names in capitals are left out: in `token = getenv("HF_TOKEN")`, that is no secret.
    """
    found: list[str] = []
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        tree = ast.parse(source if len(source) <= MOST_CHARACTERS else "")
        named = (getattr(each, "value", "") for each in _secret_literals(tree))
        found += (
            each.decode("latin-1") if isinstance(each, bytes) else str(each) for each in named
        )
        found += secrets_in([[getattr(each, "value", "")] for each in literals(tree)])
    variable = re.compile(r"[A-Z_]*(TOKEN|PASSWORD|SECRET|KEY)[A-Z_]*|--[a-z-]+")
    return [each for each in found if len(each) >= DISTINCT and not variable.fullmatch(each)]


def without_comments(source: str) -> str:
    lines = source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            lines[row - 1] = lines[row - 1][:column].rstrip()
    return "\n".join(lines)


def rewritten(source: str, chosen: Iterable[Literal], new: Callable[[Literal, str], str]) -> str:
    """With other text for these literals. Every line stays where it was, and the whole still parses."""
    text = source.encode()  # The parser counts columns in bytes.
    starts = [0, 0, *(found.end() for found in re.finditer(b"\n", text))]
    pieces, done = [], 0
    for literal in sorted(chosen, key=lambda each: (each.lineno, each.col_offset)):
        start = starts[literal.lineno] + literal.col_offset
        stop = starts[literal.end_lineno or 0] + (literal.end_col_offset or 0)
        old = text[start:stop].decode()
        other = new(literal, old)
        if lacking := old.count("\n") - other.count("\n"):
            other = f"({other}" + "\n" * lacking + ")"
        pieces += [text[done:start], other.encode()]
        done = stop
    return b"".join([*pieces, text[done:]]).decode()


def _redacted(source: str, secrets: Secrets) -> str:
    tree, redact = ast.parse(source), secrets.redact
    secret = {*_secret_literals(tree), *_after_a_name(tree)}
    secret.update(each for each in literals(tree) if is_hex_key(getattr(each, "value", None)))

    def kept(literal: Literal, old: str) -> str:
        new = f'"{REDACTED}"' if literal in secret else redact(old)
        if literal not in secret and new[-1] != old[-1]:  # Its closing quote, or it was a number.
            new = f'"{REDACTED}"' if old[-1].isdigit() else new + old[-1]
        return new

    return rewritten(source, literals(tree), kept)


def redact_source(source: str, secrets: Secrets | None = None) -> str:
    """The same lines, without text that a secret-looking name holds or that looks like a credential.

    Its comments go too. Source that cannot be parsed is not kept at all.
    """
    try:
        return _redacted(without_comments(source), secrets or Secrets())
    except (SyntaxError, ValueError, RecursionError, tokenize.TokenError):
        return ""


def redact_quoted(text: str, source: str) -> str:
    """For a traceback or a log, which may quote lines of this source."""
    lines = zip(source.split("\n"), redact_source(source).split("\n"), strict=False)
    for line, kept in lines:
        if line != kept and line.strip():
            text = text.replace(line.strip(), kept.strip())
    return text
