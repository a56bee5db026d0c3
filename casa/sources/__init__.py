"""Models of single sounds and people: fitting them, and their files."""

from casa.sources.resolving import power_spectra, voice_of

__all__ = ["power_spectra", "voice_of"]
