"""What a set-up left on the cluster, and the clearing of all else."""

import copy
import gc
import time
from typing import Any

import dask
from distributed import Future, wait

from gpuscale.capture.probes.resets import (
    drop_copies,
    forget_plans,
    holders,
    keys_held,
    release_futures,
)
from gpuscale.core.errors import GpuscaleError

RELEASE_SECONDS = 30


def _fresh(value: Any) -> Any:
    if type(value) is dict:
        return {key: _fresh(each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_fresh, value))
    return copy.copy(value) if dask.is_dask_collection(value) else value


class Prepared:
    """Until `keep` is called, there is nothing."""

    def __init__(self, client: Any) -> None:
        self.client, self.done = client, False
        self.value: Any = None
        self.futures: list[Any] = []
        self.homes: dict[Any, set[str]] = {}
        self.datasets: set[str] = set()

    def keep(self, value: Any) -> None:
        """Wait for all that the set-up still holds. Raises the error of any task of it that failed."""
        client = self.client
        gc.collect()
        self.datasets = set(client.list_datasets())  # The round trip lets dropped futures go, too.
        self.futures = [Future(key, client) for key in list(client.futures)]
        self.futures = [future for future in self.futures if not future.cancelled()]
        wait(self.futures)
        for future in self.futures:
            if future.status == "error":
                future.result()
        self.homes = client.run_on_scheduler(holders, [future.key for future in self.futures])
        self.value, self.done = value, True

    def for_a_trial(self) -> Any:
        """Lists, dicts and Dask collections are copies, so that a trial may change them in place."""
        return _fresh(self.value)

    def clear_the_rest(self, unpublish: bool) -> None:
        """Leave nothing of the last trial for the next to reuse."""
        client = self.client
        forget_plans()
        gc.collect()
        for name in set(client.list_datasets()) - self.datasets if unpublish else ():
            client.unpublish_dataset(name)
        release_futures(client, self.homes)
        deadline = time.monotonic() + RELEASE_SECONDS
        while client.run_on_scheduler(keys_held, client.id) > len(self.homes):
            if time.monotonic() > deadline:
                raise GpuscaleError("Tasks of the last trial are still on the cluster.")
            time.sleep(0.01)
        if any(future.status != "finished" for future in self.futures):
            raise GpuscaleError("The job cancelled or lost what the set-up had persisted.")
        if self.homes:
            client.run_on_scheduler(drop_copies, self.homes)
