"""A task's traceback names the user's file, which cloudpickle drops."""

import importlib.util
import sys

import cloudpickle
import pytest

from gpuscale.capture.failures import Raised
from gpuscale.capture.pickled_frames import with_their_files

SOURCE = """def make():
    def share_of(counts):
        return [1 / count for count in counts]

    return lambda counts: share_of(counts)
"""
FRAME = '  File "<dynamic-code>", line 2, in share_of'


def test_a_function_that_travelled_by_value_has_its_file_and_line(tmp_path, monkeypatch):
    (file := tmp_path / "shares.py").write_text(SOURCE)
    spec = importlib.util.spec_from_file_location("shares", file)
    monkeypatch.setitem(sys.modules, "shares", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    with pytest.raises(ZeroDivisionError) as caught:
        cloudpickle.loads(cloudpickle.dumps(module.make()))([0])
    text = Raised.of(caught.value).traceback
    assert f'File "{file}", line 3, in share_of\n    return [1 / count for' in text
    assert f'File "{file}", line 5, in <lambda>\n' in text and "<dynamic-code>" not in text


def test_a_frame_that_fits_different_code_is_not_guessed():
    one, other = "def share_of(n):\n    return 1 / n\n", "def share_of(n):\n    return 2 / n\n"
    assert with_their_files(FRAME, {"a.py": one, "b.py": other, "c.py": "def ("}) == FRAME
    assert with_their_files(FRAME, {"first": one, "again": one}).startswith('  File "again"')
