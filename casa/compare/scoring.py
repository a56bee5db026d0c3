"""Which metrics there are, and each one's values for one method on one scene."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec

import numpy as np

from casa.compare.digests import code_digest, digest
from casa.compare.scenes import Samples, Scene
from casa.compare.stem_folders import Stems, resample
from casa.errors import InputError
from casa.filterbanks.protocol import RATE
from casa.metrics import hearing, intelligibility, interaural, localisation, sdr, swaps
from casa.metrics.audiogram import Audiogram

Values = dict[str, float]

CLEAN_DB = 40
"""A lone talker this far above the rest leaves nothing to gain."""

_log = logging.getLogger(__name__)


class Evidence:
    """A scene's audio, and the stem that was matched to each talker."""

    def __init__(
        self, scene: Scene, mixture: Samples, stems: Stems, audiogram: Audiogram, seed: int
    ) -> None:
        self.scene, self.mixture, self.audiogram, self.seed = scene, mixture, audiogram, seed
        self.images = list(scene.read_images())
        for image, path in zip(self.images, scene.images, strict=True):
            if not image.any():
                raise InputError(f"{path} is silent, so there is nothing to measure against.")
        self.order = sdr.match_stems(stems.audio, self.images)
        self.stems = [stems.audio[index] for index in self.order]
        self.courses = [stems.courses[index] for index in self.order if stems.courses]
        if not all(stem.any() for stem in self.stems):
            raise InputError("A talker's stem is silent, and SI-SDR is not defined for silence.")

    @cached_property
    def pairs(self) -> list[tuple[Samples, Samples]]:
        """Each talker's (stem, image) at the analysis rate."""
        return [
            (resample(stem, self.scene.rate, RATE), resample(image, self.scene.rate, RATE))
            for stem, image in zip(self.stems, self.images, strict=True)
        ]

    @cached_property
    def better_ears(self) -> list[tuple[Samples, Samples]]:
        """`pairs` at each talker's better ear."""
        ears = [intelligibility.better_ear(image, self.mixture) for image in self.images]
        return [
            (stem[ear], image[ear]) for ear, (stem, image) in zip(ears, self.pairs, strict=True)
        ]


def _mean(measure: Callable[..., float], *columns: Sequence[object]) -> float:
    return float(np.mean([measure(*arguments) for arguments in zip(*columns, strict=True)]))


def _si_sdr(found: Evidence) -> Values:
    after = _mean(sdr.si_sdr_db, found.stems, found.images)
    before = _mean(sdr.si_sdr_db, [found.mixture] * len(found.images), found.images)
    values = {
        "si_sdr_db": after,
        "output_snr_db": _mean(sdr.snr_db, found.stems, found.images),
    }
    clean = len(found.images) == 1 and before > CLEAN_DB
    return values if clean else values | {"si_sdr_gain_db": after - before}


def _stoi(found: Evidence) -> Values:
    return {"stoi": float(np.mean([intelligibility.stoi(*pair) for pair in found.better_ears]))}


def _pesq(found: Evidence) -> Values:
    return {
        "pesq": float(
            np.mean(intelligibility.pesq(*map(list, zip(*found.better_ears, strict=True))))
        )
    }


def _cues(found: Evidence) -> Values:
    if found.scene.n_channels != 2:
        return {}
    time_us, level_db = np.mean([interaural.cue_errors(*pair) for pair in found.pairs], axis=0)
    return {"itd_error_us": float(time_us), "ild_error_db": float(level_db)}


def _directions(found: Evidence) -> Values:
    true, rate = found.scene.courses, found.scene.rate
    if not (found.courses and true):
        return {}
    errors = localisation.direction_errors_deg(found.courses, true, found.images, rate)
    names = ("azimuth_error_deg", "elevation_error_deg", "left_right_error_deg")
    lock_on_s = _mean(localisation.lock_on_s, found.courses, true, found.images, [rate] * len(true))
    return dict(zip(names, errors.tolist(), strict=True)) | {"lock_on_s": lock_on_s}


def _swaps(found: Evidence) -> Values:
    if len(found.images) < 2:
        return {}
    return {"identity_swaps": swaps.count_swaps(found.stems, found.images, found.scene.rate)}


def _mbstoi(found: Evidence) -> Values:
    if found.scene.n_channels != 2:
        return {}
    return {"mbstoi": float(np.mean([hearing.mbstoi(*pair) for pair in found.pairs]))}


def _haspi(found: Evidence) -> Values:
    if found.scene.n_channels > 2:
        return {}
    scores = [hearing.haspi(*pair, found.audiogram, found.seed) for pair in found.pairs]
    return {"haspi": float(np.mean(scores))}


@dataclass(frozen=True, slots=True)
class Metric:
    """`measure` gives no value where it does not apply. It `needs` (module, library, extra)."""

    measure: Callable[[Evidence], Values]
    needs: tuple[str, str, str] | None = None

    @property
    def installed(self) -> bool:
        return self.needs is None or find_spec(self.needs[0]) is not None


METRICS = {
    "si-sdr": Metric(_si_sdr),
    "stoi": Metric(_stoi, ("pystoi", "pystoi", "compare")),
    "pesq": Metric(_pesq, ("pesq", "pesq", "compare")),
    "cues": Metric(_cues),
    "directions": Metric(_directions),
    "swaps": Metric(_swaps),
    "mbstoi": Metric(_mbstoi, ("clarity", "pyclarity", "hearing")),
    "haspi": Metric(_haspi, ("clarity", "pyclarity", "hearing")),
}


def choose_metrics(names: Sequence[str] | None, audiogram: Audiogram | None) -> dict[str, str]:
    """The digest of each metric to measure: by default all that are installed."""
    if names is None:
        names = [name for name, metric in METRICS.items() if metric.installed]
        if not {"stoi", "pesq"} <= set(names):
            _log.info("STOI and PESQ need the `compare` extra.")
    names = [name.lower() for name in ([names] if isinstance(names, str) else names)]
    code = code_digest("metrics/*.py", "compare/scoring.py", "compare/stems.py")
    chosen = {}
    for name in ["si-sdr", *names, *(["haspi"] if audiogram else [])]:
        if (metric := METRICS.get(name)) is None:
            raise InputError(f"There is no metric {name!r}. Choose from {', '.join(METRICS)}.")
        if metric.needs and not metric.installed:
            _, library, extra = metric.needs
            raise InputError(f"{name.upper()} needs {library}: install the `{extra}` extra.")
        library_code = code_digest(libraries=metric.needs[1:2] if metric.needs else ())
        chosen[name] = digest(code, library_code, audiogram if name == "haspi" else None)
    return chosen
