"""The metrics, the dashboard and the alerts, with a real Prometheus and node exporter."""

import contextlib
import json
import re
import subprocess
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

import gpuscale
from tests import gpu_logs
from tests.corpus.reading import folder
from tests.helpers import JOBS, ROOT, STORED_RUN, execute, free_port, need_program, wait_until

pytestmark = pytest.mark.slow

ALERTS = ROOT / "monitoring/alerts.yml"
DASHBOARD = json.loads((ROOT / "monitoring/grafana-dashboard.json").read_text())


@contextlib.contextmanager
def serving(program, *flags):
    address = f"127.0.0.1:{free_port()}"
    with subprocess.Popen([program, f"--web.listen-address={address}", *flags]) as process:
        try:
            yield address
        finally:
            process.kill()


def lint(text):
    result = execute([need_program("promtool"), "check", "metrics"], input=text)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_query_of_the_dashboard_has_an_answer_in_prometheus(cli):
    programs = need_program("prometheus"), need_program("prometheus-node-exporter", "node_exporter")
    assert cli("report", STORED_RUN, "-o", "metrics/job.prom").status == 0
    old = gpu_logs.exporter(heat=9223372036854775794)
    new = gpu_logs.exporter_4_9(heat=9223372036854775794).replace("node1", "node2")
    Path("metrics/dcgm.prom").write_text(re.sub("#.*\n", "", old + new))
    only_files = ["--collector.disable-defaults", "--collector.textfile"]
    with (
        gpuscale.live(f"{JOBS}:even", device="cpu", dashboard="127.0.0.1:0", metrics=0) as session,
        serving(programs[1], *only_files, "--collector.textfile.directory=metrics") as exporter,
    ):
        assert session.metrics_link.startswith("http://127.0.0.1:")
        lint(urlopen(session.wait(1).metrics_link).read().decode())
        targets = {"targets": [exporter, session.metrics_link.split("/")[2]]}
        config = {"global": {"scrape_interval": "1s"}, "rule_files": [str(ALERTS)]}
        config["scrape_configs"] = [{"job_name": "all", "static_configs": [targets]}]
        Path("prometheus.yml").write_text(json.dumps(config))
        with serving(
            programs[0], "--config.file=prometheus.yml", "--storage.tsdb.path=data"
        ) as server:

            def results(query):
                answer = urlopen(f"http://{server}/api/v1/query?{urlencode({'query': query})}")
                return json.load(answer)["data"]["result"]

            def ask(query):
                with contextlib.suppress(OSError):
                    return [float(each["value"][1]) for each in results(query)]

            wait_until(lambda: ask("up") == [1, 1])
            for panel in DASHBOARD["panels"]:
                query = (
                    panel["targets"][0]["expr"].replace("$workload", ".*").replace("$host", ".*")
                )
                assert max(ask(query)) < 1e10, query
                if "DCGM" in query:
                    expr = panel["targets"][0]["expr"]
                    before, since = (ask(expr.replace("$host", h)) for h in ("node1", "node2"))
                    assert before == since and 2 * len(before) == len(ask(query)), query
            _, workload, host = DASHBOARD["templating"]["list"]
            metric, label = workload["query"].removeprefix("label_values(")[:-1].split(", ")
            assert ask(f'{metric}{{{label}!=""}}')
            hosts = results(host["query"].removeprefix("query_result"))
            labels = " ".join(f'{k}="{v}"' for each in hosts for k, v in each["metric"].items())
            assert sorted(re.findall(host["regex"].strip("/"), labels)) == ["node1", "node2"]
            point = gpuscale.load(STORED_RUN).series[0].points[-1]
            assert ask('gpuscale_efficiency_ratio{workers="8"}') == [point.efficiency]
            assert ask('sum(gpuscale_lost_seconds{workers="8"})') == [
                pytest.approx(point.lost_seconds)
            ]
            lost = "sum(gpuscale_lost_seconds{mode='live'}) / sum(gpuscale_duration_seconds{mode='live'})"
            assert ask(f"{lost} + sum(gpuscale_efficiency_ratio{{mode='live'}})") == [
                pytest.approx(1)
            ]
    with pytest.raises(OSError, match="refused"):
        urlopen(session.metrics_link)


