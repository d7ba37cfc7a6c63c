"""Remedies: detectors measure a trial, a table says what to advise, and the ranking chooses."""

from gpuscale.remedies.problem import RunContext
from gpuscale.remedies.ranking import remedies

__all__ = ["RunContext", "remedies"]
