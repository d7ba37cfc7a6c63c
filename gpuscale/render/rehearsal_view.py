"""A sweep whose workers shared GPUs. It tells of bytes and memory, and nothing of scaling."""

from collections.abc import Iterator

from gpuscale.core.units import plural
from gpuscale.core.words import number, scaled
from gpuscale.render.blocks import Table
from gpuscale.report.results import Point, Series

MOST_WORKERS = 16


def _moved(point: Point) -> float:
    return sum(each.sent_bytes + each.shuffled_bytes for each in point.by_worker)


def _peak(point: Point) -> float | None:
    return max(filter(None, (each.peak_memory_bytes for each in point.by_worker)), default=None)


def headline(series: Series) -> str:
    last = series.measured[-1]
    peak = f", and the fullest held {scaled(_peak(last), 'B')} of GPU memory" * bool(_peak(last))
    return (
        f"{series.title}: in a rehearsal on {plural(len(last.devices), 'GPU')}, "
        f"{plural(last.workers, 'worker')} sent {scaled(_moved(last), 'B')}{peak}. Workers that "
        "share a GPU take turns on it, so the times say nothing of how the job scales."
    )


def counts_table(series: Series) -> Table:
    rows = [
        (
            p.workers,
            len(p.devices),
            scaled(_moved(p), "B"),
            scaled(_peak(p), "B"),
            p.transport_used or "-",
            number(p.seconds),
        )
        for p in series.measured
    ]
    caption = f"Rehearsed on {series.workers_kind}, up to {series.workers_per_gpu} on each GPU"
    columns = ("workers", "GPUs", "sent", "largest peak memory", "carried by", "seconds, sharing")
    return Table(caption, columns, rows)


def workers_table(series: Series) -> Iterator[Table]:
    last = series.measured[-1]
    rows = [
        (index + 1, *(scaled(value, "B") for value in dict(each).values()))
        for index, each in enumerate(last.by_worker[:MOST_WORKERS])
    ]
    if rows[1:]:
        columns = ("worker", "sent", "received", "sent in P2P shuffles", "peak GPU memory")
        yield Table(f"Rehearsed on {series.counted(last.workers)}: each of them", columns, rows)
