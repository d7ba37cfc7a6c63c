"""The ways to divide a model among GPUs, least intrusive first."""

from collections.abc import Iterator

from gpuscale.capacity.sizing.results import Memory, Shape, Sharding
from gpuscale.core.units import listed

TENSOR_DEGREES = (2, 4, 8)
"""Tensor parallelism talks in every layer, so it stays within one machine. It divides the heads."""
COUNTS = tuple(2**power for power in range(15))
"""The numbers of GPUs that are tried for the least."""


def _sharding(
    memory: Memory,
    shape: Shape,
    gpus: int,
    room: int,
    zero: int = 0,
    tensor: int = 1,
    stages: int = 1,
) -> Sharding:
    """A pipeline's first stage holds as many batches as there are stages, so in training it saves
    no activations. ZeRO-3 gathers one layer at a time. Only whole KV heads can be divided.
    Training adds sequence parallelism to tensor parallelism, and a server does not.
    """
    training = memory.gradients is not None
    by_sequence = training and tensor > 1
    whole = memory.undivided_activations * (tensor > 1 and not training)
    copies, parts = gpus // (tensor * stages), tensor * stages
    held = {
        "weights": (memory.weights, parts * (copies if zero >= 3 else 1)),
        "gradients": (memory.gradients, parts * (copies if zero >= 2 else 1)),
        "optimizer and master": (
            (memory.optimizer or 0) + (memory.master_weights or 0),
            parts * (copies if zero >= 1 else 1),
        ),
        "activations": (memory.activations - whole, tensor),
        "undivided activations": (whole, 1),
        "KV cache": (memory.kv_cache, min(tensor, shape.kv_heads) * stages),
        "one layer": (
            (memory.weights + (memory.gradients or 0)) / shape.layers * (zero == 3),
            tensor,
        ),
    }
    total = round(sum(size / among for size, among in held.values() if size))
    without = total + round(memory.undivided_activations * (1 - 1 / tensor))
    names = [f"tensor parallel {tensor}"] * (tensor > 1) + ["sequence parallelism"] * by_sequence
    names += [f"pipeline {stages}"] * (stages > 1)
    return Sharding(
        name=listed(names + [f"ZeRO stage {zero}"] * bool(zero)) or "no sharding",
        gpus=gpus,
        zero_stage=zero,
        tensor_parallel=tensor,
        pipeline_parallel=stages,
        bytes_per_gpu=total,
        bytes_without_sequence_parallelism=without if by_sequence else None,
        fits=total <= room,
        formula=" + ".join(
            name + f"/{among}" * (among > 1) for name, (size, among) in held.items() if size
        ),
    )


def shardings(memory: Memory, shape: Shape, gpus: int, room: int) -> Iterator[Sharding]:
    """`room` is the usable bytes of one GPU."""
    training = memory.gradients is not None
    degrees = [tensor for tensor in TENSOR_DEGREES if gpus % tensor == shape.heads % tensor == 0]
    for zero in range(4 if training and gpus > 1 else 1):
        yield _sharding(memory, shape, gpus, room, zero)
    for tensor in degrees:
        for zero in (1, 3) if training and gpus > tensor else (0,):
            yield _sharding(memory, shape, gpus, room, zero, tensor)
    tensor = max(degrees, default=1)
    for stages in range(2, min(gpus // tensor, shape.layers) + 1):
        if gpus % (tensor * stages) == 0:
            zero = int(training and gpus > tensor * stages)
            yield _sharding(memory, shape, gpus, room, zero, tensor, stages)


def least_gpus(memory: Memory, shape: Shape, room: int) -> int | None:
    """A power of two. None if even the most do not help."""
    fitting = (n for n in COUNTS if any(each.fits for each in shardings(memory, shape, n, room)))
    return next(fitting, None)
