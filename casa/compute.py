"""How kernels are compiled and spread over threads.

Kernels release the GIL and run on a plain thread pool: that compiles several times faster than
numba's `parallel=True`. Callers cut work into pieces that do not depend on the number of threads,
so neither do the results.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import current_thread
from typing import Any, TypeVar

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKER = "casa-kernel"
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}

kernel: Any = numba.njit(cache=True, nogil=True, forceinline=True, **_OPTIONS)
"""Decorator for a compiled loop that is cached on disk.

A kernel that another calls is inlined there. Otherwise the run that compiles would call one copy of
it and later runs another, optimised differently, and their results would differ in the last bits.
"""

inlined: Any = numba.njit(forceinline=True, **_INNER)
"""Decorator for a scalar helper that only kernels call."""


def thread_count() -> int:
    """Threads to use: NUMBA_NUM_THREADS, or else the cores that this process may run on."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), thread_name_prefix=_WORKER)


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[work(item) for item in items]` on all threads. Calls made from those threads stay there."""
    items = list(items)
    if len(items) < 2 or thread_count() == 1 or current_thread().name.startswith(_WORKER):
        return [work(item) for item in items]
    return list(_pool().map(work, items))
