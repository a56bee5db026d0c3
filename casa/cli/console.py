"""What the command line says about errors, warnings and progress, one line each."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from casa.separation.notes import subject


def complain(message: str) -> None:
    """Print an error."""
    _say(f"error: {message}")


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
        about, message = subject.get(), record.getMessage()
        message = message if about in message else f"{about}: {message}"
        _say(("warning: " if record.levelno >= logging.WARNING else "") + message)


def _say(message: str) -> None:
    line = " ".join(part.strip() for part in message.splitlines())
    typer.echo(f"casa: {line}", file=sys.stderr)
