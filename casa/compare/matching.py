"""A method's stems beside a scene's talkers, none of them held in memory."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from casa.audio.samples import Samples
from casa.compare.scene_folders import StoredScene
from casa.compare.stem_folders import MethodOutput, Resampled
from casa.errors import InputError
from casa.filterbanks.protocol import RATE
from casa.metrics import sdr
from casa.metrics.activity import speaking_at
from casa.metrics.products import step_energy, step_products

_ENVELOPE_HZ = 200
_STEP_S = 0.1
_LEAST_SPEECH_S = 1.0


class Matching:
    """The stem that goes with each talker: one choice for the scene, with the best total SI-SDR.

    Attributes
    ----------
    counts
        Whether the method counted the talkers itself. It may then leave a talker without a stem,
        for whom the mixture stands in. A silent stem is no stem.
    order
        For each talker, the index of its stem, or None.
    products
        Of the method's stems.
    """

    def __init__(self, scene: StoredScene, output: MethodOutput, counts: bool, scratch: Path):
        self.scene, self.output, self.counts = scene, output, counts
        self._mixture, self._images = scene.open_mixture(scratch), scene.open_images(scratch)
        n_stems, n_talkers = len(output.stems), len(self._images)
        if n_stems < n_talkers and not counts:
            raise InputError(
                f"There are {n_stems} stem(s) for {n_talkers} talker(s). "
                "To score a method that counts for itself, pass --no-count."
            )
        products = step_products([*output.stems, self._mixture], self._images, scene.rate)
        self.products = products.of_stems(slice(-1))
        self._stem_energy, self._cross = products.stem_energy.sum(-1), products.cross.sum(-1)
        self._image_energy = products.image_energy.sum(-1)
        for energy, path in zip(self._image_energy, scene.images, strict=True):
            if not energy:
                raise InputError(f"{path} is silent, so there is nothing to measure against.")
        sounding = np.flatnonzero(self._stem_energy[:-1]).tolist()
        self.n_sounding = len(sounding)
        if self.n_sounding < n_talkers and not counts:
            raise InputError("A talker's stem is silent, and SI-SDR is not defined for silence.")
        fit_db = [self.ratios_db(sdr.si_sdr_of_sums, [row] * n_talkers) for row in sounding]
        pairs = sdr.best_pairs(np.reshape(fit_db, (-1, n_talkers)).T)
        self.order = [sounding[pairs[k]] if k in pairs else None for k in range(n_talkers)]

    def ratios_db(
        self, ratio_of_sums: Callable[[float, float, float], float], order: list[int | None]
    ) -> list[float]:
        """For each talker, a ratio of the stem that `order` names. None names the mixture."""
        rows = (-1 if index is None else index for index in order)
        return [
            ratio_of_sums(self._stem_energy[row], self._cross[row, k], self._image_energy[k])
            for k, row in enumerate(rows)
        ]

    @cached_property
    def envelopes(self) -> tuple[list[NDArray[np.floating]], float]:
        """Each image's amplitude as (1, n_steps), which tells when it speaks, and their rate."""
        step = round(self.scene.rate / _ENVELOPE_HZ)
        envelopes = [np.sqrt(step_energy(image, step))[None] for image in self._images]
        return envelopes, self.scene.rate / step

    def speech_pieces(self, talker: int, longest_s: float) -> dict[tuple[int, int], float]:
        """Equal spans at the analysis rate in which the talker speaks, with the seconds of it."""
        (envelopes, rate), n_samples = self.envelopes, self._at_analysis_rate(None).n_samples
        count = -(-n_samples // round(longest_s * RATE))
        edges = [index * n_samples // count for index in range(count + 1)]
        time_s = np.arange(_STEP_S / 2, max(n_samples / RATE, _STEP_S), _STEP_S)
        speaking = speaking_at(envelopes[talker], rate, time_s, _STEP_S)
        speech_s = np.histogram(time_s[speaking] * RATE, edges)[0] * _STEP_S
        enough = np.flatnonzero(speech_s >= min(_LEAST_SPEECH_S, speech_s.max()))
        return {(edges[i], edges[i + 1]): max(float(speech_s[i]), _STEP_S) for i in enough}

    def read(self, talker: int, span: tuple[int, int]) -> Iterator[NDArray[np.float32]]:
        """The talker's stem, its image and the mixture, at the analysis rate."""
        index = self.order[talker]
        for sound in (
            None if index is None else self.output.stems[index],
            self._images[talker],
            None,
        ):
            yield self._at_analysis_rate(sound).read(*span)

    def _at_analysis_rate(self, sound: Samples | None) -> Samples:
        return Resampled(sound or self._mixture, self.scene.rate, RATE)
