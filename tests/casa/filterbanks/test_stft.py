import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import ShortTimeFFT

from casa.filterbanks.stft import Stft

STFTS = st.sampled_from([Stft(1024, 512), Stft(3072, 768), Stft(400, 200, 1.0), Stft(400, 150)])


def noise(length):
    return np.random.default_rng(length).normal(size=(2, length)).astype(np.float32)


@given(STFTS, st.integers(1, 9000))
def test_the_stft_inverts(stft, length):
    samples = noise(length)
    np.testing.assert_allclose(stft.synthesise(stft.analyse(samples), length), samples, atol=1e-4)


@given(STFTS, st.integers(3072, 9000))
def test_frames_are_those_of_scipy(stft, length):
    samples = noise(length)
    reference = ShortTimeFFT(stft.window, stft.hop, 1, phase_shift=None)
    expected = reference.stft(samples, 0, length // stft.hop).mT
    np.testing.assert_allclose(stft.analyse(samples)[:, : length // stft.hop], expected, atol=1e-4)


@given(STFTS, st.integers(1, 9000), st.lists(st.floats(0, 1), max_size=8).map(sorted))
def test_a_stream_does_not_depend_on_how_it_is_cut(stft, length, shares):
    samples, cuts = noise(length), [round(share * length) for share in shares]
    gain = np.linspace(0, 2, stft.size // 2 + 1, dtype=np.float32)
    analysis, synthesis = stft.start_analysis((2,)), stft.start_synthesis((2,))
    frames, sound = [], []
    for index, piece in enumerate(np.split(samples, cuts, axis=1)):
        last = index == len(cuts)
        analysis, spectra = stft.analysis_step(analysis, piece, last=last)
        synthesis, out = stft.synthesis_step(
            synthesis, spectra * gain, end=length if last else None
        )
        frames.append(spectra)
        sound.append(out)
        assert analysis.n_samples - sum(each.shape[1] for each in sound) < stft.size
    np.testing.assert_allclose(np.concatenate(frames, 1), stft.analyse(samples), atol=1e-6)
    np.testing.assert_allclose(np.concatenate(sound, 1), stft.apply(samples, gain), atol=1e-6)
