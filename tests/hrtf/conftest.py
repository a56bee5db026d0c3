import h5py
import numpy as np
import pytest


def simple_ears(vectors, rate, n_taps=128):
    """Pulses whose delay and level follow the side exactly: 0.35 ms and 5 dB an ear at most."""
    side = np.multiply.outer(vectors[:, 1], [1, -1])
    time_s = np.arange(n_taps) / rate - (1e-3 - 0.35e-3 * side[..., None])
    return 10 ** (side[..., None] / 4) * np.exp(-0.5 * (time_s / 6e-5) ** 2)


@pytest.fixture
def ears():
    return simple_ears


@pytest.fixture
def write_sofa(tmp_path):
    def write(responses, position, rate=48000, kind="cartesian", units="metre", **variables):
        path = tmp_path / "head.sofa"
        with h5py.File(path, "w") as file:
            file["Data.IR"], file["Data.SamplingRate"] = responses, [rate]
            file["SourcePosition"] = position
            file["SourcePosition"].attrs.update(Type=np.bytes_(kind), Units=np.bytes_(units))
            for name, values in variables.items():
                file[name.replace("_", ".")] = values
        return path

    return write
