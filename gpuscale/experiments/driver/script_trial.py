"""Inside the driver process: gives each trial of a script as fresh a start as a new process would."""

import contextlib
import copy
import multiprocessing
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask

from gpuscale.clusters.adoption import Adoption
from gpuscale.experiments.driver.messages import TrialRequest
from gpuscale.model.errors import GpuscaleError
from gpuscale.probes.dask_internals import worker_plugins
from gpuscale.recording.call_tree import is_users
from gpuscale.workloads.jobs import script_job
from gpuscale.workloads.scripts import as_main


def _forget_modules(known: set[str]) -> None:
    """The user's own run again in the next trial, since they may hold a client or results."""
    for name in sys.modules.keys() - known:
        file = str(getattr(sys.modules[name], "__dict__", {}).get("__file__"))
        if file.endswith(".py") and is_users(file, name):
            del sys.modules[name]


def _restore_environment(before: dict[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)


def _restore_config(before: dict[str, Any]) -> None:
    """What libraries imported meanwhile have added as their defaults stays."""
    dask.config.config.clear()
    for defaults in dask.config.defaults:
        dask.config.update(dask.config.config, copy.deepcopy(defaults))
    dask.config.update(dask.config.config, before)


def _remove_plugins(client: Any, known: set[str]) -> None:
    with contextlib.suppress(OSError, ValueError):
        for name in client.run_on_scheduler(worker_plugins) - known:
            client.unregister_worker_plugin(name)


@contextlib.contextmanager
def script_trial(trial: TrialRequest, client: Any, local: bool) -> Iterator[Adoption]:
    job = trial.job
    assert job.script
    if script_job(job.script).digest != job.digest:
        raise GpuscaleError(f"{job.name} or a module beside it changed during the sweep.")
    with contextlib.ExitStack() as stack:
        stack.callback(sys.stdout.flush)
        stack.callback(setattr, sys, "stdout", sys.stdout)
        multiprocessing.set_start_method(None, force=True)  # A script may set it, but only once.
        stack.callback(_forget_modules, set(sys.modules))
        stack.callback(_restore_environment, dict(os.environ))
        stack.callback(_restore_config, copy.deepcopy(dask.config.config))
        if local:
            stack.callback(_remove_plugins, client, client.run_on_scheduler(worker_plugins))
        stack.enter_context(as_main(Path(job.script), trial.script_args))
        yield stack.enter_context(Adoption(client, local))
