"""The time and cost of the arithmetic, and of the all-reduce of the gradients."""

from collections.abc import Iterator

from gpuscale.capacity.sizing.results import AllReduce, Card, Figure, Shape, SizeRequest
from gpuscale.capacity.sizing.speed import WITH_RECOMPUTATION, share_of_peak
from gpuscale.core.errors import InputError

USUAL_SEQUENCE = 8192
"""A sustained speed includes the attention over so many tokens, as in the published runs."""
LINKS = {
    "100 Gbit/s network": 12.5e9,
    "PCIe 3": 16e9,
    "PCIe 4": 32e9,
    "400 Gbit/s network": 50e9,
    "PCIe 5": 64e9,
    "NVLink, V100": 300e9,
    "NVLink, A100": 600e9,
    "NVLink, H100": 900e9,
    "NVLink, B200": 1800e9,
}


def all_reduces(gradient_bytes: int) -> Iterator[AllReduce]:
    """In a ring of n, each GPU sends 2(n - 1)/n of the gradients, which tends to twice."""
    for link, rate in LINKS.items():
        seconds = 2 * gradient_bytes / rate
        one_way = seconds * (2 if link.startswith("NVLink") else 1)
        yield AllReduce(link=link, bytes_per_second=rate, seconds=seconds, one_way_seconds=one_way)


def peak_tflops(request: SizeRequest, card: Card) -> float | None:
    """8-bit training gains far less than its peak suggests, so it counts as 16-bit."""
    names = ("bf16", "fp16") if request.precision in ("bf16", "fp8") else (request.precision,)
    return next(filter(None, map(card.tflops.get, names)), None)


def _sustained(request: SizeRequest, card: Card) -> Figure | None:
    value, formula = request.sustained_tflops, "as given"
    if not value and not request.inference:
        if not (peak := peak_tflops(request, card)):
            raise InputError(
                f"The table has no {request.precision} speed for the {card.name}. Give "
                f"--sustained-tflops, or one of the precisions {', '.join(card.tflops)}."
            )
        share = share_of_peak(card, request.parameters).assumed
        share *= WITH_RECOMPUTATION if request.recompute else 1
        value, formula = share * peak, f"assumed share x dense peak = {share:.3g} x {peak:g}"
    return (
        Figure(name="sustained_tflops", value=value, unit="TFLOPS", formula=formula)
        if value
        else None
    )


def cost_figures(
    request: SizeRequest, card: Card, shape: Shape, gpus: int | None
) -> Iterator[Figure]:
    """Each is named as its field of `Sizing`. Inference has no usual speed, so it needs the user's."""
    if not request.tokens or not (speed := _sustained(request, card)):
        return
    yield speed
    flops = 2 if request.inference else 6
    hours = flops * request.parameters * request.tokens / (speed.value * 1e12) / 3600
    numbers = (
        f"{flops} x {request.parameters:.4g} x {request.tokens:.4g} / {speed.value:.4g}e12 / 3600"
    )
    words = f"{flops} x parameters x tokens / FLOPS / 3600"
    if (beyond := request.sequence - USUAL_SEQUENCE) > 0:
        # Under a causal mask, a token attends to half of the sequence on average.
        attention = 1 + shape.layers * shape.hidden * beyond / request.parameters
        words += f" x (1 + layers x hidden x (sequence - {USUAL_SEQUENCE}) / parameters)"
        hours, numbers = hours * attention, f"{numbers} x {attention:.3g}"
    formula = f"{words} = {numbers}"
    yield Figure(
        name="gpu_hours",
        value=hours,
        unit="GPU-hours",
        formula=formula.replace("e+0", "e").replace("e+", "e"),
    )
    if gpus:
        formula = f"GPU-hours / GPUs / 24 = {hours:.6g} / {gpus} / 24"
        yield Figure(name="days", value=hours / gpus / 24, unit="days", formula=formula)
    if request.price:
        formula = f"GPU-hours x price = {hours:.6g} x {request.price:g}"
        yield Figure(name="cost", value=hours * request.price, unit="dollars", formula=formula)
