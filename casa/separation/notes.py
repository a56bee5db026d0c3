"""Keeping the warnings of one separation, for its page."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import get_ident

_LOGGER = logging.getLogger("casa")


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Yield a list that fills with the warnings that this thread, or a worker of casa's, logs."""
    collector = _Collector()
    _LOGGER.addHandler(collector)
    try:
        yield collector.messages
    finally:
        _LOGGER.removeHandler(collector)


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        self._thread = get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread != self._thread and not str(record.threadName).startswith("casa-"):
            return
        self.messages.append(record.getMessage())
        # Python prints a warning that finds no handler. This one must not count as a handler.
        handlers = _LOGGER.handlers + logging.root.handlers * _LOGGER.propagate
        if logging.lastResort and all(isinstance(handler, _Collector) for handler in handlers):
            logging.lastResort.handle(record)
