"""Notes which of the user's lines made each of Dask's expressions and layers.

It wraps their constructors, on the client. Tests marked `dask` cover it. The wrappers run for
every operation, so in the usual case they call no other function of ours.
"""

import contextlib
import functools
import inspect
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from threading import get_ident
from types import CodeType, FrameType
from typing import Any

import wrapt

from gpuscale.capture.probes.patches import Patches
from gpuscale.capture.recording import arguments
from gpuscale.capture.recording.call_tree import CallTree
from gpuscale.core.sentinels import NO_FRAME

_REBUILDS = {"simplify_once", "lower_once", "rewrite", "_simplify_up", "_simplify_down"}
_REBUILDS |= {"_tune_up", "_tune_down"}
"""These may build a neighbour of their expression again, with other operands."""
_REWRITES = _REBUILDS | {"_lower", "_substitute", "_layer", "_divisions"}
_REWRITES |= {"_fusion_pass", "_reconstruct"}
"""An expression that is built inside one of these is not the calling line's own."""
_BAG_METHODS = {"Bag.map": "func", "Bag.starmap": "func", "Bag.map_partitions": "func"}
_BAG_METHODS |= {"Bag.filter": "predicate", "Bag.remove": "predicate", "bag_map": "func"}
"""A bag's layers are lazy, so the last does the work of all. These arguments tell them apart."""


class Made:
    """Which line made each expression and layer, as plain data."""

    def __init__(self) -> None:
        self.frames: dict[Any, int] = {}
        self.earlier: dict[Any, list[tuple[int, int]]] = {}
        """By name: (submissions before it was made again, its frame until then)."""
        self.rewritten: dict[str, str] = {}
        """For each expression that the optimiser built, the user's own that it stands for."""
        self.blocks: dict[str, int] = {}
        """How many chunks each array has."""
        self.arguments: dict[tuple[int, str, str, str], None] = {}
        """Rows of the table `arguments`."""
        self.columns: dict[int, set[tuple[str, ...]]] = {}
        """By frame: the columns of its read, before and after the optimiser has dropped any."""
        self.bag_functions: dict[str, tuple[str, int]] = {}
        """By a bag's layer: the name and first line of the function that it calls."""
        self.problem: str | None = None
        """Why the hooks do not fit this Dask."""

    def frame_of(self, name: Any, submission: int) -> int:
        """The frame that had last made this name when that graph was sent."""
        for count, frame in self.earlier.get(name, ()):
            if count > submission:
                return frame
        return self.frames.get(name, NO_FRAME)


