"""Learning models from sounds alone. Each takes a list of unbroken (n_frames, N_BANDS) powers."""

from collections.abc import Sequence

import numpy as np

from vmp_backend.adaptive import bands
from vmp_backend.adaptive.chain import Chain
from vmp_backend.adaptive.spectral_model import SpectralModel
from vmp_backend.arrays import Floats, Labels
from vmp_backend.clustering import cluster_means, k_means, likeliest_spectra

QUIET = 0.15
"""The share of a talker's time that is taken to be pauses."""

_WINDOW_FRAMES = 160
_FLOOR = 1e-7
_PASSES = 3
_SMOOTHING_FRAMES = 10
_MOST_COMPONENTS = 128
_RICHNESS = 0.85

_SPEECH_FLOOR = 3e-3  # Detail that faint is hidden in any recording worth separating.
_COLOUR_REMOVED = 0.7
_VARIED_FRAMES, _TREBLE_DB = 250, 3.0
_TREBLE_HZ = 3500.0
_PEAKS, _PEAK_GAIN, _PEAK_RARITY = 16, 6, 1 / 32
_HARMONIC_BANDS = 96


def fit_sound(stretches: Sequence[Floats], n_components: int | None = None) -> SpectralModel:
    """A model of any sound. By default it has 12 components for 3 s, and more for more."""
    level = bands.mean_power(np.concatenate(stretches).mean(axis=0))
    chain = fit_chain([stretch / level + _FLOOR for stretch in stretches], n_components)
    return SpectralModel(chain, np.ones(bands.N_BANDS, np.float32))


def fit_chain(stretches: Sequence[Floats], n_components: int | None = None) -> Chain:
    """Cluster frames of positive power on any number of bands, and count the transitions."""
    power = np.concatenate(stretches)
    count = n_components or min(int(np.ceil(_RICHNESS * len(power) ** 0.5)), _MOST_COMPONENTS)
    labels = k_means(np.log(bands.smoothed(power)[:, :: bands.GROUP]), count)
    for _ in range(_PASSES):
        labels = likeliest_spectra(power, cluster_means(power, labels))
    # A component of few frames borrows its fine detail from the sound as a whole.
    spectra, sizes = cluster_means(power, labels), np.bincount(labels).astype(np.float32)[:, None]
    typical = np.exp(np.log(power).mean(axis=0))
    smooth = bands.smoothed(spectra / typical) * typical
    spectra = (sizes * spectra + _SMOOTHING_FRAMES * smooth) / (sizes + _SMOOTHING_FRAMES)
    return _chain(spectra, labels, stretches)


def quiet_frames(power: Floats) -> list[Floats]:
    """The quietest frames of every few seconds, where speech pauses."""
    smooth = bands.smoothed(power)
    loudness = np.log(smooth + _FLOOR * smooth.mean()).mean(axis=1)
    parts = np.array_split(np.arange(len(power)), -(-len(power) // _WINDOW_FRAMES))
    return [power[part[loudness[part] <= np.quantile(loudness[part], QUIET)]] for part in parts]


def fit_speech(talkers: Sequence[Floats], n_envelopes: int, n_pitches: int) -> SpectralModel:
    """A model of speech in general, as envelopes times harmonics, from one stretch a talker."""
    talkers = [talker / bands.mean_power(talker.mean(axis=0)) for talker in talkers]
    colours = np.log(bands.smoothed(np.stack([talker.mean(axis=0) for talker in talkers])))
    usual = colours.mean(axis=0)
    corrections = np.exp(_COLOUR_REMOVED * (usual - colours))
    power = np.concatenate([t * c for t, c in zip(talkers, corrections, strict=True)])
    power *= _sibilance(len(power))
    floor = _SPEECH_FLOOR * np.exp(0.7 * usual)
    power += floor
    smooth = bands.smoothed(power)
    envelope_of = k_means(np.log(smooth[:, 2 :: bands.GROUP]), n_envelopes)
    pitch_of = k_means((power / smooth)[:, :_HARMONIC_BANDS] ** 0.3, n_pitches)
    envelopes = cluster_means(smooth, envelope_of)
    pitches = cluster_means(power / smooth, pitch_of)
    for _ in range(_PASSES + 1):
        outline = power / pitches[pitch_of]
        envelope_of = likeliest_spectra(outline, envelopes)
        envelopes = cluster_means(outline, envelope_of)
        detail = power / envelopes[envelope_of]
        pitch_of = likeliest_spectra(detail, pitches)
        pitches = cluster_means(detail, pitch_of)
    envelopes = cluster_means((power - 0.9 * floor) / pitches[pitch_of], envelope_of)
    colour = np.ones(bands.N_BANDS, np.float32)
    outlines = _with_peaks(_chain(envelopes, envelope_of, talkers))
    return SpectralModel(outlines, colour, _chain(pitches, pitch_of, talkers))


def _with_peaks(chain: Chain) -> Chain:
    """Add rare, louder copies of the sharpest sibilants.

    An s beyond every component would otherwise go to whatever else can be loud.
    """
    treble = bands.CENTRES_HZ > _TREBLE_HZ
    hiss = chain.spectra[:, treble] @ bands.WIDTHS[treble]
    loudest = np.argsort(hiss - chain.spectra[:, ~treble] @ bands.WIDTHS[~treble])[-_PEAKS:]
    origin = np.concatenate([np.arange(len(chain.spectra)), loudest])
    spectra, counts = chain.spectra[origin], chain.transitions.counts[np.ix_(origin, origin)]
    copies = slice(len(chain.spectra), None)
    spectra[copies] *= _PEAK_GAIN
    counts[copies] *= _PEAK_RARITY
    counts[:, copies] *= _PEAK_RARITY
    counts[copies, copies] /= _PEAK_RARITY
    return Chain.from_counts(spectra, counts)


def _sibilance(n_frames: int) -> Floats:
    """Gains that make every few seconds brighter or duller, so that the sharpest s is covered."""
    draws = np.random.default_rng(0).standard_normal(-(-n_frames // _VARIED_FRAMES))
    treble = bands.CENTRES_HZ**4 / (bands.CENTRES_HZ**4 + _TREBLE_HZ**4)
    gains = 10 ** (np.outer(draws, treble) * _TREBLE_DB / 10)
    return gains.astype(np.float32).repeat(_VARIED_FRAMES, axis=0)[:n_frames]


def _chain(spectra: Floats, labels: Labels, stretches: Sequence[Floats]) -> Chain:
    counts = np.zeros((len(spectra), len(spectra)), np.float32)
    for run in np.split(labels, np.cumsum([len(stretch) for stretch in stretches])[:-1]):
        np.add.at(counts, (run[:-1], run[1:]), 1)
    return Chain.from_counts(spectra, counts)
