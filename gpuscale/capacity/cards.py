"""The table of cards, and which of them a name means."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from gpuscale.capacity.sizing.results import Card, PublishedRun
from gpuscale.config.settings import read_mapping

_SAYS_NOTHING = re.compile(r"NVIDIA|TESLA|GEFORCE|RTX|SXM\d?|HBM\w*|GPU")


@cache
def _table() -> dict[str, Any]:
    return read_mapping(Path(__file__).with_name("cards.yaml"), "table of cards")


def published_runs() -> list[PublishedRun]:
    return list(map(PublishedRun.model_validate, _table()["runs"]))


@cache
def all_cards() -> tuple[Card, ...]:
    table = _table()
    return tuple(
        Card.model_validate(card | {"sources": [table["sources"][key] for key in card["sources"]]})
        for card in table["cards"]
    )


def _words(name: str) -> set[str]:
    text = re.sub(r"(?<![A-Z\d])(\d{2,3}) ?(GB?|GIB)?\b", r"\1GB", name[:200].upper())
    words = re.findall("[A-Z0-9]+", text.replace("RTX", "RTX "))
    return {word for word in words if not _SAYS_NOTHING.fullmatch(word)}


def card_called(name: str) -> Card | None:
    """By a short name such as `a100-40gb`, or by nvidia-smi's. An H200 NVL is no H200."""
    words = _words(name)
    for card in all_cards():
        size = {f"{card.gigabytes}GB"}
        if words - size == _words(card.name) - size:
            return card
    return None