class Origins(Made):
    """`submissions` counts the client's so far: the same name may be made again by a later line."""

    def __init__(self, tree: CallTree, submissions: Callable[[], int]) -> None:
        super().__init__()
        self.tree, self.submissions = tree, submissions
        self.reads: set[type] = set()
        """The classes of expression that read columns from files."""
        self.patches: Patches | None = None

    def made(self) -> Made:
        made = Made()
        vars(made).update({name: getattr(self, name) for name in vars(made)})
        return made

    def _note(self, name: Any, frame: int) -> None:
        if (before := self.frames.setdefault(name, frame)) != frame:
            self.earlier.setdefault(name, []).append((self.submissions(), before))
            self.frames[name] = frame

    def _give_up(self, error: Exception) -> None:
        self.problem = self.problem or f"{type(error).__name__}: {error}"

    @contextlib.contextmanager
    def _giving_up(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._give_up(error)

    def install(self) -> None:
        """Never raises, and neither do the hooks: the job must run whatever Dask this is."""
        patches = self.patches = Patches()
        with self._giving_up():
            self._follow_spans(patches)
            self._follow_expressions(patches)
            self._follow_layers(patches)
        this = weakref.ref(self)  # A hook is kept for as long as its module is not imported.
        later = {"dask.array": Origins._follow_arrays, "distributed": Origins._follow_scatters}
        for module, follow in later.items():
            wrapt.register_post_import_hook(functools.partial(_imported, this, follow), module)

    def remove(self) -> None:
        if self.patches:
            self.patches.undo()
        self.patches = None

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
        wanted: dict[type, tuple[tuple[int, str], ...]] = {}
        reads = self.reads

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
                    self.rewritten.pop(name, None)
                    self._note(name, number)
                if (kept := wanted.get(cls)) is None:
                    kept = wanted[cls] = arguments.wanted_of(cls)
                    reads.update([cls] * arguments.reads_columns(cls))
                if kept:
                    self._keep(number, cls.__name__, arguments.of_expression(expression, kept))
                if cls in reads:
                    self._read(number, expression)
            except Exception as error:
                self._give_up(error)
            return expression

        patches.put(Expr, "__new__", staticmethod(made))

    def _rewritten(self, expression: Any, rewrite: FrameType, base: type[Any]) -> None:
        """What a line made itself stays that line's."""
        name = expression._name
        if name in self.rewritten or name not in self.frames:
            models = (each._name for each in _models(expression, rewrite, base))
            if (model := next((each for each in models if each in self.frames), None)) is not None:
                self.rewritten[name] = self.rewritten.get(model, model)
                self._note(name, self.frames[model])
                if type(expression) in self.reads:
                    self._read(self.frames[model], expression)

    def _read(self, frame: int, expression: Any) -> None:
        with contextlib.suppress(Exception):  # A file that cannot be read is the job's to report.
            self.columns.setdefault(frame, set()).add(tuple(map(str, expression.columns)))

    def _keep(self, frame: int, operation: str, rows: Iterable[arguments.Row]) -> None:
        self.arguments.update({(frame, operation, *row): None for row in rows})

    def _follow_layers(self, patches: Patches) -> None:
        from dask.highlevelgraph import HighLevelGraph

        extend = HighLevelGraph.from_collections.__func__
        if list(inspect.signature(extend).parameters) != ["cls", "name", "layer", "dependencies"]:
            raise TypeError("HighLevelGraph.from_collections has other parameters")
        frames, tree, users, lines = self.frames, self.tree, self.tree.users, self.tree.lines
        bag_functions = self.bag_functions

        def extended(cls: type, name: Any, layer: Any, dependencies: Any = ()) -> Any:
            called = frame = sys._getframe(1)
            while (own := users.get((code := frame.f_code).co_filename)) is not True:
                if own is False or not tree.owns(frame):
                    called, frame = frame, frame.f_back  # type: ignore[assignment]
                    if frame is None:
                        return extend(cls, name, layer, dependencies)
            number = None if tree.spans else lines.get((id(code), frame.f_lasti))
            if number is None:
                number = tree.line_of(frame)
            if frames.setdefault(name, number) != number:
                self._note(name, number)
            if argument := _BAG_METHODS.get(called.f_code.co_qualname):
                function = called.f_locals.get(argument)
                while type(function) is functools.partial:
                    function = function.func
                if isinstance(its := getattr(function, "__code__", None), CodeType):
                    bag_functions[name] = its.co_name, its.co_firstlineno
            return extend(cls, name, layer, dependencies)

        patches.put(HighLevelGraph, "from_collections", classmethod(extended))

    def _follow_scatters(self, patches: Patches, distributed: Any) -> None:
        scatter = distributed.Client.scatter

        @functools.wraps(scatter)
        def scattered(client: Any, data: Any, *rest: Any, **keywords: Any) -> Any:
            self._keep_for_caller("scatter", arguments.of_scattered(data))
            return scatter(client, data, *rest, **keywords)

        patches.put(distributed.Client, "scatter", scattered)

    def _keep_for_caller(self, operation: str, rows: Iterable[arguments.Row]) -> None:
        frame: FrameType | None = sys._getframe(1)
        with self._giving_up():
            while frame is not None and not self.tree.owns(frame):
                frame = frame.f_back
            if frame is not None:
                self._keep(self.tree.line_of(frame), operation, rows)

    def _follow_arrays(self, patches: Patches, arrays: Any) -> None:
        """Some operations, such as `rechunk`, put their layers together themselves."""
        new = vars(arrays.Array)["__new__"].__func__
        wholes = {
            arrays.Array.__getitem__.__code__: "self",
            arrays.core._vindex_array.__code__: "x",
        }

        def made(cls: type, *given: Any, **keywords: Any) -> Any:
            array = new(cls, *given, **keywords)
            frame: FrameType | None = sys._getframe(1)
            with self._giving_up():
                self.blocks[array.name] = array.npartitions
                if frame is not None and frame.f_code in wholes and array.name in self.frames:
                    rows = arguments.of_slice(frame.f_locals[wholes[frame.f_code]], array)
                    self._keep(self.frames[array.name], "getitem", rows)
                if array.name not in self.frames:
                    while frame is not None and not self.tree.owns(frame):
                        frame = frame.f_back
                    if frame is not None:
                        names = [name for name in array.dask.layers if name not in self.frames]
                        self.frames.update(dict.fromkeys(names, self.tree.line_of(frame)))
            return array

        patches.put(arrays.Array, "__new__", staticmethod(made))
        slices = arrays.core.graph_from_arraylike

        def sliced(array: Any, chunks: Any, *rest: Any, **keywords: Any) -> Any:
            self._keep_for_caller("from_array", arguments.of_array(array, chunks, sys._getframe(1)))
            return slices(array, chunks, *rest, **keywords)

        patches.put(arrays.core, "graph_from_arraylike", sliced)


def _imported(reference: "weakref.ref[Origins]", follow: Any, module: Any) -> None:
    if (origins := reference()) and origins.patches:
        with origins._giving_up():
            follow(origins, origins.patches, module)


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
