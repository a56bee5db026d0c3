"""Keeping the warnings of one separation, for its page, while others may run beside it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

subject: ContextVar[str] = ContextVar("subject", default="")
"""In a batch, the input that messages are about."""

_LOGGER = logging.getLogger("casa")
_messages: ContextVar[list[str] | None] = ContextVar("messages", default=None)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Yield a list that fills with the warnings that are logged in this context."""
    messages: list[str] = []
    _LOGGER.addHandler(_COLLECTOR)
    token = _messages.set(messages)
    try:
        yield messages
    finally:
        _messages.reset(token)


class _Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if (messages := _messages.get()) is not None:
            messages.append(record.getMessage())
        # Python prints a warning that finds no handler. This one must not count as a handler.
        handlers = _LOGGER.handlers + logging.root.handlers * _LOGGER.propagate
        if logging.lastResort and handlers == [self]:
            logging.lastResort.handle(record)


_COLLECTOR = _Collector(logging.WARNING)
