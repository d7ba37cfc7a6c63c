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
_DRIVER = ("dcgm_fi_driver_version", "dcgm_fi_system_driver_version")
_RESET = ("The driver asks for a reset of", 1)
_VERDICTS = {
    "exp_gpu_health_status": ("DCGM's health check has not passed", 20),
    "gpu_recovery_action": _RESET,
    "get_gpu_recovery_action": _RESET,
}
"""Metrics that are 0 on a sound GPU: what another value means, and from which it is a fault."""


class _Series(NamedTuple):
    name: str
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
    if metric == "exp_clock_events_count":  # One series for each reason, over a recent window.
        metric = f"event_{labels.get('clock_event', '')}"
    return _Series(sample.name, metric, Identity(**parts), labels)


class Exporter(Reader):
    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.scrapes: dict[Identity, dict[str, str]] = {}
        """Each GPU's values by metric. A metric that comes again begins the next sample."""

    def feed(self, block: str) -> None:
        for text, value in _SAMPLE.findall(block) if "{" in block else ():
            if not (series := _series(text)):
                self.log.coverage.leave_out(text)
            elif any(series.gpu[1:5]):
                self._take(series, value)

    def _take(self, series: _Series, value: str) -> None:
        if series.gpu not in self.scrapes:
            self.log.is_in("dcgm-exporter")
            self.log.gpu(series.gpu)
        if series.metric in self.scrapes.setdefault(series.gpu, {}):
            self._close(series.gpu)
        code = series.labels.get("xid", "")
        if field_named(series.metric, "exporter"):
            self.scrapes[series.gpu][series.metric] = value
        elif series.metric in _VERDICTS:
            self._verdict(series, value)
        elif not series.metric.startswith(("exp_xid", "event_")):
            self.log.coverage.pass_over(series.name)
        for driver in filter(None, map(series.labels.get, _DRIVER)):
            self.log.versions["driver"] = driver[:40]
        if re.fullmatch(r"[1-9]\d{0,3}", code) and FIELDS["xid"].read(value) > 0:
            self.log.gpu(series.gpu).count_xid(int(code), None, None)

    def _verdict(self, series: _Series, value: str) -> None:
        words, fault_from = _VERDICTS[series.metric]
        if (level := FIELDS["xid"].read(value)) > 0:
            which = series.labels.get("health_watch", "")
            title = self.log.gpu(series.gpu).identity.title
            self.log.error(f"{words} {title}" + f" ({which})" * bool(which), level >= fault_from)

    def _close(self, gpu: Identity) -> None:
        row = gpu._asdict()
        for metric, value in self.scrapes[gpu].items():
            name = field_named(metric, "exporter")
            if name and (
                name not in row or FIELDS[name].read(value) > FIELDS[name].read(row[name])
            ):
                row[name] = value
        self.scrapes[gpu] = {}
        self.log.add_row(row)

    def finish(self) -> None:
        for gpu in self.scrapes:
            self._close(gpu)
