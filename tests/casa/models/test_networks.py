import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from casa.models.networks import dense, lstm, sigmoid, with_neighbours

N_INPUTS = 5


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def lstm_weights(rng, n_units):
    shapes = {"weight_ih": (N_INPUTS,), "weight_hh": (n_units,), "bias_ih": (), "bias_hh": ()}
    return {f"a.{name}_l0": normal(rng, 4 * n_units, *more) / 2 for name, more in shapes.items()}


def plain_lstm(weights, values):
    """The equations of torch.nn.LSTM."""
    from_input, from_hidden, *biases = (each.astype(float) for each in weights.values())
    hidden = cell = np.zeros((values.shape[1], from_hidden.shape[1]))
    outputs = []
    for frame in values:
        i, f, g, o = np.split(frame @ from_input.T + hidden @ from_hidden.T + sum(biases), 4, 1)
        cell = expit(f) * cell + expit(i) * np.tanh(g)
        hidden = expit(o) * np.tanh(cell)
        outputs.append(hidden)
    return np.array(outputs), cell


@given(st.integers(0, 999), st.integers(1, 3), st.sampled_from([4, 12]), st.sampled_from([1, 100]))
def test_the_lstm_follows_its_equations_even_when_saturated(seed, n_sequences, n_units, scale):
    rng = np.random.default_rng(seed)
    weights, values = lstm_weights(rng, n_units), scale * normal(rng, 9, n_sequences, N_INPUTS)
    found, memory = lstm(weights, "a", values, None)
    expected, cell = plain_lstm(weights, values)
    np.testing.assert_allclose(found, expected, atol=2e-4)
    np.testing.assert_allclose(memory.cell, cell, atol=2e-4)


@given(st.integers(1, 8))
def test_the_lstm_goes_on_from_its_memory_and_leaves_that_unchanged(cut):
    rng = np.random.default_rng(0)
    weights, values = lstm_weights(rng, 8), normal(rng, 9, 2, N_INPUTS)
    memory = lstm(weights, "a", values[:cut], None)[1]
    for _ in range(2):
        rest = lstm(weights, "a", values[cut:], memory)[0]
        np.testing.assert_allclose(rest, plain_lstm(weights, values)[0][cut:], atol=2e-4)


def test_an_lstm_that_the_kernel_cannot_unroll_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="6 units"):
        lstm(lstm_weights(rng, 6), "a", normal(rng, 2, 1, N_INPUTS), None)


@given(st.lists(st.integers(1, 4), max_size=3))
def test_a_dense_layer_acts_on_the_last_axis(outer):
    rng = np.random.default_rng(0)
    matrix, bias, values = normal(rng, 3, N_INPUTS), normal(rng, 3), normal(rng, *outer, N_INPUTS)
    found = dense({"a.weight": matrix, "a.bias": bias}, "a", values)
    expected = np.einsum("...i,oi->...o", values, matrix) + bias
    np.testing.assert_allclose(found, expected, atol=1e-5, strict=True)


@pytest.mark.filterwarnings("error")
def test_the_sigmoid_does_not_overflow():
    values = np.float32([-1e30, -200, -3, 0, 0.5, 200, 1e30])
    np.testing.assert_allclose(sigmoid(values), expit(values), atol=1e-6)


def test_neighbours_run_from_low_to_high_with_zeros_past_the_ends():
    found = with_neighbours(np.float32([[[1, 2], [3, 4], [5, 6]]]), 1)
    assert found.tolist() == [[[0, 0, 1, 2, 3, 4], [1, 2, 3, 4, 5, 6], [3, 4, 5, 6, 0, 0]]]
