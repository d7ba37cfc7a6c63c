"""Opens the recordings, and makes variants of them."""

import tarfile
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from gpuscale.api.runs import Run
from gpuscale.run.store.runs import open_run

RECORDINGS = Path(__file__).with_name("recordings")
_UNPACKED = tempfile.TemporaryDirectory(prefix="gpuscale-corpus-")


@cache
def folder(name, recordings=RECORDINGS):
    with tarfile.open(recordings / f"{name}.tar.xz") as archive:
        for member in archive:
            (path := Path(_UNPACKED.name, name, member.name)).parent.mkdir(
                parents=True, exist_ok=True
            )
            path.write_bytes(archive.extractfile(member).read())
    return Path(_UNPACKED.name, name)


def stored(name):
    return open_run(folder(name))


def with_series(run, **changes):
    series = tuple(each.model_copy(update=changes) for each in run.info.series)
    return replace(run, info=run.info.model_copy(update={"series": series}))


def as_builtin(run):
    """A built-in workload's answer must be the same at every size, and none is wrong on purpose."""
    return with_series(run, builtin=True)


def only_size(run, workers, as_workers=None):
    size = {"workers": as_workers or workers}
    (plan,) = (each for each in run.info.series[0].points if each.workers == workers)
    trials = {number: trial.model_copy(update=size) for number, trial in run.at(0, workers).items()}
    return with_series(replace(run, trials=trials), points=(plan.model_copy(update=size),))


def beside(*names):
    """One run with the job of each of these recordings."""
    runs, trials, traces = [stored(name) for name in names], {}, []
    for index, run in enumerate(runs):
        for number, trial in run.trials.items():
            trials[len(traces)] = trial.model_copy(update={"series": index})
            traces.append((run, number))
    info = runs[0].info.model_copy(update={"series": tuple(run.info.series[0] for run in runs)})
    return Run(
        replace(runs[0], info=info, trials=trials, trace=lambda n: traces[n][0].trace(traces[n][1]))
    )
