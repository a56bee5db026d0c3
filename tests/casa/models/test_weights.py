import numpy as np
import pytest

from casa.errors import CasaError
from casa.models.weights import FORMAT_VERSION, load_weights, save_weights

INPUTS = ("level", "pitch")


@pytest.fixture
def path(tmp_path):
    save_weights(tmp_path / "model.npz", INPUTS, {"out.weight": np.array([[0.1, 2]])})
    return tmp_path / "model.npz"


def test_weights_come_back_alone_and_in_single_precision(path):
    ((name, array),) = load_weights(path, INPUTS).items()
    assert name == "out.weight"
    np.testing.assert_array_equal(array, np.float32([[0.1, 2]]), strict=True)


@pytest.mark.parametrize("inputs", [INPUTS[::-1], INPUTS[:1], (*INPUTS, "clarity")])
def test_weights_for_other_inputs_are_refused(path, inputs):
    with pytest.raises(CasaError, match=r"model\.npz was trained on the inputs \['level', 'pitch"):
        load_weights(path, inputs)


@pytest.mark.parametrize("version", [{}, {"format_version": FORMAT_VERSION + 1}])
def test_weights_of_another_version_or_of_none_are_refused(path, version):
    np.savez(path, inputs=INPUTS, **version)
    with pytest.raises(CasaError, match=f"format version .*, not {FORMAT_VERSION}. Reinstall"):
        load_weights(path, INPUTS)
