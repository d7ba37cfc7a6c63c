"""Stands in for an object in another process."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any


@dataclass(frozen=True)
class RemoteCall:
    path: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]

    def on(self, target: object) -> Any:
        return attrgetter(self.path)(target)(*self.arguments, **self.keywords)


class Proxy:
    """Turns `proxy.a.b(x)` into a RemoteCall, and returns what `send` answers to it.

    Cast to the target's type, its calls are checked, with no import of the target at run time.
    """

    def __init__(self, send: Callable[[RemoteCall], Any], path: tuple[str, ...] = ()) -> None:
        self._send, self._path = send, path

    def __getattr__(self, name: str) -> "Proxy":
        if name.startswith("_"):
            raise AttributeError(name)
        return Proxy(self._send, (*self._path, name))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._send(RemoteCall(".".join(self._path), arguments, keywords))
