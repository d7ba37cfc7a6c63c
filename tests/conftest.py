import gc
import json
import os
import re
import shutil
from types import SimpleNamespace

import pynvml
import pytest
from hypothesis import HealthCheck, settings

import gpuscale
from gpuscale.cli.main import run as run_command
from gpuscale.core.finding import DOUBTED
from gpuscale.run.preflight import machine
from tests.fake_driver.fake_nvidia import nvml_functions
from tests.fake_driver.fake_nvidia.machines import MACHINES
from tests.helpers import HOSTILE, STORED_RUN, need_program

UNTIMED = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("seeded", derandomize=True, max_examples=60, database=None, **UNTIMED)
settings.load_profile("seeded")
# Or each of the hundreds of processes that the tests start would compile gpuscale again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # Or each of them spins for 0.2 s on import.
gc.set_threshold(50_000)  # As in the command: pandas makes few cycles, and walking it takes long.


def pytest_addoption(parser):
    parser.addoption("--runslow", action="store_true", help="also run the tests marked slow")


def pytest_report_header(config):
    return [] if config.option.runslow else "Slow tests are left out: --runslow runs them too."


def pytest_collection_modifyitems(config, items):
    if not config.option.runslow:
        config.hook.pytest_deselected(
            items=[each for each in items if each.get_closest_marker("slow")]
        )
        items[:] = [each for each in items if not each.get_closest_marker("slow")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI provides everything but a GPU, so any other skip is a fault in CI."""
    report = yield
    if (
        report.skipped
        and os.environ.get("GPUSCALE_NO_SKIPS")
        and not item.get_closest_marker("gpu")
    ):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPUSCALE_CACHE", str(folder := tmp_path_factory.mktemp("cache")))
        yield folder


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def trusting_a_busy_machine(monkeypatch):
    """Other tests run beside this one."""
    monkeypatch.delitem(DOUBTED, "busy_machine")


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        status = run_command([str(each) for each in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err, json=lambda: json.loads(out))

    return run


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as c,
    ):
        yield c


@pytest.fixture(scope="module")
def chromium():
    """Not for the whole session: while Playwright runs, this thread can run no other event loop."""
    from playwright.sync_api import sync_playwright

    program = need_program("chromium", "chromium-browser", "google-chrome")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program) as running,
    ):
        yield running


@pytest.fixture
def browser(chromium):
    """A new page, which fails its test on an error or a request to another host."""
    with chromium.new_page() as page:
        problems = []
        page.on(
            "console", lambda message: message.type == "error" and problems.append(message.text)
        )
        page.on("pageerror", lambda error: problems.append(str(error)))

        def only_here(route):
            if route.request.url.startswith(("file:", "http://127.0.0.1:")):
                return route.continue_()
            problems.append(route.request.url)
            return route.abort()

        page.route("**/*", only_here)
        page.expected_errors = []
        yield page
        assert not [p for p in problems if not any(re.search(e, p) for e in page.expected_errors)]


@pytest.fixture
def nvml(monkeypatch):
    """Gives this process a made-up machine, with some of NVML's answers replaced."""

    def install(cards=4, **answers):
        functions = nvml_functions(MACHINES.get(cards, cards))
        functions |= {f"nvmlDeviceGet{name}": answer for name, answer in answers.items()}
        for name, function in functions.items():
            monkeypatch.setattr(pynvml, name, function, raising=False)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        return machine.hardware()

    return install


@pytest.fixture
def hostile_run(tmp_path):
    folder = shutil.copytree(STORED_RUN, tmp_path / "private-folder")
    text = (folder / "run.json").read_text()
    escaped = HOSTILE.replace("\x1b", "\\u001b")
    (folder / "run.json").write_text(
        text.replace('"workload": "jobs.py:straggler"', f'"workload": "{escaped}"')
    )
    return gpuscale.load(folder)
