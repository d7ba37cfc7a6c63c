"""Judges a run of nccl-tests against what its links allow."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from gpuscale.capacity.cards import card_called
from gpuscale.capacity.logs.results import Collective
from gpuscale.capacity.sizing.results import Card
from gpuscale.core.finding import Check
from gpuscale.core.hardware import Topology
from gpuscale.core.sentences import (
    option,
    sentence,
)
from gpuscale.core.units import plural

LARGE_MESSAGE = 2**27
"""Below this many bytes, latency holds the bandwidth down: eight A100s reach 86% of their peak here."""
OF_A_DIRECT_LINK, OF_PCIE = 0.5, 0.2
"""The least share of the link's rate that is healthy. Eight sound A100s reach 0.78 of NVLink's."""
SLOW_IN_A_MACHINE = OF_PCIE * 16e9
"""No sound link inside a machine is slower: this is the healthy share of PCIe 3."""
ABOVE_ANY_LINK = 1e13
"""Over ten times the rate of the fastest card in the table."""
LOOK_AT_NCCL = "Run it with NCCL_DEBUG=INFO to see the route that NCCL took"


class _Limit(NamedTuple):
    bytes_per_second: float
    """In one direction, as the bus bandwidth counts."""
    link: str
    healthy_share: float
    fix: str
    doubtful_above: float = math.inf
    """A rate that is too low for this link, but healthy on another that the machine may have."""


def _nvlink(run: Collective, card: Card, topology: Topology) -> _Limit:
    """Through a switch two GPUs have all their links. With none, a GPU's are divided among its peers."""
    rate, peers = (card.nvlink or 0) / 2, (run.ranks or 0) - 1
    fix = f"{LOOK_AT_NCCL}, and check nvidia-smi nvlink -s and that NCCL_P2P_DISABLE is unset."
    cells = (topology.links[a][b] for a, b in topology.pairs)
    if links := [int(cell[2:]) for cell in cells if cell.startswith("NV")]:
        share = min(1, peers * min(links) / card.nvlink_links)
        return _Limit(rate * share, "NVLink", OF_A_DIRECT_LINK, fix)
    divided = OF_A_DIRECT_LINK * rate * peers / card.nvlink_peers
    link = "NVLink" + " through an NVSwitch" * (peers < card.nvlink_peers)
    return _Limit(rate, link, OF_A_DIRECT_LINK, fix, divided)


def _limit(run: Collective, topology: Topology, link: float | None) -> _Limit | str:
    """Or else why it is not known."""
    if link:
        return _Limit(link, "the given link", OF_A_DIRECT_LINK, f"{LOOK_AT_NCCL}.")
    if not run.ranks:
        return sentence(
            "the log does not list its GPUs, so give their link's rate with ", option("link")
        )
    if run.hosts != 1:
        return sentence(
            "the log does not give the network's rate, so give a host's, as in ",
            option("link", "400Gbit/s"),
        )
    if not (card := card_called(run.gpu or "")):
        return sentence(
            "the card is not in the table, so give its link's rate with ", option("link")
        )
    unjoined = topology.gpus > 1 and len(topology.pairs_without_nvlink) == len(topology.pairs)
    if card.nvlink and not unjoined:
        return _nvlink(run, card, topology)
    fix = f"{LOOK_AT_NCCL}. Without peer-to-peer access the data goes through the host's memory."
    return _Limit(card.pcie_bytes_per_second, f"PCIe {card.pcie}", OF_PCIE, fix)


def _speed(run: Collective, topology: Topology, link: float | None) -> Check:
    name = f"{(run.operation or 'collective').replace('_', '-')} bandwidth"
    expected, peak = "a bus bandwidth near the rate of its links", run.peak_bytes_per_second
    if peak is None:
        return Check.judging(name, None, expected, f"{run.source} has no result rows", "")
    observed = f"{peak / 1e9:.3g} GB/s at most" + f" on {plural(run.ranks or 0, 'GPU')}" * bool(
        run.ranks
    )
    limit = _limit(run, topology, link)
    large = max(run.bytes_per_second) >= LARGE_MESSAGE
    if peak > ABOVE_ANY_LINK:
        limit = "no link is so fast, so the log was not read correctly"
    elif run.ranks == 1:
        limit = "one GPU uses no link"
    elif run.operation != "all_reduce":
        limit = "only an all-reduce is judged"
    elif (
        isinstance(limit, str) and large and (run.hosts or 1) == 1 and 0 < peak < SLOW_IN_A_MACHINE
    ):
        expected = f"at least {SLOW_IN_A_MACHINE / 1e9:.3g} GB/s, if the GPUs are in one machine"
        return Check.judging(
            name, False, expected, sentence(observed, "; ", limit), f"{LOOK_AT_NCCL}."
        )
    if isinstance(limit, str):
        return Check.judging(name, None, expected, sentence(observed, "; ", limit), "")
    least = limit.healthy_share * limit.bytes_per_second
    expected = (
        f"at least {least / 1e9:.3g} GB/s, of the {limit.bytes_per_second / 1e9:.3g} GB/s that "
        f"{limit.link} allows each way"
    )
    if peak < least and not large:
        fix = "Its messages are too small to fill a link. Run it again with -e 1G."
        return Check.judging(name, None, expected, observed, fix)
    if limit.doubtful_above <= peak < least:
        fix = (
            "On a board with no switch this rate is healthy. The output of nvidia-smi topo -m "
            "says which this is: add it to the logs."
        )
        return Check.judging(name, False, expected, observed, fix)
    return Check.judging(
        name, peak >= least, expected, observed, limit.fix, limit.healthy_share > OF_PCIE
    )


def collective_checks(run: Collective, topology: Topology, link: float | None) -> Iterator[Check]:
    """`link` is the user's word on the slowest link, in bytes a second."""
    yield _speed(run, topology, link)
    if run.wrong_values:
        fix = "Data was corrupted between the GPUs. Do not use this machine."
        yield Check.judging(
            "collective results", False, "0 wrong", f"{run.wrong_values} wrong", fix, True
        )
