"""The manual, as far as it can be checked with no cluster."""

import re
import shlex

from gpuscale.cli.main import cli as commands
from gpuscale.config.settings import _keys
from gpuscale.core.spec import Spec
from tests.helpers import PAGES, ROOT, code_blocks


def test_the_other_commands_parse():
    shown = "".join(code for _, code in code_blocks([*PAGES, ROOT / "README.md"]))
    lines = re.findall(r"^(?:\$ )?gpuscale (\w+)(.*)", shown, re.MULTILINE)
    assert len(lines) > 20
    for name, rest in lines:
        commands.commands[name].make_context(name, shlex.split(rest, comments=True))


def test_every_config_key_is_documented_and_every_link_leads_somewhere():
    manual = (ROOT / "docs/formats.md").read_text()
    assert [
        key for key in _keys(Spec) if f"`{key}`" not in manual and f"`{key}." not in manual
    ] == []
    for page in (*PAGES, ROOT / "README.md", ROOT / "CONTRIBUTING.md"):
        for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
