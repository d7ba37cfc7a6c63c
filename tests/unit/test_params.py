"""A param as typed, and as the job gets it."""

import datetime
import decimal
import enum
from pathlib import Path
from typing import Literal

import pytest

from gpuscale import InputError
from gpuscale.cli.options import overrides
from gpuscale.config.spec_files import load_spec
from gpuscale.run.sweep.inputs import with_expected_params
from gpuscale.run.workloads.params import converted, expected_of


class Side(enum.Enum):
    LEFT = "left"


def job(
    path: Path,
    day: "datetime.date",
    money: decimal.Decimal,
    side: Side,
    how: Literal["01", "02"],
    count: int,
    zips: list[str],
    label: str | None,
    either: int | str,
    unknown: "NotImported",  # noqa: F821
    pause: datetime.timedelta,
    text="a",
    whole=1,
    real=0.5,
    switch=False,
    shape=(1, 2),
    **others,
):
    pass


def received(*flags, config=None):
    spec = load_spec(config, overrides({"params": flags}))
    return converted(job, with_expected_params(spec, [expected_of(job)]).params)


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        *(
            (f"text={t}", t)
            for t in ("NO", "no", "01234", "1.10", "12:30", "*.csv", "[1]", "", "null")
        ),
        *(
            (f"any={t}", t)
            for t in ("NO", "01234", "12:30", "*.csv", "a: b", "#1", "[ab]*.csv", "0x1F")
        ),
        ("version=1.10", "1.10"),
        ("any=12e3456", "12e3456"),
        ("any=0.50", 0.5),
        ("any=-3", -3),
        ("any=true", True),
        ("any=null", None),
        ("any='7'", "7"),
        ("any=[01, 2, {a: 12:30}]", ["01", 2, {"a": "12:30"}]),
        ("whole=010", 10),
        ("whole=1e6", 1_000_000),
        ("whole=0.5", 0.5),
        ("whole=64MiB", "64MiB"),
        ("real=3", 3.0),
        ("switch=0", False),
        ("switch=NO", False),
        ("shape=3,4", (3, 4)),
        ("zips=[01234, 5]", ["01234", "5"]),
        ("zips=01234", ["01234"]),
        ("label=None", None),
        ("label=1.10", "1.10"),
        ("either=auto", "auto"),
        ("unknown=5", 5),
        ("path=2026", Path("2026")),
        ("day=2026-05-01", datetime.date(2026, 5, 1)),
        ("money=1.10", decimal.Decimal("1.10")),
        ("side=left", Side.LEFT),
        ("how=01", "01"),
        ("pause=90s", datetime.timedelta(seconds=90)),
    ],
)
def test_it_has_the_type_that_the_job_expects(typed, value):
    assert repr(received(typed)) == repr({typed.partition("=")[0]: value})


@pytest.mark.parametrize(
    "typed", ["count=2.5", "whole=1,000", "real=fast", "switch=maybe", "how=03", "day=1.5.26"]
)
def test_what_cannot_have_it_is_refused_by_name_and_value(typed):
    name, _, value = typed.partition("=")
    with pytest.raises(InputError, match=f"{name} is '{value}', but"):
        received(typed)


def test_a_config_keeps_its_texts_too_and_flags_reach_into_it(tmp_path):
    (config := tmp_path / "c.yaml").write_text(
        "params: {text: 1.10, db: {zip: 01234, n: 1}, whole: 010}"
    )
    found = received("db.n=2", config=config)
    assert found == {"text": "1.10", "db": {"zip": "01234", "n": 2}, "whole": 10}


def test_two_jobs_each_get_their_own_type():
    def other(text=0):
        pass

    spec = load_spec(None, overrides({"params": ["text=007"]}))
    params = with_expected_params(spec, [expected_of(other), expected_of(job)]).params
    assert [converted(each, params) for each in (other, job)] == [{"text": 7}, {"text": "007"}]
