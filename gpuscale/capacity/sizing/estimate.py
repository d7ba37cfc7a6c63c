"""Puts the estimates together, with what they assume."""

from collections.abc import Iterator

from gpuscale.capacity.cards import all_cards, card_called
from gpuscale.capacity.sizing.cost import (
    all_reduces,
    cost_figures,
    peak_tflops,
)
from gpuscale.capacity.sizing.memory import (
    OPTIMIZER_STATES,
    PREFILL_TOKENS,
    memory_figures,
    shape_of,
    undivided_activations,
)
from gpuscale.capacity.sizing.results import Card, Memory, Shape, Sharding, SizeRequest, Sizing
from gpuscale.capacity.sizing.sharding import COUNTS, least_gpus, shardings
from gpuscale.capacity.sizing.speed import share_of_peak
from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.finding import Finding, no_effect
from gpuscale.core.sentences import (
    option,
    sentence,
)
from gpuscale.core.units import estimated_money, gigabytes, listed, plural, rounded

USABLE_SHARE = 0.9
"""Of a card's memory. The rest is for the CUDA context, NCCL's buffers and fragmentation."""


def _usable(mebibytes: int) -> int:
    return round(USABLE_SHARE * mebibytes * 2**20)


def _assumptions(request: SizeRequest, card: Card, shape: Shape) -> Iterator[str]:
    guessed = [name for name in Shape.model_fields if getattr(request, name) is None]
    yield (
        f"The model is a dense transformer with {plural(shape.layers, 'layer')}, a hidden size of "
        f"{shape.hidden}, {plural(shape.heads, 'head')}, {plural(shape.kv_heads, 'KV head')} and a "
        f"vocabulary of {request.vocabulary:,}."
        + f" Of these, {listed([n.replace('kv_', 'KV ') for n in guessed])} are guessed."
        * bool(guessed)
    )
    yield (
        f"Each copy of it works on {plural(request.batch, 'sequence')} of {request.sequence:,} tokens "
        "at a time, and its attention keeps no matrix of scores, as with FlashAttention."
    )
    if request.inference:
        yield f"The weights are in {request.precision}; the rest is in at least 16 bits."
        yield f"Prompts are read in chunks of at most {PREFILL_TOKENS:,} tokens, as a server does."
    else:
        yield (
            f"It is trained in {request.precision}, with {OPTIMIZER_STATES[request.optimizer][1]}"
            + ", and each layer's activations are computed again" * request.recompute
            + "."
            + " 8-bit training is taken to need the memory and time of 16-bit."
            * (request.precision == "fp8")
        )
        yield "Tensor parallelism comes with sequence parallelism, which divides all activations."
    default = ", the default," * ("gpu" not in request.model_fields_set)
    yield (
        f"Of the {card.mebibytes:,} MiB of one {card.name}{default} {USABLE_SHARE:.0%} can be used. "
        "A GB is 1e9 bytes."
    )
    if request.tokens and not request.inference and not request.sustained_tflops:
        share = share_of_peak(card, request.parameters)
        runs = f"Published runs on {share.runs_on}s"
        if not share.runs_on:
            runs = f"No published run on the {card.name} is in the table; those on other cards"
        yield (
            f"The GPUs sustain {share.assumed:.0%} of their peak at any count"
            + ", of which recomputing takes a quarter" * request.recompute
            + f". {runs} come to {share.least:.0%} to {share.most:.0%}, and this is their slow end "
            "for a model of this size, so a well-tuned job can be faster. Trial runs come on top."
        )


def _findings(request: SizeRequest, card: Card, shape: Shape) -> Iterator[Finding]:
    def doubt(message: str, fix: str) -> Finding:
        return Finding(code=Code.ESTIMATE, message=message, fix=fix)

    untimed = not request.tokens or (request.inference and not request.sustained_tflops)
    reasons = {
        "optimizer recompute master_copy": "inference trains nothing" * request.inference,
        "sustained_tflops price": "no tokens were given" * (not request.tokens),
    }
    for names, why in reasons.items():
        given = (name for name in names.split() if name in request.model_fields_set)
        yield from (no_effect(name, why) for name in given if why)
    if request.tokens and untimed:
        yield doubt(
            "No time is estimated: generating is limited by memory bandwidth and by the batch.",
            sentence("Give ", option("sustained_tflops"), " from a measurement."),
        )
    if request.precision in ("bf16", "fp8") and request.precision not in card.tflops:
        yield doubt(f"The {card.name} cannot compute in {request.precision}.", "Use fp16 there.")
    peak = card.tflops.get(request.precision) or peak_tflops(request, card)
    if peak and (request.sustained_tflops or 0) > peak:
        yield doubt(
            f"{request.sustained_tflops:g} TFLOPS is above the {card.name}'s dense peak of {peak:g}.",
            "Give what one GPU sustains, without sparsity.",
        )
    dense = 12 * shape.layers * shape.hidden**2
    if request.layers and request.hidden and not 1 / 3 < dense / request.parameters < 3:
        yield doubt(
            f"A dense transformer of that shape has about {dense / 1e9:.3g}B parameters, not "
            f"{request.parameters / 1e9:.3g}B.",
            "Check the layers and the hidden size. A mixture of experts is not modelled.",
        )


