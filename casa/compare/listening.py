"""Excerpts of a few scenes for the page to play."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soundfile
from numpy.typing import NDArray

from casa.audio.samples import Samples
from casa.compare import tables
from casa.compare.columns import HEADLINE
from casa.compare.contenders import Mixture
from casa.compare.results import OK, Comparison, Score
from casa.compare.stem_folders import Resampled
from casa.compare.trial import Trial

LONGEST_S = 10
_RATES = (16000, 22050, 24000, 32000, 44100, 48000)  # Those of MP3.
_PEAK = 0.7


@dataclass(frozen=True, slots=True)
class Take:
    """One row of players: an MP3 for each talker who has a stem, or the one of the mixture."""

    label: str
    remark: str
    sounds: Sequence[bytes | None]


@dataclass(frozen=True, slots=True)
class Audition:
    scene: str
    reason: str
    takes: list[Take]


def auditions(comparison: Comparison, trials: Sequence[Trial]) -> list[Audition]:
    """The leader's worst, median and best scene, so that the choice flatters nobody."""
    first = tables.leader(comparison)
    ranked = [score for score in comparison.of(first) if HEADLINE.key in score.values]
    ranked.sort(key=lambda score: score.values[HEADLINE.key])
    if not (ranked := ranked or [score for score in comparison.of(first) if score.status == OK]):
        return []
    places = {len(ranked) - 1: "best", 0: "worst", (len(ranked) - 1) // 2: "median"}
    if len(ranked) < 3:
        places = {len(ranked) - 1: "best", 0: "worst" if len(ranked) == 2 else "only"}
    by_name = {(trial.scene.name, trial.contender.name): trial for trial in trials}
    chosen = []
    for place, word in sorted(places.items()):
        scene = ranked[place].scene
        rows = [(s, by_name[scene, s.method]) for s in comparison.scores if s.scene == scene]
        chosen.append(Audition(scene, f"the {word} scene of {first}", _takes(rows)))
    return chosen


def _takes(rows: Sequence[tuple[Score, Trial]]) -> list[Take]:
    scene, scratch = rows[0][1].scene, rows[0][1].terms.output
    rate = next((rate for rate in _RATES if rate >= scene.rate), _RATES[-1])

    def excerpt(sound: Samples) -> NDArray[np.float32]:
        resampled = Resampled(sound, scene.rate, rate)
        return resampled.read(0, min(LONGEST_S * rate, resampled.n_samples))[:2]

    mixture = scene.open_mixture(scratch)
    gain = _PEAK / float(np.abs(excerpt(mixture)).max() or 1)

    def encode(samples: Samples) -> bytes:
        # One gain serves the scene, so levels can be compared. It yields only to clipping.
        sound = excerpt(samples) * gain
        sound /= max(1.0, float(np.abs(sound).max()))
        stream = io.BytesIO()
        soundfile.write(stream, sound.T, rate, format="MP3")
        return stream.getvalue()

    takes = [
        Take("Mixture", "", [encode(mixture)]),
        Take("True talkers", "", [encode(image) for image in scene.open_images(scratch)]),
    ]
    for score, trial in rows:
        if score.status == OK and not isinstance(trial.contender, Mixture):
            stems, value = trial.output().stems, score.values.get(HEADLINE.key)
            remark = "" if value is None else f"{HEADLINE.format(value, '+')} dB"
            sounds = [None if index is None else encode(stems[index]) for index in score.order]
            takes.append(Take(score.method, remark, sounds))
    return takes
