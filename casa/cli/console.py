"""What the command line says about errors, warnings and progress, one line each."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from casa.errors import CasaError


def complain(message: str) -> None:
    """Print an error."""
    _say(f"error: {message}")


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


@contextmanager
def messages_on_stderr() -> Iterator[None]:
    """Print warnings, and what the `casa` logger is told, as plain lines."""
    logger, handler = logging.getLogger("casa"), _Notes()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _say(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def _say(message: str) -> None:
    line = " ".join(part.strip() for part in message.splitlines())
    typer.echo(f"casa: {line}", file=sys.stderr)
