"""Signs of life during long work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock

_showing = Lock()


@contextmanager
def progress_bar(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield `advance(amount)`. The bar shows only on a terminal, and not inside another bar."""
    if not (sys.stderr and sys.stderr.isatty() and _showing.acquire(blocking=False)):
        yield lambda amount: None
        return
    try:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, refresh_per_second=5) as bar:
            task = bar.add_task(escape(label), total=total)
            yield lambda amount: bar.advance(task, amount)
    finally:
        _showing.release()


@cache
def announce_compiling() -> None:
    """From now on, say so the first time that numba compiles instead of loading from its cache."""
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, started: event.Event) -> None:
            if not self.said and started.data["dispatcher"].stats.cache_path:
                self.said = True
                print(
                    "casa: Compiling. This happens once, and takes under a minute.", file=sys.stderr
                )

        def on_end(self, ended: event.Event) -> None:
            pass

    event.register("numba:compile", Announcer())
