"""Small array operations that both kinds of inference use."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vmp_backend.errors import ModelError

Floats = NDArray[np.floating[Any]]
"""float32, wherever speed matters."""
Labels = NDArray[np.intp]
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Works like `map`, perhaps on several threads."""

POWER_FLOOR = 1e-10
_NEGLIGIBLE = -40  # Nats. Products of smaller probabilities are subnormal, and very slow.
_LARGEST_VALUE = 1e12


def relative_likelihood(log_likelihood: Floats) -> Floats:
    """The exponential, scaled so that the largest value along the last axis is 1."""
    shifted = log_likelihood - log_likelihood.max(axis=-1, keepdims=True)
    return np.exp(np.maximum(shifted, _NEGLIGIBLE, out=shifted), out=shifted)


def normalised(weights: NDArray[Any]) -> Floats:
    """Scaled to sum to 1 along the last axis."""
    return (weights / weights.sum(axis=-1, keepdims=True)).astype(np.float32, copy=False)


def softmax(log_weights: Floats) -> Floats:
    """Probabilities along the last axis."""
    return normalised(relative_likelihood(log_weights))


def log_sum_exp(values: Floats) -> Floats:
    """Along the last axis."""
    return values.max(axis=-1) + np.log(relative_likelihood(values).sum(axis=-1))


def pieces(length: int, size: int) -> list[slice]:
    """Slices of at most `size` that cover `0:length`."""
    return [slice(start, start + size) for start in range(0, length, size)]


def require(name: str, values: NDArray[Any], shape: tuple[int, ...], above: float = 0) -> None:
    """Refuse an empty array, another shape, or values that are not moderate and `above` a bound."""
    if values.shape != shape or not values.size:
        raise ModelError(f"{name} has the shape {values.shape}, where {shape} is needed.")
    if not ((values > above) & (values < _LARGEST_VALUE)).all():
        raise ModelError(f"{name} has values outside {above:g} to {_LARGEST_VALUE:g}.")
