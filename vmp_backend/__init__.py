"""Monaural source models and their separation by variational message passing. Arrays in and out.

`published` is the method of van Erp et al. (2021) and `adaptive` is the default that grew from it.
Both rest on the mixing nodes in `nodes`.
"""

from vmp_backend.errors import ModelError

__all__ = ["ModelError"]
