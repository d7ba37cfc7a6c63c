"""Dask's private API on the client. Tests marked `dask` cover it."""

from collections.abc import Callable
from time import monotonic
from typing import Any, NamedTuple

from dask.utils import funcname

from gpuscale.capture.probes.patches import Patches
from gpuscale.capture.probes.scheduler_internals import expect_message


class ClientRun(NamedTuple):
    """One call of `client.run`, with the workers that answered."""

    start: float
    stop: float
    reached: set[str]
    function: str
    frame: int


def tap_client_runs(
    client: Any, patches: Patches, log: list[ClientRun], frame_here: Callable[[], int]
) -> None:
    run = client.run

    def tapped(*args: Any, **kwargs: Any) -> Any:
        frame, start = frame_here(), monotonic()
        try:
            replies = run(*args, **kwargs)
        except BaseException as error:  # The job may print its traceback.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        reached = set(replies) if isinstance(replies, dict) else set()
        name = funcname(args[0] if args else kwargs["function"])
        log.append(ClientRun(start, monotonic(), reached, name, frame))
        return replies

    patches.put(client, "run", tapped)


def tap_graphs(client: Any, patches: Patches, submitted: Callable[[int], None]) -> None:
    """Call `submitted` with its bytes, in the caller's thread, as the client hands a graph over."""
    send = client._send_to_scheduler

    def tapped(message: dict[str, Any]) -> None:
        if message.get("op") == "update-graph":
            frames = getattr(message.get("expr_ser"), "frames", message.get("graph_frames", ()))
            submitted(sum(memoryview(frame).nbytes for frame in frames))
        send(message)

    patches.put(client, "_send_to_scheduler", tapped)


def send_behind_graphs(client: Any, name: str) -> None:
    """Unlike a call, this message reaches the scheduler after all that the client has sent."""
    client.run_on_scheduler(expect_message, name)
    client._send_to_scheduler({"op": name})


def tap_errors(client: Any, patches: Patches, errors: dict[Any, str]) -> None:
    """Note the error of each future that fails, though the job may let go of it unseen."""
    handle = client._stream_handlers["task-erred"]

    def tapped(key: Any = None, exception: Any = None, **rest: Any) -> None:
        errors[key] = repr(exception)
        handle(key=key, exception=exception, **rest)

    patches.put_item(client._stream_handlers, "task-erred", tapped)


def clusters_here() -> set[str]:
    """The names of the running clusters that this process started."""
    from distributed import SpecCluster

    return {each.name for each in list(SpecCluster._instances) if each.status.name == "running"}
