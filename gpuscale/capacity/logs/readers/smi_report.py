"""The full report of `nvidia-smi -q`, as text and as XML."""

import re
from collections.abc import Iterator
from functools import lru_cache
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from gpuscale.capacity.logs.fields import FIELDS
from gpuscale.capacity.logs.identity import BUS, Identity
from gpuscale.capacity.logs.log import MAX_GPUS, Log
from gpuscale.capacity.logs.readers.base import Reader
from gpuscale.core.errors import InputError

_REASON = r".*/(clocks (throttle|event) reason )?"
_NAMES = {
    "name": ".*/product name",
    "uuid": ".*/gpu uuid|gpu/uuid",
    "mig": "mig mode/current( mig)?",
    "memory_total": "fb memory usage/total",
    "memory_used": "fb memory usage/used",
    "utilization": "utilization/gpu( util)?",
    "memory_utilization": "utilization/memory( util)?",
    "temperature": "temperature/(gpu( current)? temp|gpu)",
    "memory_temperature": "temperature/memory( current)? temp",
    "power": "(gpu )?power readings/(average )?power draw",
    "power_limit": "(gpu )?power readings/(current )?power limit",
    "sm_clock": "clocks/sm( clock)?",
    "memory_clock": "clocks/(memory|mem clock)",
    "pcie_width": "link widths?/current( link width)?",
    "pcie_max_width": "link widths?/max( link width)?",
    "pcie_generation": "pcie gen(eration)?/current( link gen)?",
    "pcie_max_generation": "pcie gen(eration)?/max( link gen)?",
    "power_cap": _REASON + "sw power cap",
    "hardware_slowdown": _REASON + "hw slowdown",
    "driver_heat_slowdown": _REASON + "sw thermal slowdown",
    "hardware_heat_slowdown": _REASON + "hw thermal slowdown",
    "power_brake": _REASON + "hw power brake slowdown",
    "repair_pending": "remapped rows/(remapped row )?pending|retired pages/pending.*",
    "repair_failed": "remapped rows/(remapping failure occurred|remapped row failure)",
    "ecc_uncorrected": r"volatile/[sd]ram uncorrectable.*|volatile double bit/total",
    "ecc_corrected": r"volatile/[sd]ram correctable|volatile single bit/total",
    "ecc_lifetime": r"aggregate/[sd]ram uncorrectable.*|aggregate double bit/total",
    "reset": ".*/(reset required|drain and reset recommended|gpu recovery action)",
}
"""Patterns for `section/key`, in lower case and with spaces, which fit the text and the XML."""
_MIG_MEMORY = re.compile("(shared )?fb memory usage/total")
_HEADING = re.compile(rf"^[ \t>]*GPU ({BUS})\.\d[ \t]*$", re.MULTILINE)
_REMARK = re.compile(r"\s\s|\s*(?:[<#←]|//)")
"""Whoever pastes a report may point at the line that matters."""
_OF_THE_MACHINE = ("timestamp", "driver version", "cuda version", "attached gpus")
MAX_GPU_XML = 2**22


@lru_cache(4096)
def _field(path: str) -> str | None:
    if "counters/" in path:  # They repeat the names of the clock event reasons, with times.
        return None
    return next((name for name, pattern in _NAMES.items() if re.fullmatch(pattern, path)), None)


class _Gpu:
    def __init__(self, bus: str) -> None:
        self.bus = bus
        self.values: dict[str, str] = {}
        """A MIG device's come first, and give way to those of the whole GPU."""
        self.slices: list[str] = []

    def row(self) -> dict[str, str]:
        row = {"bus_id": self.bus}
        for path, text in self.values.items():
            name = _field(path) or ""
            if name.startswith("ecc_") and text.isdecimal() and row.get(name, "").isdecimal():
                row[name] = str(int(row[name][:15]) + int(text[:15]))
            elif row.get(name, "N/A") == "N/A" or text == "Yes":
                row[name] = text
        return row


