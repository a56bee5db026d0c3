"""What is known about one sound, in the form that each method needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from vmp_backend.adaptive.spectral_model import SpectralModel
from vmp_backend.arrays import Floats
from vmp_backend.nodes.algonquin import Algonquin
from vmp_backend.nodes.protocol import Node
from vmp_backend.nodes.scale_sum import ScaleSum
from vmp_backend.published.mixture import GaussianMixture

NODES: dict[str, Node] = {"algonquin": Algonquin(precision=10, shape=10), "scale-sum": ScaleSum()}
"""The nodes for which a saved model holds a mixture."""


class VoiceSample(NamedTuple):
    """Steps of a person's speech, as `casa.tracker.evidence.voice_frames` gives them.

    They are kept in place of a voice vector, which would be of no use to a later voice model.
    """

    frames: Floats
    clarity: Floats


@dataclass(frozen=True, slots=True, eq=False)
class SourceModel:
    """One sound at unit power.

    Attributes
    ----------
    spectral
        For `vmp`, on the STFT.
    mixtures
        For the paper's methods, on the warped bank, by the node's name.
    voice
        For `smc`, if the sound is a person.
    """

    spectral: SpectralModel
    mixtures: Mapping[str, GaussianMixture]
    voice: VoiceSample | None = None
