"""python -m benchmarks.lines OUT [SCRIPT ...]: sweeps each script unchanged, with the default protocol."""

import argparse
import json
from pathlib import Path

import gpuscale


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="A folder for the runs. Those in it are reused.")
    parser.add_argument("only", nargs="*")
    parser.add_argument("--set", type=Path, default=Path(__file__).parent, help="Its folder.")
    options = parser.parse_args()
    cases = json.loads((options.set / "answers.json").read_text())
    cases = [case for case in cases if case["script"] in options.only or not options.only]
    right = 0
    print("| script | collection | CPU workers | guilty line | its rank | its loss, s | next, s |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for case in cases:
        folder = options.out / Path(case["script"]).stem
        if not folder.exists():
            script = options.set / "scripts" / case["script"]
            gpuscale.sweep(
                script=script, workers=case["workers"], device="cpu", out=folder, progress=False
            )
        point = gpuscale.load(folder).series[0].points[-1]
        lines = range(case["line"], case["last_line"] + 1)
        guilty = [
            each for each in point.lines if each.file == case["script"] and each.line in lines
        ]
        rank = point.lines.index(guilty[0]) + 1 if guilty else None
        lost = f"{guilty[0].lost_seconds:.2f}" if guilty else "-"
        other = max((each.lost_seconds for each in point.lines if each not in guilty), default=0)
        right += rank == 1
        row = (case["script"], case["collection"], point.workers, case["line"], rank or "-", lost)
        print(f"| {' | '.join(map(str, row))} | {other:.2f} |", flush=True)
    print(f"\nThe guilty line came first for {right} of {len(cases)} scripts.")


if __name__ == "__main__":
    main()
