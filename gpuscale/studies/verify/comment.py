"""A verification as a gate gives it: its first sentence, a comment for a pull request, and JUnit's XML."""

from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from gpuscale.core.units import listed
from gpuscale.core.words import MISSING, printable, scaled
from gpuscale.render.blocks import Table
from gpuscale.studies.verify.results import TIME, Gated, Outcome, Verification

_LABELS = {"tasks": "the number of tasks", "kernel_launches": "the number of kernel launches"}


def _label(gated: Gated) -> str:
    return _LABELS.get(gated.name, f"the {gated.name.replace('_', ' ')}")


def _amount(name: str, value: float | None) -> str:
    if value is None:
        return "not measured"
    return (
        f"{value:.2f} s"
        if name == TIME
        else f"{value:,.0f}"
        if name in _LABELS
        else scaled(value, "B")
    )


def _limit(gated: Gated) -> str:
    return MISSING if gated.limit is None else f"{100 * gated.limit:g}%"


def _reason(gated: Gated) -> str:
    """It completes "Fail: ..." or the like."""
    if gated.before is None:
        return f"{_label(gated)} could not be measured"
    both = " to ".join(_amount(gated.name, each) for each in (gated.before, gated.after))
    if gated.outcome == "inconclusive":
        return (
            f"{_label(gated)} went from {both}, and the trials are too few, short or noisy to hold "
            f"that to the limit of {_limit(gated)}"
        )
    where = "over" if gated.outcome == "fail" else "within"
    return f"{_label(gated)} went from {both}, which is {where} the limit of {_limit(gated)}"


def outcome_sentence(result: Verification) -> str:
    deciding = [each for each in result.gated if each.outcome == result.outcome]
    if result.same_answer is False:
        why = f"{result.after.title} does not give the answer of {result.before.title}"
    elif result.outcome != "pass":
        why = "; ".join(map(_reason, deciding))
    elif result.same_code:
        why = "only comments or documents differ, and the job did the same work"
    else:
        limits = "is within its limit" if len(deciding) == 1 else "are within their limits"
        why = f"{listed(list(map(_label, deciding)))} {limits}"
    unsure = result.outcome == "pass" and not result.gated[0].outcome
    return f"{result.outcome.capitalize()}: {why}." + " The time was not settled." * unsure


def gate_table(result: Verification, measured_on: str) -> Iterator[Table]:
    """Without the counts that are nothing in both forms, unless they have a limit."""
    rows = [
        (
            each.name.replace("_", " "),
            *(_amount(each.name, side) for side in (each.before, each.after)),
            f"{each.after / each.before - 1:+.0%}" if each.before and each.after else MISSING,
            _limit(each),
            each.outcome or MISSING,
        )
        for each in result.gated
        if each.before or each.after or each.outcome
    ]
    if rows[1:]:
        columns = ("what", "before", "after", "change", "limit", "result")
        yield Table(f"Measured on {measured_on}", columns, rows)


def junit(suite: str, cases: Sequence[tuple[str, Outcome, str]], details: str) -> str:
    """Each case has a name, an outcome and a message. An inconclusive one is skipped."""
    outcomes = [outcome for _, outcome, _ in cases]
    totals = {
        "tests": str(len(cases)),
        "failures": str(outcomes.count("fail")),
        "errors": "0",
        "skipped": str(outcomes.count("inconclusive")),
    }
    root, name = ElementTree.Element("testsuites"), printable(suite)
    tests = ElementTree.SubElement(root, "testsuite", totals, name=f"gpuscale verify {name}")
    for case, outcome, message in cases:
        test = ElementTree.SubElement(tests, "testcase", classname=name, name=case)
        if tag := {"fail": "failure", "inconclusive": "skipped"}.get(outcome):
            ElementTree.SubElement(test, tag, message=printable(message))
    ElementTree.SubElement(tests, "system-out").text = printable(details)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True) + "\n"


def junit_cases(result: Verification) -> list[tuple[str, Outcome, str]]:
    answers: dict[bool | None, Outcome] = {True: "pass", False: "fail", None: "inconclusive"}
    limited = [(each.name, each.outcome, _reason(each)) for each in result.gated if each.outcome]
    return [("answer", answers[result.same_answer], result.answer), *limited]
