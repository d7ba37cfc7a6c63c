"""How long work tells of its progress."""


class Progress:
    """Silent. Subclasses show it."""

    def begin(self, trials: int) -> None:
        pass

    def extend(self, trials: int) -> None:
        """There are so many more than was thought, or fewer if it is negative."""

    def note(self, message: str) -> None:
        pass

    def advance(self, message: str, trials: int = 1) -> None:
        pass

    def within(self, message: str) -> None:
        """How far the running trial is."""

    def end(self) -> None:
        pass
