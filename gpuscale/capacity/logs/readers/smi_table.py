"""The table that a bare `nvidia-smi` prints, its list (`-L`), its topology, and its complaints."""

import re

from gpuscale.capacity.logs.fields import FIELDS
from gpuscale.capacity.logs.identity import BUS, Identity
from gpuscale.capacity.logs.log import Log
from gpuscale.capacity.logs.readers.base import Reader
from gpuscale.core.errors import InputError
from gpuscale.run.preflight.topology import parse_topology

_CELL = r"([^|\n]{0,100})\|"
_NEXT_LINE = r"[^|]{1,120}\|"
"""A job's own log may put a time or a rank before each line."""
_GPU = re.compile(
    rf"\| +(\d{{1,4}}) +{_CELL} *({BUS})[^|\n]{{0,40}}\|{_CELL}{_NEXT_LINE}{_CELL * 3}"
    rf"(?:{_NEXT_LINE} +\| +\|{_CELL})?"
)
_MODE = re.compile(r" +(On|Off|N/A|TCC|WDDM|MCDM|ERR!) *$")
_BANNER = re.compile(
    r"NVIDIA-SMI \d[^\n|]{0,40}Driver Version: *([\d.]+)(?: +CUDA Version: *([\d.]+))?"
)
_TIME = re.compile(r" ([A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d \d{4})")
_SLICE = re.compile(r"\| +(\d{1,4}) +\d+ +\d+ +(\d{1,2}) +\| *\d+MiB */ *(\d{1,9})MiB")
_LISTED = re.compile(
    r"GPU (\d{1,4}): ([^\n]{1,100}?) \(UUID: *([^)\n]{0,80})\)"
    r"|MIG +(\S{1,30}) +Device +(\d{1,2}): \(UUID"
)
_COMPLAINT = re.compile(
    r"Unable to determine the device handle for [^\n]*|NVIDIA-SMI has failed [^\n.]*"
    r"|Failed to initialize NVML[^\n]*|No devices were found|GPU is lost|GPU requires reset"
)
_TOPOLOGY_ROW = re.compile(r"GPU\d{1,4}[ \t]+(?:X|NV\d+|PIX|PXB|PHB|NODE|SYS|SOC|GPU\d+)\b[^\n]*")
MOST_TOPOLOGY_ROWS = 200


class Table(Reader):
    HELD_LINES = 6
    """A GPU's lines may straddle two blocks, so the last ones wait for the next."""

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.held = self.time = ""

    def feed(self, block: str) -> None:
        text = self.held + block
        end = (
            len(text.rsplit("\n", self.HELD_LINES)[0]) if text.count("\n") > self.HELD_LINES else 0
        )
        self._read(text, end)
        self.held = text[end:]

    def finish(self) -> None:
        self._read(self.held, len(self.held))

    def _read(self, text: str, end: int) -> None:
        if "|" not in text:
            return
        if banner := _BANNER.search(text):
            self.log.versions |= {"driver": banner[1]} | ({"cuda": banner[2]} if banner[2] else {})
        after = 0
        for found in _GPU.finditer(text):
            if found.start() >= end:
                break
            self._note_time(text[after : found.start()])
            self._gpu(*found.groups(""))
            after = found.end()
        self._note_time(text[after:end])
        self.log.flush()
        for index, device, size in dict.fromkeys(_SLICE.findall(text) if "MiB" in text else ()):
            known = self.log.gpu(Identity(index=index)).slices.setdefault(int(device), {})
            known["memory_bytes"] = FIELDS["memory_total"].read(size)

    def _note_time(self, between: str) -> None:
        if ":" in between and (times := _TIME.findall(between)):
            self.time = times[-1]

    def _gpu(self, *cells: str) -> None:
        index, name, bus, ecc, sensors, memory, load, mig = cells
        self.log.is_in("nvidia-smi")
        _, temperature, _, power = (*sensors.split(None, 3), "", "", "", "")[:4]
        row = {"index": index, "name": _MODE.sub("", name), "bus_id": bus, "time": self.time}
        row["power"], row["power_limit"] = _either_side(power)
        row["memory_used"], row["memory_total"] = _either_side(memory)
        row |= {"temperature": temperature, "utilization": "".join(load.split()[:1]), "mig": mig}
        self.log.add_row(row | {"ecc_uncorrected": ecc})
        if "ERR!" in "".join(cells):
            # A fan or a power sensor can fail on a card that still works.
            serious = "ERR!" in "".join((name, ecc, temperature, memory, load))
            what = "its state" if serious else "its fan or its power"
            self.log.error(f"nvidia-smi shows ERR! for GPU {index}, in place of {what}", serious)


def _either_side(cell: str) -> tuple[str, str]:
    one, _, other = cell.replace("N/A", "-").partition("/")
    return one, other


class Listing(Reader):
    last: Identity | None = None

    def feed(self, block: str) -> None:
        for index, name, uuid, profile, device in (
            _LISTED.findall(block) if "(UUID" in block else ()
        ):
            if index:
                self.last = Identity(index=index, name=name, uuid=uuid)
                self.log.is_in("nvidia-smi -L")
                self.log.gpu(self.last)
            elif self.last:
                self.log.gpu(self.last).slices.setdefault(int(device), {})["profile"] = profile


class Complaints(Reader):
    def feed(self, block: str) -> None:
        marks = ("device handle", "has failed", "NVML", "No devices", "is lost", "requires reset")
        for text in _COMPLAINT.findall(block) if any(each in block for each in marks) else ():
            self.log.is_in("an error of nvidia-smi")
            self.log.error(text)


class Links(Reader):
    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.rows: dict[str, None] = {}

    def feed(self, block: str) -> None:
        if len(self.rows) < MOST_TOPOLOGY_ROWS:
            self.rows |= dict.fromkeys(_TOPOLOGY_ROW.findall(block))

    def finish(self) -> None:
        if not any(re.search(r"\sX\b", row) for row in self.rows):
            return
        try:
            self.log.topology = parse_topology("\n".join(self.rows), self.log.source)
            self.log.is_in("nvidia-smi topo -m")
        except InputError as error:
            self.log.say(str(error))
