"""Runs the `sh` and `python` blocks of the manual. `console` blocks need hardware, or minutes."""

import shlex
import shutil
import subprocess

import pytest

from gpuscale.config.spec_files import load_spec
from gpuscale.core.spec import Spec
from tests.helpers import PAGES, ROOT, code_blocks

pytestmark = pytest.mark.slow


def test_the_manuals_commands_run(cli, trusting_a_busy_machine, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUSCALE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("sys.stdin", (tmp_path / "stdin").open("w+"))
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    names = {}
    for language, code in code_blocks(PAGES):
        if language == "python" and code.startswith("# job.py"):
            (tmp_path / "job.py").write_text(code)
        elif language == "python":
            exec(code, names)
        elif language == "yaml":
            (tmp_path / "c.yaml").write_text(code)
            assert load_spec("c.yaml", {}) != Spec()
        for line in code.splitlines() if language == "sh" else ():
            if line.startswith("gpuscale "):
                result = cli(*shlex.split(line)[1:])
                assert result.status == 0, f"{line}\n{result.out}\n{result.err}"
            else:
                subprocess.run(line, shell=True, check=True)
    assert (tmp_path / "full.html").exists()
    assert "python batch.py" in (tmp_path / "job.sbatch").read_text()
