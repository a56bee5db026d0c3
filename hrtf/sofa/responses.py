"""The responses of a SOFA file, by its convention."""

from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from hrtf.directions import Floats
from hrtf.errors import HeadError
from hrtf.measurement import Measurement
from hrtf.sofa import geometry, spherical_harmonics
from hrtf.sofa.variables import MOST_VALUES, attribute, variable

CONVENTIONS = (
    "SimpleFreeFieldHRIR",
    "SimpleFreeFieldHRTF",
    "SimpleFreeFieldTF",
    "FreeFieldHRIR",
    "MultiSpeakerBRIR",
    "GeneralFIR",
    "GeneralTF",
)
ROOM_CONVENTIONS = ("SingleRoomSRIR", "SingleRoomMIMOSRIR")
"""These hold a head if they have two receivers, and a microphone array otherwise."""

_LEAD_S = 0.002  # simulated transfer functions start at the head's centre, after the nearer ear


def read_sofa(path: Path) -> list[Measurement]:
    """The file as it is labelled, and then as each common mislabelling of angles would mean it.

    Rows run through all measurements of the first emitter, then those of the next.
    """
    with h5py.File(path, "r", locking=False) as file:
        return _readings(file)


def _readings(file: h5py.File) -> list[Measurement]:
    convention = _convention(file)
    responses, rate = _responses(file, convention)
    n_measured, n_receivers, n_emitters, n_taps = responses.shape
    delay = variable(file, "Data.Delay") if "Data.Delay" in file else np.zeros(1)
    delay = np.broadcast_to(delay if delay.ndim == 3 else delay[..., None], responses.shape[:3])
    side = geometry.receiver_sides(file, n_receivers)
    if n_emitters > 1 and geometry.emitters_are_harmonics(file):
        return [_from_harmonics(responses, rate, delay[0, :, 0], side)]
    responses = responses.transpose(2, 0, 1, 3).reshape(-1, n_receivers, n_taps)
    delay = delay.transpose(2, 0, 1).reshape(-1, n_receivers)
    labelled, others = geometry.source_positions(file, n_measured, n_emitters)
    literal = Measurement(responses, rate, delay, labelled, listed_side=side)
    return [literal, *(literal.noted(note, position=other) for note, other in others.items())]


def _convention(file: h5py.File) -> str:
    convention = attribute(file, "SOFAConventions") or "GeneralFIR"
    if convention not in CONVENTIONS + ROOM_CONVENTIONS:
        raise HeadError(
            f"its SOFA convention is {convention[:60]}, which is not read. Export two-ear impulse "
            "responses as SimpleFreeFieldHRIR, FreeFieldHRIR or MultiSpeakerBRIR"
        )
    return convention


def _responses(file: h5py.File, convention: str) -> tuple[NDArray[np.float32], float]:
    """(n_measured, n_receivers, n_emitters, n_taps), and their rate."""
    if "Data.IR" in file:
        responses = _data(file, "Data.IR", convention)
        return responses, float(variable(file, "Data.SamplingRate").flat[0])
    if "Data.Real" not in file:
        raise HeadError("it has neither Data.IR nor Data.Real, so it holds no SOFA responses")
    spectra = _data(file, "Data.Real", convention) + 1j * _data(file, "Data.Imag", convention)
    taps, rate = _from_spectra(spectra.squeeze(2), variable(file, "N"))
    return taps[:, :, None], rate


def _data(file: h5py.File, name: str, convention: str) -> NDArray[np.float32]:
    values = variable(file, name)
    if values.ndim not in (3, 4) or not values.size:
        raise HeadError(
            f"its {name} has shape {values.shape}, not directions x receivers x samples"
        )
    if convention in ROOM_CONVENTIONS and values.shape[1] != 2:
        raise HeadError(
            f"it is a {convention} file with {values.shape[1]} receiver(s), which are no pair of "
            "ears. Give responses that were measured on a head"
        )
    if values.ndim == 3 or 1 in values.shape[2:]:
        values = values.reshape(*values.shape[:2], 1, -1)
    elif convention != "MultiSpeakerBRIR":  # the only one that puts emitters before samples
        values = values.swapaxes(2, 3)
    return values.astype(np.float32)


def _from_harmonics(
    coefficients: NDArray[np.float32], rate: float, delay: Floats, side: Floats | None
) -> Measurement:
    vectors = spherical_harmonics.sampling_grid()
    if len(vectors) * coefficients[0, :, 0].size > MOST_VALUES:
        raise HeadError("its responses are too long to sample all over the sphere; shorten them")
    basis = spherical_harmonics.real_basis(vectors, coefficients.shape[2]).astype(np.float32)
    responses = (basis @ coefficients[0]).swapaxes(0, 1)
    delay = np.broadcast_to(delay, responses.shape[:2])
    note = f"sampled its {basis.shape[1]} spherical harmonics in {len(vectors)} directions"
    if len(coefficients) > 1:
        note += f", from the first of its {len(coefficients)} measurements"
    return Measurement(responses, rate, delay, vectors, (note,), side)


def _from_spectra(
    spectra: NDArray[np.complexfloating], frequency: Floats
) -> tuple[NDArray[np.float32], float]:
    step = np.ptp(frequency) / max(len(frequency) - 1, 1)
    bins = frequency / max(step, 1.0)
    if step < 1 or np.abs(bins - np.rint(bins)).max() > 0.01 or not 0 <= bins[0] < 1.5:
        raise HeadError("its frequencies are not evenly spaced from 0 Hz; export impulse responses")
    # Simulators differ in the sign of their phase. The louder ear must be the earlier one.
    cross = spectra[:, 0] * spectra[:, -1].conj()
    lead = np.angle((cross[:, 1:] * cross[:, :-1].conj()).sum(1))
    if np.nansum(lead * (np.abs(spectra[:, 0]) - np.abs(spectra[:, -1])).sum(1)) < 0:
        spectra = spectra.conj()
    n_bins = round(bins[-1]) + 1
    full = np.empty((*spectra.shape[:2], n_bins), np.complex64)
    full[..., 0] = np.abs(spectra[..., 0])
    full[..., -len(frequency) :] = spectra * np.exp(-2j * np.pi * frequency * _LEAD_S)
    return np.fft.irfft(full, 2 * n_bins).astype(np.float32), 2 * n_bins * step
