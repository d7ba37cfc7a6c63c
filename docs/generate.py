"""Writes the pages that are made from the source: `python docs/generate.py`."""

import ast
import inspect
import itertools
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel

import gpuscale
from gpuscale.api.results import FromRecord
from gpuscale.capacity.autoscale import results as autoscale
from gpuscale.capacity.cost import results as cost
from gpuscale.capacity.logs import results as logs
from gpuscale.capacity.sizing import results as sizing
from gpuscale.core.base import Term
from gpuscale.core.causes import Cause
from gpuscale.core.codes import Code
from gpuscale.core.setting import Setting
from gpuscale.core.verdicts import Bottleneck, Verdict
from gpuscale.remedies import table as remedies
from gpuscale.remedies.answers import changes_answer
from gpuscale.report import prediction_results
from gpuscale.report import results as report
from gpuscale.studies.dry_run import results as dry_run
from gpuscale.studies.fix import results as fix
from gpuscale.studies.history import results as history
from gpuscale.studies.layout import results as layout
from gpuscale.studies.live import results as live
from gpuscale.studies.verify import results as verify

MADE = "`docs/generate.py` makes this page from the source."
RECORDS: dict[str, type[BaseModel]] = {
    "Run": report.Report,
    "Recording": report.Explanation,
    "ScalingExplanation": report.ScalingExplanation,
    "TrialPlan": dry_run.TrialPlan,
    "Live": live.LiveState,
    "Prediction": prediction_results.Prediction,
    "Comparison": report.Comparison,
    "Tuning": report.Tuning,
    "Fix": fix.Fix,
    "Verification": verify.Verification,
    "History": history.History,
    "LayoutStudy": layout.LayoutStudy,
    "CostPlan": cost.CostPlan,
    "AutoscalePlan": autoscale.AutoscalePlan,
    "LogDiagnosis": logs.LogDiagnosis,
    "Sizing": sizing.Sizing,
}


