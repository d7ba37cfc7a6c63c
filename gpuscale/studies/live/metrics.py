"""A live session as Prometheus metrics."""

from collections.abc import Iterator

from gpuscale.core.causes import LOSS_CLASSES, Kind
from gpuscale.render.export.metrics import Sample, labels_of
from gpuscale.studies.live.results import LiveState


def live_samples(state: LiveState) -> Iterator[Sample]:
    """Of the latest round. It has no baseline, so all but useful work counts as lost."""
    labels = labels_of(state.workload, state, "live")
    yield "live_rounds", labels, state.rounds
    labels = labels | {"workers": str(state.settings["workers"])}
    yield "failed", labels, float(state.latest is None) if state.rounds else None
    if not (latest := state.latest):
        return
    unsound = any(finding.severity == "unsound" for finding in latest.findings)
    yield "unsound", labels, float(unsound)
    yield "duration_seconds", labels, latest.seconds
    if not unsound:
        useful = latest.account.get(Kind.USEFUL)
        yield "efficiency_ratio", labels, useful and useful / latest.mean_slots / latest.seconds
        for kind in LOSS_CLASSES:
            lost = latest.account.get(kind)
            yield "lost_seconds", labels | {"class": kind.value}, lost and lost / latest.mean_slots