def test_failed_unsound_and_hostile_runs_give_valid_metrics(hostile_run):
    runs = [
        gpuscale.load(folder(name))
        for name in ("crashes_at_4", "gpu_shared_and_false_nvlink", "gpu_kernels")
    ]
    crashed, unsound, stand_in, hostile = (run.render("prometheus") for run in (*runs, hostile_run))
    for text in (crashed, unsound, stand_in, hostile):
        lint(text)
    assert [line.split("{")[0] for line in crashed.splitlines() if 'workers="4"' in line] == [
        "gpuscale_failed"
    ]
    assert re.search(r'gpuscale_unsound{.*workers="2".*} 1', unsound)
    assert not re.search(r'gpuscale_(lost|efficiency).*workers="2"', unsound)
    assert 'device="stand-in"' in stand_in and 'device="gpu"' not in stand_in


CASES = {
    "DaskJobFailed": ("gpuscale_failed", 1, 0),
    "DaskJobScalesBadly": ("gpuscale_efficiency_ratio", 0.3, 0.9),
    "GpuTooHot": ("DCGM_FI_DEV_GPU_TEMP", 90, 9.2e18),
    "GpuIdle": ("DCGM_FI_DEV_GPU_UTIL", 0, 80),
    "GpuMemoryNearlyFull": ("DCGM_FI_DEV_FB_USED", 99_000, 9.2e18),
    "GpuXidError": ("DCGM_FI_DEV_XID_ERRORS", 79, 9.2e18),
    "GpuMemoryFault": ("DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", 2, 9.2e18),
}
SINCE_4_9 = {
    "GpuTooHot": ("DCGM_FI_DEV_GPU_TEMP_CELSIUS", 90, 9.2e18),
    "GpuIdle": ("DCGM_FI_DEV_GPU_UTIL_RATIO", 0.01, 0.8),
    "GpuMemoryNearlyFull": ("DCGM_FI_DEV_FB_USED_BYTES", 80 * 10**9, 9.2e18),
    "GpuXidError": ("DCGM_FI_DEV_XID_ERROR", 79, 9.2e18),
    "GpuMemoryFault": ("DCGM_FI_DEV_ROW_REMAP_FAILED", 1, 0),
}


@pytest.mark.parametrize(
    ("cases", "free", "host"),
    [
        (CASES, "DCGM_FI_DEV_FB_FREE", "Hostname"),
        (CASES | SINCE_4_9, "DCGM_FI_DEV_FB_FREE_BYTES", "hostname"),
    ],
    ids=["dcgm-exporter 4.8", "dcgm-exporter 4.9"],
)
def test_each_alert_fires_on_its_fault_and_not_on_a_sound_or_blank_value(cases, free, host):
    def series(metric, case, values, more=""):
        return {"series": f'{metric}{{case="{case}",gpu="0",{host}="n1"{more}}}', "values": values}

    inputs = [series(free, case, "1000x400") for case in ("bad", "good")]
    for metric, bad, good in cases.values():
        inputs += [series(metric, "bad", f"{bad}x400"), series(metric, "good", f"{good:.1f}x400")]
    for case, later in (("bad", 13), ("good", 11)):
        inputs.append(
            series("gpuscale_duration_seconds", case, f"10x250 {later}x100", ',mode="sweep"')
        )
    names = [line.split()[-1] for line in ALERTS.read_text().splitlines() if "- alert:" in line]
    firing = [{"labels": f'{{alertname="{name}",case="bad"}}', "value": 1} for name in names]
    query = 'count by (alertname, case) (ALERTS{alertstate="firing"})'
    check = {"expr": query, "eval_time": "26h", "exp_samples": firing}
    test = {"interval": "5m", "input_series": inputs, "promql_expr_test": [check]}
    hot = {
        "exp_labels": {"case": "bad", "gpu": "0", host: "n1", "severity": "critical"},
        "exp_annotations": {"summary": "GPU 0 of n1 is at 90 C."},
    }
    test["alert_rule_test"] = [{"eval_time": "1h", "alertname": "GpuTooHot", "exp_alerts": [hot]}]
    Path("test.yml").write_text(
        json.dumps({"rule_files": [str(ALERTS)], "evaluation_interval": "5m", "tests": [test]})
    )
    result = execute([need_program("promtool"), "test", "rules", "test.yml"])
    assert result.returncode == 0 and len(names) == 8, result.stdout + result.stderr


def test_a_bad_address_for_metrics_is_refused_before_a_cluster_starts(cli):
    assert "a port, or HOST:PORT" in cli("live", "--metrics", "soon").err
