"""Which metrics there are, and each one's values for one method on one scene."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import starmap

import numpy as np
from numpy.typing import ArrayLike, NDArray

from casa.compare.columns import DELAY, GAINS
from casa.compare.digests import code_digest, digest
from casa.compare.listener import Hearing
from casa.compare.matching import Matching
from casa.errors import CasaError, InputError
from casa.metrics import diarisation, hearing, intelligibility, interaural, localisation, sdr, swaps
from casa.metrics.audiogram import Audiogram
from casa.metrics.rttm import read_rttm

Values = dict[str, float]
Pair = tuple[NDArray[np.float32], NDArray[np.float32]]

CLEAN_DB = 40
"""A lone talker this far above the rest leaves nothing to gain."""

_PIECE_S = 60
_HEARING_PIECE_S = 20  # These models hold dozens of bands at the full rate.

_log = logging.getLogger(__name__)


def _by_piece(
    found: Matching,
    measure: Callable[[Iterator[Pair]], Iterable[ArrayLike]],
    longest_s: float,
    *,
    better_ear: bool = False,
) -> NDArray[np.float64]:
    """The mean over talkers of what `measure` gives for each piece of (stem, image).

    Pieces weigh as much as the talker speaks in them.
    """
    pieces = {talker: found.speech_pieces(talker, longest_s) for talker in found.talkers}

    def pair(talker: int, span: tuple[int, int]) -> Pair:
        stem, image, mixture = found.read(talker, span)
        ears = intelligibility.better_ear(image, mixture) if better_ear else slice(None)
        return stem[ears], image[ears]

    values = measure(pair(talker, span) for talker, own in pieces.items() for span in own)
    weights = [speech_s / sum(own.values()) for own in pieces.values() for speech_s in own.values()]
    return np.average(np.array(list(values), float), axis=0, weights=weights)


def _si_sdr(found: Matching, _: Hearing) -> Values:
    after, before = found.fit_db, found.unprocessed().fit_db
    snr_db = float(np.mean(found.ratios_db(sdr.snr_of_sums, found.order)))
    values = {
        "si_sdr_db": after,
        "output_snr_db": snr_db,
        DELAY.key: 1000 * found.delay / found.truth.rate,
    }
    clean = len(found.order) == 1 and before > CLEAN_DB
    return values if clean else values | {"si_sdr_gain_db": after - before}


def _stoi(found: Matching, _: Hearing) -> Values:
    measure = partial(starmap, intelligibility.stoi)
    return {"stoi": float(_by_piece(found, measure, _PIECE_S, better_ear=True))}


def _pesq(found: Matching, _: Hearing) -> Values:
    longest_s = intelligibility.PESQ_LONGEST_S
    return {"pesq": float(_by_piece(found, intelligibility.pesq, longest_s, better_ear=True))}


def _cues(found: Matching, _: Hearing) -> Values:
    if found.truth.mixture.n_channels != 2:
        return {}
    time_us, level_db = _by_piece(found, partial(starmap, interaural.cue_errors), _PIECE_S)
    return {"itd_error_us": float(time_us), "ild_error_db": float(level_db)}


def _directions(found: Matching, _: Hearing) -> Values:
    scene = found.truth
    if not (scene.tracks and (tracks := found.output.read_tracks())):
        return {}
    envelopes, rate = found.envelopes
    talkers = [
        (tracks[index], scene.tracks[talker], envelopes[talker])
        for talker, index in enumerate(found.order)
        if index is not None and talker != scene.wearer
    ]
    if not talkers:
        return {}
    own, true, sounds = zip(*talkers, strict=True)
    errors = localisation.direction_errors_deg(own, true, sounds, rate)
    names = ("azimuth_error_deg", "elevation_error_deg", "left_right_error_deg")
    lock_on_s = float(np.mean([localisation.lock_on_s(*talker, rate) for talker in talkers]))
    return dict(zip(names, errors.tolist(), strict=True)) | {"lock_on_s": lock_on_s}


def _swaps(found: Matching, _: Hearing) -> Values:
    return {"identity_swaps": swaps.count_swaps(found.products)} if len(found.talkers) > 1 else {}


def _wrong_stem(found: Matching, _: Hearing) -> Values:
    if not found.everyone or (len(found.order) < 2 and not found.counts):
        return {}
    return {"wrong_stem_pct": 100 * swaps.wrong_stem_share(found.products, found.order)}


def _diarisation(found: Matching, _: Hearing) -> Values:
    if not found.everyone:
        return {}
    scene, products = found.truth, found.products
    if scene.turns is None:
        true = diarisation.spans_from_levels(products.image_energy, products.step_s)
    else:
        true = list(read_rttm(scene.turns).values())
    if (claimed := found.output.read_turns()) is None:
        claimed = diarisation.spans_from_levels(products.stem_energy, products.step_s)
    error = diarisation.diarisation_error(claimed, true, scene.mixture.n_samples / scene.rate)
    return {"diarisation_error_pct": 100 * error}


def _counting(found: Matching, _: Hearing) -> Values:
    if not (found.counts and found.everyone):
        return {}
    error = abs(found.n_sounding - len(found.order))
    return {"counted_right_pct": 100.0 * (not error), "count_error": error}


def _mbstoi(found: Matching, listener: Hearing) -> Values:
    if found.truth.mixture.n_channels != 2:
        return {}
    mbstoi = partial(hearing.mbstoi, aid=listener.heard)
    return {"mbstoi": float(_by_piece(found, partial(starmap, mbstoi), _HEARING_PIECE_S))}


def _haspi(found: Matching, listener: Hearing) -> Values:
    if found.truth.mixture.n_channels > 2:
        return {}
    audiogram = listener.audiogram or Audiogram()
    haspi = partial(hearing.haspi, audiogram=audiogram, seed=listener.seed, aid=listener.heard)
    return {"haspi": float(_by_piece(found, partial(starmap, haspi), _HEARING_PIECE_S))}


@dataclass(frozen=True, slots=True)
class Metric:
    """`measure` gives no value where it does not apply. It `needs` (module, library, extra)."""

    measure: Callable[[Matching, Hearing], Values]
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
    "diarisation": Metric(_diarisation),
    "wrong-stem": Metric(_wrong_stem),
    "counting": Metric(_counting),
    "mbstoi": Metric(_mbstoi, ("clarity", "pyclarity", "hearing")),
    "haspi": Metric(_haspi, ("clarity", "pyclarity", "hearing")),
}


def measure(name: str, found: Matching, listener: Hearing, *, with_gain: bool) -> Values:
    """One metric's values. `with_gain` measures the mixture too, if the metric has a gain."""
    values = METRICS[name].measure(found, listener)
    if with_gain and name in GAINS and values:
        before = METRICS[name].measure(found.unprocessed(), listener)
        values[f"{name}_gain"] = values[name] - before[name]
    if not all(map(math.isfinite, values.values())):
        raise CasaError("The result is not a finite number.")
    return values


