"""Nothing that a new cause, code, setting, threshold or remedy needs can be forgotten in silence."""

import re

import pytest

from docs import generate
from gpuscale.analysis import thresholds
from gpuscale.analysis.account.cluster_rules import CLUSTER_RULES
from gpuscale.analysis.account.worker_rules import WORKER_RULES
from gpuscale.core.causes import Cause, Kind
from gpuscale.core.codes import Code
from gpuscale.core.setting import Setting
from gpuscale.core.verdicts import Bottleneck, Verdict
from gpuscale.remedies.table import table
from tests.helpers import ROOT

METHOD = (ROOT / "docs/method.md").read_text()
SOURCE = "\n".join(path.read_text() for path in (ROOT / "gpuscale").rglob("*.py"))


@pytest.mark.parametrize("cause", Cause)
def test_a_cause_has_its_class_text_rule_and_remedy(cause):
    assert isinstance(cause.kind, Kind), "Give it a class."
    assert cause.kind != Kind.UNEXPLAINED or cause == Cause.UNEXPLAINED, "Give it a class."
    assert cause.phrase, "Give it a phrase."
    assert f"`{cause}`" in METHOD, "Say in docs/method.md when it counts."
    remedied = {each for row in table().values() for each in row.causes}
    assert not cause.removable or cause in remedied, "Give it a remedy."


def test_each_class_has_its_own_labels_and_colour():
    assert all(kind.label and kind.short_label for kind in Kind)
    assert len({kind.color for kind in Kind if re.fullmatch("#[0-9a-fA-F]{6}", kind.color)}) == len(
        Kind
    )


def test_every_term_has_its_meaning_and_is_used():
    assert {row.setting for row in table().values()} == {None, *Setting}
    for term in (*Code, *Setting, *Verdict, *Bottleneck):
        assert term.meaning, f"Say what {term!r} means."
    for term in (*Code, *Verdict, *Bottleneck):
        assert re.search(rf"\b{type(term).__name__}\.{term.name}\b", SOURCE), f"{term!r} is unused."


def test_no_finding_has_a_code_of_its_own():
    assert not re.findall(r"\bcode=f?[\"'].*", SOURCE)


def test_each_threshold_is_used():
    names = [name for name in vars(thresholds) if name.isupper()]
    assert (
        names
        and [n for n in names if not re.search(rf"thresholds(\.| import ){n}\b", SOURCE)] == []
    )


def test_the_method_names_each_rule_of_the_account():
    rules = (*WORKER_RULES, *CLUSTER_RULES)
    assert [rule.__name__ for rule in rules if f"`{rule.__name__}`" not in METHOD] == []


@pytest.mark.parametrize("name", generate.PAGES)
def test_a_generated_page_is_current(name):
    assert (ROOT / "docs" / name).read_text() == generate.PAGES[name](), "Run docs/generate.py."
