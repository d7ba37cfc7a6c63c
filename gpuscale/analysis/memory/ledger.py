"""Follows one memory of one process through a trial. Its lots always sum to the latest reading.

A rise is a temporary of the task that ran. When the task ends, its result's share of that is held,
and the rest is unmanaged. A fall is taken from what is likeliest to have been freed.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple, TypeVar

from gpuscale.analysis import thresholds
from gpuscale.analysis.memory.owners import NO_PLACE

Kind = Literal["held", "temporary", "unmanaged"]
NO_FAMILY = -1
_LOOSE = (NO_FAMILY, NO_PLACE)
K = TypeVar("K")


class Lot(NamedTuple):
    kind: Kind
    family: int
    place: int
    """The line that allocated it."""
    nbytes: float
    per_task: float = 0.0
    """Of unmanaged memory that keeps growing: what each task of the family adds."""


class Moment(NamedTuple):
    time: float
    start: float
    """What the process had when the trial began, and still has."""
    lots: tuple[Lot, ...]

    def total(self, kind: Kind | None = None) -> float:
        lots = (lot.nbytes for lot in self.lots if kind in (None, lot.kind))
        return sum(lots, 0.0 if kind else self.start)


def _matching(lots: dict[K, float], nbytes: float) -> list[K]:
    """Whole lots that sum to about so much: the latest alone if it does, or else the large and late."""
    slack = thresholds.SAME_SIZE * nbytes
    if abs(lots[latest := next(reversed(lots))] - nbytes) <= slack:
        return [latest]
    chosen: list[K] = []
    while nbytes > slack and (
        fit := [k for k in lots if k not in chosen and lots[k] <= nbytes + slack]
    ):
        alike = (1 - thresholds.SAME_SIZE) * max(map(lots.__getitem__, fit))
        chosen.append(next(key for key in reversed(fit) if lots[key] >= alike))
        nbytes -= lots[chosen[-1]]
    return chosen if nbytes <= slack else []


def _take(lots: dict[K, float], nbytes: float) -> dict[K, float]:
    """Removes up to so many bytes, and returns them. What was allocated last goes first."""
    taken: dict[K, float] = {}
    for key in (*_matching(lots, nbytes), *reversed(lots)) if lots and nbytes > 0 else ():
        if nbytes > 0 and key not in taken:
            taken[key] = part = min(lots[key], nbytes)
            nbytes -= part
            lots[key] -= part
            if lots[key] < 1:
                del lots[key]
    return taken


def _add(lots: dict[K, float], key: K, nbytes: float) -> None:
    lots[key] = lots.pop(key, 0.0) + nbytes


def _growth(history: list[float]) -> float:
    """Bytes for each task, if what they left rose throughout. An allocator's reserve levels off."""
    if (count := len(history)) < thresholds.LEAK_TASKS:
        return 0.0
    rate = (history[-1] - history[0]) / (count - 1)
    marks = sorted({round(quarter * (count - 1) / 4) for quarter in range(5)})
    slowest = min((history[b] - history[a]) / (b - a) for a, b in pairwise(marks))
    steady = (
        slowest > thresholds.LEAK_SHARE * rate
        and rate * count > thresholds.LEAK_SHARE * history[-1]
    )
    return rate if steady and rate > 0 else 0.0