def _without_sequence_parallelism(sharding: Sharding, sizing: Sizing) -> str:
    if not (size := sharding.bytes_without_sequence_parallelism):
        return ""
    fits = "still fits" if size <= sizing.usable_bytes else "does not fit"
    return f" Without sequence parallelism each needs {gigabytes(size)}, which {fits}."


def _summary(sizing: Sizing) -> str:
    request, card, choice = sizing.request, sizing.card, sizing.sharding
    work = "Inference" if request.inference else "Training"
    needs = f"Estimated: {work.lower()} needs {gigabytes(sizing.memory.total)}"
    one = f"one {card.name} ({gigabytes(sizing.usable_bytes)} usable)"
    if sizing.fits:
        text = f"{needs}, which fits {one}"
        text += f", and its MIG slice {sizing.mig_profile}." if sizing.mig_profile else "."
    elif choice:
        text = (
            f"{needs}, which does not fit {one}. It fits on {choice.gpus} with {choice.name}, at "
            f"{gigabytes(choice.bytes_per_gpu)} each.{_without_sequence_parallelism(choice, sizing)}"
        )
    else:
        text = f"{needs}, which does not fit {one}"
        text += f", nor {request.gpus} with any sharding." if (request.gpus or 1) > 1 else "."
        if least := sizing.least_gpus:
            best = next(
                s
                for s in shardings(sizing.memory, sizing.shape, least, sizing.usable_bytes)
                if s.fits
            )
            text += f" It fits on {least} with {best.name}.{_without_sequence_parallelism(best, sizing)}"
        else:
            fix = "Lower the batch or the sequence length" + ", or recompute" * (work == "Training")
            text += f" Not even {COUNTS[-1]:,} would hold it. {fix}."
    if sizing.gpu_hours:
        parts = [f"{rounded(sizing.gpu_hours)} GPU-hours"]
        if sizing.days and choice:
            parts.append(f"{rounded(sizing.days)} days on {plural(sizing.gpus or 0, 'GPU')}")
        parts += [estimated_money(sizing.cost or 0)] * bool(sizing.cost)
        text += f" The tokens take {listed(parts)}."
    return text


def estimate(request: SizeRequest) -> Sizing:
    """Raises InputError for a card that is not in the table."""
    if not (card := card_called(request.gpu)):
        names = ", ".join(each.name for each in all_cards())
        raise InputError(
            f"gpu is {request.gpu[:80]!r}, but should be one of: {names}. For another card, take "
            "one with as much memory, and give --sustained-tflops."
        )
    shape, room = shape_of(request), _usable(card.mebibytes)
    figures = list(memory_figures(request, shape))
    parts = {each.name: int(each.value) for each in figures}
    undivided = undivided_activations(request, shape)
    memory = Memory.model_validate(
        parts | {"undivided_activations": undivided, "total": sum(parts.values())}
    )
    least = least_gpus(memory, shape, room)
    gpus = request.gpus or least
    options = tuple(shardings(memory, shape, gpus or 1, room))
    choice = next((each for each in options if each.fits), None)
    costs = {each.name: each for each in cost_figures(request, card, shape, gpus)}
    slices = [name for name, size in list(card.mig.items())[:-1] if memory.total <= _usable(size)]
    sizing = Sizing.model_validate(
        dict.fromkeys(("sustained_tflops", "gpu_hours", "days", "cost"))
        | {name: figure.value for name, figure in costs.items()}
        | {
            "summary": "",
            "request": request,
            "card": card,
            "shape": shape,
            "memory": memory,
            "usable_bytes": room,
            "fits": memory.total <= room,
            "gpus": gpus,
            "least_gpus": least,
            "sharding": choice,
            "shardings": options,
            "mig_profile": next(iter(slices), None),
            "all_reduce": all_reduces(memory.gradients) if memory.gradients else (),
            "figures": (*figures, *costs.values()),
            "assumptions": _assumptions(request, card, shape),
            "findings": _findings(request, card, shape),
        }
    )
    return sizing.model_copy(update={"summary": _summary(sizing)})
