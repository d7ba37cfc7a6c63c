"""Finds, in the source, a step of a task that does not depend on all the loops that make the tasks."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from gpuscale.analysis.evidence.source import Place, Source, called, names_in


class SharedStep(NamedTuple):
    task: str
    """The function that each task runs."""
    step: str
    """A function that it calls."""
    ignored: str
    """The variable of a loop on which that call does not depend."""


def _task_calls(source: Source, place: Place) -> Iterator[tuple[str, list[ast.expr]]]:
    """The function and arguments of `delayed(f)(...)`, `submit(f, ...)` or a decorated `f(...)`."""
    for call in source.calls(place):
        function, given = call.func, call.args
        if isinstance(function, ast.Call) and called(function) == "delayed" and function.args:
            function = function.args[0]
        elif called(call) == "submit" and given:
            function, *given = given
        by_name = any(each.arg not in ("pure", "key", "dask_key_name") for each in call.keywords)
        if isinstance(function, ast.Name) and source.function(function.id) and not by_name:
            yield function.id, given


def same_calls(source: Source, place: Place) -> Iterator[str]:
    """The functions of which this line makes a task in every round, with the same arguments."""
    for function, given in _task_calls(source, place):
        if source.same_each_round(place, ast.Tuple(given)):
            yield function


def _loop_variables(source: Source, place: Place) -> tuple[list[set[str]], list[ast.AST]]:
    """Of each loop around the line; and the outermost loops' statements."""
    loops = [node for node in source.around(place) if isinstance(node, ast.For)]
    inner = [g for node in source.around(place) for g in getattr(node, "generators", ())]
    return [names_in([each.target]) for each in (*loops, *inner)], [*loops[:1]]


def _sources(names: set[str], body: list[ast.AST]) -> set[str]:
    """These names, and all from which the body's statements may compute them."""
    kinds = (ast.Assign, ast.AugAssign, ast.Expr, ast.For, ast.With, ast.If)
    # Any name of a statement may flow into any other, as in `model.set_params(alpha=alpha)`.
    statements = [
        names_in([getattr(node, "target", None), getattr(node, "iter", None)])
        if isinstance(node, ast.For)
        else names_in([node])
        for each in body
        for node in ast.walk(each)
        if isinstance(node, kinds)
    ]
    for _ in statements:
        names = names.union(*(each for each in statements if each & names))
    return names


def shared_steps(source: Source, place: Place) -> Iterator[SharedStep]:
    """Of the tasks that this line makes. A step must take an argument, and its result be used."""
    found = next(_task_calls(source, place), None)
    if not found or not (task := source.function(found[0])):
        return
    if any(isinstance(each, ast.Starred) for each in found[1]):
        return
    given = dict(zip((each.arg for each in task.args.args), found[1], strict=False))
    loops, outer = _loop_variables(source, place)
    setting = [s for loop in outer for s in ast.walk(loop) if isinstance(s, ast.Assign)]
    for number, statement in enumerate(task.body):
        if not isinstance(statement, ast.Assign | ast.Return):
            continue
        for call in (node for node in ast.walk(statement) if isinstance(node, ast.Call)):
            taken = _sources(names_in([call]), [*task.body[:number]]) & given.keys()
            used = names_in(given[each] for each in taken)
            used = _sources(used, [s for s in setting if s.lineno < place.line])
            passed = names_in(given.values())
            ignored = [min(each & passed) for each in loops if each & passed and not each & used]
            if taken and ignored:
                yield SharedStep(task.name, called(call), ignored[0])
