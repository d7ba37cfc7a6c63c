"""`report --format perfetto`, against the events that it was made from."""

import itertools
import json
from collections import defaultdict

import pytest

import gpuscale
from tests.corpus.reading import folder, stored


def exported(name, **options):
    return json.loads(gpuscale.load(folder(name)).render("perfetto", **options))["traceEvents"]


@pytest.mark.parametrize("name", ["all_to_all", "python_threads", "script"])
def test_every_task_and_transfer_lies_on_a_named_track_and_none_overlap(name):
    events = exported(name)
    trace = stored(name).trace(gpuscale.load(folder(name)).series[0].points[-1].trial)
    names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
    tracks = defaultdict(list)
    for event in (each for each in events if each["ph"] == "X"):
        tracks[event["pid"], event["tid"]].append(event)
    for slices in tracks.values():
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(slices))
    threads = [track for track in tracks if names[track].startswith("thread")]
    assert len(threads) == trace.slots and all("CPU worker" in names[pid, 0] for pid, _ in threads)
    tasks = [event for track in threads for event in tracks[track]]
    seconds = (trace["tasks"]["stop"] - trace["tasks"]["start"]).sum()
    assert len(tasks) == len(trace["tasks"])
    assert sum(each["dur"] for each in tasks) / 1e6 == pytest.approx(seconds, rel=1e-3)
    sent, received = (
        {e["bind_id"]: e["pid"] - 1 for e in events if e.get(end)}
        for end in ("flow_out", "flow_in")
    )
    pairs = trace["transfers"][["source", "worker"]].itertuples(index=False, name=None)
    assert sorted((sent[flow], received[flow]) for flow in sent) == sorted(pairs)


def test_tasks_carry_their_line_unless_it_is_anonymized(cli):
    details = [each["args"] for each in exported("script") if each.get("cat") == "task"]
    code = next(each["code"] for each in details if "line" in each)
    anonymous = json.dumps(exported("script", anonymize=True))
    assert json.dumps(code) not in anonymous and '"key"' not in anonymous
    assert cli("report", folder("script_times_out"), "--format", "perfetto").status == 2
