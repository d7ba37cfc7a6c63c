import pytest

from gpuscale import InputError
from gpuscale.config.spec_files import load_spec
from gpuscale.core.spec import Spec
from gpuscale.privacy.secrets import redact

CONFIG = "# Café\nworkers: 4, 1\ntimeout: 2m\nparams:\n  rate: 1e-3\n  n: 010\n"


def loaded(tmp_path, content, **overrides):
    (path := tmp_path / "c.yaml").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return load_spec(path, overrides)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_config_saved_on_windows(tmp_path, encoding):
    spec = loaded(tmp_path, CONFIG.replace("\n", "\r\n").encode(encoding), params={"m": 2})
    assert (spec.workers, spec.timeout) == ((1, 4), 120)
    assert spec.params == {"rate": 0.001, "n": 10, "m": 2}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["Zürich", "données", "año", "€", "plain"])
def test_a_short_config_keeps_its_letters(tmp_path, encoding, name):
    assert loaded(tmp_path, f"params: {{city: {name}}}\n".encode(encoding)).params == {"city": name}


def test_values_are_read_as_yaml_1_2_but_for_switches(tmp_path):
    text = "check_answers: yes\ngpu: {rmm_pool_size: off}\nparams:\n"
    text += "  {day: 2026-01-02, at: 12:30, country: NO, cache: no, fast: On, said: 'no'}"
    spec = loaded(tmp_path, text)
    assert spec.check_answers and spec.gpu.rmm_pool_size is None
    assert list(spec.params.values()) == ["2026-01-02", "12:30", "NO", False, True, "no"]


def test_paths_are_found_beside_the_config(tmp_path):
    (tmp_path / "study/data/raw").mkdir(parents=True)
    assert loaded(tmp_path / "study", "data: data\\raw").data == str(tmp_path / "study/data/raw")


def test_shipped_configs():
    bare, quick = Spec(), load_spec("quick", {})
    assert quick.model_copy(update={"workload": ()}) == bare and quick.workload == bare.workloads
    assert load_spec("configs/nvlink-8gpu.yaml", {"repeats": "2"}).repeats == 2
    assert load_spec("weak", {}).scaling == "weak"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("wrokers: 2", "unknown key 'wrokers'; did you mean 'workers'"),
        ("cluster: {tls: {ca: a.pem}}", "did you mean 'cluster.tls.ca_file'"),
        ("cluster: {tls: true}", "keys ca_file, cert and key"),
        ("rmm-pool-size: 1GB", "did you mean 'gpu.rmm_pool_size'"),
        ("repeats: yes", "repeats is True"),
        ("transport: [tcp, ib]", "'ib', but should be 'tcp', 'ucx' or 'nvlink'"),
        ("repeats: 1\nrepeats: 2", "line 2: the key 'repeats' is given twice"),
        ("gpu:\n\tdevices: 0", "not tabs"),
        ('data: "C:\\data\\x"', "single quotes"),
        ("# nothing", "is empty"),
        ("- a", "key: value"),
        ("a: !!python/object/apply:os.getpid []", "constructor"),
        ("params: " + "[" * 5000, "32 levels"),
        ("params: &a {b: *a}", "too complex"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30)),
            "20000 values",
        ),
        ("#" * 2**21, "too large"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_are_named(tmp_path, text, words):
    with pytest.raises(InputError) as error:
        loaded(tmp_path, text)
    assert words in str(error.value)


def test_secrets_are_redacted_and_the_rest_kept():
    kept = {"keys": 10, "max_tokens": 5, "url": "s3://bucket/a@b"}
    secret = {"password": "x9", "url2": "s3://me:x9@host", "argv": ["--param", "API_KEY=x9"]}
    result = redact(kept | secret | {"signed": "https://host/f?sig=x9"})
    assert "x9" not in str(result) and kept.items() <= result.items()


@pytest.mark.parametrize("typed", ["--day '1 May' -n 5", "['--day', 1 May, -n, 5]"])
def test_a_config_names_a_script_beside_it_and_its_arguments(tmp_path, typed):
    (folder := tmp_path / "jobs").mkdir()
    (folder / "etl.py").touch()
    (folder / "c.yaml").write_text(f"script: etl.py\nscript_args: {typed}\nsetup: etl.py:load\n")
    spec = load_spec(folder / "c.yaml", {})
    assert (spec.script, spec.setup) == (f"{folder}/etl.py", f"{folder}/etl.py:load")
    assert (spec.script_args, spec.workloads) == (("--day", "1 May", "-n", "5"), ())


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["sweep", "--script", "missing.py"], "There is no script"),
        (["sweep", "--script", "broken.py"], "not valid Python"),
        (["sweep", "--script", "broken.py:run"], "--workload"),
        (["sweep", "broken.py"], "--script broken.py"),
        (["sweep", "--", "--rows", "5"], "Give --script"),
        (["sweep", "--set", "script_args=[1.10]"], "quote"),
        (["sweep", "--setup", "load"], "FILE.py:FUNC"),
        (["run", "cells.ipynb"], "%%gpuscale"),
        (["run", "--out", "broken.py/run", "empty.py"], "not a writable folder"),
    ],
)
def test_a_script_that_cannot_run_is_refused_with_the_fix(cli, tmp_path, arguments, said):
    (tmp_path / "broken.py").write_text("def (")
    (tmp_path / "empty.py").touch()
    result = cli(*arguments)
    assert result.status == 2 and said in result.err
