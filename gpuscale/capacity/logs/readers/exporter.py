"""The metrics of dcgm-exporter, in Prometheus's text format: one scrape, or many in a row."""

import re
from functools import lru_cache
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from gpuscale.capacity.logs.fields import FIELDS, field_named
from gpuscale.capacity.logs.identity import Identity
from gpuscale.capacity.logs.log import Log
from gpuscale.capacity.logs.readers.base import Reader

_SAMPLE = re.compile(r"^[ \t>]*((?:DCGM|dcgm)_\w+ ?\{[^\n]{0,4000}\})[ \t]+(\S+)", re.MULTILINE)
_PREFIX = re.compile("dcgm_(fi_(dev|prof)_)?")
_LABELS = {
    "host": ("hostname", "node", "kubernetes_node", "instance"),
    "index": ("gpu",),
    "instance": ("gpu_i_id",),
    "uuid": ("uuid",),
    "bus_id": ("pci_bus_id",),
    "name": ("modelname",),
}


class _Series(NamedTuple):
    metric: str
    gpu: Identity
    labels: dict[str, str]


@lru_cache(2**14)
def _series(text: str) -> _Series | None:
    """Every scrape repeats the names and labels, so each is parsed once."""
    try:
        ((sample,),) = (each.samples for each in text_string_to_metric_families(f"{text} 0"))
    except (ValueError, IndexError):
        return None
    labels = {key.lower(): value for key, value in sample.labels.items()}
    parts = {part: next(filter(None, map(labels.get, keys)), "") for part, keys in _LABELS.items()}
    metric = _PREFIX.sub("", sample.name.lower(), 1)
    return _Series(metric, Identity(**parts), labels)


class Exporter(Reader):
    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.scrapes: dict[Identity, dict[str, str]] = {}
        """Each GPU's values by metric. A metric that comes again begins the next sample."""

    def feed(self, block: str) -> None:
        for text, value in _SAMPLE.findall(block) if "{" in block else ():
            if not (series := _series(text)):
                self.log.leave_out(text)
            elif any(series.gpu[1:5]):
                self._take(series, value)

    def _take(self, series: _Series, value: str) -> None:
        if series.gpu not in self.scrapes:
            self.log.is_in("dcgm-exporter")
            self.log.gpu(series.gpu)
        if series.metric in self.scrapes.setdefault(series.gpu, {}):
            self._close(series.gpu)
        if _field_of(series.metric):
            self.scrapes[series.gpu][series.metric] = value
        if driver := series.labels.get("dcgm_fi_driver_version"):
            self.log.versions["driver"] = driver[:40]
        code = series.labels.get("xid", "")
        if re.fullmatch(r"[1-9]\d{0,3}", code) and FIELDS["xid"].read(value) > 0:
            self.log.gpu(series.gpu).count_xid(int(code), None, None)

    def _close(self, gpu: Identity) -> None:
        row = gpu._asdict()
        for metric, value in self.scrapes[gpu].items():
            name = _field_of(metric)
            if name and (
                name not in row or FIELDS[name].read(value) > FIELDS[name].read(row[name])
            ):
                row[name] = value
        self.scrapes[gpu] = {}
        self.log.add_row(row)

    def finish(self) -> None:
        for gpu in self.scrapes:
            self._close(gpu)


@lru_cache(256)
def _field_of(metric: str) -> str | None:
    return field_named(metric, "exporter")
