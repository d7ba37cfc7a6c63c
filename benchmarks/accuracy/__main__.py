"""python -m benchmarks.accuracy OUT. Shaped links need root, `unshare` and `tc`."""

from pathlib import Path

import click

from benchmarks.accuracy.run import CASES, QUICK, run_case
from benchmarks.accuracy.score import score, tables
from gpuscale.render.blocks import as_markdown


@click.command()
@click.argument("out", type=click.Path(path_type=Path, resolve_path=True))
@click.option("--only", multiple=True, type=click.Choice(list(CASES)))
@click.option("--reruns", default=9, help="Further runs of each job, to test stability.")
@click.option("--quick", is_flag=True, help="Three jobs, no reruns; a wrong verdict fails.")
def main(out: Path, only: tuple[str, ...], reruns: int, quick: bool) -> None:
    """Run what OUT does not hold yet, and score it all."""
    cases = [CASES[name] for name in only or (QUICK if quick else CASES)]
    scores = []
    for case in cases:
        click.echo(case.name, err=True)
        run_case(case, out, 0 if quick else reruns)
        result = score(case, out / case.name)
        if not result.stable(result.reruns):
            run_case(case, out, reruns, "full")
            result = score(case, out / case.name)
        scores.append(result)
    click.echo(as_markdown(tables(scores)))
    if quick and not all(each.right for each in scores):
        raise SystemExit(1)


main()