def table(head: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def terms(title: str, members: Iterable[Term]) -> str:
    return table((title, "meaning"), ((f"`{each}`", each.meaning) for each in members))


def names_page() -> str:
    causes = ((f"`{each.kind}`", f"`{each}`", each.phrase) for each in Cause)
    parts = (
        f"# Names in results\n\n{MADE}",
        "## Causes\n\n[The method](method.md) says when each is counted. `predict --without` takes "
        "any class or cause\nbut the useful ones and `unexplained`.",
        table(("class", "cause", "the time goes to"), causes),
        "## Verdicts\n\nA verdict is the class that lost most, or one of these.",
        terms("verdict", Verdict),
        "## Bottlenecks\n\nThe bottleneck is where the largest part of one run's time goes, "
        "useful work included.",
        terms("bottleneck", Bottleneck),
        "## Settings\n\nRemedies can name these, and [`tune`](tuning.md) can apply them.",
        terms("setting", Setting),
        "## Findings\n\nIn JSON, `warnings` holds the sentences, and `findings` the same with a "
        "`code` and a `severity`.\nThe severity `unsound` marks an unreliable recording, "
        "and forces the verdict `unknown`.",
        terms("code", sorted(Code)),
    )
    return "\n\n".join(parts) + "\n"


def described(function: Any, prefix: str) -> str:
    """Its signature as the source writes it, and its docstring."""
    node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    assert isinstance(node, ast.FunctionDef) and node.returns
    arguments = ast.unparse(node.args).removeprefix("self").removeprefix(", ")
    line = f"{prefix}{node.name}({arguments}) -> {ast.unparse(node.returns)}"
    signature = textwrap.fill(line, 100, subsequent_indent="    ")
    return f"```text\n{signature}\n```\n\n{inspect.getdoc(function)}"


def attributes(record: type[BaseModel]) -> str:
    """Those that are keys of its JSON, then in italics those that only Python has."""
    keys = (*record.model_fields, *record.model_computed_fields)
    derived = (name for name, _ in inspect.getmembers(record, inspect.isdatadescriptor))
    own = [name for name in derived if not name.startswith(("_", "model_")) and name not in keys]
    return ", ".join([*(f"`{name}`" for name in keys), *(f"*{name}*" for name in own)])


def class_parts(name: str, kind: type) -> Iterator[str]:
    yield f"### {name}\n\n{inspect.getdoc(kind)}"
    if name in RECORDS:
        yield textwrap.fill(f"Attributes: {attributes(RECORDS[name])}.", 100)
    for key, member in vars(kind).items():
        if not key.startswith(("_", "model_")) and not isinstance(member, FromRecord):
            is_property = isinstance(member, property)
            yield f"`{key}`: {member.__doc__}" if is_property else described(member, f"{name}.")


def records_in(annotation: Any) -> Iterator[type[BaseModel]]:
    inner = get_args(annotation)
    if inspect.isclass(annotation) and not inner and issubclass(annotation, BaseModel):
        yield annotation
        inner = tuple(field.annotation for field in annotation.model_fields.values())
    for each in inner:
        yield from records_in(each)


def python_page() -> str:
    public = {name: getattr(gpuscale, name) for name in gpuscale.__all__}
    parts = [
        f"# The Python interface\n\n{MADE} Import the functions and classes from `gpuscale`.\n"
        "[Your own job](your-job.md) has a first example. Attributes are also keys of the JSON,\n"
        "except for those in italics.",
        "## Functions",
    ]
    for name, value in public.items():
        parts += [] if inspect.isclass(value) else [f"### {name}", described(value, "")]
    parts.append("## Classes")
    for name in ("Result", *RECORDS, "GpuscaleError", "InputError"):
        parts += class_parts(name, public[name])
    inside = {each for record in RECORDS.values() for each in records_in(record)}
    nested = sorted(inside - set(RECORDS.values()), key=lambda each: (each.__name__, str(each)))
    rows = ((each.__name__, attributes(each)) for each in nested)
    parts += ["## Records inside results", table(("record", "attributes"), rows)]
    return "\n\n".join(parts) + "\n"


GUIDES = {
    "dask": "https://docs.dask.org/en/stable/best-practices.html",
    "array": "https://docs.dask.org/en/stable/array-best-practices.html",
    "dataframe": "https://docs.dask.org/en/stable/dataframe-best-practices.html",
    "delayed": "https://docs.dask.org/en/stable/delayed-best-practices.html",
    "efficiency": "https://github.com/dask/distributed/blob/main/docs/source/efficiency.rst",
    "dask-cuda": "https://docs.rapids.ai/api/dask-cuda/stable/examples/best-practices/",
    "dask-cudf": "https://github.com/rapidsai/cudf/blob/main/docs/dask_cudf/source/best_practices.rst",
    "dask-cuda-spilling": "https://docs.nvidia.com/dask-cuda/26.10/spilling/",
    "cupy": "https://docs.cupy.dev/en/stable/user_guide/performance.html",
    "cupy-memory": "https://docs.cupy.dev/en/stable/user_guide/memory.html",
    "rmm": "https://github.com/rapidsai/rmm/blob/0a634e0/docs/user_guide/choosing_memory_resources.md",
    "xarray": "https://docs.xarray.dev/en/stable/user-guide/dask.html",
    "xgboost": "https://github.com/dmlc/xgboost/blob/master/doc/tutorials/dask.rst",
}


def link(source: str) -> str:
    if source in GUIDES:
        return f"[{source} guide]({GUIDES[source]})"
    repository, number = source.split("#")
    return f"[{repository.split('/')[1]} {number}](https://github.com/{repository}/issues/{number})"


def of_the_answer(row: remedies.Remedy) -> str:
    said = changes_answer(row.answer)
    return "depends" if len(said) > 1 else "can change" if any(said) else "kept"


def remedies_page() -> str:
    parts = [
        f"# Remedies\n\n{MADE} [The method](method.md#remedies) says how they are ranked.\n"
        "A remedy marked * is looked for in every run, also when the verdict is `none`; the others\n"
        "only when time was lost to their cause. The sources are each project's best-practice guide,\n"
        "and public threads, read as excerpts. In some of those the fix is advised but not confirmed.\n\n"
        "The column *answer* says whether a remedy [keeps the answer](method.md#what-a-remedy-changes):\n"
        "`kept`, `can change`, or `depends` on what the job does. *Memory* marks those that are checked\n"
        "against the workers' memory, and *edits* those that [`gpuscale fix`](fixing.md) can try."
    ]
    by_module = itertools.groupby(
        remedies.table().values(), lambda row: inspect.getmodule(row.detector)
    )
    for module, group in by_module:
        rows = (
            (
                f"`{row.code}`" + " *" * row.always,
                row.about,
                of_the_answer(row),
                "checked" * bool(row.holds),
                "yes" * bool(row.edits),
                ", ".join(map(link, row.sources.split())),
            )
            for row in group
        )
        title = module.__name__.rpartition(".")[2].replace("_", " ").capitalize()
        parts += [
            f"## {title}\n\n{inspect.getdoc(module)}",
            table(
                ("remedy", "what it sees, and the change", "answer", "memory", "edits", "sources"),
                rows,
            ),
        ]
    return "\n\n".join(parts) + "\n"


PAGES = {"names.md": names_page, "remedies.md": remedies_page, "python.md": python_page}

if __name__ == "__main__":
    for page, text in PAGES.items():
        Path(__file__).with_name(page).write_text(text())
