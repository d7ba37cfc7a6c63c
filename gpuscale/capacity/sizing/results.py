"""What `size` takes and gives. All of it is estimated from formulas."""

import math
import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from gpuscale.capacity.cost.results import Dollars
from gpuscale.core.base import Record, Settings
from gpuscale.core.finding import Flagged
from gpuscale.core.spec import Positive

_MULTIPLES = {"k|thousand": 1e3, "m|million": 1e6, "b|bn|g|billion": 1e9, "t|trillion": 1e12, "": 1}
_AMOUNT = re.compile(r"(\d{1,3}(?:([,_ ])\d{3})(?:\2\d{3})*|\d*[.,]?\d+(?:e\+?\d\d?)?) ?([a-z]*)")
_PRECISIONS = {"bfloat16": "bf16", "16": "bf16", "float16": "fp16", "half": "fp16"}
_PRECISIONS |= {"float32": "fp32", "32": "fp32", "8": "int8", "4": "int4", "float8": "fp8"}
_OPTIMIZERS = {
    "adamw": "adam",
    "adamw8": "adam8",
    "sgdmomentum": "momentum",
}
BYTES = {"fp32": 4, "tf32": 4, "bf16": 2, "fp16": 2, "fp8": 1, "int8": 1, "int4": 0.5}


def _amount(value: Any) -> int:
    found = _AMOUNT.fullmatch(str(value).strip().lower()[:40])
    factor = found and next((n for k, n in _MULTIPLES.items() if re.fullmatch(k, found[3])), None)
    if not found or not factor:
        raise ValueError("should be a number, such as 4096, 350M, 7B or 1.4T")
    if found[2] and found[3] and found[1].count(",") == 1:
        raise ValueError("should be written without the comma, which may mean two things")
    digits = found[1].replace(found[2], "") if found[2] else found[1].replace(",", ".")
    if not math.isclose(amount := float(digits) * factor, round(amount), rel_tol=1e-12):
        raise ValueError("should be a whole number, or have a suffix as in 1.5B")
    return round(amount)


def _length(value: Any) -> int:
    """A context of 8k is 8,192 tokens."""
    return (
        _amount(value) * 1024 // 1000
        if str(value).strip().lower().endswith("k")
        else _amount(value)
    )


def _spelled(aliases: dict[str, str]) -> BeforeValidator:
    def usual(value: Any) -> str:
        name = re.sub(r"[-_ ]|bits?$", "", str(value).lower())
        return aliases.get(name, name)

    return BeforeValidator(usual)


Amount = Annotated[int, BeforeValidator(_amount), Field(ge=1, le=10**16)]
Small = Annotated[int, BeforeValidator(_amount), Field(ge=1, le=10**6)]


class SizeRequest(Settings):
    parameters: Amount
    tokens: Amount | None = None
    precision: Annotated[
        Literal["bf16", "fp16", "tf32", "fp32", "fp8", "int8", "int4"], _spelled(_PRECISIONS)
    ] = "bf16"
    optimizer: Annotated[Literal["adam", "adam8", "momentum", "sgd"], _spelled(_OPTIMIZERS)] = (
        "adam"
    )
    batch: Small = 1
    """Sequences at a time, on each copy of the model."""
    sequence: Annotated[int, BeforeValidator(_length), Field(ge=1, le=10**8)] = 2048
    gpu: Annotated[str, BeforeValidator(str)] = "H100"
    gpus: Small | None = None
    sustained_tflops: Annotated[Positive, Field(ge=1e-3, le=1e6)] | None = None
    price: Dollars | None = None
    inference: bool = False
    recompute: bool = False
    master_copy: bool = True
    layers: Small | None = None
    hidden: Small | None = None
    heads: Small | None = None
    kv_heads: Small | None = None
    vocabulary: Amount = 32_000

    @model_validator(mode="after")
    def _consistent(self) -> "SizeRequest":
        for name in ("parameters", "tokens"):
            if (count := getattr(self, name) or 1000) < 1000:
                raise ValueError(f"{name} is only {count}; for billions, write {count}B")
        if self.precision.startswith("int") and not self.inference:
            raise ValueError(
                f"{self.precision} is for inference; add --inference, or train in bf16"
            )
        return self


class Card(Record):
    """A row of `capacity/cards.yaml`, which explains the fields."""

    name: str
    gigabytes: int
    mebibytes: int
    tflops: dict[str, float]
    pcie: int
    nvlink: float | None = None
    nvlink_links: int = 18
    nvlink_peers: int = 3
    mig: dict[str, int] = {}
    sources: tuple[str, ...]

    @property
    def pcie_bytes_per_second(self) -> float:
        """Of 16 lanes, in one direction."""
        return 2e9 * 2**self.pcie


class PublishedRun(Record):
    name: str
    gpu: str
    parameters: Amount
    tokens: Amount
    gpu_hours: float
    recompute: bool = False


class Shape(Record):
    layers: int
    hidden: int
    heads: int
    kv_heads: int


class Figure(Record):
    name: str
    value: float
    unit: str
    formula: str
    """In words, and then with the numbers put in."""


class Memory(Record):
    """Bytes of one whole copy of the model. What the job does not hold is None."""

    weights: int
    gradients: int | None = None
    optimizer: int | None = None
    master_weights: int | None = None
    activations: int
    undivided_activations: int = 0
    """The part of those that tensor parallelism divides only together with sequence parallelism."""
    kv_cache: int | None = None
    total: int


class Sharding(Record):
    name: str
    gpus: int
    zero_stage: int = 0
    tensor_parallel: int = 1
    pipeline_parallel: int = 1
    bytes_per_gpu: int
    bytes_without_sequence_parallelism: int | None = None
    """Given where `bytes_per_gpu` assumes it: in training, with tensor parallelism."""
    fits: bool
    formula: str


class AllReduce(Record):
    link: str
    bytes_per_second: float
    """As its maker quotes it: for NVLink that is the sum of both directions."""
    seconds: float
    one_way_seconds: float
    """At the rate of one direction, which is what a GPU can send at."""


class Sizing(Flagged):
    estimate: Literal[True] = True
    summary: str
    request: SizeRequest
    card: Card
    shape: Shape
    memory: Memory
    usable_bytes: int
    """Of one card."""
    fits: bool
    """Whether it fits one card with no sharding."""
    gpus: int | None
    """Those asked for, or else `least_gpus`."""
    least_gpus: int | None
    sharding: Sharding | None
    """The least that fits on `gpus`. None if none does."""
    shardings: tuple[Sharding, ...]
    mig_profile: str | None
    all_reduce: tuple[AllReduce, ...]
    sustained_tflops: float | None
    gpu_hours: float | None
    days: float | None
    cost: float | None
    figures: tuple[Figure, ...]
    assumptions: tuple[str, ...]
