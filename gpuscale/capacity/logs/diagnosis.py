"""From files to a diagnosis: reads each, joins what they say of the same GPU, and checks it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from gpuscale.capacity.logs.all_reduce import collective_checks
from gpuscale.capacity.logs.identity import Identity
from gpuscale.capacity.logs.log import Log
from gpuscale.capacity.logs.readers.dmon import Dmon
from gpuscale.capacity.logs.readers.exporter import Exporter
from gpuscale.capacity.logs.readers.kernel import Kernel
from gpuscale.capacity.logs.readers.nccl import Nccl
from gpuscale.capacity.logs.readers.smi_csv import QueryCsv
from gpuscale.capacity.logs.readers.smi_report import TextReport, XmlReport
from gpuscale.capacity.logs.readers.smi_table import Complaints, Links, Listing, Table
from gpuscale.capacity.logs.results import LogDiagnosis, LogFile, LoggedGpu, Xid
from gpuscale.capacity.logs.rules import NOT_OF_HEALTH, error_check, usage_checks, xid_check
from gpuscale.capacity.logs.tally import Tally
from gpuscale.capacity.logs.xids import described
from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.files.text import read_blocks
from gpuscale.core.finding import Check, Finding, no_effect
from gpuscale.core.hardware import Topology
from gpuscale.core.units import listed, plural
from gpuscale.run.preflight.checks import nvlink_check
from gpuscale.run.preflight.health import health_checks

MAX_BYTES = 2**30
RECOGNISED_WITHIN = 2**26
LEAST_CHARTED = 3
"""The samples that one GPU needs for all to get a history."""
READERS = (Listing, Table, TextReport, XmlReport, Dmon, Exporter, Nccl, Kernel, Complaints, Links)
FORMATS = (
    "nvidia-smi (its table, -L, -q, -q -x, --query-gpu, dmon or topo -m), dcgmi dmon, "
    "dcgm-exporter, nccl-tests or a kernel log"
)


def _unquoted(block: str) -> str:
    """Logs are pasted into threads, and copied back as quotations in Markdown."""
    quoted = block.startswith(">") or "\n>" in block
    return re.sub(r"^(?:> ?)+\\?", "", block, flags=re.MULTILINE) if quoted else block


def read_log(source: str, fields: Sequence[str] = ()) -> Log:
    """`fields` are the columns of a CSV with no header. Raises InputError if nothing in it is known."""
    log, read = Log(source), 0
    readers = [*(each(log) for each in READERS), QueryCsv(log, fields)]
    for block in map(_unquoted, read_blocks(source, "log", MAX_BYTES)):
        for reader in readers:
            reader.feed(block)
        log.flush()
        if (read := read + len(block)) > RECOGNISED_WITHIN and not log.formats:
            break
    for reader in readers:
        reader.finish()
    log.flush()
    if not log.formats:
        said = "".join(f" {each}" for each in log.findings)
        said += f" This line could not be read: {log.coverage.first_left_out}" * bool(
            log.coverage.left_out
        )
        what = f"has no output of {FORMATS}" if read else "is empty"
        raise InputError(f"{source} {what}.{said}")
    if log.coverage.left_out:
        log.say(
            f"Left out of {source}: {plural(log.coverage.left_out, 'line')} with too few or unreadable "
            f"values, such as {log.coverage.first_left_out!r}."
        )
    if gaps := "; ".join(log.coverage.gaps()):
        log.say(
            f"Too little of {source} was understood: {gaps}.",
            "Give the output of nvidia-smi -q or dmesg instead, or read those values yourself.",
        )
    return log


def _joined(logs: Sequence[Log]) -> list[Tally]:
    """Files of different formats are taken to be of one machine, unless what they say differs.

    Files of one format are of different machines, unless a UUID says otherwise.
    """
    formats = {log.source: set(log.formats) for log in logs}
    known: list[Tally] = []
    by_key: dict[tuple[str, str], dict[Tally, None]] = {}
    for tally in (each for log in logs for each in log.tallies):
        own, (source,) = tally.identity, tally.sources
        near = dict.fromkeys(each for key in own.keys for each in by_key.get(key, ()))
        same = [
            each
            for each in near
            if each.identity.agrees_with(own)
            and source not in each.sources
            and (
                (own.uuid and each.identity.uuid)
                or not any(formats[source] & formats[other] for other in each.sources)
            )
        ]
        alike = sum(formats[source] == each for each in formats.values()) > 1
        if len(same) == 1 and (not alike or (own.uuid and same[0].identity.uuid)):
            same[0].absorb(tally)
            tally = same[0]
        else:
            known.append(tally)
        for key in tally.identity.keys:
            by_key.setdefault(key, {})[tally] = None
    return known


def _titles(tallies: Sequence[Tally]) -> list[str]:
    """With the host, the file or the model, where the index alone would name two."""
    titles = [each.identity.title for each in tallies]
    for detail in (lambda t: t.identity.host, lambda t: t.sources[0], lambda t: t.identity.name):
        details: dict[str, set[str]] = {}
        for title, tally in zip(titles, tallies, strict=True):
            details.setdefault(title, set()).add(detail(tally))
        titles = [
            f"{title} of {detail(tally)}" if detail(tally) and len(details[title]) > 1 else title
            for title, tally in zip(titles, tallies, strict=True)
        ]
    return titles


def _xids(tally: Tally, title: str) -> Iterator[Xid]:
    for code, (count, text) in tally.xids.items():
        found = {"code": code, "gpu": title, "bus_id": tally.identity.bus_id or None}
        yield Xid.model_validate(found | {"count": count, "first": text} | described(code, text))


def _summary(gpus: Sequence[LoggedGpu], checks: Sequence[Check], logs: Sequence[Log]) -> str:
    def named(*statuses: str) -> list[str]:
        return list(dict.fromkeys(each.name for each in checks if each.status in statuses))

    models = Counter(gpu.name or "" for gpu in gpus if gpu.instance is None)
    unnamed = "unnamed " * (len(models) > 1) + "GPU"
    counts = [f"{n} {name}" if name else plural(n, unnamed) for name, n in models.most_common(5)]
    if instances := len(gpus) - models.total():
        counts.append(plural(instances, "MIG instance"))
    shows = "The log shows" if len(logs) == 1 else "The logs show"
    there = f"{shows} {listed(counts) or 'no GPU'}{', and more' * (len(models) > 5)}"
    if (linked := max(log.topology.gpus for log in logs)) > models.total():
        there += f", and the links between {linked}"
    there += "." * (not there.endswith("."))
    look = f" Look at: {listed(named('warning'))}." * bool(named("warning"))
    if faults := named("failed"):
        found = "A fault was found" if len(faults) == 1 else "Faults were found"
        return f"{found}: {listed(faults)}.{look} {there}"
    if unclear := listed([log.source for log in logs if any(log.coverage.gaps())]):
        return (
            f"Too little of {unclear} was understood to judge the machine's health.{look} {there}"
        )
    if not set(named("ok", "warning")).difference(NOT_OF_HEALTH):
        return f"There is nothing here by which to judge the machine's health.{look} {there}"
    return f"No fault was found in what was logged.{look} {there}"


def diagnose_logs(
    sources: Sequence[str],
    fields: Sequence[str] = (),
    link: float | None = None,
    topology: Topology | None = None,
) -> LogDiagnosis:
    logs = [read_log(source, fields) for source in dict.fromkeys(sources)]
    if not any(log.tallies for log in logs):
        for log in logs:
            for index in range(log.topology.gpus):
                log.gpu(Identity(index=str(index)))
    tallies = _joined(logs)
    charted = any(tally.course.samples >= LEAST_CHARTED for tally in tallies)
    titles = _titles(tallies)
    gpus = [tally.record(title, charted) for tally, title in zip(tallies, titles, strict=True)]
    xids = [xid for pair in zip(tallies, titles, strict=True) for xid in _xids(*pair)]
    xids.sort(key=lambda each: not each.fault)
    saved = [log.topology for log in logs if log.topology.gpus]
    topology = topology or (saved[0] if len(set(saved)) == 1 else Topology())
    collectives = [each for log in logs for each in log.collectives]
    sampled = [gpu for gpu in gpus if gpu.samples]
    whole = {(gpu.host, gpu.index) for gpu in sampled if gpu.instance is None}
    cards = [gpu for gpu in sampled if gpu.instance is None or (gpu.host, gpu.index) not in whole]
    checks = [*health_checks(cards), *usage_checks(sampled)] if sampled else []
    if (
        xids
        or any("kernel log" in log.formats for log in logs)
        or any("xid" in t.sums for t in tallies)
    ):
        checks.append(xid_check(xids))
    errors = {text: fault for log in logs for text, fault in log.errors.items()}
    if any(xid.code == 79 for xid in xids):  # The driver says that twice.
        errors = {text: fault for text, fault in errors.items() if "off the bus" not in text}
    if errors:
        checks.append(error_check(errors))
    checks += (nvlink_check(each) for each in dict.fromkeys([topology, *saved]) if each.gpus > 1)
    checks += (check for run in collectives for check in collective_checks(run, topology, link))
    findings = [finding for log in logs for finding in log.findings]
    findings += [no_effect("link", "no log is of nccl-tests")] * bool(link and not collectives)
    if joined := {source: None for gpu in gpus if gpu.sources[1:] for source in gpu.sources}:
        message = f"{listed(list(joined))} were taken to be of one machine."
        fix = "If they are not, give them one at a time."
        findings.append(Finding(code=Code.LOG_READING, message=message, fix=fix, severity="note"))
    return LogDiagnosis(
        summary=_summary(gpus, checks, logs),
        logs=tuple(LogFile(source=e.source, formats=tuple(e.formats), **e.versions) for e in logs),
        gpus=tuple(gpus),
        checks=tuple(checks),
        xids=tuple(xids),
        collectives=tuple(collectives),
        topology=topology,
        findings=tuple(findings),
    )
