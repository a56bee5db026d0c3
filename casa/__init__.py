"""Separate and track talkers, and remix the result.

Each name is imported when first used, so that `import casa` and `casa --help` are instant.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Audiogram": "casa.metrics.audiogram",
    "CasaError": "casa.errors",
    "InputError": "casa.errors",
    "Separation": "casa.separation.result",
    "Settings": "casa.methods.protocol",
    "SourceEstimate": "casa.estimate.types",
    "Stft": "casa.filterbanks.stft",
    "Tracks": "casa.estimate.types",
    "read_audio": "casa.audio.reading",
    "register_method": "casa.methods.registry",
    "demo": "casa.demonstration.run",
    "remix": "casa.separation.remixing",
    "separate_many": "casa.separation.batch",
    "overlapping_blocks": "casa.methods.protocol",
    "compare_methods": "casa.compare.run",
    "Comparison": "casa.compare.results",
    "load_head": "casa.heads",
    "describe_head": "casa.heads",
    "render_scenes": "casa.scenes.job",
    "separate": "casa.separation.single",
    "write_audio": "casa.audio.writing",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'casa' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