def choose_metrics(names: Sequence[str] | None, listener: Hearing) -> dict[str, str]:
    """The digest of each metric to measure: by default all that are installed."""
    if names is None:
        names = [name for name, metric in METRICS.items() if metric.installed]
        if not {"stoi", "pesq"} <= set(names):
            _log.info("STOI and PESQ need the `compare` extra.")
    names = [
        name.lower().replace("diariz", "diaris")
        for name in ([names] if isinstance(names, str) else names)
    ]
    modules = ("scoring", "matching", "alignment", "truth", "listener", "*_folders")
    code = code_digest("metrics/*.py", *(f"compare/{module}.py" for module in modules))
    aid = digest(listener.aid, code_digest("listening/*.py")) if listener.aid else None
    depends = {"haspi": (listener, aid), "mbstoi": aid}
    chosen = {}
    for name in ["si-sdr", *names, *(["haspi"] if listener.audiogram else [])]:
        if (metric := METRICS.get(name)) is None:
            raise InputError(f"There is no metric {name!r}. Choose from {', '.join(METRICS)}.")
        if metric.needs and not metric.installed:
            _, library, extra = metric.needs
            raise InputError(f"{name.upper()} needs {library}: install the `{extra}` extra.")
        library_code = code_digest(libraries=metric.needs[1:2] if metric.needs else ())
        chosen[name] = digest(code, library_code, depends.get(name))
    return chosen