class Ledger:
    """`family` is by task. Results are counted by the family that made them.

    `is_kept` says of a place whether the source stores what it makes. What the `bounded` families
    leave behind is no growth.
    """

    def __init__(
        self,
        start: float,
        family: Sequence[int],
        is_kept: Callable[[int], bool],
        bounded: Container[int] = (),
    ) -> None:
        self.is_kept, self.bounded = is_kept, bounded
        self.start, self.used, self.family = start, start, family
        self.running: dict[tuple[int, int], float] = {}
        """By task and place."""
        self.left: dict[tuple[int, int], float] = {}
        """By family and place: what its tasks allocated and did not return."""
        self.history: dict[int, dict[int, list[float]]] = defaultdict(dict)
        self.in_all: dict[int, list[float]] = defaultdict(list)
        """These two are the same after each task of the family, by place and in all."""
        self.risen: dict[tuple[int, int], float] = defaultdict(float)
        """By family and place: all that its tasks allocated."""
        self.claimed: dict[int, float] = defaultdict(float)
        """What Dask says that it holds. Views share their bytes, and an object may misstate its size."""
        self.backed: dict[int, float] = defaultdict(float)
        """The bytes that were seen to go into results, and have not been seen to be freed."""
        self.made_on: dict[int, Counter[int]] = defaultdict(Counter)
        self.just_released = 0.0

    def _spare(self, nbytes: float) -> float:
        """Takes up to so much of what released results still occupy. Returns what it lacks."""
        spare = {
            f: has - self.claimed[f] for f, has in self.backed.items() if has > self.claimed[f]
        }
        for family, part in _take(spare, nbytes).items():
            self.backed[family] -= part
            nbytes -= part
        return nbytes

    def _of_tasks(self, tasks: Iterable[int], nbytes: float) -> dict[tuple[int, int], float]:
        if not (own := {key: has for key, has in self.running.items() if key[0] in tasks}):
            return {}
        taken = _take(own, nbytes)
        for key in taken:
            if key in own:
                self.running[key] = own[key]
            else:
                del self.running[key]
        return taken

    def _free(self, nbytes: float, ending: Iterable[int]) -> None:
        released = min(nbytes, self.just_released)
        nbytes += self._spare(released) - released
        nbytes -= sum(self._of_tasks(ending, nbytes).values())
        nbytes -= sum(_take(self.running, nbytes).values())
        nbytes = self._spare(nbytes)
        nbytes -= sum(_take(self.left, nbytes).values())
        self.start -= nbytes - sum(_take(self.backed, nbytes).values())

    def read(
        self, used: float, owners: Sequence[tuple[int, int, float]], ending: Iterable[int] = ()
    ) -> None:
        """`owners` share a rise. The tasks that are `ending` have just freed their temporaries."""
        change, self.used = used - self.used, used
        if change < 0:
            self._free(-change, ending)
        elif owners:
            whole = sum(share for *_, share in owners)
            for task, place, share in owners:
                _add(self.running, (task, place), change * share / whole)
                self.risen[self.family[task], place] += change * share / whole
        else:
            _add(self.left, _LOOSE, change)
        self.just_released = max(self.just_released + min(change, 0), 0) * (change <= 0)
        self._settle()

    def filled(self, task: int, place: int, nbytes: float) -> None:
        """An array that was allocated before the task's other lots, and so is freed after them."""
        self.running = {(task, place): self.running.pop((task, place), 0) + nbytes, **self.running}
        self.risen[self.family[task], place] += nbytes
        self.used += nbytes

    def _settle(self) -> None:
        """A result that took no new memory lies in that of one that was released."""
        for family, claimed in self.claimed.copy().items():
            if (lacking := claimed - self.backed[family]) > 0:
                self.backed[family] += lacking - self._spare(lacking)

    def task_ended(self, task: int, result: float) -> None:
        family = self.family[task]
        self.claimed[family] += result
        for (_, place), part in self._of_tasks([task], result).items():
            self.backed[family] += part
            self.made_on[family][place] += int(part)
            result -= part
        for (_, place), part in self._of_tasks([task], float("inf")).items():
            _add(self.left, (family, place), part)
            self.history[family].setdefault(place, [])
        self._reuse(family, result)
        for place, history in self.history[family].items():
            history.append(self.left.get((family, place), 0.0))
        self.in_all[family].append(sum(each[-1] for each in self.history[family].values()))

    def _reuse(self, family: int, nbytes: float) -> None:
        """For a result with no rise of its own: an allocator had kept what its family had freed."""
        lacking = min(nbytes, self.claimed[family] - self.backed[family])
        if lacking > (1 - thresholds.SAME_SIZE) * nbytes:
            own = {key: has for key, has in self.left.items() if key[0] == family}
            for key, part in _take(own, lacking).items():
                self.left[key] -= part
                self.backed[family] += part

    def arrived(self, family: int, nbytes: float) -> None:
        """From another worker, the client or a slower tier. It was unpacked beside whatever ran."""
        self.claimed[family] += nbytes
        loose = min(self.left.get(_LOOSE, 0.0), nbytes)
        _add(self.left, _LOOSE, -loose)
        self.backed[family] += loose + sum(_take(self.running, nbytes - loose).values())

    def held_before(self, nbytes: float) -> None:
        """A result that the worker had when the trial began."""
        self.claimed[NO_FAMILY] += nbytes
        self.backed[NO_FAMILY] += (part := min(nbytes, self.start))
        self.start -= part

    def released(self, family: int, nbytes: float) -> None:
        self.claimed[family] -= nbytes
        self.just_released += nbytes

    def totals(self) -> tuple[float, float]:
        """Held and temporary."""
        held = sum(min(has, self.claimed[family]) for family, has in self.backed.items())
        return held, sum(self.running.values())

    def _lots(self) -> Iterator[Lot]:
        for family, has in self.backed.items():
            place = max(made := self.made_on[family], key=made.__getitem__, default=NO_PLACE)
            held = min(has, max(self.claimed[family], 0))
            yield from (
                Lot("held", family, place, held),
                Lot("unmanaged", family, place, has - held),
            )
        left = {
            (lot.family, lot.place): lot
            for family in list(self.history)
            for lot in self._left(family)
        }
        for (task, place), has in self.running.items():
            key = (self.family[task], place)
            lot = left.get(key, Lot("unmanaged", *key, 0.0))
            if not lot.per_task:  # What an allocator kept from the line's last run is in use again.
                yield Lot("temporary", *key, has + left.pop(key, lot).nbytes)
            elif has > (1 + thresholds.SAME_SIZE) * lot.per_task:
                yield Lot("temporary", *key, has)
            else:  # It will be left, as the others were.
                left[key] = lot._replace(nbytes=lot.nbytes + has)
        yield from (*left.values(), Lot("unmanaged", *_LOOSE, self.left.get(_LOOSE, 0.0)))

    def _grows(self, family: int) -> bool:
        histories = (self.in_all[family], *self.history[family].values())
        return family not in self.bounded and any(map(_growth, histories))

    def _left(self, family: int) -> list[Lot]:
        """One task's bytes can be put on the wrong line. Over many, growth shows as a line that has
        allocated about as much as has been left.
        """
        history = self.history[family]
        lots = [
            Lot("unmanaged", family, place, self.left.get((family, place), 0.0), _growth(own))
            for place, own in history.items()
        ]
        if not self._grows(family):
            return [lot._replace(per_task=0.0) for lot in lots]
        risen = {place: nbytes for (of, place), nbytes in self.risen.items() if of == family}
        whole = sum(lot.nbytes for lot in lots)
        left = {lot.place: lot.nbytes for lot in lots if lot.nbytes > thresholds.SAME_SIZE * whole}
        alike = [place for place, nbytes in risen.items() if abs(nbytes - whole) <= whole / 2]
        likely = [place for place in alike if place in left or self.is_kept(place)]
        never_freed = [
            p for p, nbytes in left.items() if nbytes > (1 - thresholds.SAME_SIZE) * risen[p]
        ]
        if not likely or len(never_freed) > 1:
            return lots
        place = max(likely, key=lambda each: (self.is_kept(each), left.get(each, 0)))
        return [Lot("unmanaged", family, place, whole, whole / max(map(len, history.values())))]

    def settled(self, moment: Moment) -> Moment:
        """An earlier one, without the growth that then stopped, as that of an allocator's reserve does."""
        growing = set(filter(self._grows, {lot.family for lot in moment.lots if lot.per_task}))
        lots = (lot if lot.family in growing else lot._replace(per_task=0.0) for lot in moment.lots)
        return moment._replace(lots=tuple(lots))

    def moment(self, time: float) -> Moment:
        return Moment(time, self.start, tuple(lot for lot in self._lots() if lot.nbytes >= 1))
