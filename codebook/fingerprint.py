"""A digest of all that numba builds into a kernel.

Numba compiles a cached kernel again only when the kernel's own file changes. But the machine code
also holds the functions that it calls and the constants that it reads, from any file.
"""

import ast
import hashlib
import inspect
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = ("llvmlite", "numba", "numpy", "scipy")


def fingerprint(function: FunctionType, options: str) -> str:
    """Changes with `options`, a module-level function's code, and all that the code names.

    A constant counts once it is defined, so define it above the kernels that read it.
    """
    parts = [options, *_describe_function(function.__name__, function.__globals__, set())]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:12]


@cache
def _definitions(file: str) -> dict[str, ast.FunctionDef]:
    """From the source, since a kernel may call a function that is defined below it."""
    tree = ast.parse(Path(file).read_bytes())
    return {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}


def _describe_function(name: str, scope: dict[str, Any], seen: set[ast.AST]) -> Iterator[str]:
    definition = _definitions(scope["__file__"]).get(name)
    if definition is None or definition in seen:
        return
    seen.add(definition)
    yield ast.dump(definition)
    for part in (definition.args, *definition.body):
        for node in ast.walk(part):
            if isinstance(node, ast.Name) and node.id in _definitions(scope["__file__"]):
                yield from _describe_function(node.id, scope, seen)
            else:
                yield from _describe_value(_look_up(node, scope), seen)


def _look_up(node: ast.AST, scope: dict[str, Any]) -> Any:
    """What a global name, or a dotted name in a module, stands for. Otherwise None."""
    if isinstance(node, ast.Name):
        return scope.get(node.id)
    if isinstance(node, ast.Attribute):
        owner = _look_up(node.value, scope)
        return vars(owner).get(node.attr) if isinstance(owner, ModuleType) else None
    return None


def _describe_value(value: Any, seen: set[ast.AST]) -> Iterator[str]:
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
