"""The table of remedies. Each YAML file here holds the rows for the detectors' module of its name."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml

from gpuscale.core.causes import Cause
from gpuscale.core.setting import Setting
from gpuscale.remedies.answers import spelled_out
from gpuscale.remedies.edits.edit import Edit
from gpuscale.remedies.order import Tier
from gpuscale.remedies.problem import Facts, Found, Problem
from gpuscale.remedies.wording import Text, Wording


@dataclass(frozen=True, eq=False)
class Remedy:
    """One row."""

    code: str
    """Results hold it, so once released it stays."""
    about: str
    """For the manual: what it sees, and the change."""
    causes: tuple[Cause, ...]
    tier: Tier
    always: bool
    """Whether it is looked for in every trial (`waste:`), or only after a loss (`loss:`)."""
    detector: Callable[..., Found]
    seen: Text
    """What was measured, in whole sentences."""
    advice: Text
    """The change to make, in the user's own API."""
    answer: Text
    """What the change does to the job's answer: kinds of answers.py, or whole sentences."""
    holds: str = ""
    """The fact with the `Need` of a change that holds more memory. Conditions can ask if it `fits`."""
    given: dict[str, Any] = field(default_factory=dict)
    """The detector's parameters."""
    when: str = ""
    """A condition on the detector's facts."""
    assumed: bool | str = False
    """Whether, or on what condition, the saving rests on a usual speed-up and not a recorded one."""
    setting: Setting | None = None
    value: Any = None
    """By default the fact named as the last word of the setting. If that is None, no setting is given."""
    keywords: dict[str, str] = field(default_factory=dict)
    """By function, the keywords in the advice. A backend's `calls` say what a short name means."""
    edits: list[Edit | str] = field(default_factory=list)
    """What `fix` tries, in turn. A remedy's code stands for that remedy's edits."""
    sources: str = ""
    """Public reports as `owner/repository#number`, and the names of best-practice pages."""

    @property
    def quotes_the_loss(self) -> bool:
        return "{lost" in str(self.seen)

    def all_edits(self) -> Iterator[Edit]:
        for each in self.edits:
            yield from table()[each].all_edits() if isinstance(each, str) else [each]

    def wording(self, problem: Problem, facts: Facts) -> Wording:
        return Wording(problem, facts, facts.values[self.holds] if self.holds else None)

    def match(self, problem: Problem) -> Facts | None:
        """A change to the workers' arguments is on the line that starts them."""
        found = self.detector(problem, **self.given)
        facts = next((each for each in found if self.wording(problem, each).holds(self.when)), None)
        arguments = self.keywords.get("cluster") or self.keywords.get("gpu_cluster")
        if facts and arguments and not facts.place:
            advice = self.wording(problem, facts).say(self.advice)
            facts.place = problem.cluster_line(
                *(each for each in arguments.split() if each in advice)
            )
        return facts

    def answer_change(self, wording: Wording) -> str:
        """Empty if the job keeps its answer."""
        return wording.say(spelled_out(self.answer))


def _rows(file: Path) -> Iterator[Remedy]:
    detectors = import_module(f"gpuscale.remedies.detectors.{file.stem}")
    # Every report reads these files, and the parser in C is twenty times as fast.
    for code, row in yaml.load(file.read_bytes(), yaml.CSafeLoader).items():
        always = "waste" in row
        row["causes"] = tuple(map(Cause, row.pop("waste" if always else "loss").split()))
        row["tier"] = Tier[row.get("tier", "mistake" if always else "general").upper()]
        row["detector"] = getattr(detectors, row["detector"])
        row["setting"] = Setting(row["setting"]) if "setting" in row else None
        row["edits"] = [e if isinstance(e, str) else Edit.of(e) for e in row.get("edits", ())]
        yield Remedy(code, always=always, **row)


@cache
def table() -> dict[str, Remedy]:
    """By code. The order here decides nothing."""
    files = sorted(Path(__file__).parent.glob("*.yaml"))
    return {row.code: row for file in files for row in _rows(file)}
