"""What `tune` does before and after its two sweeps."""

import pytest

from gpuscale import GpuscaleError
from gpuscale.experiments.tune import compare_sides, with_setting
from gpuscale.model.setting import Setting
from gpuscale.model.spec import BuiltinParams, Spec
from tests.corpus.reading import as_builtin, only_size, stored
from tests.helpers import STORED_RUN, codes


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
    assert "answer_differs" in codes(compare_sides(before, after, "shuffle"))
    assert "answer_differs" not in codes(compare_sides(before, before, "shuffle"))
    with pytest.raises(GpuscaleError, match="different result after the change of shuffle"):
        compare_sides(as_builtin(before), as_builtin(after), "shuffle")
    assert compare_sides(as_builtin(before), as_builtin(after), "steps").series[0].points


def test_a_side_that_crashed_is_an_error():
    before, after = (only_size(stored(name), 4) for name in ("crashes_nowhere", "crashes_at_4"))
    with pytest.raises(GpuscaleError, match="ZeroDivisionError"):
        compare_sides(before, after, "shuffle")
