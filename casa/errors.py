"""The errors that users are meant to read."""


class CasaError(Exception):
    """Root of every error whose message is complete without a traceback."""


class InputError(CasaError, ValueError):
    """A recording, model or option cannot be used."""


def describe_failure(error: Exception) -> str | None:
    """The message for a failure that a user can mend, or None if it is a bug."""
    if isinstance(error, CasaError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if hasattr(error, "format_message"):  # A mistake in the command line itself.
        return str(error.format_message())
    return None
