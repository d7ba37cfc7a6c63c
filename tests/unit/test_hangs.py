import os
import subprocess
import sys

from gpuscale.run.clusters.hangs import STACKS_FOLDER, stacks_of

# The real crash needs bad luck, so here the signal that can cause it always ends the process.
SCRIPT = """
import os, signal, sys
from gpuscale.run.clusters.hangs import SHOW_STACKS, prepare_for_hangs

def waiting():
    print("ready", flush=True)
    sys.stdin.read()

prepare_for_hangs("the script")
signal.signal(SHOW_STACKS, lambda *_: os._exit(11))
waiting()
"""


def test_a_process_that_can_run_python_shows_its_stacks_without_the_signal(tmp_path):
    variables = os.environ | {STACKS_FOLDER: str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SCRIPT], env=variables, **pipes) as process:
        process.stdout.readline()
        stacks = stacks_of(process.pid, tmp_path)
    assert process.returncode == 0
    assert f"Stacks of the script, process {process.pid}:" in stacks and " in waiting" in stacks
