"""Gives a script the sweep's cluster, in place of any client or cluster that it makes."""

import contextlib
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from distributed import Client
from distributed.deploy import Cluster

from gpuscale.model.codes import Code
from gpuscale.model.errors import GpuscaleError
from gpuscale.model.finding import Finding
from gpuscale.probes.patches import Patches
from gpuscale.probes.process_state import take_on
from gpuscale.store.secrets import redact

_ENDS = ("close", "shutdown")
_RESIZES = ("scale", "adapt", "scale_up", "scale_down", "wait_for_workers")
_DISTURBS = ("restart", "restart_workers", "retire_workers", "wait_for_workers")
_OWN_VARIABLES = ("CUDA_VISIBLE_DEVICES",)
"""Each worker has its own value."""
MOST_NOTED = 20


def _nothing(*arguments: Any, **keywords: Any) -> None:
    pass


def _subclasses(base: type) -> Iterator[type]:
    yield base
    children: list[type] = base.__subclasses__()
    for each in children:
        yield from _subclasses(each)


def _call_text(name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> str:
    """Only plain values are shown: options of a cluster may hold anything."""

    def shown(value: Any) -> str:
        plain = isinstance(value, str | int | float | None)
        return repr(value) if plain and len(repr(value)) <= 60 else "..."

    named = (f"{key}={shown(value)}" for key, value in redact(keywords).items())
    return f"{name}({', '.join([*map(shown, map(redact, arguments)), *named])})"


class Adoption(contextlib.AbstractContextManager["Adoption"]):
    """Inside it, closing, resizing and restarting do nothing. Afterwards Dask is as it was.

    On a `local` cluster the workers take on the script's folder, import path and environment, as
    workers that it started would have.
    """

    def __init__(self, client: Any, local: bool) -> None:
        self.client, self.local, self.patches = client, local, Patches()
        self.overridden: dict[str, None] = {}
        self.asked = False
        self.before = self.passed = self._process_state()

    @staticmethod
    def _process_state() -> tuple[str, list[str], dict[str, str]]:
        return os.getcwd(), list(sys.path), dict(os.environ)

    def _pass_on(self, state: tuple[str, list[str], dict[str, str]]) -> None:
        if self.local and state != self.passed:
            (_, old_path, old), (folder, path, new) = self.passed, state
            names = {*old, *new} - set(_OWN_VARIABLES)
            changed = {name: new.get(name) for name in names if old.get(name) != new.get(name)}
            added = [each for each in path if each not in old_path]
            Client.run(self.client, take_on, folder, added, changed)
            self.passed = state

    def _note(self, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        if len(self.overridden) < MOST_NOTED:
            self.overridden[_call_text(name, arguments, keywords)] = None

    def _ignoring(self, name: str) -> Callable[..., None]:
        return lambda *arguments, **keywords: self._note(name, arguments, keywords)

    def _adopt(self, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        if keywords.get("asynchronous"):
            raise GpuscaleError(f"{name}(asynchronous=True) cannot be swept. Use a plain {name}.")
        self.asked = True
        if arguments or keywords:
            self._note(name, arguments, keywords)
        self._pass_on(self._process_state())

    def _is_ours(self, value: Any) -> bool:
        address = self.client.scheduler.address
        return isinstance(value, Cluster) or (isinstance(value, str) and value == address)

    def _take_clients(self) -> None:
        def initialise(new: Any, *arguments: Any, **keywords: Any) -> None:
            inert = dict.fromkeys(("__del__", "__exit__", *_ENDS), _nothing)
            new.__class__ = type("Client", (type(new),), inert | {"__enter__": lambda self: self})
            new.__dict__ = self.client.__dict__
            given = {name: value for name, value in keywords.items() if not self._is_ours(value)}
            self._adopt("Client", tuple(a for a in arguments if not self._is_ours(a)), given)

        self.patches.put(Client, "__init__", initialise)
        for name in _ENDS:
            self.patches.put(self.client, name, _nothing)
        for name in _DISTURBS:
            self.patches.put(self.client, name, self._ignoring(f"client.{name}"))

    def _take_clusters(self) -> None:
        client, real = self.client, self.client.cluster
        inert: dict[str, Any] = {"close": _nothing}
        inert |= {name: self._ignoring(f"cluster.{name}") for name in _RESIZES}
        facts = {
            "scheduler_address": client.scheduler.address,
            "dashboard_link": client.dashboard_link,
            "get_client": lambda: client,
        }

        def borrowed(_: Any, name: str) -> Any:
            if name in inert or name in facts:
                return (inert | facts)[name]
            if name == "job_script":  # Scripts for dask-jobqueue often print it.
                return str
            return getattr(real or client, name)

        members = {
            "__getattribute__": borrowed,
            "__enter__": lambda self: self,
            "__repr__": lambda self: f"<the sweep's cluster at {facts['scheduler_address']}>",
            **dict.fromkeys(("__del__", "__exit__", "__setattr__"), _nothing),
        }

        def initialise(new: Any, *arguments: Any, **keywords: Any) -> None:
            kind = type(new)
            new.__class__ = type(kind.__name__, (kind,), members)
            self._adopt(kind.__name__, arguments, keywords)

        def take(kind: type, **_: Any) -> None:
            if inspect.isfunction(vars(kind).get("__init__")):
                self.patches.put(kind, "__init__", initialise)

        for kind in set(_subclasses(Cluster)):
            take(kind)
        self.patches.put(Cluster, "__init_subclass__", classmethod(take))  # Those imported later.
        for name, method in inert.items() if real else ():
            self.patches.put(real, name, method)

    def __enter__(self) -> "Adoption":
        self._take_clients()
        self._take_clusters()
        return self

    def __exit__(self, *error: object) -> None:
        self.patches.undo()
        with contextlib.suppress(OSError):  # The cluster may be gone.
            self._pass_on(self.before)

    def findings(self) -> tuple[Finding, ...]:
        if self.overridden:
            message = f"These calls of the script were overridden: {', '.join(self.overridden)}."
            fix = "The cluster is the sweep's: set it with --workers, --threads, --memory-limit or --set."
            return (Finding(code=Code.OVERRIDDEN, message=message, fix=fix),)
        what = "got the sweep's cluster" if self.asked else "made no client, so it used the sweep's"
        return (Finding(code=Code.OVERRIDDEN, message=f"The script {what}.", severity="note"),)
