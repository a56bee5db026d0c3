"""How kernels are compiled and spread over threads.

Kernels release the GIL and run on a plain thread pool: that compiles several times faster than
numba's `parallel=True`. Callers cut work into pieces that do not depend on the number of threads,
so neither do the results.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from threading import current_thread
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from codebook.fingerprint import fingerprint

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKER = "kernel-worker"
_OPTIONS: dict[str, Any] = {
    "fastmath": True,
    "error_model": "numpy",
    "forceinline": True,
    "no_cfunc_wrapper": True,
}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}

inlined: Any = numba.njit(**_INNER)
"""Decorator for a scalar helper that only kernels call."""


def kernel(function: Any) -> Any:
    """Decorator for a compiled loop that is cached on disk.

    A kernel that another calls is inlined there. Otherwise the run that compiles would call one
    copy of it and later runs another, optimised differently, and their last bits would differ.
    """
    # Numba names the cache's files after this, so an edit to what is inlined leads to other files.
    function.__qualname__ += "_" + fingerprint(function, repr(_OPTIONS))
    return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)


def thread_count() -> int:
    """Threads to use: NUMBA_NUM_THREADS, or else the cores that this process may run on."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix=_WORKER)


if hasattr(os, "register_at_fork"):
    # A forked child has none of the pool's threads, and would wait for them for ever.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[work(item) for item in items]` on all threads. Calls made from those threads stay there."""
    items = list(items)
    if _stays_here(items):
        return [work(item) for item in items]
    return list(_pool(thread_count()).map(work, items))


def streamed(work: Callable[[Item], Result], items: Iterable[Item], most: int) -> Iterator[Result]:
    """`map(work, items)` on at most that many threads, and no further ahead than they need."""
    items, most = list(items), min(most, thread_count())
    if _stays_here(items):
        yield from map(work, items)
        return
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            # With no thread to spare, one more may wait, so that none idles behind a slow item.
            if len(running) == most + (most == thread_count()):
                yield running.popleft().result()
            running.append(_pool(thread_count()).submit(work, item))
        while running:
            yield running.popleft().result()
    finally:
        wait([future for future in running if not future.cancel()])


def _stays_here(items: list[Item]) -> bool:
    return len(items) < 2 or thread_count() == 1 or current_thread().name.startswith(_WORKER)


def in_slices(work: Callable[[slice], None], length: int, step: int) -> None:
    """Call `work` on consecutive slices that cover `0:length`, on all threads."""
    in_threads(work, (slice(start, min(start + step, length)) for start in range(0, length, step)))


def aligned_zeros(shape: tuple[int, ...]) -> NDArray[np.float32]:
    """An array that starts on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape))
    spare = np.zeros(size + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)
