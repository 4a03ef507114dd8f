"""The errors that a user can cure. The command line prints them without a traceback."""


class DdlearnError(Exception):
    """Something that the user can put right. The message names the cause and the cure."""


class InputError(DdlearnError, ValueError):
    """A file, array or setting that cannot be used."""


class StoreError(DdlearnError):
    """A store that is missing, busy, out of reach, full or damaged."""


class ClusterError(DdlearnError):
    """A cluster that cannot do the work."""


class CancelledError(DdlearnError):
    """A job that was cancelled. What it had finished is kept."""
