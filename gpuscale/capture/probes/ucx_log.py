"""Reads which lanes UCX chose, from the tables that UCX_PROTO_INFO writes to its log."""

import ctypes
import os
import re

HEADER = re.compile(r"\|[^|]*cfg[#\[]\d+\]?\s*\|([^|]*)\|")
LARGEST = re.compile(r"\|\s*\w+\.\.inf\s*\|[^|]*\|([^|]*)\|")
LANE = re.compile(r"([a-z][a-z0-9_]*)/")


def parse_lanes(log: str) -> dict[str, list[str]]:
    """Lanes for the largest messages, by memory type.

    Every connection starts on TCP and is then upgraded, so `tcp` is present even when it
    carried no data.
    """
    lanes: dict[str, set[str]] = {}
    memory = None
    for line in log.splitlines():
        if header := HEADER.search(line):
            title = header[1]
            carries_data = re.search("tagged message|active message|rendezvous data", title)
            memory = ("cuda" if "cuda" in title else "host") if carries_data else None
        elif memory and (row := LARGEST.search(line)):
            lanes.setdefault(memory, set()).update(LANE.findall(row[1]))
    return {kind: sorted(found) for kind, found in lanes.items()}


def own_lanes() -> dict[str, list[str]] | None:
    """The lanes of this process, or None if UCX keeps no log of them."""
    path = os.environ.get("UCX_LOG_FILE", "").replace("%p", str(os.getpid()))
    if not path:
        return None
    ctypes.CDLL(None).fflush(None)  # UCX writes its log through C's buffer, in blocks of 4 KiB.
    try:
        with open(path, errors="replace") as file:
            return parse_lanes(file.read()) or None
    except OSError:
        return None
