"""What is read or computed, and then thrown away."""

import math
import re

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.source import Place
from gpuscale.analysis.evidence.stages import Mask
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Floats, ratio
from gpuscale.remedies.changes import without_computations
from gpuscale.remedies.measures import slices
from gpuscale.remedies.problem import Facts, Found, Problem

PUSHED_DOWN = r"read_?parquet|^(getitem|filter|isin|between|and_|or_|eq|[lg][te]|delayed)$"
"""The operations of a condition that `filters=` can express."""
NEGATING = "^(ne|invert)$"
"""`filters=` keeps other rows with missing values than these do."""
MIXING = (
    r"fft|svd|^(ts)?qr|solve|cholesky|^lu|^cum|overlap|topk|percentile|quantile|histogram|bincount"
)
"""Operations each of whose results needs its neighbours, so that no selection can go before."""
LEAST_SHOWN = 0.001


def _reading(p: Problem) -> Floats:
    """Of each task's time. Waiting for a core is shared as the rest of the task is."""
    inside = p.evidence.inside
    share = ratio(
        inside[Cause.STORAGE] + inside[Cause.DECODE], p.duration - inside[Cause.CORE_WAIT]
    )
    return np.minimum(share, 1) * (1 - p.share_in("writing"))


def _arguments(p: Problem, name: str) -> list[tuple[Place | None, float]]:
    rows = p.argument_rows(name)[["frame", "value"]].to_numpy()
    return [(p.ops.place(frame), float(value)) for frame, value in rows]


def _elements(shape: str) -> int:
    return math.prod(map(int, re.findall(r"\d+", shape)))


def crossed_chunks(p: Problem) -> Found:
    place, times = max(_arguments(p, "reads_of_each"), key=lambda e: e[1], default=(None, 0.0))
    if times >= thresholds.READ_AGAIN:
        asked, stored = (p.ops.arguments(place, name)[-1] for name in ("chunks", "stored_chunks"))
        own = (share := _reading(p)) * p.ops.at(place)
        share = own if p.seconds(own) else share
        change = Change(work=share * (1 - 1 / times))
        yield Facts(
            change,
            place,
            asked=asked,
            stored=stored,
            times=times,
            share=p.of_all(share),
            stored_chunks=p.working_on(_elements(stored) * np.float64().nbytes),
        )


def sliced_after_reading(p: Problem) -> Found:
    ops = p.ops
    for place, sliced in _arguments(p, "kept"):
        if sliced * ops.built(place) > thresholds.SMALL_SLICE:
            continue
        slicing = ops.tasks_of(ops.parts_at(place, ops.parts_named("^getitem")))
        tasks, reading = ops.only_for(slicing), _reading(p)
        opened = p.task_line(share := reading * tasks)
        asked, stored = (ops.arguments(opened, name) for name in ("chunks", "stored_chunks"))
        # Dask reads only the slice if nothing comes between the two.
        alone = ops.only("^(getitem|original|array|open_dataset|from-zarr)")
        direct = (alone & ~ops.fed_by(reading > 0))[slicing].all()
        if not asked or direct or not p.significant(p.seconds(share)):
            continue
        # A stored chunk is decompressed whole.
        kept = max(sliced, _elements(stored[-1]) / _elements(asked[-1])) if stored else sliced
        if kept <= thresholds.SMALL_SLICE:
            yield Facts(
                Change(work=tasks * (1 - kept)),
                opened,
                asked=asked[-1],
                stored=stored[-1] if stored else None,
                share=p.of_all(share),
                sliced_at=place,
                kept=max(sliced, LEAST_SHOWN),
            )


def sliced_after_computing(p: Problem) -> Found:
    ops = p.ops
    for place, kept in slices(p):
        own = ops.parts_at(place, ops.parts_named("^(getitem|vindex-slice)"))
        kept *= own["source"].nunique()
        if not 0 < kept <= thresholds.SMALL_SLICE or not p.source.selects(place):
            continue
        tasks, data = ops.only_for(ops.tasks_of(own)), ops.nbytes >= thresholds.BULK
        # To read or make the chunks may cost as much as before.
        roots = ops.of(tasks & ~ops.fed_by(data) & (data | ops.at(place)))
        first = ops.parts[ops.parts["operation"].isin(roots)].drop_duplicates("operation")
        made = {place, *ops.places(first["frame"])}
        share = tasks * np.maximum(1 - sum(map(ops.share_at, made)), 0)
        if p.significant(p.seconds(share)) and not (tasks & ops.named(MIXING)).any():
            overhead = (share > thresholds.MAJORITY) * thresholds.HALVED
            change, costly = Change(work=share * (1 - kept), overhead=overhead), p.task_line(share)
            shown = max(kept, LEAST_SHOWN)
            yield Facts(change, place, kept=shown, share=p.of_all(share), costly=costly)


