"""The one error that the commands report without a traceback."""


class SourceError(Exception):
    """A fault in the teacher's own notebooks, which no student should pay for."""
