"""Codebook files, and the jobs that make and use them."""

from casa.codebooks.files import load, save

__all__ = ["load", "save"]
