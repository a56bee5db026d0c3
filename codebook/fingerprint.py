"""A digest of all that numba builds into a kernel.

Numba compiles a cached kernel again only when the kernel's own file changes. But the machine code
also holds the functions that it calls and the constants that it reads, from any file.
"""

import hashlib
import inspect
from collections.abc import Iterator
from functools import cache
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = ("llvmlite", "numba", "numpy", "scipy")


def fingerprint(function: FunctionType, options: str) -> str:
    """Changes with `options`, a module-level function's code, and all that the code names.

    A constant counts once it is defined, so define it above the kernels that read it.
    """
    parts = [options, *_describe_value(function, set())]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:12]


@cache
def _definitions(file: str) -> dict[str, CodeType]:
    """From the file's bytecode, since a kernel may call a function that is defined below it."""
    module = SourceFileLoader("kernels", file).get_code("kernels")
    assert module is not None
    codes = (each for each in module.co_consts if isinstance(each, CodeType))
    return {code.co_name: code for code in codes if code.co_flags & inspect.CO_NEWLOCALS}


def _describe_function(name: str, scope: dict[str, Any], seen: set[int]) -> Iterator[str]:
    code = _definitions(scope["__file__"]).get(name)
    if code is None or id(code) in seen:
        return
    seen.add(id(code))
    yield from _describe_code(code, scope, seen)


def _describe_code(code: CodeType, scope: dict[str, Any], seen: set[int]) -> Iterator[str]:
    yield f"{code.co_code.hex()} {code.co_names}"
    for constant in code.co_consts:
        inner = isinstance(constant, CodeType)
        yield from _describe_code(constant, scope, seen) if inner else [repr(constant)]
    for name in code.co_names:
        value = scope.get(name)
        if value is None:
            yield from _describe_function(name, scope, seen)
        elif not isinstance(value, ModuleType):
            yield from _describe_value(value, seen)
        elif value.__name__ not in _LIBRARIES:
            yield from _describe_value(tuple(map(vars(value).get, code.co_names)), seen)


def _describe_value(value: Any, seen: set[int]) -> Iterator[str]:
    if isinstance(value, int | float | complex | str):
        yield repr(value)
    elif isinstance(value, np.ndarray | np.generic):
        yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
    elif isinstance(value, tuple):
        for each in value:
            yield from _describe_value(each, seen)
    elif isinstance(value, type):
        yield repr(getattr(value, "_fields", value.__name__))  # A named tuple's layout.
    elif callable(value):
        function = inspect.unwrap(value)
        if inspect.isfunction(function) and function.__module__.split(".")[0] not in _LIBRARIES:
            yield from _describe_function(function.__name__, function.__globals__, seen)
            signature = function.__defaults__, *function.__annotations__.values()
            yield from _describe_value(signature, seen)
