"""`explain` on look-alikes of PyTorch profiler traces."""

import gzip
import json
from pathlib import Path

import pytest

import gpuscale
from gpuscale.capture import profiler_traces
from tests.helpers import HOSTILE, codes

EPOCH = 1_700_000_000_000_000
NCCL = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"


def event(category, name, start, stop, **details):
    times = {"ts": EPOCH + start * 1000, "dur": (stop - start) * 1000}
    return {"ph": "X", "cat": category, "name": name, "pid": 0, **times, "args": details}


def trace(rank=0, arrives=400):
    """One second: 300 ms of kernels, then NCCL until 700 ms, and 100 ms of copying."""
    events = [
        {"ph": "M", "name": "process_name", "pid": "Spans", "args": {"name": "}, {"}},
        event("cpu_op", "aten::mm", -5000, 9000, dims=[{"a": 1}, {"b": 2}]),
        event("kernel", "void at::native::gemm<float>(float*)", 0, 300, device=rank),
        event("kernel", NCCL, arrives, 700, device=rank),
        event("cuda_runtime", "cudaMalloc", 700, 850),
        event("cuda_sync", "Stream Sync", 0, 1000, device=rank),
        event("gpu_memcpy", "Memcpy DtoH (Device -> Pinned)", 900, 1000, device=rank, bytes=64),
    ]
    return {"schemaVersion": 1, "traceEvents": events, "distributedInfo": {"rank": rank}}


def saved(name, content, encoding="utf-8", **layout):
    raw = json.dumps(content, **layout).encode(encoding)
    Path(name).write_bytes(gzip.compress(raw) if name.lower().endswith(".gz") else raw)
    return name


def shares(time):
    return time.seconds, time.kernel, time.communication, time.copy, time.idle


def test_one_rank_gives_its_shares_kernels_copies_and_reasons():
    result = gpuscale.explain(saved("rank0.json.gz", trace()))
    time = result.gpu_time
    assert time.source == "trace" and shares(time) == pytest.approx((1, 0.3, 0.3, 0.1, 0.3))
    assert {each.name for each in time.kernels} == {"at::native::gemm", NCCL.partition("(")[0]}
    assert (time.copies[0].kind, time.copies[0].pinned_bytes) == ("to-host", 64)
    reasons = {each.cause: round(each.seconds, 3) for each in time.reasons}
    assert reasons == {"collective": 0.3, "allocation": 0.15, "starved": 0.15, "host_device": 0.1}
    assert codes(result) == {"profiler_trace"} and result.remedies == ()
    assert result.render().startswith("The GPU ran kernels for 30% of 1.00 s")


def test_ranks_are_one_run_in_which_the_early_one_waits(cli):
    files = saved("b.json", trace(1, arrives=650)), saved("a.json", trace(0, arrives=300))
    time = json.loads(cli("explain", *files, "--format", "json").out)["gpu_time"]
    assert [gpu["waiting_seconds"] for gpu in time["gpus"]] == pytest.approx([0.35, 0])
    assert [gpu["rank"] for gpu in time["gpus"]] == [0, 1]
    assert time["communication"] == pytest.approx(0.225)
    exported = json.loads(cli("explain", *files, "--format", "perfetto").out)["traceEvents"]
    processes = [each["args"]["name"] for each in exported if each["name"] == "process_name"]
    assert [name.partition(": ")[2] for name in processes] == ["GPU 1", "GPU 2"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("TRACE.JSON.GZ", {"indent": 2}),
        ("trace.txt", {"separators": (",", ":")}),
        ("trace.json", {"encoding": "utf-16", "sort_keys": True}),
        ("trace.json", {"encoding": "utf-8-sig"}),
    ],
)
@pytest.mark.parametrize("block", [37, 200, 2**20])
def test_neither_its_spelling_nor_where_it_is_cut_into_pieces_matters(
    name, options, block, monkeypatch
):
    monkeypatch.setattr(profiler_traces, "BLOCK", block)
    time = gpuscale.explain(saved(name, trace(), **options)).gpu_time
    assert shares(time) == pytest.approx((1, 0.3, 0.3, 0.1, 0.3))


def test_newer_traces_count_from_a_base_time_and_older_ones_have_other_categories():
    new, old = trace(0), trace(1)
    new["baseTimeNanoseconds"] = EPOCH * 1000
    for each in new["traceEvents"][1:]:
        each["ts"] -= EPOCH - 0.25
    for each in old["traceEvents"][1:]:
        each["cat"] = {"kernel": "Kernel", "gpu_memcpy": "Memcpy"}.get(each["cat"], each["cat"])
        each["ts"] = str(each["ts"])
    result = gpuscale.explain(saved("new.json", new), saved("old.json", old))
    assert result.seconds == pytest.approx(1, abs=1e-5)
    assert shares(result.gpu_time) == pytest.approx((1, 0.3, 0.3, 0.1, 0.3))


def test_one_process_on_two_gpus_gives_two():
    both = trace(0)
    both["traceEvents"] += trace(1)["traceEvents"]
    assert len(gpuscale.explain(saved("both.json", both)).gpu_time.gpus) == 2


def later(content):
    for each in content["traceEvents"][1:]:
        each["ts"] += 5_000_000
    return content


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ([{"traceEvents": [event("cpu_op", "aten::mm", 0, 1)]}], "ProfilerActivity.CUDA"),
        ([{"series": []}], "not a PyTorch profiler trace"),
        ([[event("kernel", "k", 0, 1)]], "not a PyTorch profiler trace"),
        ([{"traceEvents": [event("kernel", "k", 1, 0)]}], "has the duration -1000"),
        ([{"traceEvents": [event("kernel", "k", 1, 1)]}], "take no time"),
        ([{"traceEvents": [event("kernel", 7, 0, 1)]}], "damaged"),
        ([{"traceEvents": [event("kernel", "k", n, n + 1) for n in (0, -1.7e12)]}], "ts is 0"),
        ([trace(0), trace(0)], "both of rank 0"),
        ([trace(0), later(trace(1))], "0.json ends before 1.json begins"),
    ],
)
def test_what_cannot_be_explained_is_refused_with_the_reason(contents, words):
    with pytest.raises(gpuscale.InputError, match=words):
        gpuscale.explain(*(saved(f"{n}.json", each) for n, each in enumerate(contents)))


@pytest.mark.parametrize("name", ["cut.json", "cut.json.gz"])
def test_a_file_that_was_cut_off_is_refused(name):
    path = Path(saved(name, trace()))
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(gpuscale.InputError, match="damaged or cut off"):
        gpuscale.explain(path)


def test_a_trace_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(profiler_traces, "BLOCK", 200)
    monkeypatch.setattr(profiler_traces, "MAX_CHARACTERS", 400)
    with pytest.raises(gpuscale.InputError, match="larger than the limit"):
        gpuscale.explain(saved("large.json", trace()))


def test_a_kernels_name_stays_text_and_an_anonymous_copy_has_none():
    content = trace()
    content["traceEvents"][2]["name"] = "tesla_" + HOSTILE.replace("<", "&<", 1) + "<img src=y"
    result = gpuscale.explain(saved("rank.json", content))
    assert "<img" not in result.render("html") and "\x1b" not in result.render()
    for form in ("text", "json", "html", "perfetto"):
        assert "tesla" in result.render(form) and "tesla" not in result.render(form, anonymize=True)
    assert json.loads(result.render("json", anonymize=True))["gpu_time"]["source"] == "trace"
