"""Reading the MATLAB files of the CIPIC and OlHeaD databases."""

from pathlib import Path

import numpy as np

from hrtf.directions import from_lateral_polar, unit_vectors
from hrtf.errors import HeadError
from hrtf.measurement import Measurement

# CIPIC's files hold neither angles nor rate. Its lateral angle is positive to the right.
_CIPIC_RATE = 44100
_CIPIC_LATERAL_DEG = -np.array([-80, -65, -55, *range(-45, 46, 5), 55, 65, 80])
_CIPIC_POLAR_DEG = -45 + 5.625 * np.arange(50)


def read_matlab(path: Path) -> Measurement:
    """A CIPIC `hrir_final.mat`, or an OlHeaD file with `M_data` and `M_directions`."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    names = ["hrir_l", "hrir_r", "M_data", "M_directions", "srate"]
    try:
        content = loadmat(path, variable_names=names, appendmat=False)
    except MatReadError as error:
        raise ValueError(error) from error
    if all(np.shape(content.get(name))[:2] == (25, 50) for name in names[:2]):
        responses = np.stack([content["hrir_l"], content["hrir_r"]], 2).reshape(25 * 50, 2, -1)
        angles = from_lateral_polar(_CIPIC_LATERAL_DEG[:, None], _CIPIC_POLAR_DEG)
        position, rate = unit_vectors(*angles).reshape(-1, 3), float(_CIPIC_RATE)
    elif all(name in content for name in names[2:]):
        responses = content["M_data"].transpose(1, 2, 0)
        position = unit_vectors(*content["M_directions"]).reshape(len(responses), 3)
        rate = float(content["srate"].item())
    else:
        raise HeadError(
            "it is a MATLAB file in neither CIPIC's layout (hrir_l, hrir_r) nor OlHeaD's "
            "(M_data, M_directions, srate); convert it to SOFA"
        )
    return Measurement(responses.astype(np.float32), rate, np.zeros(responses.shape[:2]), position)
