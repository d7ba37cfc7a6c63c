"""Which lines of the source make each side of a join."""

import ast

from gpuscale.analysis.evidence.source import Place, Source, called, names_in


def _lines_behind(source: Source, place: Place, table: ast.expr) -> set[Place]:
    """Those that set a name in the expression or define a function in it, and so on for theirs."""
    names, known, found = names_in([table]), 0, set()
    while len(names) > known:
        known = len(names)
        for node in ast.walk(source.trees[place.file]):
            if isinstance(node, ast.FunctionDef) and node.name in names:
                found |= set(range(node.lineno, (node.end_lineno or 0) + 1))
            elif isinstance(node, ast.Assign) and node.lineno != place.line:
                its = names_in(node.targets) & names
                found |= set(range(node.lineno, (node.end_lineno or 0) + 1) if its else ())
                names |= names_in([node.value] if its else ())
    return {Place(place.file, line) for line in found}


def joined_tables(source: Source, place: Place) -> dict[str, set[Place]]:
    """By side, `left` and `right`. Empty unless the line has one join, whose tables can be told."""
    calls = [each for each in source.calls(place) if called(each) in ("merge", "join")]
    if len(calls) != 1:
        return {}
    named = {each.arg: each.value for each in calls[0].keywords}
    tables = [each for each in calls[0].args[:2] if not isinstance(each, ast.Constant)]
    tables += [named[name] for name in ("left", "right", "other") if name in named]
    if len(tables) == 1 and isinstance(calls[0].func, ast.Attribute):
        tables = [calls[0].func.value, *tables]
    if len(tables) != 2:
        return {}
    return {
        "left": _lines_behind(source, place, tables[0]),
        "right": _lines_behind(source, place, tables[1]),
    }
