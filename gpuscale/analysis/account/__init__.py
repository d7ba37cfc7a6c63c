"""The account: every slot-second of a trial goes to exactly one cause. docs/method.md has the rules."""

from gpuscale.analysis.account.trial import Account, account

__all__ = ["Account", "account"]
