"""The sentence with which a plan opens, and the job files for its choice."""

import os
import re
import shlex
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import gpuscale
from gpuscale.capacity.cost.catalogue import load_catalogue
from gpuscale.capacity.cost.ranking import plan_cost
from gpuscale.capacity.cost.results import Measurement, Needs
from gpuscale.cli.main import cli as commands
from gpuscale.cli.options import overrides
from gpuscale.core.spec import Spec
from tests.corpus.reading import folder
from tests.helpers import STORED_RUN, execute

TABLE = "gpus,seconds\n1,3600\n2,1900\n4,1000\n16,400\n"


def made_up(slowest=500, **needs):
    """Invented times on A10Gs, of which that on 8 is a prediction."""
    common = {
        "source": "job",
        "device": "NVIDIA A10G",
        "gpu_memory_bytes": 23028 * 2**20,
        "transport": "tcp",
    }
    times = ((1, 3600, None), (4, 900, None), (8, 450, (400, slowest)))
    sizes = [
        Measurement(workers=n, seconds=s, throughput=3600 / s, range_seconds=ends, **common)
        for n, s, ends in times
    ]
    return plan_cost(sizes, load_catalogue(), Needs(**needs))


def test_one_sentence_has_the_choice_its_time_and_cost_and_the_next_best():
    plan = made_up()
    assert plan.summary.startswith(
        "Rent g5.xlarge and run 1 GPU worker, as in job: 60.0 min and $1.01, from a measured time; "
        "the next best, g5.12xlarge with 4 workers, at 15.0 min and $1.42, costs more. "
    )
    assert [p.workers for p in plan.points] == [1, 4] and [p.workers for p in plan.predicted] == [8]
    assert made_up(deadline="20m").recommendation.endswith(
        "the cheaper choice, g5.xlarge with 1 worker, at 60.0 min and $1.01, is past the deadline."
    )
    assert made_up(memory="50GB").choice.instance == "g5.12xlarge"


def test_a_prediction_is_marked_and_must_meet_the_limits_at_its_slow_end():
    plan = made_up(deadline="10m")
    assert "run 8 GPU workers, as in job: a predicted 7.5 min (6.7 min to 8.3 min)" in plan.summary
    assert plan.choice.high_cost == pytest.approx(16.288 * 500 / 3600)
    assert "predicted, not measured" in plan.warnings[-1]
    risky = made_up(slowest=700, deadline="10m")
    assert (
        risky.choice is None and "past the deadline at the slow end of its range" in risky.summary
    )
    assert made_up(budget=2.1).choice.workers == 4 and made_up(budget=2.3).choice.workers == 8


def test_a_runs_unmeasured_sizes_are_predicted_as_predict_does():
    plan = gpuscale.plan(STORED_RUN, price=1)
    (series,) = gpuscale.predict(STORED_RUN, [4, 16, 32]).series
    assert [(p.workers, p.seconds, p.high_seconds) for p in plan.predicted] == [
        (p.workers, p.seconds, p.high) for p in series.points
    ]
    assert "Predicted, not measured" in plan.render() and "1 CPU worker," in plan.recommendation
    assert not gpuscale.plan(STORED_RUN, price=1, measured_only=True).predicted
    assert not gpuscale.plan(folder("crashes_at_4"), price=1).predicted


def test_a_gap_within_the_deviations_is_said_to_be():
    for deviation, noisy in ((1, False), (9, True)):
        Path("t.csv").write_text(f"gpus,time_mean,time_std\n1,100,{deviation}\n2,52,1")
        assert ("within the noise" in gpuscale.plan("t.csv", price=1).recommendation) == noisy


def test_cpu_times_never_ask_for_a_gpu(cli):
    assert "no choice" in cli("plan", STORED_RUN, "--emit", "slurm").err
    for kind in ("slurm", "kubernetes"):
        flags = ("plan", STORED_RUN, "--price", 1, "--emit", kind)
        assert not re.search("gres|nvidia", (emitted := cli(*flags)).out) and emitted.status == 0
        assert "say nothing of GPU" in cli(*flags, "--device", "gpu").err


