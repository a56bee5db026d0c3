"""The variables and attributes of a SOFA file."""

import h5py
import numpy as np

from hrtf.directions import Floats
from hrtf.errors import HeadError

MOST_VALUES = 200_000_000


def variable(file: h5py.File, name: str) -> Floats:
    """The values of a variable that the file itself holds."""
    linked = isinstance(file.get(name, getlink=True), h5py.ExternalLink | h5py.SoftLink)
    if not linked and not isinstance(file.get(name), h5py.Dataset):
        raise HeadError(f"it has no {name}")
    if linked or file[name].is_virtual or file[name].external:
        raise HeadError(f"its {name} is kept in another file")
    if file[name].size > MOST_VALUES:
        raise HeadError(f"its {name} has {file[name].size:,} values; the limit is {MOST_VALUES:,}")
    return np.atleast_1d(np.asarray(file[name][()], float))


def attribute(owner: h5py.HLObject, name: str) -> str:
    """A text attribute, or "" if there is none."""
    value = owner.attrs.get(name, "")
    text = "" if isinstance(value, h5py.Empty) else np.ravel(value)[0]
    return (text.decode(errors="replace") if isinstance(text, bytes) else str(text)).strip("\0 ")
