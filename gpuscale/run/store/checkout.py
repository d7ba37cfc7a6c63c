"""The git commit that a run was made from."""

import contextlib
import os
import subprocess


def commit_of(path: str | None) -> str | None:
    """Of the checkout that holds this file or folder, or else the working directory."""
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        folder = os.path.dirname(os.path.abspath(path)) if path and os.path.isfile(path) else path
        command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
        found = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=5)
        return found.stdout.strip() or None
    return None
