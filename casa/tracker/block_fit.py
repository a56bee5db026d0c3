"""What the stages have found in one block."""

from collections.abc import Sequence
from dataclasses import dataclass

from casa.tracker.spatial.direction_filter import DirectionPosterior
from casa.tracker.spatial.spatial_fit import FittedDirections
from casa.tracker.spectral.envelopes import Envelope, SpeechModel
from casa.tracker.spectral.noise_dictionary import NoiseDictionary
from casa.tracker.spectral.variances import GaussianFit, MixtureBins
from casa.tracker.talkers.trajectories import Trajectories


@dataclass(frozen=True, slots=True, eq=False)
class BlockFit:
    """Sources are in the order talkers, background.

    Attributes
    ----------
    index
        The block's place in the recording, which its random draws depend on.
    trajectories, filtered
        Diarisation's result and the direction filter's, at the steps of the cues.
    directions, gaussian
        At the frames of `mixture`.
    speech, noise
        The models of spectra, for those frames.
    envelopes
        Each talker's spectrum, once the spectral filter has run.
    """

    index: int
    trajectories: Trajectories
    filtered: Sequence[DirectionPosterior]
    directions: FittedDirections
    mixture: MixtureBins
    gaussian: GaussianFit
    speech: SpeechModel
    noise: NoiseDictionary
    envelopes: Sequence[Envelope] = ()
