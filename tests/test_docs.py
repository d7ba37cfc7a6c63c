"""Runs the `sh` and `python` blocks of the manual. `console` blocks need hardware, or minutes."""

import re
import shlex
import subprocess

from gpuscale.cli.main import cli as commands
from gpuscale.model.spec import Spec
from gpuscale.store.config import load_spec
from gpuscale.store.settings import _keys
from tests.helpers import ROOT

PAGES = [
    ROOT / "docs/your-job.md",
    *sorted(set(ROOT.glob("docs/*.md")) - {ROOT / "docs/your-job.md"}),
]


def blocks(pages):
    text = "".join(page.read_text() for page in pages)
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def test_the_manuals_commands_run(cli, shared_drivers, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUSCALE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("sys.stdin", (tmp_path / "stdin").open("w+"))
    names = {}
    for language, code in blocks(PAGES):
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


def test_the_other_commands_parse():
    shown = "".join(code for _, code in blocks([*PAGES, ROOT / "README.md"]))
    lines = re.findall(r"^(?:\$ )?gpuscale (\w+)(.*)", shown, re.MULTILINE)
    assert len(lines) > 20
    for name, rest in lines:
        commands.commands[name].make_context(name, shlex.split(rest, comments=True))


def test_every_config_key_is_documented_and_every_link_leads_somewhere():
    manual = (ROOT / "docs/formats.md").read_text()
    assert [
        key for key in _keys(Spec) if f"`{key}`" not in manual and f"`{key}." not in manual
    ] == []
    for page in (*PAGES, ROOT / "README.md"):
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