def unused_columns(p: Problem) -> Found:
    for place, named in _arguments(p, "columns_named"):
        counts = {int(each) for each in p.ops.arguments(place, "columns")}
        if len(counts) == 1 and 0 < named <= thresholds.MAJORITY * (columns := max(counts)):
            share, text = _reading(p) * p.ops.at(place), p.source.call(place, "read_csv")
            # A CSV parser still has to find the end of every field.
            change = Change(work=share * (1 - named / columns) * (thresholds.HALVED if text else 1))
            yield Facts(change, place, columns=columns, named=int(named), share=p.of_all(share))


def filtered_rows(p: Problem) -> Found:
    """A filter empties most of the partitions that were read, or else keeps few of their rows."""
    ops = p.ops
    if not (place := ops.commonest(ops.parts_named("read_?parquet")["frame"])):
        return
    share, filters = _reading(p) * ops.at(place), ops.parts_named("^(getitem|filter|query)$")
    for _, parts in filters.groupby("operation"):
        sizes = ops.nbytes[tasks := ops.tasks_of(parts)]
        empty = sizes < thresholds.EMPTY_PARTITION * sizes.max(initial=0)
        if len(sizes) == np.count_nonzero(share > 0) and empty.mean() >= thresholds.MAJORITY:
            if (ops.with_earlier(tasks) & ops.named(NEGATING)).any():
                continue
            change, count = Change(work=share * empty.mean()), len(sizes)
            yield Facts(change, place, share=p.of_all(share), emptied=empty.sum(), partitions=count)
    yield from _few_rows_kept(p, place, ops.tasks_of(filters))


def _few_rows_kept(p: Problem, place: Place, selecting: Mask) -> Found:
    """The reader can test a condition on the stored columns, and then makes no frame of the rest."""
    ops, inputs = p.ops, np.bincount(p.trace["edges"]["target"], minlength=len(selecting))
    reads = ops.only("read_?parquet") & ops.at(place)
    before = ops.only_for(filters := selecting & (inputs == 2) & ops.fed_by(reads))
    read, kept = ops.nbytes[reads].sum(), ops.nbytes[filters].sum()
    few = filters.any() and before[reads].all() and kept <= thresholds.EMPTY_PARTITION * read
    if few and ops.only(PUSHED_DOWN)[before].all():
        # Whether row groups can be skipped is not known, so only part of their decoding is saved.
        change = Change(work=before * (1 - thresholds.HALVED * p.share_in("decoding_parquet")))
        yield Facts(change, place, share=p.of_all(before), emptied=0, read=read, kept=kept)


def searched_partitions(p: Problem) -> Found:
    ops, parts = p.ops, p.ops.parts_named("^(try_loc|locunknown)$")
    place, tasks = ops.commonest(parts["frame"]), ops.tasks_of(parts)
    found, count = (tasks & (ops.nbytes >= thresholds.BULK)).sum(), tasks.sum()
    lookups = parts["source"].nunique()
    if place and count >= max(thresholds.LEAST_PEERS * lookups, 2 * found):
        gone = 1 - max(found, lookups) / count
        # What is read for a lookup alone is spared with it, unless the lookups are spread over all.
        read, unread = ops.only_for(tasks) & ~tasks, max(1 - (1 - gone) * lookups, 0)
        spared = np.where(read, unread, gone * ops.with_later(tasks))
        table = ops.commonest(ops.parts_named("read_?parquet")["frame"]) or place
        change = Change(work=spared, overhead=spared)
        yield Facts(change, table, searched_at=place, partitions=count // lookups)


def computed_for_shape(p: Problem) -> Found:
    sent = p.trace["submissions"]
    asking = list(filter(p.source.asks_for_shape, p.ops.places(sent["frame"])))
    frames = [frame for place in asking for frame in p.ops.frames_at(place)]
    tasks = p.ops.sent_by(sent.index[sent["frame"].isin(frames)])
    if tasks.any() and not tasks.all():
        yield Facts(without_computations(p, tasks), asking[0], places=asking, share=p.of_all(tasks))


def computed_for_columns(p: Problem) -> Found:
    tasks = p.ops.with_earlier(p.ops.tasks_of(parts := p.ops.parts_named("^make_meta$")))
    if p.significant(seconds := p.seconds(tasks)):
        yield Facts(
            without_computations(p, tasks), p.ops.commonest(parts["frame"]), seconds=seconds
        )
