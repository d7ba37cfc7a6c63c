"""A sweep's trials by cluster, and the order in which the clusters start."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gpuscale.core.units import plural
from gpuscale.run.sweep import protocol
from gpuscale.run.sweep.budget import by_value

if TYPE_CHECKING:
    from gpuscale.run.sweep.trials import Sweep


@dataclass(frozen=True)
class ClusterSession:
    """The trials of one series that are still to run on one cluster."""

    sweep: "Sweep"
    series: int
    workers: int
    round: int
    kinds: tuple[str, ...]

    @property
    def transport(self) -> str:
        return self.sweep.plan.info.series[self.series].transport

    @property
    def priority(self) -> tuple[bool, int]:
        """Within a budget. A resumed sweep first runs the worker counts that have no time yet."""
        key = (self.series, self.workers, "timed")
        timed = any((t.series, t.workers, t.kind) == key for t in self.sweep.done)
        return timed, by_value(self.sweep.worker_counts[self.series]).index(self.workers)

    @property
    def label(self) -> str:
        workload = self.sweep.plan.info.series[self.series].workload
        return f"{workload}, {self.transport}, {plural(self.workers, 'worker')}"


def interleaved(sessions: Sequence[ClusterSession]) -> list[ClusterSession]:
    """Round by round, every other one backwards, so that steady drift favours no worker count.

    Within a budget, each round begins with the worker counts that teach most.
    """
    order = []
    for turn in sorted({session.round for session in sessions}):
        mine = sorted((v for v in sessions if v.round == turn), key=lambda v: v.workers)
        if mine[0].sweep.spec.budget:
            mine.sort(key=lambda session: session.priority)
        elif turn % 2:
            mine.reverse()
        order += mine
    return order


def by_cluster(sessions: Sequence[ClusterSession]) -> list[list[ClusterSession]]:
    """In order, each alone; or, under `share_clusters`, with those that its cluster can serve."""
    groups: dict[object, list[ClusterSession]] = {}
    for session in sessions:
        root = session.sweep.plan.inputs[session.series].job.root
        cluster = (session.sweep, session.round, session.workers, session.transport, root)
        groups.setdefault(cluster if session.sweep.spec.share_clusters else session, []).append(
            session
        )
    return list(groups.values())


def script_notices(sessions: Sequence[ClusterSession]) -> Iterator[str]:
    runs: Counter[str] = Counter()
    further: dict[str, dict[object, int]] = {}
    for session in sessions:
        if (job := session.sweep.plan.inputs[session.series].job).script:
            runs[job.name] += len(session.kinds)
            key = (session.sweep, session.series, session.workers)
            further.setdefault(job.name, {})[key] = protocol.most_further(session.sweep.spec)
    for name, count in runs.items():
        most = count + sum(further[name].values())
        times = plural(count, "time") + f", or up to {most} if its times are noisy" * (most > count)
        spec = sessions[0].sweep.spec
        stops = (
            " The sweep stops if it is seen to append, move or delete, or to write to a database."
        )
        yield (
            f"{name} will run {times}, so whatever it writes or sends is repeated."
            f"{stops * (not (spec.before_each or spec.repeat_writes))} "
            "What it prints goes to cluster.log in the run folder."
        )