def test_a_slurm_script_asks_for_the_choice(cli):
    Path("t.csv").write_text(TABLE)
    for deadline, words in (
        ("20m", "nodes=1 gpu:4 time=0-00:35:00"),
        ("8m", "nodes=2 gpu:8 time=0-00:20:00"),
    ):
        emitted = cli(
            "plan", "t.csv", "--price", 2, "--deadline", deadline, "--emit", "slurm", "-o", "job.sh"
        )
        script = Path("job.sh").read_text()
        assert all(word in script for word in words.split()) and "--command" in emitted.err
        assert ("--host 127.0.0.1" in script) == ("nodes=1" in words)
        assert execute(["bash", "-n", "job.sh"]).returncode == 0


def test_the_measured_job_and_its_text_reach_the_sweep_unchanged():
    params = {
        "country": "NO",
        "zip": "01234",
        "n": 3,
        "a": [1, "2"],
        "q": "'$(touch x)'\n#SBATCH -N9",
    }
    run = gpuscale.load(STORED_RUN)
    plan = gpuscale.plan(run, price=1)
    ((label, (info, series)),) = plan._origins.items()
    spec = info.spec.model_copy(update={"params": params, "threads": 2, "data": "my rows"})
    series = series.model_copy(update={"parameters": tuple(params)})
    plan._origins = {label: (info.model_copy(update={"spec": spec}), series)}
    Path("job.sh").write_text("gpuscale() { printf '%s\\0' \"$@\"; }\n" + plan.job_file())
    name, *words = execute(["bash", "job.sh"]).stdout.split("\0")[:-1]
    flags = commands.commands[name].make_context(name, words).params
    again = Spec.model_validate(overrides({k: v for k, v in flags.items() if v is not False}))
    assert (again.params, again.threads, again.data) == (params, 2, "my rows")
    assert again.workload == spec.workload and again.workers == (1,) and not Path("x").exists()


def closed(schema):
    """Kubernetes drops a key that its schema lacks, so here one is an error."""
    if isinstance(schema, dict):
        schema = {key: closed(value) for key, value in schema.items()}
        is_object = schema.get("type") == "object" and "properties" in schema
        return {"additionalProperties": False} | schema if is_object else schema
    return schema


def test_a_dask_job_fits_the_operators_schema():
    import jsonschema
    import yaml

    operator = os.environ.get("GPUSCALE_DASK_OPERATOR") or pytest.skip(
        "needs dask-kubernetes unpacked"
    )
    text = next(Path(operator).rglob("crds/daskjob.yaml")).read_text()
    schema = yaml.load(text, yaml.CSafeLoader)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    validator = jsonschema.Draft4Validator(closed(schema["properties"]["spec"]))
    Path("t.csv").write_text(TABLE)
    plans = (
        gpuscale.plan(folder("gpu_kernels"), deadline="1h"),
        gpuscale.plan(STORED_RUN, price=1),
    )
    for plan in (*plans, gpuscale.plan("t.csv", price=2, deadline="8m")):
        validator.validate(spec := yaml.safe_load(plan.job_file("kubernetes", image="no"))["spec"])
    spec["cluster"]["spec"]["worker"]["replica"] = 1
    assert not validator.is_valid(spec)


def test_a_dask_job_asks_for_the_choice():
    Path("t.csv").write_text(TABLE)
    plan = gpuscale.plan("t.csv", price=2, deadline="8m")
    job = YAML().load(plan.job_file("kubernetes", command="echo $(date) $$ $HOME"))
    cluster, (client,) = job["spec"]["cluster"]["spec"], job["spec"]["job"]["spec"]["containers"]
    (worker,) = cluster["worker"]["spec"]["containers"]
    assert (cluster["worker"]["replicas"], worker["resources"]["limits"]) == (
        2,
        {"nvidia.com/gpu": "8"},
    )
    assert (
        cluster["scheduler"]["service"]["selector"]["dask.org/cluster-name"]
        == job["metadata"]["name"]
    )
    assert "wait_for_workers(16" in client["args"][2]
    assert shlex.split(client["args"][2].replace("$$", "$"))[-3:] == ["$(date)", "$$", "$HOME"]


def planned(text, **needs):
    Path("t.csv").write_text(text.replace(" / ", "\n"))
    return gpuscale.plan("t.csv", **needs)


