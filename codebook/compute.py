"""Compiled loops and the threads that run them.

Work is cut into pieces that do not depend on the number of threads, so neither do the results.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}
kernel = numba.njit(cache=True, nogil=True, **_OPTIONS)


def in_slices(work: Callable[[slice], None], length: int, step: int) -> None:
    """Call `work` on consecutive slices that cover `0:length`, on all threads."""
    pieces = [slice(start, min(start + step, length)) for start in range(0, length, step)]
    if len(pieces) == 1:
        return work(pieces[0])
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:  # type: ignore[attr-defined]
        list(pool.map(work, pieces))


def aligned_zeros(shape: tuple[int, ...]) -> NDArray[np.float32]:
    """An array that starts on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape))
    spare = np.zeros(size + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)
