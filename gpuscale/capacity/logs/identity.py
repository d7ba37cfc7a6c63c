"""Tells whether two mentions of a GPU are of the same one."""

import re
from typing import NamedTuple

BUS = r"[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}"
"""A PCI address. Logs differ in the digits of its domain, and in whether its function follows."""


class Identity(NamedTuple):
    """What a line of a log calls a GPU. A part that it does not give is empty."""

    host: str = ""
    index: str = ""  # type: ignore[assignment]
    instance: str = ""
    uuid: str = ""
    bus_id: str = ""
    name: str = ""

    def cleaned(self) -> "Identity":
        parts = Identity(*(re.sub(r"^\[.*|^N/A$", "", each.strip()[:200]) for each in self))
        bus = re.match(BUS, parts.bus_id)
        index, instance = (
            str(int(each)) if re.fullmatch(r"\d{1,6}", each) else ""
            for each in (parts.index, parts.instance)
        )
        return parts._replace(
            index=index, instance=instance, bus_id=bus[0][-10:].lower() if bus else ""
        )

    @property
    def keys(self) -> list[tuple[str, str]]:
        """The parts that single a GPU out. Only a GPU with none of them goes by its name."""
        parts = [(key, getattr(self, key)) for key in ("uuid", "bus_id", "index")]
        return [each for each in parts if each[1]] or [("name", self.name)]

    def agrees_with(self, other: "Identity") -> bool:
        # nvidia-smi's table cuts a long name short, and nccl-tests may leave the maker out.
        short, long = sorted((_model(self.name), _model(other.name)), key=len)
        parts = zip(self[:-1], other[:-1], strict=True)
        return (
            self.instance == other.instance
            and long.startswith(short)
            and all(one == another or not (one and another) for one, another in parts)
        )

    def joined(self, other: "Identity") -> "Identity":
        known = Identity(*(one or another for one, another in zip(self, other, strict=True)))
        return known._replace(name=max(self.name, other.name, key=lambda n: len(n.rstrip(". "))))

    @property
    def title(self) -> str:
        which = self.index or (f"at PCI {self.bus_id}" if self.bus_id else self.uuid[4:12])
        return f"GPU {which}".strip() + f" instance {self.instance}" * bool(self.instance)


def _model(name: str) -> str:
    return name.lower().removeprefix("nvidia ").rstrip(". ")
