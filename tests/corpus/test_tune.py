"""What `tune` does before and after its two sweeps."""

import pytest

import gpuscale
from gpuscale import GpuscaleError
from gpuscale.core.setting import Setting
from gpuscale.core.spec import BuiltinParams, Spec
from gpuscale.remedies.results import Advice
from gpuscale.studies.tune import Candidate, compare_sides, search, with_setting
from tests.corpus.reading import as_builtin, only_size, stored
from tests.helpers import STORED_RUN


def test_tune_says_when_the_advice_is_no_setting(cli):
    result = cli("tune", STORED_RUN)
    assert result.status == 2 and "slowest" in result.err and "--set" in result.err


VALUES = {Setting.SHUFFLE: "tasks", Setting.TRANSPORT: "ucx", Setting.CUDF_SPILL: True}
VALUES |= dict.fromkeys((Setting.THREADS, Setting.FILES_PER_PARTITION, Setting.SPLIT_OUT), 3)


@pytest.mark.parametrize("setting", Setting)
def test_every_setting_that_advice_can_name_reaches_the_config(setting):
    spec = Spec.model_validate(with_setting({}, setting.value, VALUES.get(setting, 2**30)))
    assert spec != Spec()
    assert BuiltinParams.model_validate(spec.params).model_fields_set == spec.params.keys()


def test_a_gpu_setting_is_refused_for_cpu_workers(cli):
    result = cli("tune", STORED_RUN, "--set", "gpu.cudf_spill=true")
    assert result.status == 2 and "applies only to GPU workers" in result.err


def test_a_change_that_alters_the_answer_is_no_gain():
    run = stored("wrong_answer")
    before, after = only_size(run, 1), only_size(run, 4, as_workers=1)
    comparison = compare_sides(before, after, "shuffle")
    assert (comparison.passed, comparison.series[0].points[0].result) == (False, "inconclusive")
    assert "faster" not in gpuscale.compare(gpuscale.Run(before), gpuscale.Run(after)).render()
    assert compare_sides(before, before, "shuffle").same_answer is True
    _, (step,), _ = search([Candidate("threads", 4)], lambda *_: (comparison, ()), 100)
    assert (step.kept, step.result) == (False, "a different answer")
    with pytest.raises(GpuscaleError, match="different result after the change of shuffle"):
        compare_sides(as_builtin(before), as_builtin(after), "shuffle")
    assert compare_sides(as_builtin(before), as_builtin(after), "steps").series[0].points


def test_a_side_that_crashed_is_an_error():
    before, after = (only_size(stored(name), 4) for name in ("crashes_nowhere", "crashes_at_4"))
    with pytest.raises(GpuscaleError, match="ZeroDivisionError"):
        compare_sides(before, after, "shuffle")


def searched(results, budget=100, seconds_each=10):
    """`results` maps a setting to its result, and to the settings that are advised after it."""
    run, seen = only_size(stored("two_partitions"), 4), []
    comparison = compare_sides(run, run, "a")

    def advice(setting):
        return Advice(cause="spill", text="", gain_seconds=1.0, setting=setting, value=1)

    def attempt(kept, candidate):
        seen.append((*kept, candidate.setting))
        result, after = results[candidate.setting]
        if result == "crash":
            raise GpuscaleError("It crashed.")
        (series,) = comparison.series
        points = (series.points[0].model_copy(update={"result": result}),)
        changed = {"series": (series.model_copy(update={"points": points}),)}
        return comparison.model_copy(update=changed), [advice(each) for each in after]

    first = [Candidate(each, 1, advice(each)) for each in "ab"]
    _, steps, untried = search(first, attempt, budget, lambda: len(seen) * seconds_each)
    return seen, [step.setting for step in steps if step.kept], [each.setting for each in untried]


SEARCH = {
    "a": ("same", "z"),
    "b": ("faster", "acd"),
    "c": ("crash", ""),
    "d": ("faster", "b"),
}


def test_each_change_is_tried_once_on_top_of_those_that_won():
    assert searched(SEARCH) == ([("a",), ("b",), ("b", "c"), ("b", "d")], ["b", "d"], [])


def test_no_change_is_begun_that_would_end_past_the_budget():
    assert searched(SEARCH, budget=29) == ([("a",), ("b",)], ["b"], ["c", "d"])
    assert searched(SEARCH, budget=1) == ([("a",)], [], ["b"])
