"""The table of remedies, its order and its wording hold together."""

import ast
import inspect
import re
from string import Formatter

import pytest

from gpuscale.analysis.account import account
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.results import CauseShare
from gpuscale.remedies.answers import spelled_out
from gpuscale.remedies.backends import CUDF, CUPY, NUMPY, PANDAS, pattern
from gpuscale.remedies.order import ALTERNATIVES, ORDER
from gpuscale.remedies.problem import Facts, Problem, RunContext
from gpuscale.remedies.table import table
from gpuscale.remedies.wording import Wording
from tests.helpers import ROOT
from tests.paper import Paper
from tests.remedy_rows import variants

FOLDER = ROOT / "gpuscale/remedies"


def wording(result_types=(), **facts):
    paper = Paper(1, 2, each={"result_types": result_types})
    paper.task(0, 0, 1)
    evidence = Evidence(paper.trace)
    share = CauseShare(cause="serial", kind="scheduling", seconds=1, groups={"load": 1})
    context = RunContext(parameters=("split_out",))
    return Wording(Problem(share, evidence, account(evidence), context), Facts(**facts))


def test_each_row_has_one_place_in_the_order():
    written = "".join(file.read_text() for file in FOLDER.glob("table/*.yaml"))
    assert sorted(ORDER) == sorted(table()) == sorted(re.findall(r"(?m)^(\w+):", written))
    assert all(len({table()[code].always for code in codes}) == 1 for codes in ALTERNATIVES)


def test_no_detector_knows_a_remedy_or_another_module_of_detectors():
    for file in FOLDER.glob("detectors/*.py"):
        text = file.read_text()
        assert not re.findall(r"remedies(?:\.| import )(?:detectors|table|order|ranking)", text)
        assert set(ORDER).isdisjoint(re.findall(r"\w+", text)), file


def keywords_in(function):
    """Those that it passes, itself or through a helper, which its facts are among."""
    nodes = list(ast.walk(ast.parse(inspect.getsource(function))))
    found = {node.arg for node in nodes if isinstance(node, ast.keyword)}
    helpers = (node.value.func.id for node in nodes if isinstance(node, ast.YieldFrom))
    return found.union(*(keywords_in(function.__globals__[name]) for name in helpers))


def test_a_row_names_only_what_its_detector_takes_and_gives():
    """Also in the sentences that no recording brings about."""
    common = {"and", "or", "not", *wording().values}
    for row in table().values():
        inspect.signature(row.detector).bind(None, **row.given)
        for name in {"frames", "outside", "mostly", "in_tasks"} & row.given.keys():
            re.compile(pattern(row.given[name]))
        said = [*variants(row.seen), *variants(row.advice), *variants(spelled_out(row.answer))]
        conditions = " ".join(
            [row.when, row.holds, str(row.assumed).lower(), *(when for when, _ in said)]
        )
        named = set(
            re.sub(r"(calls|gives|ran|uses|takes)\(.*?\)|true|false", "", conditions).split()
        )
        fields = (field for _, text in said for _, field, _, _ in Formatter().parse(text) if field)
        named |= {field.partition(".")[0] for field in fields}
        named |= {row.setting.name.lower()} if row.setting and row.value is None else set()
        known = common | keywords_in(row.detector) | set(row.given.get("kinds", ()))
        assert named <= known, row.code


def test_the_backends_of_one_kind_have_the_same_words():
    assert PANDAS.words.keys() == CUDF.words.keys() and NUMPY.words.keys() == CUPY.words.keys()


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("", True),
        ("big and not empty", True),
        ("empty and big or not big", False),
        ("empty or big and takes(threads split_out)", True),
        ("calls(merge) or gives(on) or ran(merge)", False),
    ],
)
def test_conditions(condition, expected):
    assert wording(big=2, empty=[]).holds(condition) is expected


def test_a_text_says_each_part_and_the_first_variant_that_holds():
    text = [
        "{The_tasks} moved {size:bytes} in {count:#transfer}.",
        {"not size": "Never."},
        {"count": "At {places:list}, on {all_slots}.", "else": "Never."},
    ]
    assert wording(size=2048.0, count=1, places=[1, 2]).say(text) == (
        "The 'load' tasks moved 2.00 kiB in 1 transfer. At 1 and 2, on 2 workers."
    )


def test_the_words_are_those_of_the_jobs_backends_unless_the_frames_say_otherwise():
    text = "{smaller_parquet}, {an_array}"
    on_gpus = ("cudf.core.dataframe.DataFrame", "cupy.ndarray")
    assert wording().say(text) == "split_row_groups=True, a NumPy array"
    assert wording(on_gpus).say(text) == "a smaller blocksize=, one array"
    assert wording(on_gpus, backend=PANDAS).say(text) == "split_row_groups=True, one array"


def test_a_good_partition_follows_the_gpu_if_that_is_known():
    assert CUDF.good_partition(64 * 2**30) == 2 * 2**30
    assert CUDF.good_partition(None) == PANDAS.good_partition(64 * 2**30) == 256 * 2**20
