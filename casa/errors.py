"""The errors that users are meant to read."""


class CasaError(Exception):
    """Root of every error whose message is complete without a traceback."""


class InputError(CasaError, ValueError):
    """A recording, model or option cannot be used."""
