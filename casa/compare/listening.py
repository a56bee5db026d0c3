"""Excerpts of a few scenes for the page to play."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soundfile

from casa.compare import tables
from casa.compare.columns import HEADLINE
from casa.compare.contenders import Mixture
from casa.compare.results import OK, Comparison, Score
from casa.compare.scenes import Samples
from casa.compare.stem_folders import resample
from casa.compare.trial import Trial

LONGEST_S = 10
_RATES = (16000, 22050, 24000, 32000, 44100, 48000)  # Those of MP3.
_PEAK = 0.7


@dataclass(frozen=True, slots=True)
class Take:
    """One row of players: an MP3 for each talker, or the one of the mixture."""

    label: str
    remark: str
    sounds: list[bytes]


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
    scene = rows[0][1].scene
    mixture, excerpt = scene.read_mixture(), np.s_[:2, : LONGEST_S * scene.rate]
    rate = next((rate for rate in _RATES if rate >= scene.rate), _RATES[-1])
    gain = _PEAK / float(np.abs(mixture).max() or 1)

    def encode(samples: Samples) -> bytes:
        # One gain serves the scene, so levels can be compared. It yields only to clipping.
        sound = resample(samples[excerpt], scene.rate, rate) * gain
        sound /= max(1.0, float(np.abs(sound).max()))
        stream = io.BytesIO()
        soundfile.write(stream, sound.T, rate, format="MP3")
        return stream.getvalue()

    takes = [
        Take("Mixture", "", [encode(mixture)]),
        Take("True talkers", "", [encode(image) for image in scene.read_images()]),
    ]
    for score, trial in rows:
        if score.status == OK and not isinstance(trial.contender, Mixture):
            stems, value = trial.stems(mixture).audio, score.values.get(HEADLINE.key)
            remark = "" if value is None else f"{HEADLINE.format(value, '+')} dB"
            takes.append(Take(score.method, remark, [encode(stems[k]) for k in score.order]))
    return takes
