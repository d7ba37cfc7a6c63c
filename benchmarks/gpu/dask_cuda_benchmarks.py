"""`join` and `transpose-sum` beside Dask-CUDA's own benchmarks, with the same rows and chunks.

Dask-CUDA's start from data that is on the GPUs. Ours read Parquet, so each is also given without I/O.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import gpuscale

COLUMNS = ("job", "size", "ours s", "less I/O s", "Dask-CUDA's s", "ratio", "less I/O", "kernels")
FILES, REPEATS = 8, 3


def _theirs(folder: Path, device: str, workers: int, module: str, flags: str) -> float:
    command = [sys.executable, "-m", f"dask_cuda.benchmarks.{module}", *flags.split()]
    command += ["--type", device, "--devs", ",".join(map(str, range(workers)))]
    command += ["--runs", str(REPEATS), "--output-basename", str(folder / module)]
    subprocess.run(command, check=True, stdout=sys.stderr)
    times = json.loads((folder / f"{module}.json").read_text())["wallclock"]
    return statistics.median_low(times.values())


def comparison_rows(device: str, workers: int, rows: int, side: int) -> Iterator[tuple[str, ...]]:
    jobs = {
        "join": (
            {"kind": "table", "rows": rows},
            "local_cudf_merge",
            f"--chunk-size {rows // FILES} --base-chunks {FILES} --other-chunks {FILES} "
            "--frac-match 1 --no-shuffle --shuffle-join",
        ),
        "transpose-sum": (
            {"kind": "matrix", "rows": side, "columns": side, "compression": "none"},
            "local_cupy",
            f"--operation transpose_sum --size {side} --chunk-size {2 * side // FILES}",
        ),
    }
    for name, (recipe, module, flags) in jobs.items():
        with tempfile.TemporaryDirectory() as scratch:
            (file := Path(scratch, "recipe.yaml")).write_text(json.dumps(recipe | {"files": FILES}))
            settings = {"device": device, "workers": workers, "repeats": REPEATS, "rounds": 1}
            run = gpuscale.sweep(name, dataset=str(file), out=f"{scratch}/run", **settings)
            if not run.series[0].measured:
                raise SystemExit(run.render())
            (point,) = run.series[0].measured
            theirs = _theirs(Path(scratch), device, workers, module, flags)
        ours = point.seconds, point.seconds - point.account["io"] / point.slots
        yield (
            name,
            f"{rows:,} rows on each side" if name == "join" else f"{side:,} x {side:,}",
            *(f"{seconds:.2f}" for seconds in (*ours, theirs)),
            *(f"{seconds / theirs:.2f}" for seconds in ours),
            f"{point.gpu_time.kernel:.0%}" if point.gpu_time else "-",
        )
