"""The columns of `nvidia-smi dmon` and of `dcgmi dmon`."""

import re

from gpuscale.capacity.logs.fields import field_named
from gpuscale.capacity.logs.readers.base import Reader, under_headers

_HEADER = re.compile(r"#[ \t]*(?:(?:Date|Time)[ \t,]+){0,2}(?:gpu|Entity|GPU|Id)[ \t,]+[A-Za-z]")
_VALUES = re.compile(r"(?:[-+\d.:e ]|N/A|0x[0-9a-fA-F]+)*")
_ENTITIES = {"GPU": "index", "GPU-I": "instance"}


class Dmon(Reader):
    names: tuple[str, ...] = ()

    def feed(self, block: str) -> None:
        if not self.names and "#" not in block:
            return
        for header, lines in under_headers(block, _HEADER):
            if header is not None:
                names = header[header.index("#") + 1 :].replace(",", " ").lower().split()
                self.names = () if "pid" in names else tuple(names)  # That is pmon's.
                self.of_dcgm = "entity" in names or bool(re.search(r" [A-Z]{5}\b", header))
            if self.names:
                self._take([line.replace(",", " ").split() for line in lines])

    def _take(self, rows: list[list[str]]) -> None:
        """DCGM names a row's entity in two words, such as `GPU 7`. Its first release used one."""
        for entity, part in _ENTITIES.items() if self.of_dcgm else ():
            self._add([row[1:] for row in rows if row and row[0] == entity], part)
        if "entity" not in self.names:
            self._add([row for row in rows if row and row[0][0].isdigit()], "index")

    def _add(self, rows: list[list[str]], part: str) -> None:
        width, whole = len(self.names), []
        key = next(n for n, name in enumerate(self.names) if name not in ("date", "time"))
        for row in rows:
            # Some of DCGM's fields are text, such as a card's name, and may shift the columns.
            fits = len(row) == width and row[key].isdigit()
            if fits and (self.of_dcgm or _VALUES.fullmatch(" ".join(row))):
                whole.append(row)
            elif _VALUES.fullmatch(" ".join(row)) or self.of_dcgm:
                self.log.coverage.leave_out(" ".join(row))
        if not whole:
            return
        table = dict(zip(self.names, zip(*whole, strict=True), strict=True))
        columns = {part: table.pop(self.names[key])}
        for name, cells in table.items():
            if field := field_named(name, *["dcgmi"] * self.of_dcgm, "dmon"):
                columns[field] = cells
            elif name not in ("date", "time"):
                self.log.coverage.pass_over(name.upper() if self.of_dcgm else name)
        if clocks := [table[name] for name in ("date", "time") if name in table]:
            columns["time"] = tuple(map(" ".join, zip(*clocks, strict=True)))
        self.log.is_in("dcgmi dmon" if self.of_dcgm else "nvidia-smi dmon")
        self.log.add(columns)
