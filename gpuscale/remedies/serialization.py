"""Time in packing data."""

from gpuscale.core.causes import Cause
from gpuscale.core.setting import Setting
from gpuscale.remedies.large_graphs import SCATTERING
from gpuscale.remedies.rule import Problem, Remedy, cures


@cures(Cause.SERIALIZATION, sources="dask/distributed#7880")
def shuffle_by_tasks(problem: Problem) -> Remedy | None:
    """A P2P shuffle spends its time repacking partitions: shuffle by tasks."""
    if not problem.trace.shuffled_bytes or problem.operations.named("rechunk").any():
        return None
    seconds = problem.evidence.inside[Cause.SERIALIZATION].sum()
    return Remedy(
        f"The P2P shuffle repacks every partition, for {seconds:.2f} s in all.",
        'Shuffle by tasks, with shuffle_method="tasks".',
        setting=Setting.SHUFFLE,
        value="tasks",
        assumed=True,
    )


@cures(Cause.SERIALIZATION, Cause.GATHER, sources="efficiency")
def return_arrays(problem: Problem) -> Remedy | None:
    """Results are slow to pickle: return arrays or dataframes."""
    stalls = problem.trace["stalls"].query("kind == 'serialize'")
    if not problem.matters(seconds := (stalls["stop"] - stalls["start"]).sum()):
        return None
    if problem.evidence.sampled.on_client(SCATTERING)["seconds"].sum() > seconds:
        return None  # What they serialise is the scattered data, for one another.
    return Remedy(
        f"The workers spend {seconds:.2f} s in all serialising the tasks' results.",
        "Return arrays or dataframes, or something smaller, instead of many Python objects.",
    )
