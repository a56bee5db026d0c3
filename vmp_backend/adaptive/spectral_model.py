"""The default method's source model."""

from dataclasses import dataclass, replace

import numpy as np

from vmp_backend.adaptive import bands
from vmp_backend.adaptive.chain import Chain
from vmp_backend.arrays import Floats, require
from vmp_backend.errors import ModelError


@dataclass(frozen=True, slots=True, eq=False)
class SpectralModel:
    """A sound at unit power. A frame's spectrum is `colour` times one component of each chain.

    Attributes
    ----------
    envelope
        Whole spectra, or for a talker their smooth outlines.
    colour : (N_BANDS,)
        This source's long-term spectrum, over that of the training data.
    pitch
        The harmonics of a talker. Other sounds have none.
    level
        Its power, if it was learned from the very frames that it is to explain.
    """

    envelope: Chain
    colour: Floats
    pitch: Chain | None = None
    level: float | None = None

    def __post_init__(self) -> None:
        require("The colour", self.colour, (bands.N_BANDS,), above=1e-12)
        for chain in filter(None, (self.envelope, self.pitch)):
            require("A spectrum", chain.spectra[0], (bands.N_BANDS,))

    @property
    def is_talker(self) -> bool:
        return self.pitch is not None

    @property
    def harmonics(self) -> Chain:
        """`pitch`, of a model that must be a talker."""
        if self.pitch is None:
            raise ModelError("This is no model of speech: it has no pitch.")
        return self.pitch

    @property
    def spectra(self) -> Floats:
        """The envelopes in this source's colour, (n_components, N_BANDS)."""
        return self.envelope.spectra * self.colour

    def towards(self, other: "SpectralModel", fraction: float) -> "SpectralModel":
        """Part of the way to the colour and pitch range of an adapted copy."""

        def blend(own: Floats, theirs: Floats) -> Floats:
            return own * np.power(theirs / own, fraction)

        pitch = self.pitch
        if pitch and other.pitch:
            pitch = replace(pitch, preference=blend(pitch.preference, other.pitch.preference))
        return replace(self, colour=blend(self.colour, other.colour), pitch=pitch)
