"""Estimated speeds of cards, from which default sizes are chosen. None of them was measured."""

from collections.abc import Sequence
from typing import NamedTuple

from gpuscale.core.hardware import Gpu


class Speeds(NamedTuple):
    """For one card, per second. `read` is a guess; the others are rounded from data sheets."""

    flops: float
    """In float64, with tensor cores where they take it."""
    memory: float
    read: float
    """Decoded bytes of Parquet, from the page cache to the device."""
    nvlink: float = 50e9
    """To one peer, one way."""


T4 = Speeds(0.25e12, 300e9, 1.5e9)
BY_CAPABILITY = {
    (7, 0): Speeds(7e12, 900e9, 2e9),  # V100
    (7, 5): T4,
    (8, 0): Speeds(19e12, 1600e9, 3e9, 300e9),  # A100
    (8, 6): Speeds(0.5e12, 600e9, 2.5e9),  # A10
    (8, 9): Speeds(0.5e12, 300e9, 2.5e9),  # L4
    (9, 0): Speeds(60e12, 3300e9, 5e9, 450e9),  # H100
    (10, 0): Speeds(37e12, 8000e9, 5e9, 900e9),  # B200
    (10, 3): Speeds(1.2e12, 8000e9, 5e9, 900e9),  # B300
    (12, 0): Speeds(1e12, 1000e9, 5e9),  # RTX 50 and RTX PRO
}
SMALLEST_MIG_SHARE = 1 / 7


def _of_card(gpu: Gpu) -> Speeds:
    """An unknown card counts as the slowest: a short trial is warned of, and wastes little."""
    card = BY_CAPABILITY.get(gpu.compute_capability or (0, 0), T4)
    if not gpu.mig_devices:
        return card
    least = min(size or 0 for size in gpu.mig_devices.values())
    share = least / gpu.memory_bytes if least and gpu.memory_bytes else SMALLEST_MIG_SHARE
    return Speeds(card.flops * share, card.memory * share, max(card.read * share, T4.read))


def slowest(gpus: Sequence[Gpu]) -> Speeds:
    return Speeds(*map(min, zip(*map(_of_card, gpus), strict=True)))
