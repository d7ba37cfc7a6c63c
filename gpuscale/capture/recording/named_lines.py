"""Leaves, of a trace's source, only the strings of the statements that a report will name."""

import ast
import contextlib
from collections.abc import Iterable

import numpy as np
import pandas as pd

from gpuscale.core.trace import NO_FRAME, OPTION_WORDS, SCHEMAS, Trace, table
from gpuscale.core.user_code import UserCode
from gpuscale.privacy.bare_source import bare_source

NAMED_SHARE = 0.05
"""Of the run. A line on which the client spends less is shown without its strings."""


def _named_frames(trace: Trace, code: UserCode) -> set[int]:
    """Those that made or sent the tasks that ran, and those on which the client spent long."""
    seconds = np.diff(np.append(code.moves["time"], trace.seconds))
    frames = code.moves["frame"]
    own = frames.map({each: code.own_line(each) for each in frames.unique()}).to_numpy()
    spent = pd.Series(seconds).groupby(own).sum()
    made = trace["operations"][["frame", "first_frame", "input_frame"]].to_numpy().ravel()
    long = spent.index[spent >= NAMED_SHARE * trace.seconds]
    return {*made, *trace["parts"]["frame"], *trace["submissions"]["frame"], *long} - {NO_FRAME}


def _options(sources: Iterable[str]) -> list[tuple[int, str, str, str]]:
    found = set()
    for source in sources:
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            nodes = ast.walk(ast.parse(source))
            found |= {node.value for node in nodes if isinstance(node, ast.Constant)}
    return [(NO_FRAME, "source", "option", word) for word in OPTION_WORDS if word in found]


def with_few_strings(trace: Trace) -> Trace:
    if not len(files := trace["files"]):
        return trace
    code = UserCode(trace)
    named = [code.frames[frame] for frame in _named_frames(trace, code)]
    bare = [
        (file, bare_source(text, {each.line for each in named if each.file == file}))
        for file, text in files.itertuples(index=False)
    ]
    rows = [
        *trace["arguments"][list(SCHEMAS["arguments"])].to_numpy().tolist(),
        *_options(files["text"]),
    ]
    less = {"files": table("files", bare), "arguments": table("arguments", rows)}
    return Trace(trace.info, dict(trace.tables) | less)