class _Report(Reader):
    """Neither form gives a GPU's index. It is its place, if the report has all of them."""

    FORMAT = ""

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.gpus: list[_Gpu] = []
        self.machine: dict[str, str] = {}

    def _begin(self, bus: str) -> _Gpu:
        if len(self.gpus) == MAX_GPUS or any(each.bus == bus for each in self.gpus):
            self._close()
        self.gpus.append(_Gpu(bus))
        return self.gpus[-1]

    def _knows(self, path: str, value: str) -> bool:
        if not _field(path) and value != "N/A":
            self.log.coverage.pass_over(path, chosen=False)
        return bool(_field(path))

    def _note(self, key: str, value: str) -> None:
        self._close()
        self.machine[key] = value[:80]

    def _close(self) -> None:
        attached = self.machine.get("attached gpus", "")
        whole = attached == str(len(self.gpus))
        for index, gpu in enumerate(self.gpus):
            row = gpu.row() | {
                "index": str(index) * whole,
                "time": self.machine.get("timestamp", ""),
            }
            self.log.is_in(self.FORMAT)
            self.log.add_row(row)
            tally = self.log.gpu(Identity(**{k: row.get(k, "") for k in Identity._fields}))
            for device, size in enumerate(map(FIELDS["memory_total"].read, gpu.slices)):
                tally.slices.setdefault(device, {})["memory_bytes"] = size if size > 0 else None
            if re.match("Yes|Reset|Reboot|Drain", row.get("reset", "")):
                self.log.error(f"The driver asks for a reset of {tally.identity.title}")
        if self.gpus:
            versions = {key: self.machine.get(f"{key} version") for key in ("driver", "cuda")}
            self.log.versions |= {k: v for k, v in versions.items() if v and v[0].isdigit()}
        if self.gpus and attached.isdecimal() and not whole:
            self.log.say(
                f"{self.log.source} reports on {len(self.gpus)} of the machine's {attached} GPUs."
            )
        self.gpus = []

    def finish(self) -> None:
        self._close()


class TextReport(_Report):
    """A line with no value opens a section. Indentation is not relied on: pasting loses it."""

    FORMAT = "nvidia-smi -q"
    section = scope = ""
    in_slice = False

    def feed(self, block: str) -> None:
        if not (
            self.gpus or "Attached GPUs" in block or ("GPU 0" in block and _HEADING.search(block))
        ):
            return
        for line in block.split("\n"):
            key, colon, value = line.partition(" : ")
            key = " ".join(key[:200].lower().lstrip("> ").split())
            if colon and key in _OF_THE_MACHINE:
                self._note(key, value.strip())
            elif colon and self.gpus:
                self._value(f"{self.section}/{key}", _REMARK.split(value.strip()[:200])[0])
            elif heading := _HEADING.match(line):
                self._begin(heading[1])
                self.section = ""
            elif key:
                self.scope = key if key in ("volatile", "aggregate") else self.scope
                self.section = f"{self.scope} {key}" if key.endswith(" bit") else key
                self.in_slice |= key == "mig device"

    def _value(self, path: str, value: str) -> None:
        if self.in_slice and _MIG_MEMORY.fullmatch(path):
            self.gpus[-1].slices.append(value)
            self.in_slice = False
        elif not self.in_slice and self._knows(path, value) and len(self.gpus[-1].values) < 200:
            self.gpus[-1].values[path] = value


def _leaves(element: Element, section: str, depth: int = 0) -> Iterator[tuple[str, str]]:
    for child in element if depth < 8 else ():
        key = child.tag.replace("_", " ")
        if not len(child):
            yield f"{section}/{key}", (child.text or "").strip()
        elif key != "mig devices":
            yield from _leaves(
                child, f"{section} {key}" if key.endswith(" bit") else key, depth + 1
            )


class XmlReport(_Report):
    """Each GPU's element is parsed alone, so a loop's many documents need no more memory than one."""

    FORMAT = "nvidia-smi -q -x"
    _PARTS = re.compile(
        r"<(timestamp|driver_version|cuda_version|attached_gpus)>([^<]{0,80})<|<gpu[ >]"
    )
    held = ""

    def feed(self, block: str) -> None:
        text, self.held, at = self.held + block, "", 0
        while found := self._PARTS.search(text, at):
            if found[1]:
                self._note(found[1].replace("_", " "), found[2].strip())
                at = found.end()
            elif (end := text.find("</gpu>", found.end())) >= 0:
                at = end + len("</gpu>")
                self._gpu(text[found.start() : at])
            else:
                self.held = text[found.start() :]
                break
        if len(self.held) > MAX_GPU_XML:
            raise InputError(f"In {self.log.source}, a <gpu> element is over the limit of 4 MiB.")

    def _gpu(self, text: str) -> None:
        # nvidia-smi does not escape the names of processes.
        before, _, rest = text.partition("<processes>")
        try:
            element = ElementTree.fromstring(before + rest.rpartition("</processes>")[2])
        except ParseError as error:
            raise InputError(
                f"In {self.log.source}, a <gpu> element is not well-formed XML: {error}. "
                "Save the whole output of: nvidia-smi -q -x"
            ) from None
        gpu = self._begin(element.get("id", ""))
        gpu.values = dict(leaf for leaf in _leaves(element, "gpu") if self._knows(*leaf))
        gpu.slices = [
            each.findtext(".//fb_memory_usage/total", "") for each in element.iter("mig_device")
        ]

    def finish(self) -> None:
        super().finish()
        if self.held:
            self.log.say(
                f"{self.log.source} ends within a <gpu> element, which was left out.",
                "Save the whole output of: nvidia-smi -q -x",
            )
