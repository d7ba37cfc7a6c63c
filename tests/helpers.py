import os
import re
import shutil
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
JOBS = ROOT / "tests" / "jobs.py"
CARELESS_JOBS = ROOT / "tests" / "careless_jobs.py"
FIXTURES = ROOT / "tests" / "fixtures"
STORED_RUN = FIXTURES / "run-format-1"
GPUSCALE = [sys.executable, "-m", "gpuscale"]
HOSTILE = "=</script><img src=x onerror=alert(1)>[red]\x1b[2J|$$x$$"
PAGES = [
    ROOT / "docs/your-job.md",
    *sorted(set(ROOT.glob("docs/*.md")) - {ROOT / "docs/your-job.md"}),
]


def code_blocks(pages):
    text = "".join(page.read_text() for page in pages)
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(textwrap.dedent(text).lstrip())
    return str(name)


def codes(result):
    return {finding.code for finding in result.findings}


def need_program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or pytest.skip(f"needs {names[0]} on PATH")


def need_namespaces():
    for name in ("unshare", "ip"):
        need_program(name)
    if subprocess.run(["unshare", "-n", "-m", "true"], capture_output=True).returncode:
        pytest.skip("needs root, to make namespaces")


def on_loopback_only(command):
    """In a network namespace of its own, whose loopback counts only its bytes."""
    need_namespaces()
    return ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *command]


def fake_driver_environment(**variables):
    paths = [str(ROOT / "tests" / "fake_driver"), os.environ.get("PYTHONPATH")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))} | variables


def execute(command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
