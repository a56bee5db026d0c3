import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from casa.tracker.evidence.cues import FRAMES, CueState, cue_step
from casa.tracker.hermitian import outer_products

LENGTH = 9000
SAMPLES = np.random.default_rng(0).normal(size=(2, LENGTH)).astype(np.float32)
FLOOR = np.full(257, 0.1, np.float32)


def streamed(cuts):
    analysis, state, steps = FRAMES.start_analysis((2,)), CueState.start(), []
    for index, piece in enumerate(np.split(SAMPLES, cuts, axis=1)):
        last = index == len(cuts)
        analysis, spectra = FRAMES.analysis_step(analysis, piece, last=last)
        state, cues = cue_step(state, outer_products(spectra), FLOOR, 8000, last=last)
        steps.append(cues)
    return [np.concatenate(column) for column in zip(*steps, strict=True)]


@given(st.lists(st.integers(0, LENGTH), max_size=8).map(sorted))
def test_cues_do_not_depend_on_how_the_sound_is_cut(cuts):
    for found, whole in zip(streamed(cuts), streamed([]), strict=True):
        np.testing.assert_allclose(found, whole, rtol=1e-5, atol=1e-6)


def test_a_step_keeps_the_bins_that_stand_highest_over_the_noise_and_the_past():
    power = (np.abs(FRAMES.analyse(SAMPLES).astype(complex)) ** 2).sum(0)[:36]
    past = np.array([0.3 * 0.7 ** np.arange(t)[::-1] @ power[:t] for t in range(len(power))])
    hz = FRAMES.frequencies_hz
    weight = power / (power + 8 * FLOOR + 1.5 * past) * ((hz > 100) & (hz < 7360))
    highest = np.sort(weight.reshape(6, -1))[:, -384:]
    np.testing.assert_allclose(np.sort(streamed([])[2][:6]), highest, atol=1e-4)
