import json
import re
import sys
from importlib.util import find_spec

import pytest

from tests.helpers import ROOT, execute, on_loopback_only

pytestmark = pytest.mark.slow

RUN = """
import sys, nbclient, nbformat
nbformat.write(nbclient.execute(nbformat.read(sys.argv[1], 4), timeout=300), "ran.ipynb")
"""


ANSWERS = {
    "1": r"[\d.]+ s are lost, above all to \w+\.\nWith eight partitions the job is \w+",
    "2": r"two workers are predicted to take [\d.]+ s at 100 Mbit/s,\nand [\d.]+ s",
    "3": r"the sweep says \w+, one run \w+, and the reports \w+\.\nThe cell loses most on: \w",
    "4": r"the second worker won -?[\d.]+ s,\nand splitting the task then won -?[\d.]+ s",
    "5": r"[\w-]+ wins\. With a warm cache",
    "6": r"with no deadline, the cheapest choice costs \$[\d.]+\.\n.*(At your price|No measured)",
    "7": r"(?s)the log shows no fault.* 2 of these.*stage 2.*run \d CPU workers",
}
"""Their figures depend on the machine, so only their form is checked."""


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_answers_its_question_with_charts(path, tmp_path, browser):
    command = [sys.executable, "-c", RUN, path]
    result = execute(on_loopback_only(command) if find_spec("distributed_ucxx") else command)
    assert result.returncode == 0, result.stderr
    cells = json.loads((tmp_path / "ran.ipynb").read_text())["cells"]
    outputs = [out for cell in cells for out in cell.get("outputs", [])]
    printed = "".join("".join(out["text"]) for out in outputs if out.get("name") == "stdout")
    assert re.search(ANSWERS[path.stem[0]], printed[printed.index("Answer: ") :]), printed

    # What was saved is all that a notebook has when it is opened again: no kernel, no script.
    saved = "".join("".join(out.get("data", {}).get("text/html", "")) for out in outputs)
    assert "<script" not in saved and "Failed at" not in saved
    browser.set_content(saved)
    assert browser.locator("figure.chart").first.bounding_box()["height"] > 60
    assert not re.search(r"(?<!\S)--[a-z]|gpuscale (tune|snapshot)", browser.inner_text("body"))
    links = [each.get_attribute("href") for each in browser.locator("a").all()]
    assert all((tmp_path / link).is_file() for link in links)
    assert links or path.stem[0] in "4567"
    if path.stem[0] in "13":  # A swept function points at its line in the cell.
        assert re.search(r"Cell In\[1\]:\d+", browser.inner_text("body"))
