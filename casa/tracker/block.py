"""One block of a recording, from the look-ahead's paths to every source's covariance."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from casa.compute import in_threads
from casa.filterbanks.protocol import RATE
from casa.filterbanks.stft import Stft
from casa.particles.random import make_key
from casa.tracker.backdrop import Backdrop
from casa.tracker.cues import Cues, density, diffuse_density, mixture
from casa.tracker.directions import Course, follow_direction
from casa.tracker.hermitian import Floats
from casa.tracker.identity import Cast
from casa.tracker.listener import Listener
from casa.tracker.lookahead import LATERAL_DEG
from casa.tracker.masks import Masks
from casa.tracker.placing import Placing, place_by_learning, place_exactly
from casa.tracker.refinement import Refinement
from casa.tracker.room import is_reverberant
from casa.tracker.spectra import Envelope, SpeechModel
from casa.tracker.steering import Angles

DRY_FRAMES = Stft(1024, 512)
ROOM_FRAMES = Stft(3072, 768)

_MOST_MISFIT = 0.06
_DRY_STRAY, _ROOM_STRAY = 0.2, 0.01
_EXACT_PASSES, _DRY_PASSES, _ROOM_PASSES = 3, 14, 10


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
        self.frames, spectra = DRY_FRAMES, DRY_FRAMES.analyse(samples)
        in_room = is_reverberant(spectra)
        if in_room:
            self.frames, spectra = ROOM_FRAMES, ROOM_FRAMES.analyse(samples)
        hz = self.frames.frequencies_hz
        self.time_s = np.arange(spectra.shape[1]) * self.frames.hop / RATE
        self.speech, self.backdrop = tracker.speech(self.frames), Backdrop.of(tracker.known, hz)
        top_bin = int(0.94 * tracker.bandwidth_hz / hz[1])
        masks = Masks(
            spectra, len(self.courses) + 1, top_bin, _ROOM_STRAY if in_room else _DRY_STRAY
        )
        self.placing = self._place(masks, in_room)
        self.refinement = Refinement(spectra, masks, self.placing.field, len(cast.talkers), in_room)
        exact = self.placing.exact
        for _ in range(_EXACT_PASSES if exact else _ROOM_PASSES if in_room else _DRY_PASSES):
            self.refinement.relax(learn=not exact)
        self.envelopes: list[Envelope] = []

    def finish(self) -> None:
        keys = [make_key(self.tracker.seed, self.index, voice, 1) for voice in self.cast.talkers]
        self.envelopes = self.refinement.follow_spectra(self.speech, self.tracker.particles, keys)

    def _follow_directions(self, cues: Cues) -> list[Course]:
        listener = self.tracker.listener
        paths = [each.path for each in (*self.cast.talkers.values(), *self.cast.noises)]
        diffuse, densities = (
            diffuse_density(cues),
            [density(cues, listener.models, p) for p in paths],
        )

        def follow(k: int) -> Course:
            others = mixture(cues, [diffuse, *densities[:k], *densities[k + 1 :]])
            key = make_key(self.tracker.seed, self.index, k, 0)
            path_deg = LATERAL_DEG[paths[k]]
            return follow_direction(
                cues, listener.grid, path_deg, others, self.tracker.particles, key
            )

        return in_threads(follow, range(len(paths)))

    def _place(self, masks: Masks, in_room: bool) -> Placing:
        listener = self.tracker.listener
        angles = [
            np.array(
                [np.interp(self.time_s, self.step_time_s, a) for a in (c.lateral_deg, c.polar_deg)]
            )
            for c in self.courses
        ]
        if listener.own and not in_room:
            placing, misfit = place_exactly(masks, self.frames, listener.own, angles)
            if misfit < _MOST_MISFIT:
                return placing
        return place_by_learning(masks, self.frames, listener.rough, angles, in_room)
