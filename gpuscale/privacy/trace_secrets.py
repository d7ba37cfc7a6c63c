"""Keeps credentials out of a trace, where they may be in task keys, labels, paths and source."""

import pandas as pd

from gpuscale.core.trace import Trace
from gpuscale.privacy.secrets import Secrets
from gpuscale.privacy.source_secrets import redact_source

_USERS_TEXT = {
    "tasks": ("key", "group"),
    "marks": ("label",),
    "frames": ("span",),
    "operations": ("first_name",),
    "parts": ("name",),
    "arguments": ("value",),
    "opened": ("file",),
    "footers": ("file",),
    "metrics": ("name",),
    "device": ("name",),
}
"""The columns that a job's values can reach. The others hold numbers, or names from its code."""


def _column(column: pd.Series, secrets: Secrets) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        clean = {name: secrets.redact(name) for name in column.cat.categories}
        changed = any(old != new for old, new in clean.items())
        return column.map(clean).astype(str).astype("category") if changed else column
    suspect = column.str.contains("[=:]")  # There may be a million keys.
    for secret in secrets.spellings:
        suspect |= column.str.contains(secret, regex=False)
    return column.mask(suspect, column[suspect].map(secrets.redact)) if suspect.any() else column


def redact_trace(trace: Trace, secrets: Secrets) -> Trace:
    """Dask cuts a task's key short to name its group. `secrets` learns the names cut within one."""
    tables, tasks = dict(trace.tables), trace["tasks"]
    keys = _column(tasks["key"], secrets)
    changed = keys != tasks["key"]
    named = zip(tasks["group"][changed], keys[changed], strict=True)
    secrets.add({group for group, key in named if secrets.redact(group) not in key})
    for name in _USERS_TEXT.keys() & tables.keys():
        clean = {column: _column(tables[name][column], secrets) for column in _USERS_TEXT[name]}
        tables[name] = tables[name].assign(**clean)
    if len(files := trace["files"]) and secrets.known:
        texts = files["text"].map(lambda source: redact_source(source, secrets))
        tables["files"] = files.assign(text=texts.astype(files["text"].dtype))
    findings = tuple(
        each.model_copy(update={"message": secrets.redact(each.message)})
        for each in trace.info.findings
    )
    return Trace(trace.info.model_copy(update={"findings": findings}), tables)
