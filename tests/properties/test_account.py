"""The account of any events at all."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuscale.analysis.account import account
from gpuscale.report.loss import loss
from tests.paper import Paper

RECORDED = {"device_records": "cupti"}
KINDS = ("kernel", "collective", "peer", "to-host", "memset", "allocating")


@st.composite
def papers(draw):
    """Any events at all, also ones that overlap beyond their threads or run past the end."""
    workers, instant = draw(st.integers(1, 4)), st.integers(0, 44).map(lambda n: n / 4)
    gpus = draw(st.sampled_from([{}, {"gpu_uuid": "shared", **RECORDED}, RECORDED]))
    paper = Paper(10, workers, draw(st.integers(1, 3)), each=gpus)
    events = st.lists(st.tuples(instant, instant, st.integers(0, workers - 1)), max_size=10)
    for start, stop, worker in sorted((*sorted(e[:2]), e[2]) for e in draw(events)):
        count = len(paper.rows["tasks"])
        paper.task(
            worker,
            start,
            stop,
            draw(st.sampled_from("ab")),
            after=draw(st.sets(st.integers(0, count - 1), max_size=2)) if count else (),
            doing=draw(st.dictionaries(st.sampled_from(["io", "shuffle", "compute"]), st.just(2))),
            **{name: draw(instant) / 4 for name in ("submitted", "cpu", "core_wait", "sync")},
        )
    for one, other, worker in draw(events):
        paper.transfer(-1, worker, 0, *sorted((one, other)))
    for one, other, worker in draw(events)[:3]:
        kind = draw(st.sampled_from(["paused", "spill-disk", "serialize"]))
        paper.stall(worker, kind, *sorted((one, other)))
    for one, other, worker in draw(events) if gpus else ():
        own = [n for n, task in enumerate(paper.rows["tasks"]) if task[2] == worker]
        task = draw(st.sampled_from([-1, *own]))
        paper.record(worker, draw(st.sampled_from(KINDS)), *sorted((one, other)), task)
    if draw(st.booleans()):
        paper.client(("graph", 0, 1), ("gather", 1, 10))
    return paper


@given(papers(), papers(), st.sampled_from([1, 2]))
def test_every_slot_second_is_booked_once_and_the_loss_adds_up(paper, other, work):
    base = account(other.trace)
    now = account(paper.trace, base, work, bins=7)
    assert sum(now.causes.values()) == pytest.approx(10 * now.slots)
    assert min(now.causes.values()) > -1e-9 and not now.symptoms
    assert now.timeline.sum(axis=2) == pytest.approx(1)
    lost = loss(now, base, work)
    assert sum(lost.classes.values()) == pytest.approx(lost.seconds, abs=1e-6)


@given(papers())
def test_a_run_loses_nothing_against_itself_and_repeated_transfers_add_nothing(paper):
    once = account(paper.trace)
    assert not any(loss(once, once).causes.values())
    paper.rows["transfers"] *= 2
    assert account(paper.trace).classes == pytest.approx(once.classes, abs=1e-6)
