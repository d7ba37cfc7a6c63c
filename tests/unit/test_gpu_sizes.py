"""Default sizes follow the card. The seconds are estimates; the `gpu` tests measure them."""

import pytest

from gpuscale.core.spec import GpuOptions
from gpuscale.run.driver.calibration_loads import loads_for
from gpuscale.run.preflight.memory import plan_memory
from gpuscale.run.preflight.speeds import slowest
from gpuscale.run.snapshots.generate import MAX_GROUP_VALUES, load_recipe
from gpuscale.run.workloads.catalogue import BUILTINS
from gpuscale.run.workloads.sizing import estimated_seconds, recipe_for
from tests.fake_driver.fake_nvidia.machines import GIB, mig_uuid
from tests.helpers import ROOT

CARDS = {
    "T4": ("t4", "0", 16),
    "L4": ("mixed", "2", 32),
    "V100": ("mixed", "3", 61),
    "A100": ("mixed", "0", 128),
    "H100": ("nvlink", "0", 256),
    "MIG": ("mig", mig_uuid(0, 1), 32),
}


@pytest.fixture
def card(nvml):
    """The speeds, usable memory and host memory of a usual machine with that card."""

    def facts(name):
        machine, device, host_gib = CARDS[name]
        gpus = nvml(machine).gpus_of([device])
        return slowest(gpus), plan_memory(GpuOptions(), gpus).usable_bytes, host_gib * GIB

    return facts


@pytest.mark.parametrize("name", CARDS)
def test_every_workload_takes_seconds_and_fits(card, name):
    speeds, usable, host = card(name)
    tables = set()
    for workload, builtin in BUILTINS.items():
        recipe = recipe_for(builtin, speeds, usable, host)
        nbytes = recipe.rows * recipe.row_bytes
        assert 2 <= estimated_seconds(builtin, recipe, speeds) <= 20, workload
        assert 2 * nbytes <= min(usable, host) and recipe.shape == builtin.shape
        assert nbytes / recipe.files / recipe.row_groups <= 8 * MAX_GROUP_VALUES
        tables |= {recipe} if recipe.kind == "table" else set()
    assert len(tables) == 1


def test_a_small_host_limits_the_data(card):
    speeds, usable, _ = card("H100")
    recipe = recipe_for(BUILTINS["scan"], speeds, usable, 8 * GIB)
    assert 3 * GIB < recipe.rows * recipe.row_bytes <= 4 * GIB


def test_the_estimate_agrees_with_the_arithmetic_by_hand(card):
    # 2 * 32768**3 operations at 0.25e12 a second are 281 s, and 8.6 GB at 1.5 GB/s are 6 s.
    seconds = estimated_seconds(BUILTINS["matmul"], load_recipe("square-large"), card("T4")[0])
    assert seconds == pytest.approx(287.5, abs=0.5)


def test_the_manuals_table_is_what_is_chosen(card):
    manual = (ROOT / "docs/gpu-sizes.md").read_text()
    for workload in ("groupby", "matmul", "transpose-sum", "svd", "train"):
        cells = []
        for speeds, usable, host in map(card, ("T4", "A100", "H100")):
            recipe = recipe_for(BUILTINS[workload], speeds, usable, host)
            seconds = estimated_seconds(BUILTINS[workload], recipe, speeds)
            cells.append(f"{recipe.rows * recipe.row_bytes / 1e9:.1f} GB, {seconds:.1f} s")
        assert f"| {workload} | {' | '.join(cells)} |" in manual


def test_calibrates_messages_outlast_dasks_latency_and_fit(card):
    for name in ("V100", "A100", "H100"):
        speeds, usable, _ = card(name)
        message = loads_for(speeds, usable).message_over("nvlink")
        assert message / speeds.nvlink > 0.009 and 16 * message <= usable
    assert loads_for(*card("T4")[:2]).matmul_side < loads_for(*card("H100")[:2]).matmul_side
