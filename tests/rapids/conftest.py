import json
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

import gpuscale
from tests.fake_driver.fake_nvidia.device import logged
from tests.helpers import GPUSCALE, execute, fake_driver_environment, on_loopback_only
from tests.references import RECIPES


@pytest.fixture(scope="session", autouse=True)
def needs_rapids():
    if not all(map(find_spec, ("dask_cuda", "dask_cudf", "cupy", "distributed_ucxx"))):
        pytest.skip("needs the cu12 or cu13 extra")


@pytest.fixture(scope="session")
def on_stand_ins(tmp_path_factory, cache):
    """Runs `gpuscale sweep` on a made-up machine, in a folder that holds a recipe for each shape."""

    def sweep(machine, flags, status=0, **variables):
        folder = tmp_path_factory.mktemp("stand-ins")
        for shape, recipe in RECIPES.items():
            (folder / f"{shape}.yaml").write_text(recipe.model_dump_json())
        env = fake_driver_environment(FAKE_MACHINE=machine, FAKE_STATE=str(folder), **variables)
        command = [*GPUSCALE, "sweep", "--repeats", "1", "--warmup", "0", "--out", "run"]
        result = execute(on_loopback_only([*command, *flags.split()]), env=env, cwd=folder)
        assert result.returncode == status, result.stdout + result.stderr

        def printed(arguments):
            done = execute(on_loopback_only([*GPUSCALE, *arguments.split()]), env=env, cwd=folder)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        return SimpleNamespace(
            printed=printed,
            then=lambda arguments: json.loads(printed(arguments)),
            run=gpuscale.load(folder / "run"),
            out=" ".join(result.stdout.split()),
            err=result.stderr,
            logged=lambda kind: logged(kind, folder),
        )

    return sweep
