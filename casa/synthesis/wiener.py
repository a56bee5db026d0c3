"""The generalised Wiener filter: source k gets C_k (sum_j C_j)^-1 x."""

import numpy as np
from numpy.typing import NDArray

from casa.audio.samples import spans
from casa.compute import in_threads, kernel
from casa.errors import CasaError
from casa.estimate.types import BACKGROUND, SourceEstimate
from casa.filterbanks.stft import Stft

_LOADING = 2e-7  # Times the trace: just above the float32 rounding of a rank-one matrix.
_TILE_SAMPLES = 1 << 15  # The spectra of this much sound stay in the processor's cache.


def filter_sources(
    estimate: SourceEstimate, samples: NDArray[np.float32]
) -> dict[str, NDArray[np.float32]]:
    """Each source's part of `samples`, (n_channels, n_samples), but for the background's."""
    _check_shapes(estimate, samples)
    wanted = [k for k, name in enumerate(estimate.names) if name != BACKGROUND]
    if not wanted:
        return dict(estimate.sounds)
    power = np.asarray(estimate.power, np.float32)
    if estimate.spatial is None:
        total = np.maximum(power.sum(axis=0), np.finfo(np.float32).tiny)
        parts = in_threads(lambda k: estimate.filterbank.apply(samples, power[k] / total), wanted)
    elif isinstance(estimate.filterbank, Stft) and len(samples) == 2:
        spatial = np.asarray(estimate.spatial, np.float32)
        parts = list(filter_both_ears(estimate.filterbank, samples, power, spatial, wanted))
    else:
        raise CasaError("The method gave spatial matrices, which need two channels and the STFT.")
    if not (np.isfinite(power.max()) and power.min() >= 0 and np.isfinite(parts).all()):
        raise CasaError("The method's estimate holds NaN, infinite or negative powers.")
    return {estimate.names[k]: part for k, part in zip(wanted, parts, strict=True)} | dict(
        estimate.sounds
    )


def _check_shapes(estimate: SourceEstimate, samples: NDArray[np.float32]) -> None:
    bank, n_sources = estimate.filterbank, len(estimate.names)
    shape, n_bins = estimate.power.shape, len(bank.frequencies_hz)
    frames = (bank.count_frames(samples.shape[1]),) if isinstance(bank, Stft) else shape[1:2]
    expected = (n_sources, *frames, n_bins)
    if shape != expected:
        raise CasaError(f"The method gave powers of shape {shape}, not {expected}.")
    for name, sound in estimate.sounds.items():
        if sound.shape != samples.shape or not np.isfinite(sound).all():
            raise CasaError(f"The method's {name} is not {samples.shape} finite samples.")
    allowed = [(n_sources, n_frames, 4, n_bins) for n_frames in (shape[1], 1)]
    if estimate.spatial is not None and estimate.spatial.shape not in allowed:
        raise CasaError(
            f"The method gave spatial matrices of shape {estimate.spatial.shape}, not {allowed[0]}."
        )


def filter_both_ears(
    stft: Stft,
    samples: NDArray[np.float32],
    power: NDArray[np.float32],
    spatial: NDArray[np.float32],
    wanted: list[int],
) -> NDArray[np.float32]:
    """(len(wanted), 2, n_samples), a tile at a time, each with the frames that reach into it."""
    parts = np.empty((len(wanted), *samples.shape), np.float32)
    margin = -(-stft.size // stft.hop) * stft.hop
    power, spatial = np.ascontiguousarray(power), np.ascontiguousarray(spatial)

    def fill(span: tuple[int, int]) -> None:
        start, stop = span
        first = max(start - margin, 0)
        piece = samples[:, first : stop + margin]
        mixture = np.ascontiguousarray(stft.analyse(piece))
        images = np.empty((len(wanted), *mixture.shape), np.complex64)
        _fill_images(
            mixture.view(np.float32),
            power,
            spatial,
            first // stft.hop,
            np.array(wanted, np.intp),
            images.view(np.float32),
        )
        sound = stft.synthesise(images, piece.shape[1])
        parts[..., start:stop] = sound[..., start - first : stop - first]

    tile = max(_TILE_SAMPLES // margin, 24) * margin
    in_threads(fill, list(spans(0, samples.shape[1], tile)))
    return parts


@kernel
def _fill_images(
    mixture: NDArray[np.float32],
    power: NDArray[np.float32],
    spatial: NDArray[np.float32],
    first_frame: int,
    wanted: NDArray[np.intp],
    images: NDArray[np.float32],
) -> None:
    """Real and imaginary parts alternate along the last axis of `mixture` and `images`.

    The arithmetic is in double precision, since the summed covariance is nearly singular.
    """
    n_sources, _, n_bins = power.shape
    total, solved = np.empty((4, n_bins)), np.empty((4, n_bins))
    for frame in range(mixture.shape[1]):
        at = first_frame + frame
        place = min(at, spatial.shape[1] - 1)
        for part in range(4):
            summed, ear = total[part], mixture[part // 2, frame, part % 2 :]
            for f in range(n_bins):
                summed[f], solved[part, f] = 0.0, ear[2 * f]
            for k in range(n_sources):
                weight, entry = power[k, at], spatial[k, place, part]
                for f in range(n_bins):
                    summed[f] += np.float64(weight[f]) * entry[f]

        for f in range(n_bins):
            trace = total[0, f] + total[1, f]
            a, d = total[0, f] + _LOADING * trace, total[1, f] + _LOADING * trace
            re, im = total[2, f], total[3, f]
            scale = 1.0 / (max(a * d - re * re - im * im, 0.5 * _LOADING * trace * trace) + 1e-200)
            l_re, l_im, r_re, r_im = solved[0, f], solved[1, f], solved[2, f], solved[3, f]
            solved[0, f] = scale * (d * l_re - re * r_re + im * r_im)
            solved[1, f] = scale * (d * l_im - re * r_im - im * r_re)
            solved[2, f] = scale * (a * r_re - re * l_re - im * l_im)
            solved[3, f] = scale * (a * r_im - re * l_im + im * l_re)

        for row in range(len(wanted)):
            weight, matrix = power[wanted[row], at], spatial[wanted[row], place]
            for side in range(2):
                own, other, sign = 2 * side, 2 - 2 * side, 1.0 - 2 * side
                image = images[row, side, frame]
                for f in range(n_bins):
                    diagonal, re, im = matrix[side, f], matrix[2, f], sign * matrix[3, f]
                    x_re, x_im = solved[own, f], solved[own + 1, f]
                    y_re, y_im = solved[other, f], solved[other + 1, f]
                    image[2 * f] = weight[f] * (diagonal * x_re + re * y_re - im * y_im)
                    image[2 * f + 1] = weight[f] * (diagonal * x_im + re * y_im + im * y_re)
