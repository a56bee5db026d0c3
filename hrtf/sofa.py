"""Reading SOFA (AES69) files, which are HDF5 underneath."""

from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from hrtf.directions import Floats, unit_vectors
from hrtf.errors import HeadError
from hrtf.measurement import MOST_VALUES, Measurement

_LEAD_S = 0.002  # simulated transfer functions start at the head's centre, after the nearer ear


def read_sofa(path: Path) -> Measurement:
    """Impulse responses or transfer functions, with source positions as the listener sees them."""
    with h5py.File(path, "r", locking=False) as file:
        if "Data.IR" in file:
            responses = _responses(file, "Data.IR")
            rate = float(_values(file, "Data.SamplingRate").flat[0])
        elif "Data.Real" in file:
            responses, rate = _from_transfer_functions(file)
        else:
            raise HeadError("it has neither Data.IR nor Data.Real, so it holds no SOFA responses")
        delay = _values(file, "Data.Delay") if "Data.Delay" in file else np.zeros(1)
        position = _seen_by_listener(file)
    if len(position) != len(responses):
        raise HeadError(f"it has {len(responses)} responses but {len(position)} source positions")
    delay = np.broadcast_to(delay[..., 0] if delay.ndim == 3 else delay, responses.shape[:2])
    return Measurement(responses, rate, delay, position)


def _values(file: h5py.File, name: str) -> Floats:
    linked = isinstance(file.get(name, getlink=True), h5py.ExternalLink | h5py.SoftLink)
    if not linked and not isinstance(file.get(name), h5py.Dataset):
        raise HeadError(f"it has no {name}")
    if linked or file[name].is_virtual or file[name].external:
        raise HeadError(f"its {name} is kept in another file")
    if file[name].size > MOST_VALUES:
        raise HeadError(f"its {name} has {file[name].size:,} values; the limit is {MOST_VALUES:,}")
    return np.atleast_1d(np.asarray(file[name][()], float))


def _responses(file: h5py.File, name: str) -> NDArray[np.float32]:
    values = _values(file, name)
    if values.ndim == 4 and 1 in values.shape[2:]:  # an axis for a single emitter
        values = values.reshape(*values.shape[:2], -1)
    if values.ndim != 3 or not values.size:
        raise HeadError(
            f"its {name} has shape {values.shape}, not directions x receivers x samples"
        )
    return values.astype(np.float32)


def _from_transfer_functions(file: h5py.File) -> tuple[NDArray[np.float32], float]:
    spectra = _responses(file, "Data.Real") + 1j * _responses(file, "Data.Imag")
    frequency = _values(file, "N")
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


def _points(file: h5py.File, name: str, described_by: str) -> Floats:
    """A position variable as cartesian rows, (n, 3)."""
    values = _values(file, name).reshape(-1, 3)
    attributes = file[described_by].attrs
    kind, units = (str(attributes.get(key, "")).lower() for key in ("Type", "Units"))
    if "spherical" not in kind and ("cartesian" in kind or "deg" not in units):
        return values
    azimuth, elevation = np.rad2deg(values.T[:2]) if "rad" in units else values.T[:2]
    radius = values[:, 2:]
    return unit_vectors(azimuth, elevation) * np.where(radius > 0, radius, 1)


def _listener(file: h5py.File, name: str, default: tuple[int, int, int]) -> Floats:
    """Files leave these variables out, or fill them with NaN or zeros."""
    if name not in file:
        return np.array([default], float)
    described_by = name if "Type" in file[name].attrs or "ListenerView" not in file else None
    points = _points(file, name, described_by or "ListenerView")
    return np.where(np.linalg.norm(points, axis=1, keepdims=True) > 0, points, default)


def _seen_by_listener(file: h5py.File) -> Floats:
    source = _points(file, "SourcePosition", "SourcePosition")
    offset = source - _listener(file, "ListenerPosition", (0, 0, 0))
    ahead = _listener(file, "ListenerView", (1, 0, 0))
    left = np.cross(_listener(file, "ListenerUp", (0, 0, 1)), ahead)
    if not np.linalg.norm(left, axis=1).min() > 1e-6:
        raise HeadError("its ListenerView and ListenerUp point the same way")
    axes = (ahead, left, np.cross(ahead, left))
    along = [(offset * axis).sum(1) / np.linalg.norm(axis, axis=1) for axis in axes]
    return np.stack(np.broadcast_arrays(*along), -1)
