"""Which findings of a series limit the use of its times."""

from gpuscale.core.codes import Code
from gpuscale.core.finding import Finding
from gpuscale.report.results import Series
from gpuscale.report.wording.sweeps import LEFT_OUT

_MISLEADING = {
    Code.SHARED_GPU,
    Code.REHEARSAL,
    Code.GPU_UNUSED,
    Code.TRANSPORT_FALLBACK,
    Code.OVERSUBSCRIBED,
    Code.NOISY,
    Code.SHORT,
    Code.STAND_IN,
    Code.NVLINK_ERRORS,
    Code.ANSWER_DIFFERS,
    Code.SIZE_CHANGED,
}


def caveats(series: Series) -> list[Finding]:
    """The warnings that go with its times into whatever is built on them."""
    found = (f for p in series.measured for f in p.findings)
    kept = [f for f in found if f.code in _MISLEADING or f.severity == "unsound"]
    crowded = [
        f for f in kept if f.code == Code.OVERSUBSCRIBED
    ]  # The smallest such worker count says it.
    kept = list(dict.fromkeys(f for f in kept if f not in crowded[1:]))
    return [
        *(each.finding(series.title, LEFT_OUT) for each in series.failures),
        *kept,
    ]
