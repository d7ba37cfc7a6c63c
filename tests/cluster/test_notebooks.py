import sys
from importlib.util import find_spec

import pytest

from tests.helpers import ROOT, execute, on_loopback_only

RUN = """
import sys, nbclient, nbformat
notebook = nbclient.execute(nbformat.read(sys.argv[1], 4), timeout=300)
outputs = [out for cell in notebook.cells for out in cell.get("outputs", [])]
print(*(out.get("data", {}).get("text/html", "") for out in outputs))
"""


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.stem)
def test_a_notebook_runs_from_top_to_bottom(path):
    command = [sys.executable, "-c", RUN, path]
    result = execute(on_loopback_only(command) if find_spec("distributed_ucxx") else command)
    assert result.returncode == 0, result.stderr
    assert "<table>" in result.stdout and "Failed at" not in result.stdout
    assert "<progress" in result.stdout or "live" in path.stem
    if "own-job" in path.stem:  # Both a swept function and a cell point at their lines.
        assert "Cell In[1]:" in result.stdout and "Cell In[4]:4" in result.stdout
