"""What a sweep is asked to do. The field names are the config keys."""

import math
import re
import shlex
from typing import Annotated, Any, Literal, Self

from dask.utils import parse_bytes, parse_timedelta
from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator

from gpuscale.core.base import Settings
from gpuscale.core.errors import InputError
from gpuscale.core.typed import plain

MAX_WORKERS = 1024
MAX_DATA_SCALE = 1e6
_RATE = re.compile(
    r"(\d{0,20}\.?\d{1,20}(?:e\+?\d\d?)?) *([kmgt]i?)?(b|be|bits?|bytes?)? *(ps|/ *s(?:ec)?)?",
    re.IGNORECASE,
)


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value if isinstance(value, list | tuple | range) else [value]


def _one_or_many(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _arguments(value: Any) -> Any:
    if isinstance(value, str):
        return shlex.split(value)
    if any(isinstance(each, bool | float | dict | None) for each in _one_or_many(value)):
        raise ValueError("should be text: quote arguments such as 1.10, true or null")
    return list(map(str, _one_or_many(value)))


def _not_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _seconds(value: Any) -> float:
    try:
        seconds = float(parse_timedelta(_not_bool(value)))
    except (ValueError, KeyError, TypeError, IndexError, OverflowError):
        seconds = math.nan
    if not 0 < seconds < 1e7:
        raise ValueError("should be a positive duration, such as 90s, 10m or 1h")
    return seconds


def _size(value: Any) -> int:
    try:
        size = int(parse_bytes(_not_bool(value)))
    except (ValueError, AttributeError, TypeError, OverflowError):
        size = 0
    if size < 1024:
        raise ValueError("should be a size of at least 1KiB, such as 256MiB or 4GB")
    return size


def as_size(value: Any, name: str) -> int:
    try:
        return _size(value)
    except ValueError as error:
        raise InputError(f"{name} is {value!r}, but {error}.") from None


def as_rate(value: str | float, name: str) -> float:
    """Bytes a second, from 10GB/s, 25Gbit/s, 25Gbps or a large number. A small b means bits."""
    found, rate = _RATE.fullmatch(str(value).strip()), 0.0
    if found:
        number, prefix, unit, per_second = found.groups("")
        rate = float(parse_bytes(f"{number}{prefix}B"))
        # Network people say 25G for bits, and those who type no capitals write gb for bytes.
        careless = prefix.islower() and unit == "b" and per_second.lower() != "ps"
        if careless or (rate and not unit and (prefix or rate < 1e4)):
            amount = f"{number}{prefix.capitalize() or 'G'}"
            raise InputError(
                f"{name} is {value!r}, which may be bits or bytes. "
                f"Write {amount}bit/s or {amount}B/s."
            )
        rate /= 8 if unit == "b" or unit.lower().startswith(("bit", "be")) else 1
    if rate < 1024:
        raise InputError(f"{name} is {value!r}, but should be like 10GB/s or 25Gbit/s.")
    return rate


def _size_or_share(value: Any) -> float | int:
    try:
        if 0 < float(_not_bool(value)) <= 1:
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    return _size(value)


def _pool_size(value: Any) -> float | int | None:
    if str(value).strip().lower() in ("off", "false", "no", "none", "0", "0.0"):
        return None
    try:
        return _size_or_share(value)
    except ValueError:
        raise ValueError("should be a size such as 12GiB, a share such as 0.85, or off") from None


def _factor(value: Any) -> float:
    try:
        factor = float(str(_not_bool(value)).strip().rstrip("xX\N{MULTIPLICATION SIGN}"))
    except ValueError:
        factor = math.nan
    if not 1 / MAX_DATA_SCALE <= factor <= MAX_DATA_SCALE:
        raise ValueError("should be a factor such as 10 or 2.5, of at most a million either way")
    return factor


def _amount(value: Any) -> float:
    """A number, or a size."""
    try:
        amount = float(_not_bool(value))
    except ValueError:
        amount = _size(value)
    if not 0 < amount < math.inf:
        raise ValueError("should be above 0")
    return amount


def _unique(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(values))


Count = Annotated[int, BeforeValidator(_not_bool), Field(ge=1)]
Duration = Annotated[float, BeforeValidator(_seconds)]
Pause = Annotated[float, BeforeValidator(lambda v: 0.0 if v in (0, "0", "0s") else _seconds(v))]
Size = Annotated[int, BeforeValidator(_size)]
SizeOrShare = Annotated[int | float, BeforeValidator(_size_or_share)]
DataScale = Annotated[float, BeforeValidator(_factor)]
DataSizes = Annotated[
    tuple[Annotated[float, BeforeValidator(_amount)], ...], BeforeValidator(_listed)
]
Transport = Literal["tcp", "ucx", "nvlink"]
Names = Annotated[tuple[str, ...], BeforeValidator(_one_or_many), AfterValidator(_unique)]
WorkerCounts = Annotated[
    tuple[Annotated[Count, Field(le=MAX_WORKERS)], ...],
    BeforeValidator(_listed),
    AfterValidator(lambda counts: tuple(sorted(set(counts)))),
    Field(min_length=1),
]


class GpuOptions(Settings):
    devices: Annotated[
        tuple[Annotated[str, BeforeValidator(str)], ...], BeforeValidator(_listed)
    ] = ()
    rmm_pool_size: Annotated[int | float | None, BeforeValidator(_pool_size)] = 0.85
    device_memory_limit: SizeOrShare = 0.7
    cudf_spill: bool = False


class UcxOptions(Settings):
    shared_memory: bool = False
    infiniband: bool = False


class TlsFiles(Settings):
    ca_file: str
    cert: str
    key: str | None = None
    """Not needed if the certificate's file holds the key too."""


def _tls_files(value: Any) -> Any:
    if not isinstance(value, dict | TlsFiles | None):
        raise ValueError("should have the keys ca_file, cert and key")
    return value


class ClusterOptions(Settings):
    address: str | None = None
    scheduler_file: str | None = None
    class_path: str | None = Field(default=None, alias="class")
    options: dict[str, Any] = {}
    start_timeout: Duration = 300.0
    tls: Annotated[TlsFiles | None, BeforeValidator(_tls_files)] = None

    @property
    def existing(self) -> bool:
        return bool(self.address or self.scheduler_file)

    @property
    def local(self) -> bool:
        return not (self.existing or self.class_path)

    @model_validator(mode="after")
    def _one_source(self) -> "ClusterOptions":
        if sum(map(bool, (self.address, self.scheduler_file, self.class_path))) > 1:
            raise ValueError("give only one of address, scheduler_file and class")
        if self.options and not self.class_path:
            raise ValueError("options are the arguments of a cluster class; name it in class")
        if self.tls and not self.existing:
            raise ValueError("tls is for a running cluster; give its address or scheduler_file")
        return self


class Criteria(Settings):
    min_efficiency: Annotated[float, Field(gt=0, le=1)] | None = None
    max_spread: Annotated[float, Field(gt=0)] | None = None
    max_slowdown: Annotated[float, Field(ge=1)] | None = None
    baseline: str | None = None

    @model_validator(mode="after")
    def _paired(self) -> "Criteria":
        if (self.max_slowdown is None) != (self.baseline is None):
            raise ValueError("max_slowdown and baseline (a stored run) go together")
        return self


class Spec(Settings):
    workload: Names = ()
    script: str | None = None
    module: str | None = None
    own: Annotated[tuple[str, ...], BeforeValidator(_listed), AfterValidator(_unique)] = ()
    """Installed packages whose lines count as the user's."""
    script_args: Annotated[tuple[str, ...], BeforeValidator(_arguments)] = ()
    setup: str | None = None
    before_each: str | None = None
    repeat_writes: bool = False
    data: str | None = None
    dataset: Names = ()
    params: dict[str, Any] = {}
    workers: WorkerCounts = (1, 2, 4, 8)
    workers_per_gpu: Annotated[Count, Field(le=64)] = 1
    """Above 1, the sweep is a rehearsal."""
    device: Literal["auto", "gpu", "cpu"] = "auto"
    transport: Annotated[
        tuple[Transport, ...],
        BeforeValidator(_listed),
        AfterValidator(_unique),
        Field(min_length=1),
    ] = ("tcp",)
    scaling: Literal["strong", "weak"] = "strong"
    repeats: Annotated[Count, Field(le=10_000)] = 4
    max_repeats: Annotated[Count, Field(le=10_000)] | None = None
    """A worker count that is noisy, or behind a close verdict, gets further repeats up to this."""
    budget: Duration | None = None
    warmup: Annotated[int, BeforeValidator(_not_bool), Field(ge=0, le=100)] = 1
    rounds: Count = 2
    timeout: Duration = 1800.0
    threads: Annotated[Count, Field(le=1024)] = 1
    memory_limit: Size | None = None
    shuffle: Literal["auto", "p2p", "tasks"] = "auto"
    page_cache: Literal["warm", "cold"] = "warm"
    data_check: Literal["quick", "full"] = "quick"
    time_unsynced: bool = False
    performance_report: bool = False
    ignore_checks: bool = False
    expose_ucx: bool = False
    check_answers: bool = False
    share_clusters: bool = False
    dashboard: str = "127.0.0.1:8787"
    out: str | None = None
    note: Annotated[str, Field(max_length=2000)] | None = None
    """The user's own words, shown at the top of the report."""
    gpu: GpuOptions = GpuOptions()
    ucx: UcxOptions = UcxOptions()
    cluster: ClusterOptions = ClusterOptions()
    criteria: Criteria = Criteria()
    _typed: dict[str, Any] = PrivateAttr({})

    @model_validator(mode="wrap")
    @classmethod
    def _keep_texts(cls, values: Any, build: Any) -> "Spec":
        if not isinstance(values, dict):
            return build(values)
        spec = build(plain(values))
        spec._typed = dict(values.get("params") or {})
        return spec

    @model_validator(mode="after")
    def _repeats_in_order(self) -> "Spec":
        if self.max_repeats and self.max_repeats < self.repeats:
            raise ValueError(f"max_repeats ({self.max_repeats}) is below repeats ({self.repeats})")
        return self

    @model_validator(mode="after")
    def _one_program(self) -> "Spec":
        if self.script and self.module:
            raise ValueError("give either script or module, not both")
        return self

    @model_validator(mode="after")
    def _rehearsable(self) -> "Spec":
        if self.workers_per_gpu > 1 and self.criteria.min_efficiency:
            raise ValueError("workers that share a GPU have no efficiency; drop min_efficiency")
        return self

    @property
    def program(self) -> str | None:
        """The script or the module, if the job is a whole program."""
        return self.script or self.module

    @property
    def params_as_typed(self) -> dict[str, Any]:
        """`params`, with a Typed in place of each value that came from a flag or a file."""
        return {name: self._typed.get(name, value) for name, value in self.params.items()}

    def with_params(self, params: dict[str, Any]) -> Self:
        spec = self.model_copy(update={"params": params})
        spec._typed = {}
        return spec

    @property
    def workloads(self) -> tuple[str, ...]:
        """The workloads to run, with the default filled in."""
        if self.program:
            return self.workload
        return self.workload or (("scan",) if self.data else ("groupby", "matmul"))


class BuiltinParams(Settings):
    """The `params` that built-in workloads take."""

    partition_size: Size | None = None
    files_per_partition: Count = 1
    split_out: Count = 1
    steps: Count = 10


Positive = Annotated[float, Field(gt=0)]


class Price(Settings):
    """Of one worker for an hour, in dollars."""

    price: Positive | None
