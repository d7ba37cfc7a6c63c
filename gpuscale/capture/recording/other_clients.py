"""Takes the tasks of a cluster's other users out of a worker's events."""

from typing import Any

from dask.utils import key_split

from gpuscale.capture.probes.fusion import name_of
from gpuscale.core.sentinels import OTHER_CLIENT


def only_ours(events: dict[str, Any], others: set[Any]) -> dict[str, Any]:
    """Of their tasks, only the times for which they held a slot stay, as stalls.

    Samples, marks and opened files are dropped later, with the tasks that they belong to.
    """
    if not others:
        return events
    ours = [task for task in events["tasks"] if task[0] not in others]
    theirs = [task for task in events["tasks"] if task[0] in others]
    numbers, names = {task[1] for task in ours}, {name_of(task[0]) for task in ours}
    groups = {key_split(name) for name in names}
    files = {file for number, file, *_ in events["opened"] if number in numbers}
    held = [(OTHER_CLIENT, start, stop, 0) for _, _, start, stop, *_ in theirs]
    begun = (row for row in events["already_running"] if row[0] in others)
    held += [(OTHER_CLIENT, start, stop, 0) for _, start, stop in begun]

    def about_ours(metric: str) -> bool:
        kind, _, rest = metric.partition("/")
        return kind != "execute" or rest.rpartition("/")[0] in groups

    return events | {
        "tasks": ours,
        "stalls": events["stalls"] + held,
        "fetches": [row for row in events["fetches"] if row[0] not in others],
        "footers": [row for row in events["footers"] if row[0] in files],
        "metrics": [row for row in events["metrics"] if about_ours(row[0])],
        "types": {kind: made_by for kind, made_by in events["types"].items() if made_by & names},
        "already_running": [row for row in events["already_running"] if row[0] not in others],
        "unfinished": [key for key in events["unfinished"] if key not in others],
    }
