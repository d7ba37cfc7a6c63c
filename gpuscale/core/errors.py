"""The errors that users are meant to read."""


class GpuscaleError(Exception):
    """A trial, check or write failed. The command line exits with status 1."""


class InputError(GpuscaleError, ValueError):
    """Bad input, or a request of which nothing can run here. Exit status 2."""


class Terminated(KeyboardInterrupt):
    """SIGTERM ends a command as Ctrl-C does, but its job must not take one for the other."""
