"""Remedies: rules from a trial's evidence to a change, and the choice among them."""

from gpuscale.remedies.ranking import advise, remedies
from gpuscale.remedies.rule import RunContext

__all__ = ["RunContext", "advise", "remedies"]
