"""python -m benchmarks.accuracy OUT. Shaped links need root, `unshare` and `tc`."""

from pathlib import Path

import click

from benchmarks.accuracy.case import Case
from benchmarks.accuracy.run import CASES, QUICK, run_case
from benchmarks.accuracy.score import Score, answer_in, score, summary, tables
from gpuscale.render.blocks import as_markdown


def _check(case: Case, out: Path) -> None:
    run_case(case, out, ["quick"])
    answer = answer_in(case, out / case.name / "quick")
    if not case.accepts(answer):
        raise click.ClickException(f"{case.name}: {answer}, not {case.expect or case.warning}")
    click.echo(f"{case.name}: {answer}, as planted")


def _measure(case: Case, out: Path, reruns: int, control: bool) -> Score:
    click.echo(case.name, err=True)
    sweeps = ["with", "control"] if control else ["with"]
    if list(CASES).index(case.name) % 2:  # Neither protocol always goes first.
        sweeps.reverse()
    run_case(case, out, [*sweeps, "without", *(f"rerun-{index}" for index in range(reruns))])
    result = score(case, out / case.name)
    if result.stable(result.reruns):
        return result
    run_case(case, out, [f"full-{index}" for index in range(reruns)])
    return score(case, out / case.name)


@click.command()
@click.argument("out", type=click.Path(path_type=Path, resolve_path=True))
@click.option("--only", multiple=True, type=click.Choice(list(CASES)))
@click.option("--reruns", default=9, help="Further runs of each job, to test stability.")
@click.option("--control", is_flag=True, help="Also sweep each job with 3 repeats at every size.")
@click.option("--quick", is_flag=True, help="The verdict of one job; a wrong one fails.")
def main(out: Path, only: tuple[str, ...], reruns: int, control: bool, quick: bool) -> None:
    """Run what OUT does not hold yet, and score it all."""
    cases = [CASES[name] for name in only or (QUICK if quick else CASES)]
    if quick:
        for case in cases:
            _check(case, out)
        return
    click.echo(as_markdown(tables([_measure(case, out, reruns, control) for case in cases])))
    if control:
        scores = [score(case, out / case.name, "control") for case in cases]
        click.echo(as_markdown([summary(scores, "the control, with 3 repeats at every size")]))


main()
