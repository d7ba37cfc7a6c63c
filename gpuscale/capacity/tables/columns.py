"""Which columns of a table are the worker count, the timings and the cost."""

import re

from gpuscale.capacity.tables.cells import DURATION, PER, TIME_UNIT
from gpuscale.capacity.tables.table import COUNTED, SPREAD, Name, Table, flags, words
from gpuscale.core.errors import InputError

MAX_TIMING_COLUMNS = 12
PER_WORKER = rf"{PER}(?:gpu|worker)\b"
COUNT = re.compile(
    rf"^((#|n|num|number|no|nb|total|mpi|omp|openmp|cpu|of) ?)*({COUNTED})( count| used| [np])?$"
)
_A_RATE = rf"\b[rq]p[smh]$|\b[a-z]+{PER}{TIME_UNIT}({PER_WORKER})?$"
TIMINGS = {
    "workers": Name(
        r"(# ?|n ?|num ?|number of |no |nb |total )?(workers?|gpus?)( count)?$|world size$",
        COUNT.pattern,
    ),
    "cost": Name(r"((hourly |total |run |job )?(cost|price)|usd|\$)(?![a-z])", unit=rf"{PER}.*"),
    "seconds": Name(
        r"((wall |run |elapsed |total |exec |execution |step |epoch |job )?(clock )?"
        r"(time|runtime|duration|elapsed)|wall ?(clock|time))"
        rf"(?=$|( in | |{PER})({TIME_UNIT}|hh? mm( ss)?|mm? ss)$)|(?=(sec(ond)?s?|minutes|hours)$)",
        r"time(?!stamp|out)|elapsed|duration|latency|\b(wall|secs?|seconds|minutes|hours|ms|s)\b",
    ),
    "throughput": Name(
        rf"throughput(?![a-z])|(?={_A_RATE})",
        rf"throughput|flops|bandwidth|\b([rqfi]ps|gbps)\b|{PER}(\w+ )?(s|sec|second|min|h|hour)\b",
        rf"{_A_RATE}|\w+{PER}\w+ {TIME_UNIT}$",
    ),
    "startup": Name(r"start ?up( time)?(?![a-z])"),
    "size": Name(
        r"n ?bytes$|(data |dataset |input |problem )size\b|size$|(n ?|num |total )?(rows|bytes|samples)$"
        rf"|(size|rows|bytes|samples)(?={PER_WORKER}$)"
    ),
}
_DERIVED = re.compile(
    rf"{SPREAD.pattern}|speed ?up|efficiency|ideal|ratio(?!n)|%|\b(min|id|seed|repeats?|trial|start|end)\b"
)
_LENGTH_OF_TIME = re.compile(rf"{DURATION.pattern}(?<!m)|.+:.+:.+")
"""`5m` may also be five million."""
_WHOLE_TIME = re.compile(
    r"[# ]*((mean|avg|average|median|wall|total|elapsed|clock) ?)+(time)? ?\W?\w{0,7}\W?"
)
"""Beside such a column, other times are its parts."""


def _varying(table: Table) -> list[int]:
    """The columns of small whole numbers that are not all the same."""
    whole = re.compile(r"[1-9]\d{0,5}([.,]0+)?( ?[a-z]+)?").fullmatch
    samples = {at: set(table.sample(at)) for at, header in enumerate(table.header) if header}
    return [at for at, cells in samples.items() if len(cells) > 1 and all(map(whole, cells))]


def _workers(table: Table) -> list[int]:
    """A column `gpus` that never varies may be those of each node, so other counts compete with it."""
    if "workers" in table.chosen:
        return table.usual("workers")
    usual = list(filter(table.has_numbers, table.usual("workers")))
    if any(len(set(table.sample(at))) > 1 for at in usual):
        return usual
    return usual + [at for at in _varying(table) if COUNT.match(words(table.header[at]))]


def _kinds(table: Table, workers: int) -> dict[int, str]:
    """Each column of measurements, and whether its header or cells say `seconds` or `throughput`."""
    found = {}
    for at, header in enumerate(table.header):
        text, cells = words(re.sub(r"[(\[]min[)\]]", "", header)), table.sample(at)
        if text and cells and at != workers and not (COUNT.match(text) or _DERIVED.search(text)):
            timed = all(map(_LENGTH_OF_TIME.fullmatch, cells))
            kinds = (n for n in ("throughput", "seconds") if re.search(TIMINGS[n].other, text))
            found[at] = next(kinds, "seconds" * timed)
    return found


def _unusual(table: Table, workers: int, rates: list[int]) -> tuple[list[int], list[int]]:
    """The columns of times and of throughputs. One of each together show whether the work grew."""
    kinds = _kinds(table, workers)
    times = [at for at in kinds if kinds[at] == "seconds"] or table.usual("seconds")
    other_rates = [at for at in kinds if kinds[at] == "throughput"]
    whole = [at for at in times if _WHOLE_TIME.fullmatch(words(table.header[at]))]
    return whole or times, other_rates if not times or len(times + other_rates) == 2 else rates


def _question(table: Table, counts: list[int]) -> InputError:
    """With flags for the likeliest columns, which the user has to check."""
    fix = "Name them, as with --column workers=HEADER --column seconds=HEADER."
    if counts and (kinds := _kinds(table, counts[0])):
        timing = table.header[max(kinds, key=lambda at: bool(kinds[at]))]
        workers = {"workers": table.header[counts[0]]}
        fix = (
            f"If {timing!r} is a time, give {flags('--column', workers | {'seconds': timing})}; "
            f"if it is a throughput, give {flags('--column', workers | {'throughput': timing})}"
        )
    headless = " has no header, and so" * (table.header[0] == "column1")
    return InputError(
        f"{table.source}{headless} does not say which columns are the worker count and the timing. "
        f"It has: {table.headers}. {fix}"
    )


def _costs(table: Table, timed: bool) -> list[int]:
    """A run's cost gives a price only with its time and above zero, and yields to a stated price."""
    costs = table.usual("cost")
    free = any(not re.search("[1-9]", cell) for at in costs for cell in table.sample(at))
    prices = [at for at in costs if not re.match("total|run|job", table.header[at])]
    return costs if "cost" in table.chosen or (len(costs) == 1 and timed and not free) else prices


def timing_columns(table: Table) -> tuple[list[dict[str, int]], bool]:
    """The named columns for each column of timings, and whether their headers left no doubt.

    The worker count comes first in each, and then the timing.
    """
    if not (counts := _workers(table)):
        raise _question(table, _varying(table))
    workers = table.only("workers", counts)["workers"]
    times, rates = table.usual("seconds"), table.usual("throughput")
    usual = workers in table.usual("workers") and max(len(times), len(rates)) == 1
    if {"seconds", "throughput"} & set(table.chosen):
        table.only("seconds", times)
    elif not usual:
        times, rates = _unusual(table, workers, rates)
    if not 0 < len(times or rates) <= MAX_TIMING_COLUMNS:
        raise _question(table, counts)
    shared = table.only("throughput", rates) if times else {}
    shared |= table.only("cost", _costs(table, bool(times)))
    for name in ("startup", "size"):
        shared |= table.only(name, table.usual(name))
    kind, timings = ("seconds", times) if times else ("throughput", rates)
    timings = [at for at in timings if at not in shared.values()] or timings
    for at in timings:  # Each names a series, so no two may have one header.
        table.only(kind, [each for each in timings if table.header[each] == table.header[at]])
    return [{"workers": workers, kind: at} | shared for at in timings], usual
