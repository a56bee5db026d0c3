"""Codebook files, and the jobs that make and use them."""

from casa.models.codebooks.files import load_codebook as load

__all__ = ["load"]
