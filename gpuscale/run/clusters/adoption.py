"""Gives a script the sweep's cluster, in place of any client or cluster that it makes.

It replaces the constructors of Dask's clients and clusters, and Dask's look-up of the default client.
"""

import inspect
import threading
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, Protocol

import dask
from distributed import Client
from distributed import client as clients
from distributed.deploy import Cluster, LocalCluster

from gpuscale.capture.probes.patches import Patches
from gpuscale.core.codes import Code
from gpuscale.core.errors import GpuscaleError
from gpuscale.core.finding import SET_THE_CLUSTER, Finding
from gpuscale.privacy.secrets import redact

_ENDS = ("close", "shutdown")
_RESIZES = ("scale", "adapt", "scale_up", "scale_down", "wait_for_workers")
_DISTURBS = ("retire_workers", "wait_for_workers")
_RESTARTS = ("restart", "restart_workers")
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


class Provider(Protocol):
    def connect(self, options: dict[str, Any]) -> Any:
        """Start the sweep's cluster, and return a client that is not the default.

        It takes out of the script's `options` those that its workers get.
        """

    def pass_on(self, spawns: bool) -> None:
        """The script has asked for a cluster. If it `spawns`, its workers would be new Pythons."""

    def may_restart(self) -> bool:
        """Whether a restart is to be carried out, and not ignored. Raises if it can be neither."""


class Adoption:
    """The cluster starts when the script first needs it. Closing and resizing it do nothing."""

    def __init__(self, provider: Provider) -> None:
        self.provider, self.patches = provider, Patches()
        self.client: Any = None
        self.overridden: dict[str, None] = {}
        self.made: set[str] = set()
        """Whether the script has made a `cluster`, and a `client`."""
        self.closed = False
        """Whether it has closed either, since it last made a cluster."""
        self.starting = threading.RLock()

    def start(self, options: dict[str, Any] | None = None) -> Any:
        with self.starting:
            if self.client is None:
                self.remove()  # The sweep's own cluster is made by the real constructors.
                try:
                    self.client = self.provider.connect({} if options is None else options)
                finally:
                    self.install()
            return self.client

    def _note(self, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        if len(self.overridden) < MOST_NOTED:
            self.overridden[_call_text(name, arguments, keywords)] = None

    def _close(self, *arguments: Any, **keywords: Any) -> None:
        self.closed = True

    def _renew(self) -> None:
        """Restart the workers if the script's new cluster follows one that it has closed."""
        closed, self.closed = self.closed, False
        if closed and self.provider.may_restart():
            Client.restart(self.client)

    def _ignoring(self, name: str) -> Callable[..., None]:
        def ignored(*arguments: Any, **keywords: Any) -> Any:
            self._note(name, arguments, keywords)
            return SimpleNamespace(stop=_nothing) if name == "cluster.adapt" else None

        return ignored

    def _restarting(self, name: str) -> Callable[..., Any]:
        def restart(*arguments: Any, **keywords: Any) -> Any:
            if self.provider.may_restart():
                return getattr(Client, name)(self.client, *arguments, **keywords)
            return self._note(f"client.{name}", arguments, keywords)

        return restart

    def _adopt(
        self, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any], local: bool
    ) -> None:
        if keywords.get("asynchronous"):
            raise GpuscaleError(f"{name}(asynchronous=True) cannot be swept. Use a plain {name}.")
        self.start(keywords if local else None)
        if arguments or keywords:
            self._note(name, arguments, keywords)
        self.provider.pass_on(spawns=local and keywords.get("processes") is not False)

    def _is_ours(self, value: Any) -> bool:
        address = self.client and self.client.scheduler.address
        return isinstance(value, Cluster) or (isinstance(value, str) and value == address)

    def _connected(self, default: bool = True) -> Any:
        self.made.add("client")
        if default:
            clients._set_global_client(self.client)
            dask.config.set(scheduler="dask.distributed")
        return self.client

    def _take_clients(self) -> None:
        def initialise(new: Any, *arguments: Any, **keywords: Any) -> None:
            members: dict[str, Any] = dict.fromkeys(("__exit__", *_ENDS), self._close)
            members |= {"__enter__": lambda self: self, "__del__": _nothing}
            new.__class__ = type(type(new).__name__, (type(new),), members)
            given = {name: value for name, value in keywords.items() if not self._is_ours(value)}
            local = not (any(arguments[:1]) or keywords.keys() & {"address", "scheduler_file"})
            if local:
                self._renew()
            self._adopt("Client", tuple(a for a in arguments if not self._is_ours(a)), given, local)
            shared = vars(self._connected(keywords.get("set_as_default", True)))
            shared.update(vars(new))  # What a subclass has set so far.
            new.__dict__ = shared

        default_client = clients._get_global_client

        def default() -> Any:
            """A script that makes neither a client nor a cluster computes on the sweep's."""
            if not (default_client() or self.made):
                clients._set_global_client(self.start())
                self.provider.pass_on(spawns=False)
            return default_client()

        self.patches.put(Client, "__init__", initialise)
        self.patches.put(clients, "_get_global_client", default)
        if client := self.client:
            methods = dict.fromkeys(_ENDS, self._close)
            methods |= {name: self._ignoring(f"client.{name}") for name in _DISTURBS}
            methods |= {name: self._restarting(name) for name in _RESTARTS}
            for name, method in methods.items():
                self.patches.put(client, name, method)

    def _take_clusters(self) -> None:
        inert: dict[str, Any] = {"close": self._close}
        inert |= {name: self._ignoring(f"cluster.{name}") for name in _RESIZES}

        def borrowed(_: Any, name: str) -> Any:
            client = self.start()
            facts = inert | {
                "scheduler_address": client.scheduler.address,
                "dashboard_link": client.dashboard_link,
                "get_client": self._connected,
                "job_script": str,  # Scripts for dask-jobqueue often print it.
            }
            if name == "workers" and not client.cluster:
                return client.nthreads()
            return facts[name] if name in facts else getattr(client.cluster or client, name)

        members = {
            "__getattribute__": borrowed,
            "__enter__": lambda self: self,
            "__repr__": lambda self: f"<the sweep's cluster at {self.scheduler_address}>",
            "__exit__": self._close,
            **dict.fromkeys(("__del__", "__setattr__"), _nothing),
        }

        def initialise(new: Any, *arguments: Any, **keywords: Any) -> None:
            kind = type(new)
            new.__class__ = type(kind.__name__, (kind,), members)
            self.made.add("cluster")
            self._renew()
            self._adopt(kind.__name__, arguments, keywords, issubclass(kind, LocalCluster))

        def take(kind: type, **_: Any) -> None:
            if inspect.isfunction(vars(kind).get("__init__")):
                self.patches.put(kind, "__init__", initialise)

        for kind in set(_subclasses(Cluster)):
            take(kind)
        self.patches.put(Cluster, "__init_subclass__", classmethod(take))  # Those imported later.
        if real := self.client and self.client.cluster:
            for name, method in inert.items():
                self.patches.put(real, name, method)

    def install(self) -> None:
        self._take_clients()
        self._take_clusters()

    def remove(self) -> None:
        self.patches.undo()

    def findings(self) -> tuple[Finding, ...]:
        if self.overridden:
            message = f"These calls of the script were overridden: {', '.join(self.overridden)}."
            fix = SET_THE_CLUSTER
            return (Finding(code=Code.OVERRIDDEN, message=message, fix=fix),)
        what = "got the sweep's cluster" if self.made else "made no client, so it used the sweep's"
        return (Finding(code=Code.OVERRIDDEN, message=f"The script {what}.", severity="note"),)
