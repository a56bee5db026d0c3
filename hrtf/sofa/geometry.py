"""Where a SOFA file's loudspeakers are, as its listener sees them.

Source and listener stand in the room, each with a view and an up. Emitters are placed in the
source's own axes, and receivers in the listener's.
"""

from collections.abc import Callable

import h5py
import numpy as np

from hrtf.directions import Floats, unit_vectors
from hrtf.errors import HeadError
from hrtf.sofa.variables import attribute, variable

_Angles = Callable[[Floats, Floats], tuple[Floats, Floats]]

_ORIGIN, _AHEAD, _UP = (0, 0, 0), (1, 0, 0), (0, 0, 1)
_MISLABELLINGS: dict[str, _Angles] = {
    "read the elevations as colatitudes: the file has 0 above the head and 90 at ear height": (
        lambda azimuth, elevation: (azimuth, 90 - elevation)
    ),
    "read the angles as radians, though the file calls them degrees": (
        lambda azimuth, elevation: (np.rad2deg(azimuth), np.rad2deg(elevation))
    ),
    "exchanged azimuth and elevation: the file has the elevation first": (
        lambda azimuth, elevation: (elevation, azimuth)
    ),
}


def source_positions(
    file: h5py.File, n_measured: int, n_emitters: int
) -> tuple[Floats, dict[str, Floats]]:
    """(n_emitters * n_measured, 3) as labelled, and the same by each mislabelling's note."""
    labelled = _seen_by_listener(file, n_measured, n_emitters, None)
    return labelled, {
        note: _seen_by_listener(file, n_measured, n_emitters, angles)
        for note, angles in _MISLABELLINGS.items()
    }


def receiver_sides(file: h5py.File, n_receivers: int) -> Floats | None:
    """How far to the left each receiver is listed, if each is."""
    if "ReceiverPosition" not in file:
        return None
    sides = _points(file, "ReceiverPosition")[:, 0, 1]
    return sides if len(sides) == n_receivers else None


def emitters_are_harmonics(file: h5py.File) -> bool:
    """Whether the emitters stand for spherical harmonics, and not for places."""
    return (
        "EmitterPosition" in file and "harm" in attribute(file["EmitterPosition"], "Type").lower()
    )


def _seen_by_listener(
    file: h5py.File, n_measured: int, n_emitters: int, angles: _Angles | None
) -> Floats:
    source = _points(file, "SourcePosition", angles).reshape(-1, 3)
    offset = source - _optional(file, "ListenerPosition", _ORIGIN)
    if len(offset) not in (1, n_measured):
        raise HeadError(f"it has {n_measured} responses but {len(offset)} source positions")
    emitters = _emitters(file, n_emitters, angles)
    if emitters.any():
        offset = offset + (emitters[..., None, :] @ _axes(file, "Source"))[..., 0, :]
    elif not offset.any():  # A loudspeaker that is given no place, before a listener who turns.
        offset = offset + _AHEAD
    seen = (_axes(file, "Listener") @ offset[..., None])[..., 0]
    return np.broadcast_to(seen, (n_emitters, n_measured, 3)).reshape(-1, 3)


def _emitters(file: h5py.File, count: int, angles: _Angles | None) -> Floats:
    """(n_emitters, 1 or n_measured, 3)."""
    placed = "EmitterPosition" in file and not emitters_are_harmonics(file)
    points = np.nan_to_num(_points(file, "EmitterPosition", angles)) if placed else np.zeros(1)
    if count == 1 and not points.any():
        return np.zeros((1, 1, 3))
    if len(points) != count or not points.any():
        raise HeadError(
            f"it has responses from {count} emitter(s), but its EmitterPosition does not give "
            "one place for each"
        )
    return points


def _axes(file: h5py.File, who: str) -> Floats:
    """Unit rows that point ahead of, to the left of and above someone, (n, 3, 3)."""
    ahead = _optional(file, f"{who}View", _AHEAD)
    left = np.cross(_up(file, who), ahead)
    if not np.linalg.norm(left, axis=1).min() > 1e-6:
        raise HeadError(f"its {who}View and {who}Up point the same way")
    axes = np.stack(np.broadcast_arrays(ahead, left, np.cross(ahead, left)), 1)
    return axes / np.linalg.norm(axes, axis=2, keepdims=True)


def _up(file: h5py.File, who: str) -> Floats:
    """Beside a spherical view, files keep the cartesian default, which would point ahead."""
    name = f"{who}Up"
    if name in file and (variable(file, name).reshape(-1, 3) == _UP).all():
        return np.array([_UP], float)
    return _optional(file, name, _UP)


def _optional(file: h5py.File, name: str, default: tuple[int, int, int]) -> Floats:
    """(n, 3). Files leave these variables out, or fill them with NaN or zeros."""
    if name not in file:
        return np.array([default], float)
    points = _points(file, name).reshape(-1, 3)
    return np.where(np.linalg.norm(points, axis=1, keepdims=True) > 0, points, default)


def _points(file: h5py.File, name: str, angles: _Angles | None = None) -> Floats:
    """A variable of (n, 3) or (n, 3, n_measured) as cartesian (n, 1 or n_measured, 3)."""
    values = variable(file, name)
    values = values.swapaxes(1, 2) if values.ndim == 3 else values[..., None, :]
    values = values.reshape(-1, values.shape[-2], values.shape[-1])
    if values.shape[-1] != 3:
        raise HeadError(f"its {name} does not have three coordinates")
    described = file[name] if "Type" in file[name].attrs else file.get(name.replace("Up", "View"))
    kind, units = (attribute(described or file[name], key).lower() for key in ("Type", "Units"))
    if not values.any() or "cartesian" in kind or not ("spherical" in kind or "deg" in units):
        return values
    azimuth, elevation, radius = np.moveaxis(values, -1, 0)
    if "rad" in units:
        azimuth, elevation = np.rad2deg(azimuth), np.rad2deg(elevation)
    if angles:
        azimuth, elevation = angles(azimuth, elevation)
    return unit_vectors(azimuth, elevation) * np.where(radius > 0, radius, 1)[..., None]
