"""python -m benchmarks.history [--record FOLDER]: are steps found on the right night, and only they?"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

import gpuscale
from benchmarks.history.nights import JOBS, record_nights
from gpuscale.analysis.change_points import changes_in
from gpuscale.render.blocks import Table, as_markdown

RECORDED = Path(__file__).with_name("seconds.json")
NIGHTS, STEP, HISTORIES = 30, 1.2, 50


def histories(
    recorded: dict[str, list[float]], seed: int
) -> Iterator[tuple[str, np.ndarray, list[float] | None, int]]:
    """The job, its seconds and input sizes without a step, and the night from which to add one.

    Each is 30 recorded nights in their own order. Every other one has a bad night, and in every third the
    input grows by 1% a night, with the time in proportion.
    """
    random, jobs = np.random.default_rng(seed), list(recorded)
    for number in range(HISTORIES):
        job = jobs[number % len(jobs)]
        first = random.integers(len(recorded[job]) - NIGHTS + 1)
        seconds = np.array(recorded[job][first : first + NIGHTS])
        night = int(random.integers(8, NIGHTS - 4))
        if number // len(jobs) % 2:
            seconds[random.choice([n for n in range(NIGHTS) if abs(n - night) > 2])] *= 1.6
        sizes = 1e9 * 1.01 ** np.arange(NIGHTS) if number % 3 == 0 else np.ones(NIGHTS)
        yield job, seconds * sizes / sizes[0], list(sizes), night


def score(recorded: dict[str, list[float]], seed: int = 0) -> dict[str, Counter[str]]:
    found: dict[str, Counter[str]] = {job: Counter() for job in recorded}
    for job, seconds, sizes, night in histories(recorded, seed):
        stepped = seconds * np.where(np.arange(NIGHTS) >= night, STEP, 1)
        steps = [each for each in changes_in(stepped, sizes).shifts if each.ratio > 1]
        found[job].update(
            histories=1,
            right=any(each.at == night and each.kind == "step" for each in steps),
            within=any(each.earliest <= night <= each.latest for each in steps),
            alarms=bool(changes_in(seconds, sizes).shifts),
        )
    return found


@click.command()
@click.option("--record", type=Path, help="First record 90 nights of each job there: 12 minutes.")
def main(record: Path | None) -> None:
    if record:
        record_nights(record, 90)
        folders = {job.__name__: record / "runs" / job.__name__ for job in JOBS}
        runs = {job: gpuscale.history(folder).runs for job, folder in folders.items()}
        seconds = {job: [round(each.seconds, 4) for each in runs[job]] for job in runs}
        RECORDED.write_text(json.dumps(seconds) + "\n")
    recorded = json.loads(RECORDED.read_text())
    found, names = score(recorded), ("histories", "right", "within", "alarms")
    noise = {job: f"{np.log(seconds).std():.1%}" for job, seconds in recorded.items()}
    found["all"] = sum(found.values(), Counter())
    rows = [(job, noise.get(job, "-"), *(own[n] for n in names)) for job, own in found.items()]
    head = ("job", "noise", "histories", "on the right night", "within its range", "false alarms")
    click.echo(as_markdown([Table("Recorded on CPU workers, with steps added", head, rows)]))


if __name__ == "__main__":
    main()
