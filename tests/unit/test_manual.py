"""The manual, as far as it can be checked with no cluster."""

import re
import shlex

import pytest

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


def test_every_config_key_is_documented():
    manual = (ROOT / "docs/formats.md").read_text()
    assert [
        key for key in _keys(Spec) if f"`{key}`" not in manual and f"`{key}." not in manual
    ] == []


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("*.md"))], ids=lambda page: page.name)
def test_links_and_the_paths_of_source_files_lead_somewhere(page):
    text = page.read_text()
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        slugs = {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}
        assert not anchor or anchor in slugs, f"{file}#{anchor}"
    for path in re.findall(r"`(\w+/[\w/]+\.(?:py|yaml|js))`", text):
        assert (ROOT / path).exists() or (ROOT / "gpuscale" / path).exists(), path
