"""Notes which of the user's lines made each of Dask's expressions and layers.

It wraps their constructors, on the client. Tests marked `dask` cover it. The wrappers run for
every operation, so in the usual case they call no other function of ours.
"""

import contextlib
import functools
import sys
from collections.abc import Iterator, Mapping, Sized
from threading import get_ident
from types import FrameType, FunctionType, MethodType
from typing import Any

from gpuscale.model.sentinels import NO_FRAME
from gpuscale.probes.patches import Patches
from gpuscale.recording.call_tree import CallTree

_REBUILDS = {"simplify_once", "lower_once", "rewrite", "_simplify_up", "_simplify_down"}
_REBUILDS |= {"_tune_up", "_tune_down"}
"""These may build a neighbour of their expression again, with other operands."""
_REWRITES = _REBUILDS | {"_lower", "_substitute", "_layer", "_divisions"}
_REWRITES |= {"_fusion_pass", "_reconstruct"}
"""An expression that is built inside one of these is not the calling line's own."""


class Origins:
    """`submissions` is the client's list of them: the same name may be made again by a later line."""

    def __init__(self, tree: CallTree, submissions: Sized) -> None:
        self.tree, self.submissions = tree, submissions
        self.frames: dict[Any, int] = {}
        self.earlier: dict[Any, list[tuple[int, int]]] = {}
        """By name: (submissions before it was made again, its frame until then)."""
        self.rewritten: set[str] = set()
        self.bag_functions: dict[str, tuple[str, int]] = {}
        """By layer of a bag: the name and first line of the function that it calls."""
        self.problem: str | None = None
        """Why the hooks do not fit this Dask."""

    def frame_of(self, name: Any, submission: int) -> int:
        """The frame that had last made this name when that graph was sent."""
        for count, frame in self.earlier.get(name, ()):
            if count > submission:
                return frame
        return self.frames.get(name, NO_FRAME)

    def _note(self, name: Any, frame: int) -> None:
        if (before := self.frames.setdefault(name, frame)) != frame:
            self.earlier.setdefault(name, []).append((len(self.submissions), before))
            self.frames[name] = frame

    def _give_up(self, error: Exception) -> None:
        self.problem = self.problem or f"{type(error).__name__}: {error}"

    def install(self, patches: Patches) -> None:
        """Never raises, and neither do the hooks: the job must run whatever Dask this is."""
        try:
            self._follow_spans(patches)
            self._follow_expressions(patches)
            self._follow_layers(patches)
        except Exception as error:
            self._give_up(error)

    def _follow_spans(self, patches: Patches) -> None:
        import dask

        annotate, spans = dask.annotate, self.tree.spans

        @contextlib.contextmanager
        def annotated(**annotations: Any) -> Iterator[None]:
            before, span = spans.get(get_ident(), ""), annotations.get("span")
            if isinstance(span, Mapping):
                spans[get_ident()] = " / ".join(map(str, span.get("name", ())))
            try:
                with annotate(**annotations):
                    yield
            finally:
                spans[get_ident()] = before
                if not before:
                    del spans[get_ident()]

        patches.put(dask, "annotate", annotated)

    def _follow_expressions(self, patches: Patches) -> None:
        from dask._expr import Expr

        new = vars(Expr)["__new__"].__func__
        for method in ("simplify_once", "lower_once", "rewrite", "_lower"):
            getattr(Expr, method)  # Under other names, rewrites would pass for the user's own.

        frames, tree, users, lines = self.frames, self.tree, self.tree.users, self.tree.lines

        def made(cls: type, *operands: Any, **keywords: Any) -> Any:
            expression = new(cls, *operands, **keywords)
            try:
                frame = sys._getframe(1)
                while (own := users.get((code := frame.f_code).co_filename)) is not True:
                    if own is None and tree.owns(frame):
                        break
                    if code.co_name in _REWRITES:
                        self._rewritten(expression, frame, Expr)
                        return expression
                    if (frame := frame.f_back) is None:  # type: ignore[assignment]
                        return expression
                number = None if tree.spans else lines.get((id(code), frame.f_lasti))
                if number is None:
                    number = tree.line_of(frame)
                if frames.setdefault(name := expression._name, number) != number:
                    self.rewritten.discard(name)
                    self._note(name, number)
            except Exception as error:
                self._give_up(error)
            return expression

        patches.put(Expr, "__new__", staticmethod(made))

    def _rewritten(self, expression: Any, rewrite: FrameType, base: type[Any]) -> None:
        """What a line made itself stays that line's."""
        name = expression._name
        if name in self.rewritten or name not in self.frames:
            known = (self.frames.get(each._name) for each in _models(expression, rewrite, base))
            if (number := next((each for each in known if each is not None), None)) is not None:
                self.rewritten.add(name)
                self._note(name, number)

    def _follow_layers(self, patches: Patches) -> None:
        from dask.highlevelgraph import HighLevelGraph

        extend, initialise = HighLevelGraph.from_collections.__func__, HighLevelGraph.__init__
        frames, tree, users, lines = self.frames, self.tree, self.tree.users, self.tree.lines
        extending = False

        def extended(cls: type, name: Any, *arguments: Any, **keywords: Any) -> Any:
            nonlocal extending
            extending = True
            try:
                graph = extend(cls, name, *arguments, **keywords)
            finally:
                extending = False
            called = frame = sys._getframe(1)
            while (own := users.get(frame.f_code.co_filename)) is not True:
                if own is False or not tree.owns(frame):
                    called, frame = frame, frame.f_back  # type: ignore[assignment]
                    if frame is None:
                        return graph
            number = None if tree.spans else lines.get((id(frame.f_code), frame.f_lasti))
            if number is None:
                number = tree.line_of(frame)
            if frames.setdefault(name, number) != number:
                self._note(name, number)
            if called.f_globals.get("__name__") == "dask.bag.core":
                self._bag_layer_made(name, called)
            return graph

        def made(graph: Any, *arguments: Any, **keywords: Any) -> None:
            initialise(graph, *arguments, **keywords)
            if not extending:
                self._graph_made(graph, sys._getframe(1))

        patches.put(HighLevelGraph, "from_collections", classmethod(extended))
        patches.put(HighLevelGraph, "__init__", made)

    def _graph_made(self, graph: Any, frame: FrameType | None) -> None:
        """Some operations, such as `rechunk`, put their layers together themselves."""
        while frame is not None and not self.tree.owns(frame):
            frame = frame.f_back
        try:
            if frame is not None:
                new = [name for name in graph.layers if name not in self.frames]
                self.frames.update(dict.fromkeys(new, self.tree.line_of(frame)))
        except Exception as error:
            self._give_up(error)

    def _bag_layer_made(self, name: str, method: FrameType) -> None:
        """A bag's layers are lazy, so the last does the work of all. Their functions tell them apart."""
        code = method.f_code
        # Each of a bag's methods that takes a function takes it first.
        function = method.f_locals.get(code.co_varnames[1]) if code.co_argcount > 1 else None
        while type(function) is functools.partial:
            function = function.func
        if type(function) is MethodType:
            function = function.__func__
        if type(function) is FunctionType:
            self.bag_functions[name] = (function.__code__.co_name, function.__code__.co_firstlineno)


def _models(new: Any, rewrite: FrameType, base: type[Any]) -> Iterator[Any]:
    """The expressions that a new one may stand for, likeliest first."""
    function, local = rewrite.f_code.co_name, rewrite.f_locals
    if function == "_fusion_pass":
        yield from new.operands[0]
        return
    near = [local.get(name) for name in ("expr", "out", "self", "parent")]
    if function in _REBUILDS:
        near = [each for each in near if isinstance(each, base)]
        near += [operand for each in near for operand in each.operands]  # type: ignore[union-attr]
        yield from (each for each in near if type(each) is type(new))
    if isinstance(local.get("self"), base):
        yield local["self"]
