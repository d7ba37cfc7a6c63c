"""What a comparison warns of, and why two runs cannot be compared."""

from collections.abc import Sequence

from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.finding import Finding
from gpuscale.core.sentences import option, sentence
from gpuscale.core.units import listed, plural
from gpuscale.report.results import ComparedPoint

NOTHING_CHANGED = Finding(
    code=Code.NOTHING_CHANGED,
    message="The times differ, but nothing recorded does: the machine's own speed may have drifted.",
    fix=sentence(
        "Sweep again with a larger ",
        option("rounds"),
        ", or use tune, which interleaves the two sides.",
    ),
)
OTHER_SECRET, OTHER_STRINGS = "another secret", "other strings or comments"
PERHAPS = "perhaps "
"""Before either, if the runs' fingerprints have different keys."""
_FORCE = "Pass --force to compare them anyway."


def imprecise(points: Sequence[tuple[str, ComparedPoint]]) -> Finding:
    """Each point comes with its workload."""
    named = [
        f"{workload} at {plural(p.workers, 'worker')}"
        + (f" (the ratio is between {p.low:.2f} and {p.high:.2f})" if p.low else "")
        for workload, p in points[:2]
    ]
    named += [plural(len(points) - 2, "other worker count")] * (len(points) > 2)
    return Finding(
        code=Code.IMPRECISE,
        message=f"The repeats are too few, short or noisy to rule out a change of {listed(named)}.",
        fix=sentence(
            "Use more ",
            option("repeats"),
            " and ",
            option("rounds"),
            " in two sweeps on a quiet machine.",
        ),
    )


def nothing_in_common(before: Sequence[str], after: Sequence[str]) -> InputError:
    return InputError(
        f"The runs have no workload and transport in common ({', '.join(before)} against "
        f"{', '.join(after)}). {_FORCE}"
    )


def other_data() -> InputError:
    return InputError(f"The runs read different data. {_FORCE}")
