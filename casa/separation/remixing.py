"""Remixing a finished separation."""

import logging
import math
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from numbers import Real
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from casa.audio.origin import Origin, origin_of
from casa.errors import InputError
from casa.estimate.roles import OWN, ROLES
from casa.estimate.types import Tracks
from casa.listening.hearing import AudiogramLike
from casa.listening.preferences import ProfileLike, gather_preferences
from casa.separation.estimate_file import read_record, read_tracks
from casa.separation.idle_choices import warn_of_idle_choices
from casa.separation.mixdown import Mixdown
from casa.separation.result import Separation, StoredStems, laid_out
from casa.separation.stem_readers import HeldStems, StemReader, open_stems, stem_path
from casa.separation.stimuli import as_loud_as_input, at_snr
from casa.synthesis.gains import audible, check_gains
from casa.synthesis.names import canonical

FilePath = str | PathLike[str]

_log = logging.getLogger(__name__)


def remix(
    result: Separation | FilePath,
    gains: Mapping[str, float] | None = None,
    output: FilePath | None = None,
    *,
    profile: ProfileLike | None = None,
    audiogram: AudiogramLike | None = None,
    compression: float | None = None,
    level: float | None = None,
    snr: Mapping[str, float] | None = None,
    match_loudness: bool = False,
    bits: int | None = None,
    force: bool = False,
) -> NDArray[np.float32] | None:
    """Add up the stems of a `Separation` or a result folder, each changed by its gain in dB.

    Parameters
    ----------
    gains
        By a stem's name, or by role: "front", "own" or "others". A name wins over a role. A stem
        without a gain stays as it is, and -inf mutes.
    output
        A WAV file, written in bounded memory. Without one the remix is returned, laid out as the
        stems are. Floats that exceed full scale are kept, and a warning says by how much.
    profile
        A listener's profile, over which the other arguments win.
    audiogram, compression, level
        Amplify, as `casa.amplify` does.
    snr
        One stem and its power in dB over that of the rest of the remix, as in {"voice_1": 5}.
    match_loudness
        Make the remix as loud as the recording, before any amplification.
    bits
        16 or 24, for a file of integers. It is turned down as a whole if it would clip.
    force
        Replace a file that is not an earlier remix of the same recording.
    """
    if bits not in (None, 16, 24) or (bits and output is None):
        raise InputError(f"Give bits as 16 or 24 with a file to write, or not at all: not {bits}.")
    opened: AbstractContextManager[StemReader]
    if isinstance(result, Separation):
        names, origin, layout = list(result.stems), result.origin, result.layout
        folder = result.stems.folder if isinstance(result.stems, StoredStems) else None
    else:
        record = read_record(folder := Path(result))
        names, origin, layout = record.stems, record.origin, None
    given, label = (
        check_gains({} if gains is None else gains, names),
        str(folder or "the recording"),
    )
    preferences = gather_preferences(given, profile, audiogram, compression, level)
    if isinstance(result, Separation):
        tracks = result.tracks
    else:
        tracks = read_tracks(Path(result)) if snr or preferences.gains.keys() & ROLES else None
    target = None if snr is None else _snr_target(snr, names, given, tracks)
    warn_of_idle_choices(given, level, preferences, names, tracks, label)
    if lacking := ", ".join(name for name in preferences.profile.models if name not in names):
        _log.warning(
            "%s has no stem for the profile's %s: separate with --profile for that.", label, lacking
        )
    gains = {**preferences.gains, **({target[0]: 0.0} if target else {})}
    if folder is not None:
        opened = open_stems(folder, names if match_loudness else _needed(folder, names, gains))
    elif isinstance(result, Separation):
        opened = nullcontext(HeldStems(result.stems, result.rate))
    with opened as stems:
        mixdown = Mixdown(stems, tracks, label, gains, preferences.hearing)
        if target:
            mixdown = at_snr(mixdown, names, *target)
        if match_loudness:
            mixdown = as_loud_as_input(mixdown)
        if output is None:
            return laid_out(mixdown.to_array(), layout)
        _protect_recording(output, origin)
        inputs = [stem_path(folder, name) for name in names] if folder else []
        mixdown.to_file(output, origin, [*inputs, profile, audiogram], bits=bits, force=force)
    return None


def _snr_target(
    snr: Mapping[str, float], names: list[str], given: Mapping[str, float], tracks: Tracks | None
) -> tuple[str, float]:
    if not isinstance(snr, Mapping) or len(snr) != 1:
        raise InputError("Give the SNR of one stem, as in {'voice_1': 5} or --snr voice_1=5.")
    ((name, snr_db),) = snr.items()
    name = canonical(str(name))
    if name == OWN and OWN not in names and tracks and tracks.wearer:
        name = tracks.wearer
    if name not in names:
        raise InputError(f"There is no stem {name!r} to set the SNR of: {', '.join(names)}.")
    if not (isinstance(snr_db, Real) and math.isfinite(snr_db)):
        raise InputError(f"The SNR of {name} is {snr_db!r}. Give a finite number of dB.")
    if name in given:
        raise InputError(f"{name} has both a gain and an SNR, which sets its gain. Give one.")
    return name, float(snr_db)


def _needed(folder: Path, names: list[str], gains: Mapping[str, float]) -> list[str]:
    """A muted stem may have been deleted. If all are muted, one still has to give the length."""
    heard, present = audible(names, gains), [n for n in names if stem_path(folder, n).exists()]
    for name in heard:
        if name not in present:
            raise InputError(
                f"{stem_path(folder, name)} is missing. Restore or mute it: --gain {name}=-inf."
            )
    return heard or present[:1] or names


def _protect_recording(output: FilePath, origin: Origin) -> None:
    if origin.content and origin_of(output).content == origin.content:
        raise InputError(
            f"The remix would overwrite {output}, the recording that was separated. "
            "Choose another name."
        )
