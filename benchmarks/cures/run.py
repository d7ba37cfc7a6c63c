"""Sweeps each job and its fix. Scoring is apart, so a better analysis needs no rerun."""

import importlib
import inspect
import json
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpuscale.core.progress import Progress
from gpuscale.core.spec import Spec
from gpuscale.run.driver.process import Drivers
from gpuscale.run.sweep.trials import run_sweeps

HERE = Path(__file__).parent
SETS = sorted(path.parent.name for path in HERE.glob("*/answers.json"))
SIZES = (1, 2, 4, 8)
PROTOCOL = {"device": "cpu", "timeout": 120, "repeat_writes": True}


@dataclass(frozen=True)
class Job:
    """The analysis is shown none of this but `config`."""

    name: str
    folder: Path
    source: str
    workers: int
    lines: list[int]
    problem: str
    fix: str
    config: dict[str, Any] = field(default_factory=dict)
    fixed_config: dict[str, Any] = field(default_factory=dict)


def jobs_of(name: str) -> list[Job]:
    answers = json.loads((HERE / name / "answers.json").read_text())
    return [Job(job, HERE / name, **answer) for job, answer in answers.items()]


def _spec(job: Job, function: Any, folder: Path, **settings: Any) -> Spec:
    takes_files = "scratch" in inspect.signature(function).parameters
    return Spec.model_validate(
        {
            "workload": f"{job.name}:{function.__name__}",
            "params": {"scratch": str(folder / "scratch")} if takes_files else {},
            "out": str(folder / function.__name__),
            **PROTOCOL,
            **settings,
        }
    )


def run_jobs(jobs: list[Job], out: Path) -> None:
    sys.path.insert(0, str(jobs[0].folder))
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path[:2])
    with Drivers() as drivers:
        for job in (each for each in jobs if not (out / each.name / "fixed").exists()):
            print(job.name, file=sys.stderr, flush=True)
            module, folder = importlib.import_module(job.name), out / job.name
            if not folder.exists():
                (folder / "scratch").mkdir(parents=True)
                if hasattr(module, "prepare"):
                    module.prepare(str(folder / "scratch"))
            fixed = job.config | job.fixed_config
            for spec in (
                _spec(job, module.run, folder, workers=SIZES, **job.config),
                _spec(job, module.fixed, folder, workers=job.workers, **fixed),
            ):
                run_sweeps([spec], Progress(), resume=True, drivers=drivers)
