"""Savings that a process of our own can make, and a library inside someone else's should not.

Starting up is a large part of separating a short recording.
"""

import atexit
import gc
import os
import signal
from collections.abc import Sequence
from typing import Any

_OUR_PACKAGES = ("casa", "codebook", "hrtf", "vmp_backend")
_TESTED_NUMBA = ("0.68.",)


def prepare_process(args: Sequence[str]) -> None:
    """Call once, before anything heavy is imported."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Tidy up as after Ctrl-C.
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    atexit.register(gc.freeze)  # Spares the collector a last walk through all of them.
    if args[0] in ("separate", "demo") and not {"-h", "--help"} & set(args):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads spin while they wait.
        _load_kernels_without_compiler()


def _load_kernels_without_compiler() -> None:
    """Let numba load our cached kernels without first importing its compiler and scipy.linalg.

    They need only its runtime. On a cache miss the compiler sets itself up as usual. This reaches
    into numba, so other people's functions, and versions not tried, are left alone.
    """
    import numba

    if not numba.__version__.startswith(_TESTED_NUMBA):
        return

    from numba.core import environment
    from numba.core.caching import Cache
    from numba.core.runtime import rtsys

    load_with_compiler, rebuild = Cache.load_overload, environment._rebuild_env

    def rebuild_without_import(modname: str, consts: Any, env_name: str) -> Any:
        """Numba's built-ins name the module that they came from, but never use its globals."""
        return rebuild("numba" if modname.startswith("numba.") else modname, consts, env_name)

    def load(cache: Any, signature: Any, context: Any) -> Any:
        if cache._py_func.__module__.partition(".")[0] not in _OUR_PACKAGES:
            return load_with_compiler(cache, signature, context)
        rtsys.initialize(context)
        environment._rebuild_env = rebuild_without_import  # Numba holds its compiler lock here.
        try:
            with cache._guard_against_spurious_io_errors():
                return cache._load_overload(signature, context)
        finally:
            environment._rebuild_env = rebuild

    Cache.load_overload = load  # type: ignore[method-assign, assignment]
