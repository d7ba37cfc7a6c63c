"""Kernel logs, from dmesg, journalctl or syslog: the driver's Xid errors and other complaints."""

import re

from gpuscale.capacity.logs.identity import BUS, Identity
from gpuscale.capacity.logs.readers.base import Reader

_KERNEL = re.compile(r"\[ *\d+\.\d{6}\] | kernel: |\[\w{3} \w{3} +\d+ [\d:]{8} \d{4}\] |NVRM: ")
_HOST = re.compile(r"\d(?:Z)? (\S{1,80}) kernel:")
_XID = re.compile(rf"\bXid \((?:PCI:)?({BUS})[^)]{{0,40}}\): *(\d{{1,4}})\b,? *(.*)", re.IGNORECASE)
_UUID = re.compile(rf"NVRM: GPU at (?:PCI:)?({BUS}): (GPU-[\w-]+)")
_SWITCH = re.compile(rf"SXid \((?:PCI:)?({BUS})[^)]{{0,40}}\): *(\d+), *(Fatal|Non-fatal)(.*)")
_COMPLAINT = re.compile(r"fallen off the bus|RmInitAdapter failed|API mismatch")
_OF_THE_DRIVER = re.compile(r"NVRM|[Xx]id \(|XID \(")


class Kernel(Reader):
    def feed(self, block: str) -> None:
        if "kernel log" not in self.log.formats and _KERNEL.search(block[: 2**14]):
            self.log.is_in("kernel log")
        if any(mark in block for mark in ("NVRM", "id (", "XID (")):
            for line in filter(_OF_THE_DRIVER.search, block.split("\n")):
                self._read(line[:1000])

    def _read(self, line: str) -> None:
        host = found[1] if (found := _HOST.search(line)) else ""
        if xid := _XID.search(line):
            self.log.gpu(Identity(host, bus_id=xid[1])).count_xid(int(xid[2]), xid[3][:300].strip())
        elif uuid := _UUID.search(line):
            self.log.gpu(Identity(host, bus_id=uuid[1], uuid=uuid[2]))
        elif switch := _SWITCH.search(line):
            bus, code, severity, text = switch.groups()
            what = f"The NVSwitch at PCI {bus} reported SXid {code}, {severity.lower()}{text}"
            self.log.error(what, severity == "Fatal")
        elif "NVRM" in line and _COMPLAINT.search(line):
            self.log.error(line.rpartition("NVRM:")[2])
        elif re.search(r"NVRM: Xid\b", line):
            self.log.coverage.leave_out(line)
        else:
            return
        self.log.is_in("kernel log")