@pytest.mark.parametrize(
    "header", ["total cost", "cost", "Cost ($)", "cost per run", "$/job", "job_cost", "cost_total"]
)
def test_the_cost_of_a_run_is_not_taken_for_that_of_an_hour(header):
    plan = planned(f"gpus,time,{header} / 1,8h,$16 / 2,4.5h,$18 / 4,2.5h,$20", deadline="5h")
    assert (plan.choice.workers, plan.choice.total_cost) == (2, pytest.approx(18))
    assert any("whole run" in each for each in plan.warnings)


@pytest.mark.parametrize(
    "table",
    [
        "gpus,time,cost per hour / 1,8h,16 / 2,4.5h,18",
        "gpus,time,total cost/h / 1,8h,16 / 2,4.5h,18",
        "gpus,time,hourly cost / 1,8h,16 / 2,4.5h,18",
        "gpus,time,cost / 1,8h,9 / 2,4.5h,18",
        "gpus,time,total cost,price / 1,8h,72,9 / 2,4.5h,81,18",
    ],
)
def test_the_cost_of_an_hour_stays_so(table):
    assert planned(table).points[1].cost_per_hour == 18


def test_repeats_have_their_own_costs_and_a_cost_needs_its_time():
    plan = planned("gpus,time,total cost / 1,60m,2 / 1,62m,2.07 / 1,58m,1.93 / 2,36m,2.4")
    assert [p.cost_per_hour for p in plan.points] == pytest.approx([2, 4])
    with pytest.raises(gpuscale.InputError, match="needs its time"):
        planned("gpus,throughput,cost per run / 1,10,2 / 2,18,3")


def test_a_total_cost_that_gives_no_price_is_left_unused():
    for table in (
        "throughput,total cost / 1,10,2 / 2,18,3",
        "time,total cost / 1,9,0.00 / 2,5,0.01",
    ):
        assert "not used: total cost" in " ".join(planned(f"gpus,{table}").warnings)


def test_nodes_count_all_their_gpus():
    plan = planned("nodes,gpus per node,time (min) / 1,8,100 / 2,8,55", price=2, deadline="1h")
    assert (plan.choice.workers, plan.choice.total_cost) == (16, pytest.approx(32 * 55 / 60))
    assert "--nodes=2\n" in plan.job_file() and "gpu:8\n" in plan.job_file()


def test_a_job_file_keeps_the_plans_warnings(cli):
    Path("t.csv").write_text("nodes,seconds\n1,100\n2,55")
    emitted = cli("plan", "t.csv", "--price", 2, "--emit", "slurm", "--device", "gpu")
    assert "'nodes' was taken" in emitted.err and "# 'nodes' was taken" in emitted.out
    pods = gpuscale.plan(STORED_RUN, price=1).job_file("kubernetes", image="mine")
    assert "this machine's paths" in pods


@pytest.mark.parametrize(
    ("limits", "workers"),
    [({"budget": 5}, 1), ({"deadline": "1h"}, 8), ({"budget": 15, "deadline": "2h"}, 4)],
)
def test_the_nearest_choice_overruns_the_limits_least(limits, workers):
    plan = planned("gpus,time / 1,8h / 2,4h 20m / 4,2h30m / 8,1h40m", price=2, **limits)
    assert f"the nearest, {workers} worker" in plan.recommendation


def test_machines_of_one_table_are_ranked_but_jobs_are_not():
    rows = "gpus,time (min),$/h / A100,1,100,2 / A100,2,55,4 / H100,1,45,4 / H100,2,25,8"
    for header in ("gpu type", "GPU", "instance"):
        sentence = planned(f"{header},{rows}", deadline="1h").recommendation
        assert "run 1 worker, as in h100: 45.0 min and $3.00" in sentence
    with pytest.raises(gpuscale.InputError, match="--where"):
        planned(f"model,{rows}", deadline="1h")


def test_a_gpu_column_of_names_is_no_count():
    with pytest.raises(gpuscale.InputError, match="--column workers=count"):
        planned("GPU,count,time (min) / A100,1,100 / A100,2,55")


def test_the_chart_and_the_table_tell_small_throughputs_apart():
    planned("gpus,time (min),$/h / 1,100,2 / 2,55,4").save("plan.html")
    assert Path("plan.html").read_text().count(">0.273<") == 2
