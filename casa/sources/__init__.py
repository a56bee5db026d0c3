"""Models of single sounds, for the monaural methods: fitting them, and their files."""

from casa.sources.resolving import power_spectra

__all__ = ["power_spectra"]
