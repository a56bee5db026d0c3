"""All that stays the same from block to block."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from casa.filterbanks.stft import Stft
from casa.tracker.evidence.named_sounds import NamedSound
from casa.tracker.hermitian import Angles
from casa.tracker.spatial.hrtf_model import HrtfModel
from casa.tracker.spectral.envelopes import SpeechModel
from casa.tracker.spectral.perceptrons import PerceptronFamily
from casa.tracker.talkers.listening import FrontEnd


@dataclass(frozen=True, slots=True)
class TrackerParts:
    """Which parts run. An ablation turns some off.

    Attributes
    ----------
    yaw, voices, hindsight
        Off, the talker filter takes the head to be fixed, ignores how voices sound, or makes only
        one pass.
    direction_filter
        Off, directions are the trajectories' lateral angles, as they are without the own HRTF.
    phase
        Off, only the level difference between the ears counts, once the talkers are found.
    refinement
        Off, neither directions nor covariances are learned, and the voices' envelopes go straight
        to the Wiener filter.
    codebook
        Off, a voice's envelope is its posterior power in each band.
    transitions
        Off, the codebook's entries come in any order.
    harmonics
        Off, the perceptrons are not told of the pitch.
    perceptrons
        Off, the variances stay the local means of the posterior power.
    post_filter
        Off, the stems are the Wiener filter's.
    """

    yaw: bool = True
    voices: bool = True
    hindsight: bool = True
    direction_filter: bool = True
    phase: bool = True
    refinement: bool = True
    codebook: bool = True
    transitions: bool = True
    harmonics: bool = True
    perceptrons: bool = True
    post_filter: bool = True


ALL_PARTS = TrackerParts()


@dataclass(frozen=True, slots=True, eq=False)
class Tracker:
    """The models and the settings.

    Attributes
    ----------
    people
        The voice statistics of each enrolled person.
    speech
        The codebook, for a given STFT.
    known
        The named sounds, which are taken out of the background.
    """

    head: HrtfModel
    front_end: FrontEnd
    people: Mapping[str, Angles]
    speech: Callable[[Stft], SpeechModel]
    known: Mapping[str, NamedSound]
    perceptrons: Sequence[PerceptronFamily]
    bandwidth_hz: float
    particles: int
    seed: int
    parts: TrackerParts
