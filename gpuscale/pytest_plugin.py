"""The `gpuscale_record` fixture. pytest loads this in every run, so it imports nothing until it is used."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import gpuscale

if TYPE_CHECKING:
    from gpuscale import Recording


def _limits(given: dict[str, float | str]) -> dict[str, float]:
    from dask.utils import parse_bytes

    from gpuscale.core.counts import COUNTS

    if unknown := sorted(given.keys() - set(COUNTS)):
        raise gpuscale.InputError(f"There is no count {unknown[0]!r}. Use: {', '.join(COUNTS)}.")
    return {name: parse_bytes(most) for name, most in given.items()}


def _over(recording: "Recording", limits: dict[str, float]) -> Iterator[str]:
    if not recording.counts.tasks:
        yield "No task ran on the client's cluster inside the block."
    for name, most in limits.items():
        if (count := getattr(recording.counts, name)) is None:
            yield f"{name} was not measured on {recording.workers_kind}."
        elif count > most:
            unit = " bytes" * (name == "peak_memory")
            yield f"{name} is {count:,}{unit}, over the limit of {most:,}{unit}."


@pytest.fixture
def gpuscale_record(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Any]]:
    """`with gpuscale_record(client, tasks=40, peak_memory="2GB") as recording:` fails a block that is
    over a limit: tasks, bytes_read, bytes_shuffled, bytes_copied, kernel_launches or peak_memory.
    """
    folder, unused = Path(tmp_path_factory.mktemp("gpuscale")), set[int]()
    numbers = itertools.count(1)

    @contextlib.contextmanager
    def recorded(client: Any, number: int, limits: dict[str, float]) -> Iterator["Recording"]:
        unused.remove(number)
        with gpuscale.record(client, out=folder / str(number)) as recording:
            yield recording
        if limits and (problems := list(_over(recording, limits))):
            pytest.fail("\n".join([*problems, "", str(recording)]), pytrace=False)

    def record(client: Any, **most: float | str) -> contextlib.AbstractContextManager["Recording"]:
        limits = _limits(most)
        unused.add(number := next(numbers))
        return recorded(client, number, limits)

    yield record
    if unused:
        pytest.fail("gpuscale_record checked nothing. Use it in a `with` statement.", pytrace=False)
