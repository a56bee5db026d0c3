"""One block of a recording, from the look-ahead's paths to every source's covariance."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from casa.filterbanks.protocol import RATE
from casa.filterbanks.stft import Stft
from casa.particles.random import make_key
from casa.tracker.acoustics import DRY, ROOM, is_reverberant
from casa.tracker.backdrop import Backdrop
from casa.tracker.blend import built_in
from casa.tracker.cues import Cues, density
from casa.tracker.directions import Course, follow_directions
from casa.tracker.hermitian import Floats
from casa.tracker.identity import Cast
from casa.tracker.listener import Listener
from casa.tracker.lookahead import LATERAL_DEG
from casa.tracker.masks import Masks
from casa.tracker.placing import Placing, place_by_learning, place_exactly
from casa.tracker.refinement import Refinement
from casa.tracker.spectra import SpeechModel
from casa.tracker.steering import Angles

_EXACT_MISFIT, _USABLE_MISFIT = 0.028, 0.06  # for the head to cancel talkers, and to locate them
_EXACT_PASSES, _STILL_PAIR_PASSES = 8, 25
_PASSING_DEG = 8.0
_CLEAN = 0.002  # the background's share of the power


@dataclass(frozen=True, slots=True, eq=False)
class Tracker:
    """All that stays the same from block to block.

    Attributes
    ----------
    speech
        The codebook, for a given STFT.
    known
        For each named sound, frequencies and power spectra.
    """

    listener: Listener
    speech: Callable[[Stft], SpeechModel]
    known: Mapping[str, tuple[Angles, Floats]]
    bandwidth_hz: float
    particles: int
    seed: int


class Block:
    """Constructing one finds where the sources are; `finish` finds their spectra."""

    def __init__(
        self, tracker: Tracker, index: int, samples: Floats, cues: Cues, cast: Cast
    ) -> None:
        self.tracker, self.index, self.cast, self.step_time_s = tracker, index, cast, cues.time_s
        self.courses = self._follow_directions(cues)
        self.acoustics, spectra = DRY, DRY.frames.analyse(samples)
        if is_reverberant(spectra):
            self.acoustics, spectra = ROOM, ROOM.frames.analyse(samples)
        frames = self.acoustics.frames
        self.time_s = np.arange(spectra.shape[1]) * frames.hop / RATE
        masks = Masks(spectra, len(self.courses) + 1, self.acoustics, tracker.bandwidth_hz)
        self.placing = self._place(masks)
        backdrop = Backdrop.of(tracker.known, frames.frequencies_hz)
        self.refinement = Refinement(
            spectra, masks, self.placing, self.acoustics, tracker.speech(frames), backdrop
        )
        for _ in range(_EXACT_PASSES if self.placing.exact else self.acoustics.passes):
            self.refinement.relax(learn=not self.placing.exact)
        # With two still talkers and nothing else, learning goes on paying.
        still = [at.shape[1] for at in self.placing.angles] == [1, 1]
        for _ in range(_STILL_PAIR_PASSES * (still and self._clean and not self.placing.exact)):
            self.refinement.relax(learn=True)

    @property
    def _clean(self) -> bool:
        power = self.refinement.variance.mean((1, 2))
        return self.acoustics == DRY and bool(power[-1] < _CLEAN * power.sum())

    @property
    def determined(self) -> NDArray[np.bool_]:
        """The frames in which two ears can cancel every source, so that spectra add nothing."""
        angles = self.placing.angles
        result = np.full(len(self.time_s), self._clean and len(angles) <= 1 + self.placing.exact)
        if result.any() and len(angles) == 2 and max(at.shape[1] for at in angles) > 1:
            result &= np.abs(angles[0][0] - angles[1][0]) > _PASSING_DEG
        return result

    def finish(self) -> None:
        """In turn, the filter follows each voice's spectrum and the variances follow the filter."""
        determined, plain = self.determined, self.refinement.variance
        if determined.all() or not self.cast.talkers:
            self.follow_spectra(0)
            return
        for turn, perceptron in enumerate(built_in(self.acoustics.name)):
            self.follow_spectra(turn)
            self.refinement.blend(perceptron)
            self.refinement.variance[:, determined] = plain[:, determined]
            self.refinement.infer()

    def follow_spectra(self, turn: int) -> None:
        keys = [
            make_key(self.tracker.seed, self.index, voice, 1 + turn) for voice in self.cast.talkers
        ]
        self.refinement.follow_spectra(self.tracker.particles, keys)

    def _follow_directions(self, cues: Cues) -> list[Course]:
        tracker, sources = self.tracker, (*self.cast.talkers.values(), *self.cast.noises)
        paths_deg = np.array([LATERAL_DEG[each.path] for each in sources])
        densities = [density(cues, tracker.listener.models[0], each.path) for each in sources]
        keys = [make_key(tracker.seed, self.index, source, 0) for source in range(len(sources))]
        return follow_directions(
            cues, tracker.listener.grid, paths_deg, densities, tracker.particles, keys
        )

    def _place(self, masks: Masks) -> Placing:
        listener = self.tracker.listener
        angles = [
            np.array(
                [np.interp(self.time_s, self.step_time_s, a) for a in (c.lateral_deg, c.polar_deg)]
            )
            for c in self.courses
        ]
        misfit = np.inf
        if listener.own and self.acoustics == DRY:
            exact, misfit = place_exactly(masks, listener.own, angles)
            if misfit < _EXACT_MISFIT:
                return exact
        learned = place_by_learning(masks, listener.rough, angles, self.acoustics)
        if misfit < _USABLE_MISFIT:
            return replace(learned, angles=exact.angles, errors=exact.errors)
        return learned
