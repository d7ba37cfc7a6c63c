"""Reads `nvidia-smi topo -m`, and picks well-connected GPUs."""

import re
from collections.abc import Sequence
from itertools import combinations, islice, takewhile
from pathlib import Path

from gpuscale.core.errors import InputError
from gpuscale.core.files.text import read_text
from gpuscale.core.hardware import Topology

MAX_BYTES = 2**20
_ESCAPE = re.compile(r"(\x1b|\^\[)?\[\d{1,3}(;\d{1,3}){0,5}m")
_ROW = re.compile(r"[\s>|]*GPU(\d{1,4})[\s|]+(.*)", re.IGNORECASE)
_CELL = re.compile(r"X|NV\d{1,3}|PIX|PXB|PHB|NODE|SYS|SOC")
_PEER_ACCESS = {"OK", "NS", "CNS", "GNS", "TNS", "DR", "U"}
"""The cells of `nvidia-smi topo -p2p`, which is often saved in the same file."""
_RANKS = {"PIX": 4, "PXB": 3, "PHB": 2, "NODE": 1}


def parse_topology(text: str, source: str) -> Topology:
    """Only the GPU rows count: the legend mentions NVLink on machines that have none."""
    rows: dict[int, list[str]] = {}
    named: set[int] = set()
    for line in _ESCAPE.sub("", text).splitlines():
        row = _ROW.match(line)
        cells = row[2].upper().replace("|", " ").split() if row else []
        if _PEER_ACCESS.intersection(cells):
            continue
        if (
            row
            and (cells := list(takewhile(_CELL.fullmatch, cells)) or cells)
            and _CELL.fullmatch(cells[0])
        ):
            if rows.setdefault(int(row[1]), cells) != cells:
                raise InputError(
                    f"{source} has two different rows for GPU{row[1]}. Keep one matrix."
                )
        elif row and cells and cells[0].startswith("GPU"):
            named |= {int(index) for index in re.findall(r"GPU(\d{1,4})\b", line.upper())}
    if not rows:
        raise InputError(f"{source} has no GPU rows. Save the output of: nvidia-smi topo -m")
    count = max(*rows, *named, 0) + 1
    for a in range(count):
        cells = rows.get(a, [])[:count]
        whole = len(cells) == count and all(_CELL.fullmatch(cell) for cell in cells)
        if not whole or cells[a] != "X" or any(cells[b] != rows[b][a] for b in range(a)):
            raise InputError(
                f"In {source}, the row of GPU{a} is missing, cut off or at odds with its column. "
                "Save the whole output of: nvidia-smi topo -m"
            )
    return Topology(links=tuple(tuple(rows[a][:count]) for a in range(count)))


def read_topology(path: str | Path) -> Topology:
    return parse_topology(read_text(path, "topology file", MAX_BYTES), str(path))


def best_connected(topology: Topology, devices: Sequence[str], count: int) -> tuple[str, ...]:
    """`count` of the devices: most pairs with NVLink, then most links, then nearest over PCIe."""
    if not all(each.isdigit() and int(each) < topology.gpus for each in devices):
        return tuple(devices[:count])

    def score(group: tuple[str, ...]) -> tuple[int, int, int]:
        links = [topology.links[int(a)][int(b)] for a, b in combinations(group, 2)]
        bonded = [int(link[2:]) for link in links if link.startswith("NV")]
        return len(bonded), sum(bonded), sum(_RANKS.get(link, 0) for link in links)

    return max(islice(combinations(devices, count), 20_000), key=score)
